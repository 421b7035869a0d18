"""Build blocks the same way in every format."""

import re
from typing import Any

from conversations.cuts.marker import is_marker
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, dumps, loads
from conversations.formats.patches import patch_edits
from conversations.formats.wrappers import typed_in
from conversations.transcript import Block, BlockKind, Edit, estimate_tokens

# Vendors scale an image down until it takes about 1,600 tokens. Estimates run a quarter low.
IMAGE_TOKENS = 1200
# A signature is the thinking, encrypted and in Base64, with about this much of an envelope.
_ENVELOPE_BYTES = 170

_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "target_file", "TargetFile")
_COMMAND_KEYS = ("command", "cmd", "CommandLine")
_OLD_KEYS = ("old_string", "old_str", "oldString", "oldStr", "oldText", "old_text", "TargetContent")
_NEW_KEYS = (
    "new_string",
    "new_str",
    "newString",
    "newStr",
    "newText",
    "new_text",
    "ReplacementContent",
)
_CONTENT_KEYS = ("content", "contents", "CodeContent", "file_text", "code", "new_source")
_CHANGES_KEYS = ("edits", "replacements", "ReplacementChunks")
_PATCH_KEYS = ("input", "patch", "patchText")
_EDITING_TOOL = re.compile(
    r"edit|write|replace|patch|create_?file|insert|apply_diff|^(?:create|delete(?:_?file)?)$", re.I
)


def text(content: str) -> Block:
    """Build a block of the agent's text or, in the user or system role, of injected text."""
    return Block(BlockKind.TEXT, content)


def prompt(content: str, typed: str | None = None) -> Block:
    """Build a block that a person typed. Pass `typed` to remove one client's own wrappers."""
    words = typed_in(content if typed is None else typed)
    return Block(BlockKind.TEXT, content, typed="" if is_marker(words) else words)


def thinking(content: str, signature: str = "") -> Block:
    """Build a block of thinking. Where only a summary is shown, the signature tells its size."""
    signed = (len(signature) * 3 // 4 - _ENVELOPE_BYTES) // 4
    return Block(BlockKind.THINKING, content, extra_tokens=max(estimate_tokens(content), signed))


def media(label: str) -> Block:
    """Build a block that names an image or attached file. The data stays in the source."""
    tokens = IMAGE_TOKENS if "image" in label else 0
    return Block(BlockKind.MEDIA, f"[{label}]", extra_tokens=tokens)


def call(tool: str, arguments: Any, call_id: str = "") -> Block:
    """Build a tool call. `arguments` may be an object, JSON in a string, or free text."""
    if isinstance(arguments, str):
        parsed = loads(arguments)
        arguments = parsed if isinstance(parsed, dict) else {"input": arguments}
    given = as_dict(arguments)
    return Block(
        BlockKind.CALL,
        "\n".join(f"{key}: {_plain(value)}" for key, value in given.items()),
        call_id=call_id,
        tool=tool or "tool",
        arguments=given,
        command=_command(given),
        edits=_edits(tool, given),
    )


def result(
    content: str, call_id: str = "", *, failed: bool = False, typed: str = "", tool: str = ""
) -> Block:
    """Build a tool result. `typed` is what a person wrote in it, such as why they rejected it."""
    return Block(BlockKind.RESULT, content, typed.strip(), call_id, tool, failed=failed)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value).decode()


def _first(arguments: Json, keys: tuple[str, ...]) -> str | None:
    """Return the first string that the arguments have under one of these keys."""
    for key in keys:
        if key in arguments:
            value = arguments[key]
            if isinstance(value, str):
                return value
    return None


def _command(arguments: Json) -> str:
    if _first(arguments, _PATH_KEYS):  # an editor tool's "command" is only its verb
        return ""
    words = as_list(arguments.get("command"))
    return _first(arguments, _COMMAND_KEYS) or " ".join(map(as_str, words))


def _edits(tool: str, arguments: Json) -> tuple[Edit, ...]:
    path = _first(arguments, _PATH_KEYS)
    if not path:
        patched = tuple(patch_edits(_patch(arguments)))
        if patched:
            return patched
    if not _EDITING_TOOL.search(tool) or arguments.get("command") == "view":
        return ()
    changes = [as_dict(change) for key in _CHANGES_KEYS for change in as_list(arguments.get(key))]
    edits = []
    for change in changes or [arguments]:
        name = _first(change, _PATH_KEYS) or path
        if name:
            old = _first(change, _OLD_KEYS)
            new = _first(change, _NEW_KEYS + _CONTENT_KEYS)
            edits.append(Edit(name, old, new))
    return tuple(edits)


def _patch(arguments: Json) -> str:
    words = map(as_str, as_list(arguments.get("command")))
    return _first(arguments, _PATCH_KEYS + _COMMAND_KEYS) or "\n".join(words)
