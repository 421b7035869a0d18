"""Wait for Claude Code to write the last message of a turn to its transcript."""

import json
import mmap
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from conversations.copies.lineage import FILLER

# Claude Code writes a reply up to half a second after the turn has ended.
LONGEST_WAIT = 3.0


def wait_for_message(transcript: Path, last: str) -> bool:
    """Wait until the file ends with the message `last`, and return whether it does.

    After a rewind it never will, so give up after LONGEST_WAIT seconds.
    """
    deadline = time.monotonic() + LONGEST_WAIT
    while not _ends_at(transcript, last):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True


def _ends_at(transcript: Path, last: str) -> bool:
    # ValueError: the file is empty, or a row is only partly written.
    with suppress(FileNotFoundError, ValueError):
        for row in map(json.loads, _lines_backward(transcript)):
            if row.get("uuid") == last:
                return True
            # The plugin never names the client's filler, which is saved only in some cases.
            is_filler = row.get("message", {}).get("content") == [{"type": "text", "text": FILLER}]
            is_aside = is_filler or row.get("isSidechain") or row.get("isMeta")
            if row.get("type") in ("user", "assistant") and not is_aside:
                break
    return False


def _lines_backward(path: Path) -> Iterator[bytes]:
    """Yield the file's complete lines, last first."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = data.rfind(b"\n")
        while end > 0:
            start = data.rfind(b"\n", 0, end)
            if line := data[start + 1 : end].strip():
                yield line
            end = start
