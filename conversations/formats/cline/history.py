"""Cline's and Roo Code's saved tasks: Anthropic messages with the person's words in tags."""

import re
from collections.abc import Iterator
from typing import Any

from conversations.formats import blocks
from conversations.formats.base import messages_in
from conversations.formats.cline.assistant import assistant_blocks, call_blocks
from conversations.formats.cline.task import assistant_messages, task, user_messages
from conversations.formats.cline.user import (
    ENVIRONMENT,
    is_bare_header,
    joined_user_blocks,
    result_blocks,
    user_blocks,
)
from conversations.formats.content import flatten, read_content
from conversations.formats.document import Document
from conversations.formats.identity import mark_as_subagent
from conversations.formats.json_records import only_messages
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time, loads
from conversations.formats.usage import as_count, identified
from conversations.transcript import Block, BlockKind, Message, Role, Transcript, Usage

_TASK_FOLDER = re.compile(r"(?:^|[/\\])tasks[/\\]([\w-]{13,})[/\\]api_conversation_history\.json$")
_TAGS = (b"<task>", b"<user_message>", b"<user_input mode=", ENVIRONMENT.encode())
_WRAPPED = re.compile(r"<(task|user_message|feedback|answer)>\n.*\n</\1>", re.S)


def recognise(document: Document) -> bool:
    # Cline's CLI wraps the array in an object.
    values = document.outline(*_TAGS).array("messages").first(50)
    if any(value.get("role") == "tool" or value.get("tool_calls") for value in values):
        return False
    texts = [
        block.text.strip()
        for value in values
        if value.get("role") == "user"
        for block in read_content(value.get("content"))
        if block.kind is BlockKind.TEXT
    ]
    if any(map(_is_clients_own, texts)):
        return True
    # People write <task> in prompts too, but not round every one of them.
    return bool(texts) and all(_WRAPPED.fullmatch(t) or _has_result(t) for t in texts)


def _is_clients_own(text: str) -> bool:
    """Return whether the text has a wrapper that only Cline or Roo Code writes."""
    joined = text.startswith(("<task>", "<user_message>")) and f"\n{ENVIRONMENT}" in text
    return joined or text.startswith((ENVIRONMENT, "<user_input mode="))


def _has_result(text: str) -> bool:
    return any(block.kind is BlockKind.RESULT for block in user_blocks(text))


def read(document: Document) -> Iterator[Transcript]:
    folder = _TASK_FOLDER.search(document.name)
    for number, chat in enumerate(document.outlines()):
        warnings: list[str] = []
        records = only_messages(chat.array("messages").records(warnings), _is_message, warnings)
        transcript = task(messages_in(records, _messages))
        transcript.warnings = warnings
        _split_cached(transcript.messages)
        if chat.get("agent") in ("subagent", "teammate"):
            mark_as_subagent(transcript, "")
        elif folder and number == 0:
            transcript.session = folder[1]
        else:
            transcript.session = as_str(chat.get("sessionId"))
        transcript.extent = chat.start, chat.end
        yield transcript


def read_record(raw: bytes) -> list[Message]:
    return _messages(as_dict(loads(raw)))


def _is_message(value: Json) -> bool:
    return value.get("role") in ("user", "assistant", "system") or value.get("type") == "reasoning"


def _messages(value: Json) -> list[Message]:
    content = value.get("content")
    if value.get("role") == "system" or value.get("isSummary") or value.get("isTruncationMarker"):
        # The turns that Roo condensed or truncated stay in the file, before the summary or marker
        # that replaces them.
        found = read_content(content)
        messages = [Message(Role.SYSTEM, found, compacts=value.get("role") != "system")]
    elif value.get("role") == "user":
        messages = user_messages(list(_user_blocks(content)))
    else:
        messages = assistant_messages(list(_assistant_blocks(content or [value])))
    for message in messages:
        message.at = as_time(value.get("ts"))
        if message.role is Role.ASSISTANT and "modelInfo" in value:
            message.usage = _usage(value, message)
    return [message for message in messages if message.blocks]


def _usage(value: Json, reply: Message) -> Usage:
    info, counts = as_dict(value["modelInfo"]), as_dict(as_dict(value.get("metrics")).get("tokens"))
    usage = Usage("", as_str(info.get("modelId") or info.get("id")), reply.at)
    usage.input, usage.cache_read = as_count(counts.get("prompt")), as_count(counts.get("cached"))
    usage.output = as_count(counts.get("completion"))
    return identified(usage, (reply.at, [(block.call_id, block.text) for block in reply.blocks]))


def _split_cached(messages: list[Message]) -> None:
    """Tell cache writes from reads, which Cline adds up. Only what was cached before is read."""
    cached = 0
    for usage in (message.usage for message in messages):
        if usage and usage.context and "claude" in usage.model:
            before, cached = cached, usage.cache_read
            usage.cache_read = min(before, cached)
            usage.cache_write = cached - usage.cache_read


def _user_blocks(content: Any) -> Iterator[Block]:
    if isinstance(content, str):
        yield from joined_user_blocks(content)
    for entry in _with_headers_joined(as_list(content)):
        text = entry.get("text")
        if isinstance(text, str):
            yield from joined_user_blocks(text) if _is_clients_own(text) else user_blocks(text)
        elif entry.get("type") == "tool_result":
            yield from _tool_result(entry)
        elif entry:
            yield blocks.media(as_str(entry.get("type")) or "unknown content")


def _with_headers_joined(content: list[Any]) -> list[Json]:
    """Join each result header to the output in the entry after it."""
    joined: list[Json] = []
    header = ""
    for entry in map(as_dict, content):
        text = entry.get("text")
        if header and isinstance(text, str) and not text.startswith(ENVIRONMENT):
            joined[-1] = {"text": f"{header}\n{text}"}
            header = ""
        else:
            joined.append(entry)
            header = text if isinstance(text, str) and is_bare_header(text) else ""
    return joined


def _tool_result(entry: Json) -> list[Block]:
    content = entry.get("content")
    # The CLI's tools take lists, and report on each item.
    items = loads(as_str(content)) if as_str(content).startswith('[{"query"') else content
    reports = [item for item in as_list(items) if "success" in as_dict(item)]
    failed = entry.get("is_error") is True or any(not report["success"] for report in reports)
    outputs = (flatten(report.get(key)) for report in reports for key in ("result", "error"))
    text = "\n".join(filter(None, outputs)) if reports else flatten(content)
    return result_blocks(text.strip(), as_str(entry.get("tool_use_id")), failed=failed)


def _assistant_blocks(content: Any) -> Iterator[Block]:
    if isinstance(content, str):
        yield from assistant_blocks(content)
    for entry in map(as_dict, as_list(content)):
        kind = entry.get("type")
        if kind == "tool_use":
            name, call_id = as_str(entry.get("name")), as_str(entry.get("id"))
            yield from call_blocks(name, entry.get("input"), call_id)
        elif kind not in ("thinking", "reasoning"):
            yield from assistant_blocks(as_str(entry.get("text")))
        elif thought := as_str(entry.get("thinking") or entry.get("text")):
            yield blocks.thinking(thought)
