"""What became of each thing in an exchange. Plain Python."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

# Told what is being done, how many are done, and of how many.
Progress = Callable[[str, int, int], None]


def unwatched(what: str, done: int, total: int) -> None:
    pass


class Status(StrEnum):
    SENT = "sent"
    RECEIVED = "received"
    RETRACTED = "retracted"
    # The person may no longer see it.
    REMOVED = "removed"
    SKIPPED = "skipped"
    REFUSED = "refused"


@dataclass(frozen=True, slots=True)
class Outcome:
    status: Status
    title: str
    # An engram's id in this installation, and in all of them.
    id: int | None = None
    uid: str | None = None
    text: str = ""
    note: str = ""
    kind: str = "engram"


def summary(outcomes: Iterable[Outcome]) -> str:
    counts = Counter(outcome.status for outcome in outcomes)
    parts = [f"{counts[status]:,} {status}" for status in Status if counts[status]]
    return f"{', '.join(parts) or 'Nothing new'}."
