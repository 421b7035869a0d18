"""OpenAI and Anthropic messages: an array, a `messages` wrapper, or one message per line."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from conversations.formats import blocks
from conversations.formats.base import Draft, Format, Piece, located
from conversations.formats.content import flatten, read_content, without
from conversations.formats.document import Document
from conversations.formats.jsontext import (
    Extent,
    Json,
    as_dict,
    as_list,
    as_str,
    as_time,
    dumps,
    elements,
    loads,
    members,
    skip_separators,
)
from conversations.formats.pairing import pair_calls
from conversations.transcript import Block, Message, Role, Transcript

_ROLES = {
    "user": Role.USER,
    "human": Role.USER,
    "tool": Role.USER,
    "function": Role.USER,
    "assistant": Role.ASSISTANT,
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
}
_WRAPPER = re.compile(rb'\s*\{(?:\s*\n|[^\n]*"messages"\s*:\s*\[\s*\n)')
_PAYLOADS = ("content", "tool_calls", "function_call")
# Agents without tool calling report a command's output in an ordinary user turn.
_RETURN_CODE = re.compile(r"\s*<returncode>(-?\d+)</returncode>")
_EXIT_CODE = re.compile(r"\bexit(?:ed with)?[ _](?:code|status)\"?:? ?-?[1-9]", re.I)


def _is_message(value: Any) -> bool:
    fields = as_dict(value)
    return as_str(fields.get("role")) in _ROLES and any(key in fields for key in _PAYLOADS)


def _is_line_by_line(document: Document) -> bool:
    # An array or wrapper can also put each message on a line, and prose can quote a few.
    first_line = document.head.lstrip().partition(b"\n")[0]
    if document.is_json and (first_line.startswith(b"[") or _WRAPPER.match(document.head)):
        return False
    return document.is_json_lines and any(map(_is_message, document.sample))


def _arrays(data: bytes) -> Iterator[tuple[Extent, dict[str, Extent]]]:
    """Each array of messages with its wrapper's fields. Data sets hold one wrapper a line."""
    start = skip_separators(data, 0)
    if data[start : start + 1] == b"[":
        yield Extent(start, len(data)), {}
        return
    while fields := members(data, start):
        if "messages" in fields:
            yield fields["messages"], fields
        closing_brace = skip_separators(data, max(value.end for value in fields.values()))
        start = skip_separators(data, closing_brace + 1)


def recognise(document: Document) -> bool:
    if _is_line_by_line(document):
        return True
    if not document.is_json or b'"role"' not in document.head:
        return False
    data = document.data
    return any(
        _is_message(loads(data[start:end]))
        for array, _ in islice(_arrays(data), 1)
        for start, end in islice(elements(data, array.start), 50)
    )


def read(document: Document) -> Iterator[Transcript]:
    if _is_line_by_line(document):
        yield _transcript([(r.value, r.start, r.end, r.line) for r in document.records()])
        return
    data = document.data
    for array, wrapper in _arrays(data):
        extents = list(elements(data, array.start))
        transcript = _transcript([(loads(data[s:e]), s, e, None) for s, e in extents])
        closing = skip_separators(data, extents[-1].end) if extents else array.start + 1
        if data[closing : closing + 1] != b"]":
            transcript.has_gaps = True
            transcript.warnings.append("The JSON breaks off; the messages before that were read.")
        about = {key: loads(data[s:e]) for key, (s, e) in wrapper.items() if key != "messages"}
        about |= as_dict(about.get("session"))
        transcript.title, transcript.folder = as_str(about.get("title")), as_str(about.get("cwd"))
        yield transcript


def _transcript(entries: list[tuple[Any, int, int, int | None]]) -> Transcript:
    messages = [
        message
        for value, start, end, line in entries
        for message in located(_messages(value), start, end, line)
    ]
    pair_calls(messages)
    transcript = Transcript(messages)
    if skipped := sum(not _is_message(entry[0]) for entry in entries):
        transcript.warnings.append(f"Skipped entries that are not messages: {skipped}.")
    return transcript


def read_record(raw: bytes) -> list[Message]:
    return _messages(loads(raw))


def _messages(value: Any) -> list[Message]:
    if not _is_message(value):
        return []
    role = _ROLES[value["role"]]
    found = _content_blocks(value) + [_call(call) for call in _calls(value)]
    # An empty message is still an element of the array, and has to survive a rewrite.
    at = as_time(value.get("timestamp") or value.get("created_at"))
    return [Message(role, found or [blocks.text("")], at=at)]


def _content_blocks(value: Json) -> list[Block]:
    content = value.get("content")
    if value["role"] in ("tool", "function"):
        output = flatten(content)
        failed = _EXIT_CODE.search(output[:200] + "\n" + output[-200:]) is not None
        call_id, tool = as_str(value.get("tool_call_id")), as_str(value.get("name"))
        return [blocks.result(output, call_id, failed=failed, tool=tool)]
    return read_content(content, _user_text if _ROLES[value["role"]] is Role.USER else blocks.text)


def _user_text(content: str) -> Block:
    if code := _RETURN_CODE.match(content):
        return blocks.result(content, failed=code[1] != "0")
    return blocks.prompt(content)


def _calls(value: Json) -> list[Any]:
    legacy = value.get("function_call")
    return as_list(value.get("tool_calls")) or ([{"function": legacy}] if legacy else [])


def _call(value: Any) -> Block:
    fields = as_dict(value)
    function = as_dict(fields.get("function")) or fields
    name, call_id = as_str(function.get("name")), as_str(fields.get("id"))
    return blocks.call(name, function.get("arguments"), call_id)


def write(draft: Draft) -> bytes:
    records = [record for piece in draft.pieces for record in _records(piece)]
    if not draft.head.rstrip().endswith((b"[", b",")):
        return draft.head + b"\n".join(records) + (draft.tail or b"\n")
    indent = draft.head[len(draft.head.rstrip()) :]
    return draft.head + (b"," + indent).join(records) + draft.tail


def _records(piece: Piece) -> Iterator[bytes]:
    # Entries that are not messages belong to the program that wrote them, and stay.
    if other_entries := (piece.gap or b"").strip(b", \t\r\n"):
        yield other_entries
    for marker in piece.passage.markers:
        yield dumps({"role": "user", "content": marker})
    if not piece.passage.hidden:
        yield piece.record
    elif piece.passage.blocks:
        yield dumps(_shortened(loads(piece.record), piece.passage.hidden))


def _shortened(value: Json, hidden: frozenset[int]) -> Json:
    first_call = len(_content_blocks(value))
    calls = [call for index, call in enumerate(_calls(value), first_call) if index not in hidden]
    if first_call:
        value["content"] = without(value["content"], hidden) or None
    if not calls:
        value.pop("tool_calls", None)
        value.pop("function_call", None)
    elif value.get("tool_calls"):
        value["tool_calls"] = calls
    return value


FORMAT = Format(
    name="message_array",
    label="OpenAI or Anthropic messages",
    client="Message array",
    recognise=recognise,
    read=read,
    read_record=read_record,
    write=write,
    suffix=".json",
)
