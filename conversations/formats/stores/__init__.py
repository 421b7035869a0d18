"""Take chats out of the SQLite stores of Cursor's editor and OpenCode.

A store also holds the person's login, and can be gigabytes. So it is treated like a zip: each chat
is a file of its own, made of its rows alone, and no other code sees the store.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from pathlib import Path

from conversations.errors import NotATranscript
from conversations.formats.stores import database
from conversations.formats.stores.base import Store
from conversations.formats.stores.cursor import CursorStore
from conversations.formats.stores.opencode import OpenCodeStore

_STORES: tuple[type[Store], ...] = (CursorStore, OpenCodeStore)
_UNKNOWN = "It is a SQLite database, but holds no chats of Cursor's editor or OpenCode."
# What the clients keep beside their stores: the login, copies of code, and output that can quote
# chats.
_NEIGHBOURS = {
    "opencode.db": re.compile(
        r"(mcp-)?auth\.json|bin|log|repos|snapshot|storage|tool-output|worktree"
    ),
    "state.vscdb": re.compile(r"state\.vscdb\..*|anysphere\..*"),
}


@dataclass(frozen=True, slots=True)
class StoredChat:
    id: str
    # A checksum that stays the same for as long as the chat does, in this store.
    stamp: int
    # Returns the chat as a file.
    read: Callable[[], bytes]


def chats_in(path: Path) -> Iterator[StoredChat]:
    """Yield the chats of the database at `path`, or raise Refusal."""
    # Any program's database can lie in a folder, and is left alone as far as possible.
    if tables := database.tables_without_log(path):
        _kind_of(tables)
    with database.with_its_log(path) as readable:
        store = _kind_of(database.read(readable, database.tables_of))(path)
        chats = database.read(readable, store.chats)
        if not chats:
            raise NotATranscript(_UNKNOWN)
        for id, state in chats.items():
            digest = blake2b(ascii((str(path.absolute()), id, state)).encode(), digest_size=8)
            read = partial(database.read, readable, partial(store.document, id=id))
            yield StoredChat(id, int.from_bytes(digest.digest(), signed=True), read)


def is_beside_store(name: str, names: Collection[str]) -> bool:
    """Return whether a file or folder only serves a database that is among these names."""
    if name.endswith(database.SIDE_FILES):
        return name.rpartition("-")[0] in names
    return any(store in names and each.fullmatch(name) for store, each in _NEIGHBOURS.items())


def _kind_of(tables: set[str]) -> type[Store]:
    for kind in _STORES:
        if kind.recognise(tables):
            return kind
    raise NotATranscript(_UNKNOWN)
