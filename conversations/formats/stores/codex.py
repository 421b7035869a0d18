"""Read a chat's name from Codex's state database. The chats themselves are in its rollouts."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from sqlite3 import Connection

from conversations.errors import Refusal
from conversations.formats.stores import database


def thread_names(path: Path) -> dict[str, str]:
    """Return the chats' names by id, or none if the database cannot be read just now."""
    with suppress(Refusal, OSError):
        stats = [
            each.stat() for each in (path, database.beside(path, database.LOG)) if each.exists()
        ]
        return _names(path, tuple((stat.st_mtime_ns, stat.st_size) for stat in stats))
    return {}


@lru_cache(maxsize=2)
def _names(path: Path, version: object) -> dict[str, str]:
    """Read the names. `version` keys the cache, as an import asks for each of its chats."""
    return database.read(path, _select)


def _select(db: Connection) -> dict[str, str]:
    if "threads" not in database.tables_of(db):
        return {}
    # Earlier versions have only `title`, which is the first prompt.
    if "name" not in {row["name"] for row in db.execute("PRAGMA table_info(threads)")}:
        return {}
    rows = db.execute("SELECT id, name FROM threads WHERE name != ''")
    return {str(id): str(name) for id, name in rows}
