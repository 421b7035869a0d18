"""Which conversations have a page open, so that their files are looked at first."""

import time
from threading import Lock

_PATIENCE = 5.0
_seen: dict[int, float] = {}
_lock = Lock()


def attend(conversation_id: int) -> None:
    with _lock:
        _seen[conversation_id] = time.monotonic()


def attended() -> frozenset[int]:
    with _lock:
        for id in [id for id, at in _seen.items() if time.monotonic() - at > _PATIENCE]:
            del _seen[id]
        return frozenset(_seen)
