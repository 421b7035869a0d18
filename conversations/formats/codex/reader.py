"""Read a Codex rollout, separating the live turns from those that were rolled back."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from conversations.formats import blocks, injected
from conversations.formats.base import located
from conversations.formats.call_pairs import pair_calls
from conversations.formats.codex.inherited import inherits, is_own, is_subagent
from conversations.formats.codex.items import (
    fields_of_header,
    is_header,
    is_legacy_header,
    item_of,
    messages_of,
    opens_turn,
)
from conversations.formats.codex.tools import is_script_output
from conversations.formats.codex.usage import UsageReader
from conversations.formats.document import Document
from conversations.formats.identity import UUID, mark_as_subagent, path_parts
from conversations.formats.json_records import Record
from conversations.formats.jsontext import Json, as_dict, as_str, as_time, loads
from conversations.formats.repeats import without_repeats
from conversations.formats.rewinds import placed_by_file_order
from conversations.transcript import BlockKind, Message, Role, Transcript

CONTINUES = "It continues another Codex file, which holds the earlier turns."
_TWO_IDS = re.compile(f"{UUID.pattern}_({UUID.pattern})")
# Early versions name the folder only to the model.
_CONTEXT = "<environment_context>"
_FOLDER = re.compile(r"<cwd>([^<\n]+)</cwd>|Current working directory: (.+)")


def recognise(document: Document) -> bool:
    if not document.is_json_lines:
        return False
    rows = document.sample
    if any(map(_is_wrapped, rows)):
        return True
    is_legacy = any(is_legacy_header(row) or row == {"record_type": "state"} for row in rows)
    return is_legacy and any(row.get("type") == "message" and "role" in row for row in rows)


def _is_wrapped(row: Json) -> bool:
    kind, payload = row.get("type"), as_dict(row.get("payload"))
    return (kind == "session_meta" and "id" in payload) or (
        kind == "response_item" and "type" in payload
    )


@dataclass(slots=True)
class _RolloutReader:
    messages: list[Message] = field(default_factory=list)
    rewound: list[Message] = field(default_factory=list)
    # The positions of the messages that a rollback counts.
    turns: list[int] = field(default_factory=list)
    # Commands that the screen showed failing since the last message.
    failures: dict[str, Record] = field(default_factory=dict)
    header: Record | None = None
    title: str = ""
    has_gaps: bool = False
    usage: UsageReader = field(default_factory=UsageReader)
    # A subagent's header, for as long as the rows are its parent's, and the messages in those.
    heir: Json | None = None
    inherited: list[Message] = field(default_factory=list)

    def add(self, record: Record) -> None:
        row = record.value
        if self.heir and is_own(row, self.heir):
            self._drop_inherited()
        payload = as_dict(row.get("payload"))
        if row.get("type") == "event_msg":
            self._add_event(payload, record)
        elif row.get("type") == "turn_context":
            self.usage.add_settings(payload)
        elif is_header(row):
            # A fork replays its parent's header after its own.
            if self.header is None and inherits(fields_of_header(row)):
                self.heir = fields_of_header(row)
            self.header = self.header or record
        elif found := messages_of(row):
            if opens_turn(item_of(row)):
                self.turns.append(len(self.messages))
            first = self._failure_event(found[0]) or record
            if first is not record:
                found[0].blocks[0].failed = True
            self.messages += located(found, first.start, record.end, first.line)
            self.failures.clear()
            self.usage.add_message(found[0])

    def _drop_inherited(self) -> None:
        self.heir, self.title, self.inherited = None, "", self.messages
        self.messages, self.rewound, self.turns = [], [], []
        self.usage.reply, self.usage.other_requests = [], []

    def _add_event(self, event: Json, record: Record) -> None:
        kind, item = event.get("type"), as_dict(event.get("item"))
        if kind == "thread_rolled_back":
            self._roll_back(event.get("num_turns"))
        elif kind == "token_count":
            self.usage.add_count(record.value)
        elif kind == "thread_name_updated":
            self.title = as_str(event.get("thread_name"))
        elif kind == "exec_command_end" and event.get("exit_code"):
            self.failures[as_str(event.get("call_id"))] = record
        elif item.get("type") == "CommandExecution" and item.get("exit_code"):
            self.failures[as_str(item.get("id"))] = record

    def _failure_event(self, message: Message) -> Record | None:
        """Return the earlier event that shows that a result failed, if the result does not say so.

        The message's record is extended back to that event, so that `read_record` sees it too.
        """
        block = message.blocks[0]
        if block.kind is not BlockKind.RESULT or block.failed:
            return None
        # A script's commands have ids of their own.
        if is_script_output(block.text):
            return next(reversed(self.failures.values()), None)
        return self.failures.get(block.call_id)

    def _roll_back(self, count: object) -> None:
        if not isinstance(count, int) or count < 1:
            return
        self.has_gaps |= count >= len(self.turns)
        if undone := self.turns[-count:]:
            self.rewound += self.messages[undone[0] :]
            del self.messages[undone[0] :]
            del self.turns[-count:]


def read(document: Document) -> Iterator[Transcript]:
    rollout = _RolloutReader()
    for record in document.records():
        rollout.add(record)
    # If no message follows, the header's word is in doubt, and nothing is left out.
    first, messages = rollout.header, without_repeats(rollout.messages or rollout.inherited)
    header = fields_of_header(first.value) if first else {}
    if first and not messages and is_revert(header, document.name):
        messages += located([_revert_point()], first.start, first.end, first.line)
    pair_calls(messages)
    if messages and messages[0].at is None:  # Early versions date only the header.
        messages[0].estimated_at = as_time(header.get("timestamp"))
    transcript = Transcript(
        messages,
        title=rollout.title,
        # Not `session_id`, which subagents share with the chat that started them.
        session=as_str(header.get("id")),
        folder=as_str(header.get("cwd")) or injected.fact_in(messages, _CONTEXT, _FOLDER),
        remote=as_str(as_dict(header.get("git")).get("repository_url")),
        has_gaps=rollout.has_gaps or _has_orphans(messages),
        rewound=placed_by_file_order(rollout.rewound, messages),
        other_requests=rollout.usage.other_requests,
    )
    if is_subagent(header):
        subagent = as_dict(header.get("source")).get("subagent")
        spawn = as_dict(as_dict(subagent).get("thread_spawn"))
        parent = header.get("parent_thread_id") or spawn.get("parent_thread_id")
        mark_as_subagent(transcript, as_str(parent))
    if header.get("history_base"):
        transcript.warnings.append(CONTINUES)
    yield transcript


def is_revert(header: Json, name: str) -> bool:
    """Return whether a revert started this file. A fork has a base too, but in another chat."""
    base = as_dict(header.get("history_base")).get("thread_id")
    return rollout_id(name) != "" or (base is not None and base == header.get("id"))


def rollout_id(name: str) -> str:
    """Return the second id in a file's name. Only files that a revert started have one."""
    found = _TWO_IDS.search(path_parts(name)[-1])
    return found[1] if found else ""


def _revert_point() -> Message:
    """Return a placeholder message for a revert's file that has no turns yet.

    Such a file already undoes turns, so it must be stored, and only files with a message are. The
    placeholder is empty thinking, which is not shown, counted, searched or copied.
    """
    return Message(Role.SYSTEM, [blocks.thinking("")])


def is_revert_point(message: Message) -> bool:
    return message.blocks == _revert_point().blocks


def _has_orphans(messages: list[Message]) -> bool:
    """Return whether any result lacks its call."""
    found = [block for message in messages for block in message.blocks]
    calls = {block.call_id for block in found if block.kind is BlockKind.CALL}
    return any(block.kind is BlockKind.RESULT and block.call_id not in calls for block in found)


def read_record(raw: bytes) -> list[Message]:
    row = loads(raw)
    if isinstance(row, dict):
        return [_revert_point()] if is_header(row) else messages_of(row)
    rollout = _RolloutReader()
    for record in Document.of(raw).records():
        rollout.add(record)
    return rollout.messages
