"""What a switch needs to know of Claude Code's own files."""

import json
import mmap
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Claude Code writes a reply up to half a second after the turn has ended.
LONGEST_WAIT = 3.0


def catches_up(transcript: Path, last: str) -> bool:
    """Wait until the file ends where the running chat does. After a rewind it never will."""
    deadline = time.monotonic() + LONGEST_WAIT
    while not _ends_at(transcript, last):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True


def carry_tasks(transcript: Path, session: str) -> None:
    """The agent's task list is kept by session id, so a copy would start with none."""
    old, new = _tasks(transcript, transcript.stem), _tasks(transcript, session)
    if old.is_dir():
        shutil.copytree(old, new, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.lock"))


def discard(copy: Path) -> None:
    copy.unlink()
    shutil.rmtree(_tasks(copy, copy.stem), ignore_errors=True)


def _tasks(transcript: Path, session: str) -> Path:
    return transcript.parent.parent.with_name("tasks") / session


def _ends_at(transcript: Path, last: str) -> bool:
    # ValueError: the file is empty, or a row is torn.
    with suppress(FileNotFoundError, ValueError):
        for row in map(json.loads, _lines_backward(transcript)):
            if row.get("uuid") == last:
                return True
            is_aside = row.get("isSidechain") or row.get("isMeta")
            if row.get("type") in ("user", "assistant") and not is_aside:
                break
    return False


def _lines_backward(path: Path) -> Iterator[bytes]:
    """Only those that are complete."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = data.rfind(b"\n")
        while end > 0:
            start = data.rfind(b"\n", 0, end)
            if line := data[start + 1 : end].strip():
                yield line
            end = start
