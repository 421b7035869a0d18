"""OpenAI and Anthropic messages: an array, a `messages` wrapper, or one message per line."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from conversations.cuts.marker import is_mask
from conversations.formats import blocks
from conversations.formats.base import Draft, Format, Piece, messages_in
from conversations.formats.call_pairs import pair_calls
from conversations.formats.content import flatten, read_content, with_cuts
from conversations.formats.document import Document
from conversations.formats.identity import folder_of_uri, untype
from conversations.formats.json_records import BREAKS_OFF, Record, only_messages
from conversations.formats.jsontext import (
    Json,
    as_dict,
    as_list,
    as_str,
    as_time,
    dumps,
    loads,
)
from conversations.formats.repeats import without_repeats
from conversations.transcript import Block, Message, Passage, Role, Transcript

_ROLES = {
    "user": Role.USER,
    "human": Role.USER,
    "tool": Role.USER,
    "function": Role.USER,
    "assistant": Role.ASSISTANT,
    "ai": Role.ASSISTANT,
    "bot": Role.ASSISTANT,
    "model": Role.ASSISTANT,
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
}
_TOOL_ROLES = ("tool", "function")
_FOLDER_KEYS = ("cwd", "working_dir", "working_directory", "workingDirectory", "workspaceDirectory")
_INJECTED_FLAGS = ("injected", "synthetic", "isMeta")
# Where layouts that resemble this one keep a message's calls or output.
_UNREAD_KEYS = ("toolCalls", "toolInvocations", "toolResults", "tool_results", "output", "result")
_SIGN = b'"role"'
_PAYLOADS = ("content", "tool_calls", "function_call")
# Agents without tool calling report a command's output in an ordinary user turn.
_RETURN_CODE = re.compile(r"\s*<returncode>(-?\d+)</returncode>")
_EXIT_CODE = re.compile(r"\bexit(?:ed with)?[ _](?:code|status)\"?:? ?-?[1-9]", re.I)


def _is_message(value: Any) -> bool:
    fields = as_dict(value)
    return as_str(fields.get("role")) in _ROLES and any(key in fields for key in _PAYLOADS)


def _is_line_by_line(document: Document) -> bool:
    if not document.is_json_lines or not any(map(_is_message, document.sample)):
        return False
    # An array or wrapper can also put each message on a line.
    return not document.outline(_SIGN).array("messages").is_array


def recognise(document: Document) -> bool:
    if _is_line_by_line(document):
        return _is_chat(document.sample)
    return _is_chat(document.outline(_SIGN).array("messages").first(50))


def _is_chat(entries: list[Json]) -> bool:
    """Return whether the roles are those of a chat. A "user" beside an "admin" is an account."""
    roles = {as_str(entry.get("role")) for entry in entries} - {""}
    spoken = {entry["role"] for entry in entries if _is_message(entry)}
    if roles <= _ROLES.keys():
        return bool(spoken)
    return Role.ASSISTANT in map(_ROLES.get, spoken) or {"system", "user"} <= spoken


def read(document: Document) -> Iterator[Transcript]:
    if _is_line_by_line(document):
        # Unlike an array, a log is not what the model was sent, and can hold a call twice.
        log = _transcript(document.records(), [])
        log.messages = without_repeats(log.messages)
        yield log
        return
    for chat in document.outlines():
        warnings: list[str] = []
        transcript = _transcript(chat.array("messages").records(warnings), warnings)
        metadata = chat.without("messages") | as_dict(chat.get("session"))
        transcript.title, transcript.folder = as_str(metadata.get("title")), _folder(metadata)
        transcript.extent = chat.start, chat.end
        yield transcript


def _folder(metadata: Json) -> str:
    """Return the working folder that a wrapper names. Amp lists its folders as URIs."""
    trees = as_list(as_dict(as_dict(metadata.get("env")).get("initial")).get("trees"))
    listed = (folder_of_uri(as_str(as_dict(tree).get("uri"))) for tree in trees)
    named = (as_str(metadata.get(key)) for key in _FOLDER_KEYS)
    return next(filter(None, (*named, *listed)), "")


def _transcript(records: Iterable[Record], warnings: list[str]) -> Transcript:
    messages = messages_in(only_messages(records, _is_message, warnings), messages_of)
    pair_calls(messages)
    return Transcript(messages, warnings=warnings, has_gaps=BREAKS_OFF in warnings)


def read_record(raw: bytes) -> list[Message]:
    return messages_of(loads(raw))


def messages_of(value: Any) -> list[Message]:
    if not _is_message(value):
        return []
    role = _ROLES[value["role"]]
    found = _content_blocks(value) + [_call(call) for call in _calls(value)]
    # An empty message is still an element of the array, and has to survive a rewrite.
    at = as_time(value.get("timestamp") or value.get("created_at"))
    found = found or [blocks.text("")]
    if unread := [key for key in _UNREAD_KEYS if value.get(key)]:
        found[0].unread = unread[0]
    if any(value.get(flag) is True for flag in _INJECTED_FLAGS):
        untype(found)
    return [Message(role, found, at=at)]


def _is_bare_output(value: Json) -> bool:
    """Return whether the content is a tool's output. The AI SDK puts that into a block."""
    kinds = [as_dict(entry).get("type") for entry in as_list(value.get("content"))]
    return value["role"] in _TOOL_ROLES and kinds != ["tool-result"]


