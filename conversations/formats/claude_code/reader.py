"""Read a session log: its messages, queued prompts, title and ids."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from conversations.formats.base import located
from conversations.formats.claude_code.rows import messages_of
from conversations.formats.claude_code.tree import Tree
from conversations.formats.document import Document
from conversations.formats.json_records import Record
from conversations.formats.jsontext import Json, as_dict, as_str, as_time
from conversations.formats.repeats import without_repeats
from conversations.formats.rewinds import placed_by_file_order
from conversations.formats.usage import anthropic_usage
from conversations.transcript import BlockKind, Message, Role, Transcript, Usage

# Row types that hold a title, in order of preference, with the key that holds it.
_TITLE_KEYS = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}
# How the task of a forked subagent, and of a side question, is introduced.
_FORK = re.compile(
    r"\s*+(?:<fork-boilerplate>.*</fork-boilerplate>\s*+(?:Your directive:)?"
    r"|<system-reminder>\s*+This is a side question.*</system-reminder>)",
    re.DOTALL,
)


@dataclass(slots=True)
class _PromptQueue:
    """Prompts sent while the agent worked. Some versions record them nowhere else."""

    waiting: deque[list[Message]] = field(default_factory=deque)
    delivered: list[Message] = field(default_factory=list)
    attached: Counter[str] = field(default_factory=Counter)
    has_gaps: bool = False

    def add(self, record: Record) -> None:
        operation = record.value.get("operation")
        if operation == "enqueue":
            found = located(messages_of(record.value), record.start, record.end, record.line)
            self.waiting.append([message for message in found if message.is_prompt])
        elif operation == "popAll":
            self.waiting.clear()
        elif self.waiting:
            oldest = self.waiting.popleft()
            # A dequeued prompt gets a row of its own; a removed one went into the running turn.
            if operation == "remove":
                self.delivered += oldest
        elif operation == "remove":
            self.has_gaps = True

    def unrecorded(self) -> Iterator[Message]:
        """Yield the delivered prompts that have no attachment row of their own."""
        for message in self.delivered:
            if self.attached[message.typed]:
                self.attached[message.typed] -= 1
            else:
                yield message


def recognise(document: Document) -> bool:
    return document.is_json_lines and any(map(_is_linked_row, document.sampled()))


def _is_linked_row(row: Json) -> bool:
    return "uuid" in row and "parentUuid" in row and ("sessionId" in row or "message" in row)


def read(document: Document) -> Iterator[Transcript]:
    main, side, queue = Tree(), Tree(), _PromptQueue()
    metadata: dict[str, str] = {}
    echoes: list[Usage] = []
    for record in document.records():
        row = record.value
        _collect_metadata(row, metadata)
        if row.get("type") == "queue-operation":
            queue.add(record)
            continue
        if row.get("type") == "progress":
            echoes += _echoed_usage(row)
        tree = side if row.get("isSidechain") else main
        tree.add(record)
        if row.get("type") == "attachment":
            queue.attached.update(message.typed for message in messages_of(row))
    is_subagent = not main.messages and bool(side.messages)
    tree = side if is_subagent else main
    messages, rewound = tree.split(queue.unrecorded())
    messages = without_repeats(messages)
    if is_subagent:
        messages, metadata["task"] = _own_history(messages)
    transcript = Transcript(
        messages,
        title=next((metadata[key] for key in (*_TITLE_KEYS, "task") if key in metadata), ""),
        session=metadata.get("sessionId", ""),
        folder=metadata.get("cwd", ""),
        has_gaps=queue.has_gaps,
        rewound=placed_by_file_order(rewound, messages),
    )
    aside = [] if is_subagent else side.messages
    transcript.other_requests = [message.usage for message in aside if message.usage] + echoes
    if is_subagent:
        agent = metadata.get("agentId") or PurePath(document.name).stem
        transcript.parent_session = transcript.session
        transcript.session += f"/{agent}"
    if missing := tree.missing_links():
        transcript.has_gaps = True
        transcript.warnings.append(f"Missing links bridged by file order: {missing}.")
    yield transcript


def _own_history(messages: list[Message]) -> tuple[list[Message], str]:
    """Return a forked subagent's messages without its parent's, and its task."""
    for position, message in reversed(list(enumerate(messages))):
        for block in message.blocks if message.role is Role.USER else ():
            if block.kind is BlockKind.TEXT and (lead_in := _FORK.match(block.text)):
                return messages[position:], block.text[lead_in.end() :].strip()
    return messages, ""


def _echoed_usage(progress: Json) -> list[Usage]:
    """Return the usage of the subagent's reply that a progress row repeats, if it does."""
    row = as_dict(as_dict(progress.get("data")).get("message"))
    at, uid = as_time(row.get("timestamp")), as_str(row.get("uuid"))
    usage = anthropic_usage(as_dict(row.get("message")), at, uid) if row else None
    return [replace(usage, is_echo=True)] if usage else []


def _collect_metadata(row: Json, metadata: dict[str, str]) -> None:
    """Copy the title, ids and folder from a row into `metadata`."""
    kind = as_str(row.get("type"))
    if title := as_str(row.get(_TITLE_KEYS.get(kind, ""))):
        metadata[kind] = title
    # A forked session opens with its parent's rows, so the last id is the file's own.
    if session := as_str(row.get("sessionId")):
        metadata["sessionId"] = session
    for key in ("cwd", "agentId"):
        if key not in metadata:
            value = as_str(row.get(key))
            if value:
                metadata[key] = value
