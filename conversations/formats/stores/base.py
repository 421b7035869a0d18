"""What is asked of the module for each client's store."""

from collections.abc import Iterable
from pathlib import Path
from sqlite3 import Connection
from typing import Protocol

from conversations.formats import limits
from conversations.formats.jsontext import Json, dumps


class Store(Protocol):
    def __init__(self, path: Path) -> None:
        """`path` is where the client keeps the store, for finding what lies beside it."""

    @staticmethod
    def recognise(tables: set[str]) -> bool: ...

    def chats(self, db: Connection) -> dict[str, object]:
        """Map the id of each chat that has messages to a cheap value that changes with it."""

    def document(self, db: Connection, id: str) -> bytes:
        """Return the chat's own rows as a file in one of the formats."""


def as_document(key: str, messages: Iterable[Json | None], about: Json) -> bytes:
    """Join a chat's messages and what describes it. None stands for a message that is lost.

    The messages come first, so that the states of a growing chat share most of their chunks.
    """
    parts, size = [], 0
    for message in messages:
        parts.append(dumps(message))
        size += len(parts[-1])
        limits.check_size("The chat", size, limits.WHOLE_FILE)
    return b'{"%s":[%s],%s\n' % (key.encode(), b",".join(parts), dumps(about)[1:])


def present(values: Json) -> Json:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}
