"""Find the reads that a client answered with a note that the file is unchanged.

Such a stub has none of the file's content. It points at an earlier result, its original.
"""

import re
from collections.abc import Sequence

from conversations.transcript import Block, BlockKind, Message, Spot

_PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "AbsolutePath", "target_file")
_PART_KEY = re.compile(r"offset|limit|line|range|pages", re.I)
_STUB = re.compile(
    # Claude Code in its two wordings, and Qwen Code, which also names the file.
    r"\bfile (?:[^\n]{1,200} )?unchanged since (?:your )?last read"
    # Claude Code, of a file that it sent as instructions.
    r"|\bfile is already in your context",
    re.I,
)
_LONGEST_STUB = 1000


def is_stub(block: Block) -> bool:
    if block.kind is not BlockKind.RESULT or len(block.text) > _LONGEST_STUB:
        return False
    # An import asks this of every result, and plain words are far quicker to find.
    text = block.text.lower()
    return ("unchanged" in text or "already" in text) and _STUB.search(block.text) is not None


def has_stub(messages: Sequence[Message]) -> bool:
    return any(is_stub(block) for message in messages for block in message.blocks)


def path_of(call: Block) -> str:
    """Return the file path among a call's arguments, or "" if there is none."""
    arguments = call.arguments or {}
    for key in _PATH_KEYS:
        value = arguments.get(key)
        if isinstance(value, str):
            return value
    return ""


def part_of(call: Block) -> str:
    """Return the arguments that limit a read to a part of the file."""
    arguments = call.arguments or {}
    return "".join(f" {key}={arguments[key]}" for key in sorted(arguments) if _PART_KEY.search(key))


def find_originals(messages: Sequence[Message], pairs: dict[Spot, list[Spot]]) -> dict[Spot, Spot]:
    """Map each stub to the last result with content that the same read returned."""
    if not has_stub(messages):
        return {}
    originals: dict[Spot, Spot] = {}
    latest: dict[tuple[str, str, str], Spot] = {}
    for spot, pair in pairs.items():
        call_spot = pair[0]
        if spot == call_spot:
            continue
        call = messages[call_spot[0]].blocks[call_spot[1]]
        result = messages[spot[0]].blocks[spot[1]]
        path = path_of(call)
        if result.failed or not path:
            continue
        read = call.tool, path, part_of(call)
        if not is_stub(result):
            latest[read] = spot
        elif original := latest.get(read) or latest.get((call.tool, path, "")):
            originals[spot] = original
    return originals
