"""Estimate when the messages were said that their transcript does not date.

Memory is ordered by these dates, so a message keeps the one that it was first given. Only a file
that proves it older can move it, and only back. So the order of imports does not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from conversations.transcript import Message

_INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class FileDates:
    """What one file tells about its undated messages."""

    # The date of those that are seen for the first time.
    new: datetime
    # A time by which all of them had been said, if the file proves one.
    said_by: datetime | None = None


def estimate_dates(messages: Sequence[Message], stored: Sequence[Message], new: datetime) -> None:
    """Give each undated message the estimate that it has in `stored`, or else its first one.

    That is the date of the message before it, unless it was added to a conversation that was seen
    without it. Then it is `new`. It never lies after the next message that has a date.
    """
    known = {message.id: message.estimated_at for message in stored if message.id}
    for message in messages:
        message.estimated_at = (
            None if message.at else known.get(message.id or 0) or message.estimated_at
        )

    # Where prompts have times, an undated answer is as old as its prompt, whenever it is seen.
    has_times = any(message.at for message in messages)
    previous, is_added = None, False
    for message, ceiling in zip(messages, _ceilings(messages), strict=True):
        if message.date:
            previous, is_added = message.date, message.id in known
            continue
        date = previous or ceiling or new
        if is_added and ceiling is None and (message.is_prompt or not has_times):
            date = max(date, new)
        message.estimated_at = previous = date


def _ceilings(messages: Sequence[Message]) -> list[datetime | None]:
    """Return for each message the instant before the next one that has a date, if there is one."""
    ceilings: list[datetime | None] = []
    ceiling = None
    for message in reversed(messages):
        ceilings.append(ceiling)
        if message.date:
            ceiling = message.date - _INSTANT
    return ceilings[::-1]


def backdate(messages: Sequence[Message], said_by: datetime) -> list[Message]:
    """Move the estimates that lie after `said_by` back to it, and return the messages moved."""
    late = [each for each in messages if each.estimated_at and each.estimated_at > said_by]
    for message in late:
        message.estimated_at = said_by
    return late
