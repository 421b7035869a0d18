"""The slow work that hooks hand over. Each hook starts this, and one at a time does all of it."""

import json
import logging
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from aim_site.bootstrap import start_django
from aim_site.home import aim_home
from aim_site.hooks import mailbox
from conversations.errors import Refusal, WasDeleted

logger = logging.getLogger(__name__)

# Claude Code may write its final reply only after the stop hook has run.
_LONGEST_WAIT = 2.0
_TAIL = 256 * 1024


def main() -> None:
    lock = FileLock(aim_home() / "hooks" / "jobs.lock", timeout=0)
    # A job posted just before the lock was released would otherwise be left to nobody.
    with suppress(Timeout):
        while mailbox.waiting("jobs"):
            with lock:
                start_django()
                for job in filter(None, map(mailbox.take, reversed(mailbox.waiting("jobs")))):
                    _attempt(job)
                mailbox.sweep()


def _attempt(job: dict[str, Any]) -> None:
    from aim_site.hooks import advice

    try:
        _await_ending(Path(job["path"]), job.get("ending", ""))
        advice.follow_up(job)
    except WasDeleted:
        return
    except Exception as error:
        if not isinstance(error, Refusal | OSError):
            logger.exception("A hook's job failed")
        advice.notify_once(job["path"], f"this chat could not be kept up with. {error}")


def _await_ending(path: Path, ending: str) -> None:
    forms = [json.dumps(ending, ensure_ascii=plain)[1:-1] for plain in (True, False)]
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError), path.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - _TAIL))
            tail = stream.read().decode(errors="replace")
            if any(form in tail for form in forms):
                return
        time.sleep(0.1)


if __name__ == "__main__":
    main()