def _content_blocks(value: Json) -> list[Block]:
    content = value.get("content")
    if _is_bare_output(value):
        output = flatten(content)
        failed = _EXIT_CODE.search(output[:200] + "\n" + output[-200:]) is not None
        call_id = as_str(value.get("tool_call_id") or value.get("toolCallId"))
        tool = as_str(value.get("name"))
        return [blocks.result(output, call_id, failed=failed, tool=tool)]
    return read_content(content, _user_text if _ROLES[value["role"]] is Role.USER else blocks.text)


def _user_text(content: str) -> Block:
    if code := _RETURN_CODE.match(content):
        return blocks.result(content, failed=code[1] != "0")
    return blocks.result(content) if is_mask(content) else blocks.prompt(content)


def _calls(value: Json) -> list[Any]:
    legacy = value.get("function_call")
    return as_list(value.get("tool_calls")) or ([{"function": legacy}] if legacy else [])


def _call(value: Any) -> Block:
    fields = as_dict(value)
    function = as_dict(fields.get("function")) or fields
    name, call_id = as_str(function.get("name")), as_str(fields.get("id"))
    return blocks.call(name, function.get("arguments"), call_id)


def write(draft: Draft) -> bytes:
    records: list[bytes] = []
    previous_was_cut = False
    for piece in draft.pieces:
        is_cut = not piece.passage.blocks
        # Entries that are not messages belong to the program that wrote them. They stay, unless
        # they lie inside a cut.
        others = _without_messages(piece.gap or b"").strip(b", \t\r\n")
        if others and not (is_cut and previous_was_cut):
            records.append(others)
        records += _records(piece)
        previous_was_cut = is_cut
    if not draft.head.rstrip().endswith((b"[", b",")):
        return draft.head + b"\n".join(records) + (_without_messages(draft.tail) or b"\n")
    indent = draft.head[len(draft.head.rstrip()) :]
    return draft.head + (b"," + indent).join(records) + draft.tail


def _without_messages(lines: bytes) -> bytes:
    """Remove the lines that repeat a message. They would outlive its cut."""
    return b"\n".join(line for line in lines.split(b"\n") if not _is_message(loads(line)))


def _records(piece: Piece) -> Iterator[bytes]:
    for marker in piece.passage.markers:
        yield dumps({"role": "user", "content": marker})
    if piece.passage.is_untouched:
        yield piece.record
    elif piece.passage.blocks:
        yield dumps(_shortened(loads(piece.record), piece.passage))


def _shortened(value: Json, passage: Passage) -> Json:
    """Remove a passage's hidden blocks from a message object, and apply its masks."""
    first_call, hidden = len(_content_blocks(value)), passage.hidden
    calls = [call for index, call in enumerate(_calls(value), first_call) if index not in hidden]
    if _is_bare_output(value) and passage.masks:
        value["content"] = passage.masks[0].text
    elif first_call:
        value["content"] = with_cuts(value["content"], passage) or None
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
