"""The output of `opencode export`, and a session that `stores/opencode.py` took out.

Version 1 has `{info, parts}` messages; version 2 flat ones.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from conversations.formats import blocks
from conversations.formats.base import Format, located, messages_in
from conversations.formats.call_pairs import pair_calls
from conversations.formats.content import flatten
from conversations.formats.document import Document
from conversations.formats.identity import mark_as_subagent
from conversations.formats.json_records import Record, only_messages
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time, loads
from conversations.formats.usage import as_count, identified
from conversations.transcript import Block, Message, Role, Transcript, Usage

_RANDOM_ID = re.compile(r"msg_[0-9A-Za-z]{26}")
_PLACEHOLDER_TITLE = re.compile(r"(?:New|Child) session - \d{4}-")
_REJECTION = "The user rejected permission to use this specific tool call"
# `opencode run` quotes an argument that has a space, and adds standard input on the next line.
_QUOTED_ARGUMENT = re.compile(r'"((?:[^"]++|(?<=\\)"(?!\n|\Z)|(?!))*+)"(?=\n?\Z|\n[^\n])')


def recognise(document: Document) -> bool:
    export = document.outline(b'"info"', b'"sessionID"')
    if "messages" not in export:
        return False
    session = as_str(as_dict(export.get("info")).get("id"))
    first = export["messages"].first(5)
    return session.startswith("ses_") or any(_has_our_shape(each, session) for each in first)


def _has_our_shape(entry: Json, session: str) -> bool:
    if "info" in entry:
        return "parts" in entry and as_dict(entry["info"]).get("role") in ("user", "assistant")
    # Other clients' messages have a type too, but none has a prompt's words under `text`.
    is_prompt = entry.get("type") == "user" and "text" in entry and "role" not in entry
    return bool(session and is_prompt) or {"type", "sessionID"} <= entry.keys()


def read(document: Document) -> Iterator[Transcript]:
    for export in document.outlines():
        info = as_dict(export.get("info"))
        title = as_str(info.get("title"))
        folder = info.get("directory") or as_dict(info.get("location")).get("directory")
        transcript = Transcript(
            [],
            title="" if _PLACEHOLDER_TITLE.match(title) else title,
            session=as_str(info.get("id")),
            extent=(export.start, export.end),
            folder=as_str(info.get("worktree") or folder),
            changed_at=as_time(as_dict(info.get("time")).get("updated")),
            forgets_rewinds=True,
        )
        records = export["messages"].records(transcript.warnings)
        entries = only_messages(records, _is_message, transcript.warnings)
        transcript.messages = _live(entries, as_dict(info.get("revert")), transcript.rewound)
        pair_calls(transcript.messages)
        if parent := as_str(info.get("parentID")):
            mark_as_subagent(transcript, parent)
        yield transcript


def _is_message(value: Any) -> bool:
    entry = as_dict(value)
    return bool(as_str(as_dict(entry.get("info")).get("role") or entry.get("type")))


def _live(entries: Iterable[Record], revert: Json, rewound: list[Message]) -> list[Message]:
    """Return the messages up to the point of a revert, and add the others to `rewound`."""
    entries = iter(entries)
    messages: list[Message] = []
    positions: dict[str, int] = {}
    kept_from = ""
    for entry, start, end, _ in entries:
        key = as_str(as_dict(entry.get("info", entry)).get("id"))
        # Undone messages stay in the export until the next prompt.
        undone = bool(key) and key == revert.get("messageID")
        if undone and not revert.get("partID"):
            rewound += located(_messages(entry), start, end)
            break
        positions[key] = len(messages)
        for part in map(as_dict, as_list(entry.get("parts"))):
            if part.get("type") == "compaction":
                kept_from = as_str(part.get("tail_start_id"))
        for message in located(_messages(entry), start, end):
            messages.append(message)
            # The context starts again at the first turn that the summary does not cover.
            if message.compacts and kept_from and kept_from in positions:
                message.compacts = False
                messages[positions[kept_from]].compacts = True
        if undone:
            break
    rewound += messages_in(entries, _messages)
    for message in rewound:
        message.rewound_at = len(messages)
    return messages


def read_record(raw: bytes) -> list[Message]:
    return _messages(as_dict(loads(raw)))


def _messages(entry: Json) -> list[Message]:
    info = as_dict(entry.get("info", entry))
    message = _from_parts(info, as_list(entry.get("parts"))) if "info" in entry else _flat(entry)
    uid = as_str(info.get("id"))
    if _RANDOM_ID.fullmatch(uid):
        message.uid = uid
    message.at = as_time(as_dict(info.get("time")).get("created"))
    if message.role is Role.ASSISTANT:
        message.usage = _usage(info, message.at)
    return [message] if message.blocks else []


def _usage(info: Json, at: datetime | None) -> Usage:
    counts = as_dict(info.get("tokens"))
    cache = as_dict(counts.get("cache"))
    model = as_str(info.get("modelID") or as_dict(info.get("model")).get("id"))
    usage = Usage("", model, at, as_count(counts.get("input")), as_count(cache.get("read")))
    usage.cache_write = as_count(cache.get("write"))
    # Versions differ in whether the output includes the reasoning. The total always does.
    output, reasoning = as_count(counts.get("output")), as_count(counts.get("reasoning"))
    is_apart = reasoning > output or as_count(counts.get("total")) > usage.context + output
    usage.output = output + reasoning if is_apart else output
    # A fork gives its messages new ids.
    return identified(usage, at or info.get("id"))


def _from_parts(info: Json, parts: list[Any]) -> Message:
    """Build a message from the version 1 layout."""
    if info.get("role") == "user":
        return Message(Role.USER, [block for part in parts for block in _user_part(as_dict(part))])
    finished = info.get("finish") or as_dict(info.get("time")).get("completed")
    compacts = info.get("summary") is True and bool(finished) and not info.get("error")
    return Message(Role.ASSISTANT, _reply_blocks(parts), compacts=compacts)


def _flat(entry: Json) -> Message:
    """Build a message from the version 2 layout."""
    kind, text = entry.get("type"), as_str(entry.get("text"))
    if kind == "assistant":
        return Message(Role.ASSISTANT, _reply_blocks(as_list(entry.get("content"))))
    if kind == "user":
        files = [_file(as_dict(file)) for file in as_list(entry.get("files"))]
        return Message(Role.USER, [_prompt(text), *files] if text else files)
    if kind == "compaction" and entry.get("status", "completed") == "completed":
        found = _texts(entry.get("summary"), entry.get("recent")) or [blocks.media("summary")]
        return Message(Role.USER, found, compacts=True)
    if kind == "shell":
        output = entry.get("output")
        output = as_dict(output).get("output", output)
        return Message(Role.USER, _texts(entry.get("command"), output))
    return Message(Role.SYSTEM if kind == "system" else Role.USER, _texts(text))


def _prompt(text: str) -> Block:
    quoted = _QUOTED_ARGUMENT.match(text)
    if quoted is None or " " not in quoted[1]:
        return blocks.prompt(text)
    return blocks.prompt(text, quoted[1].replace('\\"', '"') + text[quoted.end() :])


def _texts(*values: Any) -> list[Block]:
    return [blocks.text(value) for value in values if as_str(value)]


def _file(file: Json) -> Block:
    return blocks.media(as_str(file.get("filename") or file.get("name") or file.get("mime")))


def _user_part(part: Json) -> list[Block]:
    kind, text = part.get("type"), as_str(part.get("text"))
    if kind == "text" and text and not part.get("ignored"):
        return [blocks.text(text) if part.get("synthetic") else _prompt(text)]
    return [_file(part)] if kind == "file" else []


def _reply_blocks(parts: list[Any]) -> list[Block]:
    found: list[Block] = []
    for part in map(as_dict, parts):
        kind, text = part.get("type"), as_str(part.get("text"))
        if kind == "tool":
            found += _tool_blocks(part)
        elif kind == "file":
            found.append(_file(part))
        elif kind in ("text", "reasoning") and text and not part.get("ignored"):
            found.append(blocks.text(text) if kind == "text" else blocks.thinking(text))
    return found


def _tool_blocks(part: Json) -> Iterator[Block]:
    state = as_dict(part.get("state"))
    # The part's own id comes first, because some providers reuse a `callID`.
    call_id = as_str(part.get("id") or part.get("callID"))
    yield blocks.call(as_str(part.get("tool") or part.get("name")), state.get("input"), call_id)
    if state.get("status") == "error":
        error = state.get("error")
        text = as_str(as_dict(error).get("message", error))
        feedback = text.partition("following feedback:")[2] if text.startswith(_REJECTION) else ""
        yield blocks.result(text, call_id, failed=True, typed=feedback)
    elif state.get("status") == "completed":
        text = as_str(state.get("output")) or "\n".join(map(_output, as_list(state.get("content"))))
        failed = bool(as_dict(state.get("metadata") or state.get("structured")).get("exit"))
        yield blocks.result(text, call_id, failed=failed)


def _output(entry: Any) -> str:
    return _file(entry).text if as_dict(entry).get("type") == "file" else flatten([entry])


FORMAT = Format(
    name="opencode",
    label="OpenCode",
    client="OpenCode",
    recognise=recognise,
    read=read,
    read_record=read_record,
)
