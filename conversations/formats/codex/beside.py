"""Read the name that a person gave a chat, which Codex keeps in an index of all chats."""

from functools import lru_cache
from pathlib import Path

from conversations.formats.beside import file_in
from conversations.formats.document import Document
from conversations.formats.jsontext import as_str
from conversations.transcript import Transcript

# Rollouts lie in one of these, or in its folders for the year, month and day.
_SESSIONS = ("sessions", "archived_sessions")


def read_beside(transcript: Transcript, log: Path) -> None:
    home = next((each.parent for each in log.parents[:4] if each.name in _SESSIONS), None)
    index = file_in(home, "session_index.jsonl") if home else None
    if index is None:
        return
    try:
        stat = index.stat()
        names = _names(index, (stat.st_mtime_ns, stat.st_size))
    except OSError:
        return
    transcript.title = names.get(transcript.session) or transcript.title


@lru_cache(maxsize=2)
def _names(index: Path, version: tuple[int, int]) -> dict[str, str]:
    """Return the latest name of each chat. `version` keys the cache, as the index grows."""
    with index.open("rb") as stream:
        rows = (record.value for record in Document(stream).records())
        return {as_str(row.get("id")): as_str(row.get("thread_name")) for row in rows}
