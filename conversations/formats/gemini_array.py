"""Gemini API contents: an array, a wrapper around one, or one message per line."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from conversations.formats import blocks
from conversations.formats.base import Format, located, messages_in
from conversations.formats.call_pairs import pair_calls
from conversations.formats.document import Document
from conversations.formats.identity import untype
from conversations.formats.injected import GEMINI_FILES, is_gemini_summary, typed_in_gemini
from conversations.formats.json_records import Outline, Record, only_messages
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, dumps, loads
from conversations.transcript import Block, Message, Role, Transcript

# The API takes a message without a role as the user's.
_ROLES = {
    "": Role.USER,
    "user": Role.USER,
    "function": Role.USER,
    "tool": Role.USER,
    "model": Role.ASSISTANT,
    "system": Role.SYSTEM,
}
_SIGN = b'"parts"'
_WRAPPERS = ("contents", "history", "messages")
_EXIT_CODE = re.compile(r"^Exit Code: -?[1-9]", re.M)


def _parts(value: Any) -> list[Any]:
    parts = as_dict(value).get("parts")
    return [parts] if isinstance(parts, dict | str) else as_list(parts)


def _is_message(value: Any) -> bool:
    return "parts" in as_dict(value) and as_str(value.get("role")) in _ROLES


def _is_chat(values: Iterable[Any], *, needs_role: bool = True) -> bool:
    """Return whether these are Gemini messages. Other libraries give each part a type."""
    found = [value for value in islice(values, 50) if "parts" in as_dict(value)]
    parts = [part for value in found for part in _parts(value)]
    if any(key in as_dict(part) for part in parts for key in ("type", "kind")):
        return False
    roles = [value.get("role") for value in found]
    if "user" in roles or "model" in roles:
        return "assistant" not in roles
    return not needs_role and any("text" in as_dict(part) for part in parts)


def _is_line_by_line(document: Document) -> bool:
    if not document.is_json_lines or not _is_chat(document.sample):
        return False
    return not document.outline(_SIGN).array(*_WRAPPERS).is_array


def recognise(document: Document) -> bool:
    if _is_line_by_line(document):
        return True
    chat = document.outline(_SIGN)
    return _is_chat(chat.array(*_WRAPPERS).first(50), needs_role="contents" not in chat)


def read(document: Document) -> Iterator[Transcript]:
    if _is_line_by_line(document):
        yield _transcript(document.records(), [])
        return
    for chat in document.outlines():
        warnings: list[str] = []
        transcript = _transcript(chat.array(*_WRAPPERS).records(warnings), warnings)
        if transcript.messages:
            transcript.messages[:0] = _instructions(chat)
        transcript.title = as_str(chat.get("title"))
        transcript.extent = chat.start, chat.end
        yield transcript


def _transcript(records: Iterable[Record], warnings: list[str]) -> Transcript:
    messages = messages_in(only_messages(records, _is_message, warnings), messages_of)
    pair_calls(messages)
    return Transcript(messages, warnings=warnings)


def _instructions(chat: Outline) -> Iterator[Message]:
    for value in (chat["systemInstruction"], chat["system_instruction"]):
        for message in messages_of(value.parse()):
            message.role = Role.SYSTEM
            untype(message.blocks)
            yield from located([message], value.start, value.end)


def read_record(raw: bytes) -> list[Message]:
    return messages_of(loads(raw))


def messages_of(value: Any) -> list[Message]:
    if not _is_message(value):
        return []
    role = as_str(value.get("role"))
    parts = [{"text": part} if isinstance(part, str) else as_dict(part) for part in _parts(value)]
    # Text beside a tool's response is more of its output.
    is_typed = role in ("", "user") and not any(_field(part, "functionResponse") for part in parts)
    found: list[Block] = []
    for part in parts:
        words = as_str(part.get("text"))
        if part.get("thought") and words:
            found.append(blocks.thinking(words))
        elif words.strip():
            # Gemini CLI saves and shares chats in this shape, with its own additions.
            found.append(blocks.prompt(words, typed_in_gemini(words) if is_typed else ""))
            is_typed = is_typed and GEMINI_FILES not in words
        elif block := _structured(part):
            found.append(block)
    compacts = role == "user" and any(is_gemini_summary(block.text) for block in found)
    return [Message(_ROLES[role], found, compacts=compacts)] if found else []


def _field(part: Json, name: str) -> Json:
    """Return a field by its camel-case name (REST API) or its snake-case name (Python library)."""
    snake = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)
    return as_dict(part.get(name) or part.get(snake))


def _structured(part: Json) -> Block | None:
    """Return the block for a part that is not text: a call, a result or a file."""
    if call := _field(part, "functionCall"):
        return blocks.call(as_str(call.get("name")), call.get("args"), as_str(call.get("id")))
    if answer := _field(part, "functionResponse"):
        return _result(answer)
    if code := _field(part, "executableCode"):
        return blocks.call("code_execution", {"command": as_str(code.get("code"))})
    if run := _field(part, "codeExecutionResult"):
        failed = run.get("outcome") in ("OUTCOME_FAILED", "OUTCOME_DEADLINE_EXCEEDED")
        return blocks.result(as_str(run.get("output")), failed=failed, tool="code_execution")
    if file := _field(part, "inlineData") or _field(part, "fileData"):
        return blocks.media(as_str(file.get("mimeType") or file.get("mime_type")) or "file")
    return None


def _result(answer: Json) -> Block:
    response = answer.get("response") or ""
    fields = as_dict(response)
    content = next(iter(fields.values())) if len(fields) == 1 else response
    output = content if isinstance(content, str) else dumps(response).decode()
    failed = bool(fields.get("error") or fields.get("exit_code") or _EXIT_CODE.search(output))
    tool, call_id = as_str(answer.get("name")), as_str(answer.get("id"))
    return blocks.result(output, call_id, failed=failed, tool=tool)


FORMAT = Format(
    name="gemini_array",
    label="Gemini messages",
    client="Gemini API",
    recognise=recognise,
    read=read,
    read_record=read_record,
)
