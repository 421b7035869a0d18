"""Find the agent's latest plan and to-do list, in whichever form its client keeps them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from conversations.handoff.pulse.chat import Chat
from conversations.timeline import Timeline
from conversations.transcript import Block, BlockKind, Edit, Role, Spot

_TODO_TOOL = re.compile(r"to_?do|update.?plan", re.IGNORECASE)
_PLAN_TOOL = re.compile(r"(?<![a-z])plan|Plan")
# Claude Code opens a chat with an approved plan, and Codex proposes one in its reply.
_WRITTEN_PLAN = re.compile(r"\AImplement the following plan:(.*)|<proposed_plan>(.*?)</pro", re.S)
_CHECKBOX = re.compile(
    r"^[ \t]*(?:<br>)?(?:(?:[-*]|\d+\.) )?(\[[ xX~/-]?\]|[☐☒☑◻◼□✔])[ \t]+(\S.*)", re.MULTILINE
)
_TICKED = ("[x]", "[X]", "☒", "☑", "✔")
_CLOSED = ("completed", "done", "cancelled", "canceled", "deleted")
_WORDING_KEYS = ("content", "step", "subject", "title", "description", "text")
# Antigravity keeps its list in a file of its own, and may end each line with an id.
_TASK_FILE = re.compile(r"[/\\]brain[/\\][^/\\]+[/\\]task\.md$")
_TASK_NUMBER = re.compile(r"#(\d+)")


@dataclass(frozen=True, slots=True)
class AgentPlan:
    text: str
    position: int
    is_rejected: bool = False


@dataclass(frozen=True, slots=True)
class Todo:
    wording: str
    is_done: bool


def latest_plan(chat: Chat, positions: range | None = None) -> AgentPlan | None:
    timeline = chat.timeline
    for spot, block in reversed(list(chat.blocks(positions))):
        if text := _plan_in(timeline, spot, block).strip():
            return AgentPlan(text, spot[0], _is_refused(timeline, spot))
    return None


def latest_todos(chat: Chat) -> tuple[list[Todo], int]:
    """Return the to-do list as it stands, and the position of its last change."""
    todos: dict[str, Todo] = {}
    position = 0
    for spot, block in chat.blocks():
        if block.kind is BlockKind.CALL and not _is_refused(chat.timeline, spot):
            changed = _after(todos, block, _result_of(chat.timeline, spot))
            if changed is not None:
                todos, position = changed, spot[0]
    return [todo for todo in todos.values() if todo.wording], position


def _plan_in(timeline: Timeline, spot: Spot, block: Block) -> str:
    if block.kind is BlockKind.TEXT:
        is_instruction = timeline.messages[spot[0]].role is Role.SYSTEM or block.text[:1] == "<"
        written = _WRITTEN_PLAN.search(block.text)
        if not written or (is_instruction and written.start()):
            return ""
        return written[1] or written[2] or ""
    if block.kind is not BlockKind.CALL or not _PLAN_TOOL.search(block.tool):
        return ""
    plan = (block.arguments or {}).get("plan")
    if isinstance(plan, str):
        return plan
    # A terminal's export shows an approved plan as the result.
    return _result_of(timeline, spot) if "approved" in block.tool else ""


def _after(todos: dict[str, Todo], call: Block, result: str) -> dict[str, Todo] | None:
    """Return the list after a call, by each item's id, or None if the call leaves it alone."""
    arguments = call.arguments or {}
    if call.tool == "TaskCreate":
        number = _TASK_NUMBER.search(result)
        return _merged(todos, [arguments | {"id": number[1] if number else len(todos) + 1}])
    if call.tool == "TaskUpdate":
        return _merged(todos, [{**arguments, "id": arguments.get("taskId"), "description": ""}])
    # Cline sends its list along with any call.
    if progress := arguments.get("task_progress"):
        return _checklist(str(progress))
    if edits := [edit for edit in call.edits if edit.new and _TASK_FILE.search(edit.path)]:
        return reduce(_edited, edits, todos)
    if not _TODO_TOOL.search(call.tool):
        return None
    for value in map(_decoded, arguments.values()):
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            merged = _merged(todos if arguments.get("merge") is True else {}, value)
            if not value or any(todo.wording for todo in merged.values()):
                return merged
    texts = (*(each for each in arguments.values() if isinstance(each, str)), call.text, result)
    return next(filter(None, map(_checklist, texts)), None)


def _edited(todos: dict[str, Todo], edit: Edit) -> dict[str, Todo]:
    """Return the list after its file was written anew, or some of its lines were replaced."""
    new = {todo.wording: todo for todo in _boxes(edit.new or "")}
    if edit.old is None:
        return new
    gone = {todo.wording for todo in _boxes(edit.old)} - new.keys()
    return {key: todo for key, todo in todos.items() if key not in gone} | new


def _merged(todos: dict[str, Todo], items: list[dict[str, Any]]) -> dict[str, Todo]:
    merged = dict(todos)
    for number, item in enumerate(items):
        key = str(item.get("id", number))
        before = merged.get(key, Todo("", False))
        wording = next(filter(None, map(item.get, _WORDING_KEYS)), before.wording)
        is_done = item["status"] in _CLOSED if "status" in item else before.is_done
        merged[key] = Todo(str(wording), is_done)
    return merged


def _checklist(text: str) -> dict[str, Todo] | None:
    return {str(number): todo for number, todo in enumerate(_boxes(text))} or None


def _boxes(text: str) -> Iterator[Todo]:
    for box, wording in _CHECKBOX.findall(text):
        yield Todo(wording.partition("<!--")[0].strip(), box in _TICKED or wording.startswith("~~"))


def _decoded(value: Any) -> Any:
    """Return a list that a model passed as a string of JSON, or else the value itself."""
    try:
        return json.loads(value) if isinstance(value, str) and value[:1] == "[" else value
    except (ValueError, RecursionError):
        return value


def _result_of(timeline: Timeline, call: Spot) -> str:
    return "\n".join(timeline.block(spot).text for spot in timeline.pairs.get(call, [])[1:])


def _is_refused(timeline: Timeline, call: Spot) -> bool:
    return any(timeline.block(spot).failed for spot in timeline.pairs.get(call, []))
