"""List the prompts of a long conversation, as its outline."""

from dataclasses import dataclass
from itertools import zip_longest

from conversations.detect.prose import outside_code
from conversations.display.window import MOST_MESSAGES
from conversations.models import Conversation, Cut, MessageRow
from conversations.storage.messages import load, prompt_rows
from conversations.text import one_line

# conversation.css keeps room for this many lines.
PROMPTS_A_PART = 50
_FEW_PROMPTS = 5
_OPENING = 100
# The opening words are looked for in this many characters.
_SEARCHED = 4000


@dataclass(frozen=True, slots=True)
class Part:
    """The positions of some prompts in an outline. The last part has no `stop`, as chats grow."""

    start: int
    stop: int | None


@dataclass(frozen=True, slots=True)
class OutlineLine:
    row: MessageRow
    words: str
    # The cut that hides the prompt.
    cut: Cut | None

    @property
    def number(self) -> int:
        """Count from 0, as `aim mark` does."""
        return self.row.turn // 2


def outline_parts(conversation: Conversation, start: int = 0) -> list[Part]:
    """Divide the outline into parts that are loaded singly. A short conversation has none."""
    count = conversation.prompt_count
    if count < 2 or (count <= _FEW_PROMPTS and conversation.message_count <= MOST_MESSAGES):
        return []
    positions = prompt_rows(conversation).filter(position__gte=start).values_list("position")
    stops = [position for (position,) in positions][PROMPTS_A_PART::PROMPTS_A_PART]
    return [Part(first or 0, stop) for first, stop in zip_longest([start, *stops], stops)]


def outline_lines(conversation: Conversation, part: Part) -> tuple[list[OutlineLine], Part | None]:
    """Return the first lines of a part, and what remains of it if it has grown."""
    found = prompt_rows(conversation).filter(position__gte=part.start)
    if part.stop is not None:
        found = found.filter(position__lt=part.stop)
    rows = list(found[: PROMPTS_A_PART + 1])
    rest = Part(rows.pop().position or 0, part.stop) if len(rows) > PROMPTS_A_PART else None
    cuts = conversation.cuts.filter(restored_at=None).order_by("id")
    hiding = {(id, index): cut for cut in cuts for id, index, _ in cut.blocks}
    lines = []
    for row, message in zip(rows, load(rows), strict=True):
        typed = [hiding.get((row.pk, i)) for i, block in enumerate(message.blocks) if block.typed]
        text = message.typed[:_SEARCHED]
        words = one_line(outside_code(text).strip() or text)
        cut = typed[0] if typed and all(typed) else None
        lines.append(OutlineLine(row, words[:_OPENING], cut))
    return lines, rest
