"""Write and recognise the notes that replace what was cut.

A marker replaces hidden turns. A mask replaces one stale tool result. Each holds a ref, a checksum
of what it replaces, by which an agent can read that back. Copies written by 0.1.0 have markers
without a ref, and masks with another ending.
"""

import re
from collections.abc import Sequence
from zlib import crc32

MOST_FILES = 8
OPENING = "[SYSTEM NOTE: The previous"
READING_TOOL = "read_graveyard"
_READ_BACK = f"MCP tool {READING_TOOL} reads it"
_FILES_LEAD = " Edits made there still stand in: "
_MARKER = re.compile(
    r"\[SYSTEM NOTE: The previous \d+ turns? regarding [^\n]{0,200}? (?:were|was) quarantined"
    r" by the daemon to prevent context bloat\. To restore this data, run 'aim unprune'\.\]"
    rf"(?: {_READ_BACK}: ref [0-9a-f]{{8}}\.)?(?:{_FILES_LEAD}[^\n]*)?"
)
_MASK = re.compile(
    r"\[Stale output set aside: about [\d,]+ tokens, (ref [0-9a-f]{8})\."
    rf" (?:{_READ_BACK}|To restore it, run 'aim unprune')\.\]"
)


def ref_of(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"


def marker_text(
    turns: int, topic: str, files: Sequence[str] = (), ref: str = "", most_files: int = MOST_FILES
) -> str:
    noun, verb = ("turn", "was") if turns == 1 else ("turns", "were")
    text = (
        f"{OPENING} {turns} {noun} regarding {topic} {verb} quarantined by the"
        " daemon to prevent context bloat. To restore this data, run 'aim unprune'.]"
    )
    if ref:
        text += f" {_READ_BACK}: ref {ref}."
    if not files:
        return text
    names = ", ".join(" ".join(name.split()) for name in files[:most_files])
    more = f" and {len(files) - most_files} more" if len(files) > most_files else ""
    return f"{text}{_FILES_LEAD}{names}{more}."


def is_marker(text: str) -> bool:
    return OPENING in text[:60] and _MARKER.fullmatch(text.strip()) is not None


def mask_text(tokens: int, output: str = "") -> str:
    """Return the line that replaces a stale tool result.

    Its ref also lets a pruned copy be matched with the original.
    """
    return f"[Stale output set aside: about {tokens:,} tokens, ref {ref_of(output)}. {_READ_BACK}.]"


def is_mask(text: str) -> bool:
    return _MASK.fullmatch(text) is not None


def mask_key(text: str) -> str:
    """Return what two masks of one output share, whichever version wrote them. Other text stays."""
    mask = _MASK.fullmatch(text)
    return mask[1] if mask else text
