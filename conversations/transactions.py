"""Transactions that take turns. SQLite runs one at a time anyway; PostgreSQL has to be told.

Whatever changes a person's data holds that person's lock first. So two changes never act on
what the other has outdated, and never take row locks in opposite orders.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from zlib import crc32

from django.db import connection, transaction


def take_turn(name: str, number: int = 0) -> None:
    """Within a transaction: wait until no other holds this lock, and hold it until the end."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            key = [crc32(name.encode()) >> 1, number % 2**31]
            cursor.execute("SELECT pg_advisory_xact_lock(%s, %s)", key)


def lock_owners(*ids: int) -> None:
    """Within a transaction, before it reads or locks anything of theirs."""
    for id in sorted(set(ids)):
        take_turn("owner", id)


@contextmanager
def writing_for(*owner_ids: int) -> Iterator[None]:
    with transaction.atomic():
        lock_owners(*owner_ids)
        yield


@contextmanager
def one_at_a_time(name: str) -> Iterator[None]:
    """For a change that is nobody's in particular."""
    with transaction.atomic():
        take_turn(name)
        yield
