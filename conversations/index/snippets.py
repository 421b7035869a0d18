"""Cut out the text around a match, as parts that a page can highlight and escape."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from conversations.transcript import Block, BlockKind, Message, Role

_WIDTH = 220
# This many of each term's matches are enough to choose a snippet from.
MOST_MATCHES = 200
_MOST_COMPARED = 25 * MOST_MATCHES
_COMMON = 20


@dataclass(frozen=True, slots=True)
class Snippet:
    # Each part is (text, whether it is a match).
    parts: tuple[tuple[str, bool], ...]
    # How often the words of its first match occur earlier in the text.
    earlier: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return "".join(text for text, _ in self.parts)


def snippet(text: str, matches: Sequence[tuple[int, int]], width: int = _WIDTH) -> Snippet:
    """Return the part of the text with the most distinct matches.

    `matches` are (start, end) offsets, in ascending order.
    """
    first = _best_start(text, matches[:_MOST_COMPARED], width * 2 // 3)
    start = max(0, min(first - width // 3, len(text) - width))
    end = min(len(text), start + width)
    parts = [("…" if start else "", False)]
    offset = start
    earlier = None
    for a, whole_end in matches:
        if a >= offset and a < end:
            b = min(whole_end, end + width)  # a whole paste can be one match
            if earlier is None:
                words = r"\s+".join(map(re.escape, text[a:b].split()))
                earlier = len(re.findall(words, text[:a]))
            parts += [(text[offset:a], False), (text[a:b], True)]
            offset = b
    parts.append((text[offset:end], False))
    if max(end, offset) < len(text):
        parts.append(("…", False))
    shown = tuple((re.sub(r"\s+", " ", part), hit) for part, hit in parts if part)
    return Snippet(shown, earlier or 0)


def _best_start(text: str, matches: Sequence[tuple[int, int]], reach: int) -> int:
    """Return the offset of the match that has the most distinct ones within reach after it."""
    words = [text[a:b].casefold() for a, b in matches]
    counts = Counter(words)
    if len(counts) < 2:
        return matches[0][0] if matches else 0

    def worth(index: int) -> tuple[int, int]:
        limit = matches[index][0] + reach
        following = range(index, min(index + 20, len(matches)))
        shown = {words[each] for each in following if matches[each][1] <= limit}
        # A word that is all over the text says less about it than a rare one.
        return len(shown), sum(counts[word] < _COMMON for word in shown)

    return matches[max(range(len(matches)), key=worth)][0]


def lower_case(text: str) -> str:
    """Return the text in lower case, at the same offsets. It is far faster to search than re.I."""
    return text.replace("İ", "I").lower().replace("ı", "i").replace("ς", "σ")


def speaker_of(message: Message, block: Block) -> str:
    """Return the label that says who wrote the block."""
    if block.typed:
        return "You"
    if block.kind is BlockKind.TEXT:
        return "Agent" if message.role is Role.ASSISTANT else "Context"
    return block.tool or block.kind.capitalize()
