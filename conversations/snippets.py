"""The words around a match, in parts, so that a page can highlight without trusting the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from conversations.transcript import Block, BlockKind, Message, Role

_WIDTH = 220


@dataclass(frozen=True, slots=True)
class Snippet:
    # Each part is (text, whether it is a match).
    parts: tuple[tuple[str, bool], ...]

    def __str__(self) -> str:
        return "".join(text for text, _ in self.parts)


def snippet(text: str, matches: Sequence[tuple[int, int]], width: int = _WIDTH) -> Snippet:
    """`matches` are ascending (start, end) offsets. The window holds the most distinct ones."""

    def variety(index: int) -> int:
        limit = matches[index][0] + width * 2 // 3
        return len({text[a:b].casefold() for a, b in matches[index : index + 20] if b <= limit})

    is_varied = len({text[a:b].casefold() for a, b in matches[:220]}) > 1
    best = max(range(min(len(matches), 200)), key=variety) if is_varied else 0
    first = matches[best][0] if matches else 0
    start = max(0, min(first - width // 3, len(text) - width))
    end = min(len(text), start + width)
    parts, offset = [("…" if start else "", False)], start
    for a, b in matches:
        if a >= offset and a < end:
            parts += [(text[offset:a], False), (text[a:b], True)]
            offset = b
    parts += [(text[offset:end], False), ("…" if max(end, offset) < len(text) else "", False)]
    return Snippet(tuple((re.sub(r"\s+", " ", part), hit) for part, hit in parts if part))


def speaker_of(message: Message, block: Block) -> str:
    if block.typed:
        return "You"
    if block.kind is BlockKind.TEXT:
        return "Agent" if message.role is Role.ASSISTANT else "Context"
    return block.tool or block.kind.capitalize()
