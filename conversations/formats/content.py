"""The `content` of an Anthropic or OpenAI message, which many clients reuse."""

import re
from collections.abc import Callable
from typing import Any
from zlib import crc32

from conversations.formats import blocks
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, dumps
from conversations.transcript import Block, Passage

TextReader = Callable[[str], Block]

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool-call", "tool_call", "toolCall")
_RESULTS = ("tool_result", "tool-result", "toolResult")
# Programs that borrow the layout spell these fields in their own ways.
_ID_KEYS = ("tool_use_id", "toolUseID", "toolUseId", "toolCallId", "tool_call_id")
_OUTPUT_KEYS = ("content", "run", "output", "result", "text")
_ABOUT_RESULT = {
    "type",
    "id",
    "name",
    "toolName",
    "is_error",
    "isError",
    "cache_control",
    *_ID_KEYS,
}
# Content without words, of which a block gives only the name.
_ATTACHED = re.compile(r"image|document|file|audio|video|upload|reference|fallback")
_TEXTS = ("text", "input_text", "output_text")


def read_content(content: Any, read_text: TextReader = blocks.text) -> list[Block]:
    """Return one block for each entry, in order, so that a writer can drop entries by index."""
    if isinstance(content, str):
        return [read_text(content)] if content else []
    entries = [content] if isinstance(content, dict) else as_list(content)
    return [_block(entry, read_text) for entry in entries]


def with_cuts(content: Any, passage: Passage) -> Any:
    """Return the content without the passage's hidden entries, and with its masks applied."""
    if not content:
        return content
    entries = enumerate(content if isinstance(content, list) else [content])
    kept = [
        _masked(entry, passage.masks[index].text) if index in passage.masks else entry
        for index, entry in entries
        if index not in passage.hidden
    ]
    if isinstance(content, list):
        return kept
    return kept[0] if kept else None


def _masked(entry: Any, line: str) -> Any:
    if not isinstance(entry, dict):
        return line
    if entry.get("type") not in _RESULTS:
        return entry | {"text": line}
    key = _output_key(entry) or "content"
    if key == "run":
        return entry | {key: {"status": "done", "result": line}}
    is_typed = key == "output" and "value" in as_dict(entry[key])
    return entry | {key: {"type": "text", "value": line} if is_typed else line}


def flatten(content: Any) -> str:
    """Return tool output as text, whether it came as a string, as blocks or as bare data."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        return dumps(content).decode()
    return "\n".join(map(_flat_entry, content))


def image_tokens(content: Any) -> int:
    """Estimate the tokens of the images in a tool's output."""
    if not isinstance(content, list):
        return 0
    images = sum("image" in as_str(as_dict(entry).get("type")) for entry in content)
    return images * blocks.IMAGE_TOKENS


def _flat_entry(entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    fields = as_dict(entry)
    text = fields.get("text")
    if isinstance(text, str):
        return text
    kind = as_str(fields.get("type"))
    return f"[{kind}]" if "image" in kind or kind == "document" else dumps(entry).decode()


def _block(entry: Any, read_text: TextReader) -> Block:
    if isinstance(entry, str):
        return read_text(entry)
    fields = as_dict(entry)
    kind = as_str(fields.get("type"))
    if kind in _TEXTS or (not kind and "text" in fields):
        return read_text(as_str(fields.get("text")))
    if kind in ("thinking", "redacted_thinking"):
        signature = as_str(fields.get("signature") or fields.get("data"))
        return blocks.thinking(as_str(fields.get("thinking")), signature)
    if kind == "reasoning" and "text" in fields:
        return blocks.thinking(as_str(fields["text"]))
    if kind in _CALLS:
        name = as_str(fields.get("name") or fields.get("toolName"))
        arguments = fields.get("input") or fields.get("args") or fields.get("arguments")
        return blocks.call(name, arguments, as_str(fields.get("id")) or _call_id(fields))
    if kind.endswith(_RESULTS):
        return _result(kind, fields)
    if kind == "refusal":
        return blocks.text(as_str(fields.get("refusal")))
    block = blocks.media(kind or "unknown content")
    block.digest = f"{crc32(dumps(fields.get('source') or fields.get(kind))):x}"
    if not _ATTACHED.search(kind):
        block.unread = kind or next(iter(fields), "")
    return block


def _call_id(fields: Json) -> str:
    return next((as_str(fields[key]) for key in _ID_KEYS if key in fields), "")


def _output_key(result: Json) -> str:
    return next((key for key in _OUTPUT_KEYS if result.get(key)), "")


def _result(kind: str, fields: Json) -> Block:
    key = _output_key(fields)
    output, failed = fields.get(key), True in (fields.get("is_error"), fields.get("isError"))
    if key == "run":  # Amp
        run = as_dict(output)
        output = run.get("result") or as_dict(run.get("error")).get("message") or run.get("reason")
        failed = run.get("status") in ("error", "cancelled", "rejected-by-user")
    if key != "content" and isinstance(output, dict):
        failed = failed or bool(output.get("exitCode")) or "error" in as_str(output.get("type"))
        said = [output[name] for name in ("output", "content", "diff", "value") if name in output]
        output = next(filter(None, said), "") if said else output
    block = blocks.result(flatten(output), _call_id(fields), failed=failed)
    block.sealed = kind not in _RESULTS
    block.extra_tokens = image_tokens(output)
    if not key:
        others = (name for name, value in fields.items() if value and name not in _ABOUT_RESULT)
        block.unread = next((f"{kind}.{name}" for name in others), "")
    return block
