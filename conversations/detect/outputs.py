"""Classify each tool result: safe to mask, still needed for now, or never to be masked."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from conversations.cuts.marker import is_mask
from conversations.detect.checks import SEPARATOR, Check, checks_of, folder_after, folder_of
from conversations.detect.failures import without_colour
from conversations.detect.outcomes import (
    LONGEST_COMMAND,
    is_in_background,
    is_unfinished,
    outcome_of,
    tells_of_failure,
)
from conversations.stubs import is_stub, part_of, path_of
from conversations.timeline import Timeline
from conversations.transcript import Block, BlockKind, Spot, blocks_in

# In tokens. The line that replaces a result costs about 25.
LONG = 100
_SHORTEST = 50

# These are matched against a tool's name, as lower-case words.
_SUBAGENT = r"(?:sub)?agents?|investigator|^(?:new )?task(?: output)?$"
_ASKING = r"ask|questions?|user input|attempt completion|plan"
_LOADING = r"skills?|instructions|rules|slash command|tool search"
_LASTING_TOOL = re.compile(rf"\b(?:{_SUBAGENT}|{_ASKING}|{_LOADING})\b")
_TODO_TOOL = re.compile(r"\b(?:todos?|todo(?:read|write)|task list)\b")
_NEW_TASK = re.compile(r"Task #(\w+)")
_READING_TOOL = re.compile(r"\b(?:read|view|viewed|open)\b")
_WRITING_TOOL = re.compile(r"\b(?:edit|editor|write|replace|patch)\b")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

# Phrases with which clients put a person's words into a result, where no reader extracted them as
# `typed`.
_SPOKEN = (
    "he user said:",
    "user sent a new message",
    "user sent the following message",
    "answered your question",
    "approved your plan",
    "the following feedback",
    "<user_message>",
    "<user_input>",
)
_INSTRUCTING = re.compile(r"<system-reminder>\s*(?:Contents of |Instructions from|Plan mode )")
_GOVERNING_FILE = re.compile(
    r"(?:^|[/\\\s])(?:(?:CLAUDE|AGENTS|GEMINI|SKILL|PLAN|TODO|CURRENT_PULSE)(?:\.local)?\.md"
    r"|copilot-instructions\.md|\.(?:cursor|cline|windsurf)rules"
    r"|\.(?:claude|cursor|codex|gemini|agents?)[/\\](?:plans|rules|skills)[/\\]\S+\.mdc?)(?![\w.])",
    re.I,
)
# Arguments that do not affect what a call does.
_REMARK_KEYS = ("description", "explanation", "timeout")

# Failure messages from any tool; `outcomes.py` has those of tests, builds and linters. They are
# separate patterns because `re` is faster when a pattern starts with a fixed character.
_FAILURES = (
    re.compile(
        r"\n[ \t]*(?:Traceback \(most recent call last\)|(?:--- )?FAIL(?:ED|URE)?\b|BUILD FAILED"
        r"|npm (?:ERR!|error )|panic: |fatal: "
        r"|(?:[\w.]*(?:Error|Exception)|error(?:\[\w+\])?|ERROR):"
        r"|\S+ (?:- )?(?:fatal )?error(?: TS\d+)?: |make.{0,9}: \*\*\* |[Ee]xit code:? [1-9])"
    ),
    re.compile(r"[1-9](?<!\w.)\d* (?:failed|failing)\b"),
    re.compile(r": command not found"),
)
# Only this many characters at each end are searched: a command fails at once, or reports it at the
# end.
_EDGE = 1500
_SHELL = re.compile(r"^\S*sh -l?c ")
_REDIRECTION = re.compile(r"\d?>+&?\s*\S+|(?<!\|)\|(?!\|)[^;&\n]*")
_SETTING_UP = ("cd", "export", "source", "echo")
# What these print is a file's content, whatever errors it mentions.
_VIEWING = re.compile(r"(?:cat|sed|head|tail|nl|grep|rg|ls|find|git (?:diff|log|show))\b")


class Output(NamedTuple):
    """A result, reduced to what decides whether it is stale. It holds none of its text."""

    position: int
    block: int
    message_id: int | None
    # Zero for one that is never masked.
    tokens: int
    # Checksums of events, such as "the same command succeeded". A result with `needs` is kept until
    # a later result has one of them in its `settles`.
    needs: tuple[int, ...]
    settles: tuple[int, ...]
    # The tokens of its screenshots.
    images: int = 0


def outputs_of(timeline: Timeline, start: int, offset: int = 0) -> Iterator[Output]:
    """Yield an Output for each result from position `start` on, adding `offset` to positions."""
    originals = set(timeline.originals.values())
    for spot, result in blocks_in(timeline.messages, range(start, len(timeline.messages))):
        if result.kind is not BlockKind.RESULT or result.sealed:
            continue
        call = _call_of(timeline, spot)
        tool = _words_of(call.tool)
        needs, settles = _dependencies(tool, call, result)
        tokens, images = result.tokens, result.extra_tokens
        if tokens + images < _SHORTEST or spot in originals or _is_lasting(tool, result):
            tokens = 0
        elif tokens + images < LONG and not needs:
            needs = _replacements(tool, call, by_edit=True)
            tokens = tokens if needs else 0
        id = timeline.messages[spot[0]].id
        yield Output(spot[0] + offset, spot[1], id, tokens, _keys(needs), _keys(settles), images)


def foldable_output(timeline: Timeline, spot: Spot) -> Output:
    """Return a result as an Output that may leave with its call, however short it is.

    Its `tokens` are zero if it must stay. Whether a stub points at it is not looked at.
    """
    call, result = _call_of(timeline, spot), timeline.block(spot)
    tool = _words_of(call.tool)
    needs, settles = _dependencies(tool, call, result)
    # A mask leaves the call and a short result in place. A fold would also take a plan that the
    # call wrote, an open task, and the id by which a background job is read or stopped.
    if task := _task_of(tool, call, result):
        is_closed = (call.arguments or {}).get("status") in ("completed", "deleted")
        (settles if is_closed else needs).append(f"closed task {task}")
    writes_plan = any(_GOVERNING_FILE.search(edit.path) for edit in call.edits)
    stays = writes_plan or is_in_background(call) or _is_lasting(tool, result)
    return Output(*spot, None, 0 if stays else result.tokens + 1, _keys(needs), _keys(settles))


def _task_of(tool: str, call: Block, result: Block) -> str:
    """Return the id of the task that a call creates or updates in the agent's list, or ""."""
    if tool == "task create" and (created := _NEW_TASK.match(result.text)):
        return created[1]
    return str((call.arguments or {}).get("taskId", "")) if tool == "task update" else ""


