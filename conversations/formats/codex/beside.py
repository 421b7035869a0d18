"""Read the name that a person gave a chat, which Codex keeps in an index or in its database."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from conversations.errors import Refusal
from conversations.formats.beside import file_in
from conversations.formats.document import Document
from conversations.formats.jsontext import as_str
from conversations.formats.stores.codex import thread_names
from conversations.transcript import Transcript

# Rollouts lie in one of these, or in its folders for the year, month and day.
_SESSIONS = ("sessions", "archived_sessions")


def read_beside(transcript: Transcript, log: Path) -> None:
    home = next((each.parent for each in log.parents[:4] if each.name in _SESSIONS), None)
    if home is None:
        return
    names = (each.get(transcript.session) for each in _lists_of_names(home))
    transcript.title = next(filter(None, names), transcript.title)


def _lists_of_names(home: Path) -> Iterator[dict[str, str]]:
    """Yield the names in each place that a version of Codex keeps them, the newest place first."""
    databases = [each.name for each in home.glob("state_*.sqlite")]
    newest = max(databases, key=lambda name: (len(name), name), default="")
    if database := file_in(home, newest):
        yield thread_names(database)
    if index := file_in(home, "session_index.jsonl"):
        with suppress(OSError, Refusal):
            stat = index.stat()
            yield _names(index, (stat.st_mtime_ns, stat.st_size))


@lru_cache(maxsize=2)
def _names(index: Path, version: tuple[int, int]) -> dict[str, str]:
    """Return the latest name of each chat. `version` keys the cache, as the index grows."""
    with index.open("rb") as stream:
        rows = (record.value for record in Document(stream).records())
        return {as_str(row.get("id")): as_str(row.get("thread_name")) for row in rows}
