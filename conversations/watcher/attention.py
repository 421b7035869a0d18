"""Which conversations have a page open, so that their files are looked at first.

Each has a file that its page touches, as the watcher may be in another process.
"""

import time
from contextlib import suppress

from conversations.locks import run_folder

_PATIENCE = 5.0


def attend(conversation_id: int) -> None:
    with suppress(OSError):
        (run_folder("attended") / str(conversation_id)).touch()


def attended() -> frozenset[int]:
    found = set()
    with suppress(OSError):
        for path in run_folder("attended").iterdir():
            if time.time() - path.stat().st_mtime > _PATIENCE:
                path.unlink()
            elif path.name.isdecimal():
                found.add(int(path.name))
    return frozenset(found)
