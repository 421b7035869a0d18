"""Work on two cores, with the outcome of working in order.

Jobs begin side by side. Each calls `turn()` before it changes anything, and that waits until
every earlier job has ended.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.context import BaseContext
from threading import Thread
from typing import TypeVar

from django.apps import apps
from django.db import connections

from aim_site.bootstrap import start_django
from conversations.errors import Refusal

Job = TypeVar("Job")
Result = TypeVar("Result")
Work = Callable[[Job, Callable[[], None]], Result]

# A forked helper has Django loaded already. Only Linux's own libraries are safe to fork.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
# About half of an import is storing, which is done in turn, so a third helper would only wait.
_HELPERS = 2


class _Queue:
    def __init__(self, context: BaseContext) -> None:
        self._moved, self._serving = context.Condition(), context.RawValue("q", 0)

    def wait(self, number: int) -> None:
        with self._moved:
            self._moved.wait_for(lambda: self._serving.value == number)

    def leave(self, number: int) -> None:
        self.wait(number)
        with self._moved:
            self._serving.value += 1
            self._moved.notify_all()


_queue: _Queue


@contextmanager
def in_turns(work: Work[Job, Result], jobs: Sequence[Job]) -> Iterator[Iterator[Result]]:
    """The results in order. A job may be cut off at any point, so it must be safe to abandon."""
    connections.close_all()  # a connection must not cross a fork
    context = multiprocessing.get_context(START_METHOD)
    pool = ProcessPoolExecutor(_HELPERS, context, _start_helper, (_Queue(context),))
    try:
        yield pool.map(partial(_run, work), range(len(jobs)), jobs)
    except BrokenProcessPool:
        raise Refusal(
            "A helper process was killed, perhaps for lack of memory."
            " What was finished is stored, and running this again goes on from there."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
    # Helpers end without closing theirs, and SQLite folds its log in when the last is closed.
    connections["default"].ensure_connection()


def _start_helper(queue: _Queue) -> None:
    global _queue
    _queue = queue
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=_end_with_parent, daemon=True).start()
    if not apps.ready:
        start_django()


def _end_with_parent() -> None:
    """Also after `kill -9`, when nobody is left to stop this helper."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(work: Work[Job, Result], number: int, job: Job) -> Result:
    try:
        return work(job, partial(_queue.wait, number))
    finally:
        _queue.leave(number)
