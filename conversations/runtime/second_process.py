"""Use a second core, through a small pool of helper processes that end with their parent.

`in_turns` gives the pool many jobs, and `in_background` gives it one.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from multiprocessing.context import BaseContext
from typing import Any, TypeVar

from conversations.errors import Refusal

Job = TypeVar("Job")
Result = TypeVar("Result")
# A function that does one job. Its second argument waits until every earlier job has ended.
Work = Callable[[Job, Callable[[], None]], Result]

# A forked helper starts with everything loaded, but forking is safe only on Linux.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
# About half of an import is storing, which is done in turn, so a third helper would only wait.
_HELPERS = 2


@contextmanager
def in_turns(
    work: Work[Job, Result], jobs: Sequence[Job], set_up: Callable[[], None]
) -> Iterator[Iterator[Result]]:
    """Run the jobs side by side, and give their results in order.

    Each job waits for its turn before it changes anything, so the outcome is that of one
    process. A job may be cut off at any point, so it must be safe to abandon. Each helper first
    calls `set_up`. Close database connections before this, as they must not cross a fork.
    """
    pool = _pool(_HELPERS, work, set_up)
    try:
        yield pool.map(_run, range(len(jobs)), jobs)
    except BrokenProcessPool:
        raise Refusal(
            "A helper process was killed, perhaps for lack of memory."
            " What was finished is stored, and running this again goes on from there."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def shared_floats(count: int) -> Any:
    """Return an array of zeros that all helpers share, if it is part of their `work`."""
    return multiprocessing.get_context(START_METHOD).RawArray("d", count)


def in_background(work: Callable[[], Result], is_long: bool = True) -> Callable[[], Result]:
    """Start `work`, which must change nothing, and return a call that waits for its result.

    The work runs at once in this process if it is short, or if forking is not possible.
    """
    if is_long and _may_fork():
        with suppress(OSError):
            return _start_in_helper(work)
    result = work()
    return lambda: result


def _may_fork() -> bool:
    # A server's threads hold locks and sockets, so only the main thread forks.
    is_main = threading.current_thread() is threading.main_thread()
    return START_METHOD == "fork" and is_main and (os.cpu_count() or 1) > 1


def _start_in_helper(work: Callable[[], Result]) -> Callable[[], Result]:
    pool = _pool(1, lambda job, wait_for_turn: work(), _drop_output)
    future = pool.submit(_run, 0, None)
    pool.shutdown(wait=False)

    @cache
    def result() -> Result:
        try:
            received: Result = future.result()
        except BrokenProcessPool:  # the helper was killed
            return work()
        return received

    return result


def _drop_output() -> None:
    """Detach the output streams, whose locks another thread may have held at the fork."""
    sys.stdout = sys.stderr = None


class _Turns:
    """Lets numbered jobs in several processes go one after another."""

    def __init__(self, context: BaseContext) -> None:
        self._changed = context.Condition()
        self._current = context.RawValue("q", 0)

    def wait_for(self, number: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._current.value == number)

    def end(self, number: int) -> None:
        self.wait_for(number)
        with self._changed:
            self._current.value += 1
            self._changed.notify_all()


def _pool(size: int, work: Work[Any, Any], set_up: Callable[[], None]) -> ProcessPoolExecutor:
    # Under fork, a helper inherits its start arguments, so `work` need not be pickled.
    context = multiprocessing.get_context(START_METHOD)
    return ProcessPoolExecutor(size, context, _start_helper, (work, _Turns(context), set_up))


# The rest runs in a helper.
_work: Work[Any, Any]
_turns: _Turns


def _start_helper(work: Work[Any, Any], turns: _Turns, set_up: Callable[[], None]) -> None:
    global _work, _turns
    _work, _turns = work, turns
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    set_up()


def _end_with_parent() -> None:
    """End this helper when its parent ends, even if the parent was killed with `kill -9`."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(number: int, job: object) -> Any:
    try:
        return _work(job, partial(_turns.wait_for, number))
    finally:
        _turns.end(number)
