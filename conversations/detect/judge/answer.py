"""A judge's answer. Its JSON form is stored, and these classes give the schema that is sent.

Turns are numbered as prompts are, from 0. Blocks are numbered within their turn's answer.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from conversations.detect.finding import Finding
from conversations.transcript import SpanKind


@dataclass(frozen=True, slots=True)
class Episode:
    """A flip-flop, Eureka or loop that the judge points at."""

    kind: Literal["flipflop", "eureka", "loop"]
    first: int
    last: int
    topic: str
    reason: str
    # False if the judge doubts that it is one.
    clear: bool = True
    # The turns inside it that do other work, and stay whole.
    keep: Sequence[int] = ()
    # For a flip-flop: how much was withdrawn.
    withdrawn: Literal["goal", "attempt", "part"] = "attempt"
    # For a Eureka: the turn that states the problem, the error as printed, and the block of turn
    # `last` that states the fix.
    problem: int | None = None
    error: str = ""
    fix: int | None = None
    # For a Eureka within one reply: the block of its first failed call.
    start: int | None = None


@dataclass(frozen=True, slots=True)
class LastingFact:
    """Something that the person said in `turn`, reworded as `fact` to stand alone."""

    turn: int
    quote: str
    fact: str
    # False if the judge doubts that it outlasts the task at hand.
    clear: bool = True


@dataclass(frozen=True, slots=True)
class Answer:
    episodes: Sequence[Episode]
    # For each of the cues' suggestions, by `label_of`: whether it is right.
    verdicts: dict[str, bool] = field(default_factory=dict)
    facts: Sequence[LastingFact] = ()
    goal: str = ""
    open: Sequence[str] = ()

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Answer":
        """Read back what `as_json` gave."""
        return cls(
            [Episode(**each) for each in stored["episodes"]],
            stored["verdicts"],
            [LastingFact(**each) for each in stored["facts"]],
            stored["goal"],
            stored["open"],
        )


def overlap(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Return whether two stretches, each (first turn, last turn), cover the same work.

    Sharing a boundary does not count, since one turn can close an episode and open the next.
    """
    (first, last), (other_first, other_last) = one, other
    return max(first, other_first) < min(last, other_last) or last == other_last


def label_of(suggestion: Finding, last: int) -> str:
    """Return the name of a suggestion that closes at turn `last`, such as "E7" or "F12"."""
    return f"{'E' if suggestion.kind is SpanKind.EUREKA else 'F'}{last}"