def file_read_by(call: Block) -> str:
    """Return the path of the file that a call reads, or ""."""
    return path_of(call) if _replacements(_words_of(call.tool), call) else ""


def _call_of(timeline: Timeline, result: Spot) -> Block:
    if pair := timeline.pairs.get(result):
        return timeline.block(pair[0])
    return Block(BlockKind.CALL, tool=timeline.block(result).tool)


@lru_cache(maxsize=256)
def _words_of(tool: str) -> str:
    return " ".join(_WORD.findall(tool.rpartition("__")[2])).lower()


def _keys(names: Iterable[str]) -> tuple[int, ...]:
    return tuple(crc32(name.encode(errors="replace")) for name in names)


def _is_lasting(tool: str, result: Block) -> bool:
    """Return whether a result must never be masked, such as a person's words or a plan."""
    text = result.text
    return bool(
        result.typed
        or is_mask(text)
        or is_stub(result)
        or _LASTING_TOOL.search(tool)
        or any(words in text for words in _SPOKEN)
        or _INSTRUCTING.search(text)
    )


def _dependencies(tool: str, call: Block, result: Block) -> tuple[list[str], list[str]]:
    """Return the events that this result waits for, and those it settles for earlier results."""
    if is_stub(result):
        return [], []
    placed = _steps(call)
    path = path_of(call)
    checks = checks_of(call)
    steps = [step for step, _ in placed]
    ran = [f"{step} in {folder}" if folder else step for step, folder in placed]
    attempt = f"ran {' && '.join(ran)}" if ran else f"used {call.tool} {_request(tool, call)}"
    passed = [_passing(check, check.targets) for check in checks]
    if result.failed or call.failed or _reads_as_failure(tool, call, steps, result.text):
        # The whole suite passing settles one test that failed, but not the other way round.
        alike = [*passed, _passing(checks[0], ())] if len(checks) == 1 else []
        return [attempt, *alike], []
    # An unfinished call, or a check with an unknown outcome, settles nothing.
    if is_unfinished(call, result) or (checks and not outcome_of(call, result)):
        return [], []
    settles = [*passed, *(f"ran {step}" for step in ran)]
    settles += [f"edited {edit.path}" for edit in call.edits]
    # A result whose call is unknown cannot count as a successful retry.
    if call.tool:
        settles.append(attempt)
    replacements = _replacements(tool, call)
    settles += replacements[:1]
    if _TODO_TOOL.search(tool):
        return ["to-do list"], [*settles, "to-do list"]
    if replacements and _GOVERNING_FILE.search(path):
        return replacements, settles
    if any(_VIEWING.match(step) and _GOVERNING_FILE.search(step) for step in steps):
        return [attempt], settles
    return [], settles


