"""What a call wrote, where that is a patch or a whole file and not one replacement."""

import re
from collections.abc import Iterator
from typing import Any

from conversations.formats import blocks
from conversations.formats.jsontext import Json, as_dict, as_list
from conversations.transcript import Block, Edit

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.*)", re.M)
_MOVE = re.compile(r"\s*\*\*\* Move to: (.*)")
_HUNK = re.compile(r"^@@.*", re.M)
_PATCH_KEYS = ("input", "patch", "patchText")
_CONTENT_KEYS = ("content", "contents", "CodeContent")


def call_with_edits(tool: str, arguments: Any, call_id: str = "") -> Block:
    block = blocks.call(tool, arguments, call_id)
    if block.edits:
        block.edits = tuple(_detailed(block.edits[0].path, block)) or block.edits
    return block


def _detailed(path: str, call: Block) -> Iterator[Edit]:
    arguments = call.arguments or {}
    if (content := _text(arguments, *_CONTENT_KEYS)) is not None:
        yield Edit(path, None, content)
    elif chunks := as_list(arguments.get("ReplacementChunks")):
        for chunk in map(as_dict, chunks):
            yield Edit(path, _text(chunk, "TargetContent"), _text(chunk, "ReplacementContent"))
    else:
        yield from patch_edits(_text(arguments, *_PATCH_KEYS) or call.command)


def _text(fields: Json, *keys: str) -> str | None:
    return next((value for key in keys if isinstance(value := fields.get(key), str)), None)


def patch_edits(patch: str) -> Iterator[Edit]:
    """One edit for each hunk of a `*** Begin Patch` text."""
    pieces = _FILE.split(patch)
    for verb, name, rest in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        path, body = name.strip(), rest.partition("\n*** End Patch")[0]
        if verb == "Add":
            yield Edit(path, None, _side(body, "+"))
            continue
        sides = [(_side(hunk, "-"), _side(hunk, "+")) for hunk in _HUNK.split(body)]
        yield from [Edit(path, old, new) for old, new in sides if old != new] or [Edit(path)]
        if move := _MOVE.match(body):
            yield Edit(move[1].strip())


def _side(hunk: str, sign: str) -> str:
    lines = (line.removesuffix("\r") for line in hunk.split("\n"))
    return "\n".join(line[1:] for line in lines if line.startswith((sign, " ")))
