"""The harvest's output, notes, and the dead ends that it is given as input."""

from dataclasses import dataclass
from enum import StrEnum

from conversations.transcript import SpanKind, Spot

# How many exchanges before a prompt are read to understand it.
CONTEXT = 8
# Values of `Note.needs`. With either of the last two, one saying makes only a candidate.
AT_ONCE = 1
IF_REPEATED = 2
IF_KEPT = 1_000_000


class NoteKind(StrEnum):
    REQUEST = "request"
    DECISION = "decision"
    RULE = "rule"
    FILE = "file"
    COMMAND = "command"
    SOLVED = "solved"
    DROPPED = "dropped"
    # The person took a rule or decision back. The text names it, or is empty for "that rule".
    FORGET = "forget"


@dataclass(frozen=True, slots=True)
class Note:
    kind: NoteKind
    # For a rule or decision, the person's own words.
    text: str
    # The position of the message that it comes from.
    position: int
    # How many conversations must say it before it is a fact. With 0 it stays in the report.
    needs: int = 0
    # A word or two, by which facts and achievements are grouped.
    subject: str = ""
    # A checksum of the words around it, if there are many. See `own_words.passage_around`.
    passage: str = ""


@dataclass(frozen=True, slots=True)
class DeadEnd:
    """A flip-flop, Eureka or manual span, with positions in the timeline being harvested."""

    kind: SpanKind
    # Inclusive. `first` is negative where it began before the timeline does.
    first: int
    last: int
    # The blocks that its cut hides, or would.
    hidden: frozenset[Spot] = frozenset()
    topic: str = ""
    # It was detected as sure, or a person accepted or quarantined it.
    confirmed: bool = False