def _passing(check: Check, targets: Iterable[str]) -> str:
    return f"passed {check.name} {sorted(targets)}{check.place}"


def _request(tool: str, call: Block) -> str:
    """Return what a later call must share with this one to count as a retry."""
    path = path_of(call)
    if path and (call.edits or _READING_TOOL.search(tool) or _WRITING_TOOL.search(tool)):
        return path
    if call.edits:
        return " ".join(sorted({edit.path for edit in call.edits}))
    asked = {key: value for key, value in (call.arguments or {}).items() if key not in _REMARK_KEYS}
    return json.dumps(asked, sort_keys=True, default=str) if asked else call.text


def _replacements(tool: str, call: Block, by_edit: bool = False) -> list[str]:
    """Return the events that supersede a read. The first is the same read again."""
    arguments, path = call.arguments or {}, path_of(call)
    if not path or not (_READING_TOOL.search(tool) or arguments.get("command") == "view"):
        return []
    part = part_of(call)
    events = [f"read {path}{part}", f"read {path}"]
    if by_edit:
        events.append(f"edited {path}")
    return events


def _steps(call: Block) -> list[tuple[str, str]]:
    """Return each step of a command, without pipes and redirections, and its working folder."""
    steps, folder = [], folder_of(call)
    bare = _REDIRECTION.sub(" ", _SHELL.sub("", call.command[:LONGEST_COMMAND]))
    for step in SEPARATOR.split(bare):
        words = [word.strip("\"'") for word in step.split()]
        folder = folder_after(" ".join(words), folder)
        if words and words[0] not in _SETTING_UP:
            steps.append((" ".join(words), folder))
    return steps


def _reads_as_failure(tool: str, call: Block, steps: list[str], text: str) -> bool:
    """Return whether the output reports a failure. The contents of a viewed file never do."""
    if steps and all(map(_VIEWING.match, steps)):
        return False
    if not steps and (path_of(call) or call.edits or _READING_TOOL.search(tool)):
        return False
    if steps and tells_of_failure(text):
        return True
    edges = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n{text[-_EDGE:]}"
    lines = f"\n{without_colour(edges)}"
    return any(failure.search(lines) for failure in _FAILURES)
