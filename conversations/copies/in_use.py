"""Tell whether a client may still need a session's file. In doubt, it does."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import zstandard

from conversations.formats.jsontext import as_dict, dumps, object_in

# In seconds. A client in a container is not among this machine's processes, and shows only by
# writing to its file.
_RECENT = 3600


def registered_sessions(home: Path) -> str | None:
    """Return the notes in which running Claude Codes name their chats, or None if it keeps none."""
    if not (home / "sessions").is_dir():
        return None
    notes = []
    for note in (home / "sessions").glob("*.json"):
        with suppress(FileNotFoundError):
            notes.append(note.read_text(errors="replace"))
    return "\n".join(notes)


def may_be_running(program: str, file: Path, session: str, was_used: bool, holds: bool) -> bool:
    """Return whether a process of this client may have the session open.

    `holds` says that the client keeps a session's file open. Any other may have a file that was
    written to since it started.
    """
    changed_at = file.stat().st_mtime
    if was_used and time.time() - changed_at < _RECENT:
        return True
    for process in _processes_of(program):
        try:
            if holds:
                if any(session in each.path for each in process.open_files()):
                    return True
            elif session in process.cmdline() or (was_used and process.create_time() < changed_at):
                return True
        except psutil.NoSuchProcess:
            continue
        except psutil.Error:
            return True
    return False


def _processes_of(program: str) -> Iterator[psutil.Process]:
    """Yield this person's processes that run the program, perhaps through Node.js."""
    person = psutil.Process().as_dict(["username"])["username"]
    for process in psutil.process_iter(["cmdline", "username"]):
        words = [word for word in process.info["cmdline"] or () if not word.startswith("-")]
        if process.info["username"] == person and any(program in word for word in words[:2]):
            yield process


def is_base_of_rollout(home: Path, session: str, since: float) -> bool:
    """Return whether a Codex fork or revert reads its earlier turns from this session's file."""
    for pattern in ("sessions/*/*/*/rollout-*", "archived_sessions/rollout-*"):
        for path in home.glob(pattern):
            if path.stat().st_mtime < since:
                continue
            try:
                header = as_dict(object_in(_first_line(path)).get("payload"))
            except (ValueError, zstandard.ZstdError):
                return True
            if session.encode() in dumps(as_dict(header.get("history_base"))):
                return True
    return False


def _first_line(path: Path) -> str:
    opened = zstandard.open if path.suffix == ".zst" else open
    with opened(path, "rt", encoding="utf-8") as lines:
        return str(lines.readline())
