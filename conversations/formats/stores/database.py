"""Read a SQLite database that its client may be writing.

The client never waits for us, and no file beside the database is changed or created.
"""

import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from tempfile import TemporaryDirectory, gettempdir
from typing import TypeVar

from conversations.errors import Refusal
from conversations.formats import limits

T = TypeVar("T")

MARK = b"SQLite format 3\0"
LOG = "-wal"
LOG_MARKS = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_INDEX, _JOURNAL = "-shm", "-journal"
SIDE_FILES = (LOG, _INDEX, _JOURNAL)
# The header counts the commits of a database that has no log.
_HEADER_SIZE = 100
# In seconds, before each attempt to read.
_PAUSES = (0, 0.02, 0.05, 0.1, 0.2, 0.5, 1)
_PRIVATE = "aim-store-"
# In seconds. No import uses its copy for this long.
_ABANDONED_AFTER = 6 * 3600


def beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def read(path: Path, query: Callable[[Connection], T]) -> T:
    """Return what `query` finds in one state of the database, or raise Refusal.

    Each call has a connection of its own, as an open one keeps the client from emptying its log.
    """
    for pause in _PAUSES:
        time.sleep(pause)
        before = _state(path)
        # Readers of a log hold up no writer. Otherwise any lock would, and SQLite would create
        # the log and its index. So the file is read without a lock, and again if it changed.
        has_log = beside(path, LOG).exists() and beside(path, _INDEX).exists()
        if not has_log and _is_being_written(path):
            continue
        try:
            found = _query(path, "readonly_shm=1" if has_log else "immutable=1", query)
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            is_passing = name.startswith(("SQLITE_BUSY", "SQLITE_READONLY", "SQLITE_PROTOCOL"))
            if is_passing or _state(path) != before:
                continue
            raise _unreadable(name) from None
        if has_log or (not _is_being_written(path) and _state(path) == before):
            return found
    raise Refusal("Its client is in the middle of writing it. Try again, or close the client.")


def tables_of(db: Connection) -> set[str]:
    """Return the names of the plain tables. A view or a virtual table could run for ever."""
    rows = db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
    return {name for (name,) in rows}


def tables_without_log(path: Path) -> set[str]:
    """Return the tables that the file itself shows, without touching its log or taking a lock."""
    try:
        return _query(path, "immutable=1", tables_of)
    except sqlite3.Error:
        return set()


@contextmanager
def with_its_log(path: Path) -> Iterator[Path]:
    """Yield the path or, if the database was copied with its log but no index, a private copy.

    SQLite cannot read a log without creating the index beside it.
    """
    log = beside(path, LOG)
    if beside(path, _INDEX).exists() or not _head(log, 1):
        yield path
        return
    with private_folder() as folder:
        copy = folder / "store"
        shutil.copyfile(path, copy)
        shutil.copyfile(log, beside(copy, LOG))
        index_log(copy)
        yield copy


@contextmanager
def private_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix=_PRIVATE) as folder:
        yield Path(folder)


def remove_abandoned_copies() -> None:
    """Remove the private folders that killed imports left behind."""
    for folder in Path(gettempdir()).glob(f"{_PRIVATE}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER:
                shutil.rmtree(folder)


def index_log(copy: Path) -> None:
    """Give a private copy's log an empty index, so that `read` takes the log in."""
    beside(copy, _INDEX).touch()


def _query(path: Path, option: str, query: Callable[[Connection], T]) -> T:
    address = f"{path.absolute().as_uri()}?mode=ro&{option}"
    with closing(sqlite3.connect(address, uri=True, timeout=0.1, isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        db.text_factory = partial(str, errors="replace")
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.LINE)
        db.execute("PRAGMA trusted_schema = OFF")
        db.execute("BEGIN")
        return query(db)


def _head(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(size)
    except FileNotFoundError:
        return b""


def _state(path: Path) -> tuple[object, ...]:
    stat = path.stat()
    return stat.st_mtime_ns, stat.st_size, _head(path, _HEADER_SIZE), beside(path, LOG).exists()


def _is_being_written(path: Path) -> bool:
    """Return whether the file may hold half a commit. SQLite marks its journal before it does."""
    return _head(beside(path, _JOURNAL), 1) not in (b"", b"\0")


def _unreadable(name: str) -> Refusal:
    """Explain an error by its name alone, as SQLite's own words can quote the database."""
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return Refusal("The database is damaged, or was copied while its client wrote it.")
    if name == "SQLITE_ERROR":
        return Refusal("Its tables are not in a layout that A.I.M. knows.")
    return Refusal(f"The database cannot be read ({name or 'unknown error'}).")
