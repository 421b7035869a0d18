"""The lines of a report."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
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
    kind: Kind
    # Understandable alone.
    text: str
    # The positions of the messages that it rests on. The first is where it was said.
    cites: tuple[int, ...]
    # How many conversations must say it before it is a fact. With 0 it stays in the report.
    needs: int = 0
    # A word or two, by which facts and achievements are grouped.
    subject: str = ""
