"""Run conflicting transactions one at a time. SQLite does so anyway; PostgreSQL needs locks.

Code that changes a person's data takes that person's lock first. So no change acts on outdated
data, and no two take row locks in opposite orders.
"""

import time
from collections.abc import Iterable, Iterator, MutableSequence
from contextlib import contextmanager
from typing import TypeVar
from zlib import crc32

from django.db import connection, transaction

Item = TypeVar("Item")

# In seconds. A blocked SQLite writer retries every 0.1 s, so the pause must be longer.
_WORK, _PAUSE = 0.4, 0.11


def take_turn(name: str, number: int = 0) -> None:
    """Take a named lock until the current transaction ends, waiting for it if necessary."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            key = [crc32(name.encode()) >> 1, number % 2**31]
            cursor.execute("SELECT pg_advisory_xact_lock(%s, %s)", key)


def lock_owners(*ids: int) -> None:
    """Take these people's locks. Call this in a transaction, before it touches their data."""
    for id in sorted(set(ids)):
        take_turn("owner", id)


@contextmanager
def writing_for(*owner_ids: int) -> Iterator[None]:
    """Open a transaction that holds these people's locks."""
    with transaction.atomic():
        lock_owners(*owner_ids)
        yield


@contextmanager
def one_at_a_time(name: str) -> Iterator[None]:
    """Open a transaction that holds a named lock, for data that belongs to no one person."""
    with transaction.atomic():
        take_turn(name)
        yield


class Pace:
    """Leaves the write lock free now and then, in work that takes it again and again.

    SQLite has no queue for that lock, so a loop that retakes it at once starves other writers.
    Processes that take turns share one pace, by passing an array of two floats in shared memory.
    """

    def __init__(self, times: MutableSequence[float] | None = None) -> None:
        # When the latest pause ended, and when the latest step did.
        self._times = times or [0.0, 0.0]

    @contextmanager
    def step(self) -> Iterator[None]:
        """Pause if that is due, before a step that may hold the lock."""
        rested, ended = self._times
        now = time.monotonic()
        if now - ended >= _PAUSE:
            self._times[0] = now
        elif now - rested > _WORK and connection.vendor == "sqlite":
            time.sleep(_PAUSE - (now - ended))
            self._times[0] = time.monotonic()
        try:
            yield
        finally:
            self._times[1] = time.monotonic()


def paced(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items with a pause now and then, for a loop that runs a transaction for each."""
    rested = time.monotonic()
    for item in items:
        if connection.vendor == "sqlite" and time.monotonic() - rested > _WORK:
            time.sleep(_PAUSE)
            rested = time.monotonic()
        yield item
