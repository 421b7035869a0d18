"""The `content` of an Anthropic or OpenAI message, which many clients reuse."""

from collections.abc import Callable
from typing import Any
from zlib import crc32

from conversations.formats import blocks
from conversations.formats.jsontext import as_dict, as_list, as_str, dumps
from conversations.transcript import Block, Passage

TextReader = Callable[[str], Block]

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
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
    return entry | {"content" if entry.get("type") == "tool_result" else "text": line}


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
    if kind in _CALLS:
        name, call_id = as_str(fields.get("name")), as_str(fields.get("id"))
        return blocks.call(name, fields.get("input"), call_id)
    if kind.endswith("tool_result"):
        output, call_id = flatten(fields.get("content")), as_str(fields.get("tool_use_id"))
        block = blocks.result(output, call_id, failed=fields.get("is_error") is True)
        block.sealed = kind != "tool_result"
        block.extra_tokens = image_tokens(fields.get("content"))
        return block
    if kind == "refusal":
        return blocks.text(as_str(fields.get("refusal")))
    block = blocks.media(kind or "unknown content")
    block.digest = f"{crc32(dumps(fields.get('source') or fields.get(kind))):x}"
    return block
