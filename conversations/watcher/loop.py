"""Run the watcher: scan all files now and then, and those in use several times a second."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from threading import Event, Thread

from django.conf import settings
from django.db import OperationalError, connection

from conversations.importer.batch import MOST_BYTES, batches
from conversations.models import WatchedFile, WatchedFolder
from conversations.runtime.locks import claim
from conversations.runtime.tasks import enqueue, is_idle
from conversations.watcher.folder import Folder, Signature
from conversations.watcher.open_pages import attended
from conversations.watcher.watched_folders import take_file, take_new_files

logger = logging.getLogger(__name__)

TICK = 0.25
# Whole scans are spaced so that they take at most this share of a core.
_SCAN_SHARE = 0.007
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
# More new bytes than this go to the worker, so that pages and other files need not wait.
LONG_IMPORT = 16 * 1024**2
# With fewer new files than this waiting, importing them together would gain nothing.
_FEWEST_TOGETHER = 4


class Watcher:
    def __init__(self) -> None:
        self.folders: dict[int, Folder] = {}
        self._next_scan = self._next_list = 0.0
        self._attended: frozenset[int] = frozenset()
        self._attended_files: list[tuple[int, str]] = []
        # The files queued for the worker, each with its signature as it was last read.
        self._handed_over: dict[tuple[int, str], tuple[int, int] | None] = {}

    def tick(self, now: float) -> bool:
        """Check for changes, and import for one tick. Return whether more is ready to import."""
        if now >= self._next_list:
            self._next_list = now + _SHORTEST_PAUSE
            self._list_folders()
            self._collect(now)
        if now >= self._next_scan:
            began = time.thread_time()
            for folder in self.folders.values():
                folder.scan(now)
            pause = (time.thread_time() - began) / _SCAN_SHARE
            self._next_scan = now + min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        for folder, path in self._in_use():
            folder.look(path, now)
        return self._import(now)

    def _list_folders(self) -> None:
        rows = {watched.pk: watched for watched in WatchedFolder.objects.all()}
        for id, folder in list(self.folders.items()):
            if id not in rows or rows[id].path != folder.watched.path:
                del self.folders[id]
        for id, watched in rows.items():
            if watched.is_inbox:
                with suppress(OSError):  # the scan reports it
                    (settings.AIM_HOME / "inbox").mkdir(mode=0o700, exist_ok=True)
            if id not in self.folders:
                self.folders[id], self._next_scan = Folder(watched), 0.0

    def _in_use(self) -> Iterator[tuple[Folder, str]]:
        """Yield the files that changed recently, are still changing, or are on an open page."""
        conversations = attended()
        if conversations != self._attended:
            self._attended = conversations
            rows = WatchedFile.objects.filter(source__conversations__in=conversations)
            self._attended_files = list(rows.values_list("folder", "name"))
        for id, folder in self.folders.items():
            shown = [folder.path_of(name) for owner, name in self._attended_files if owner == id]
            unsettled = [path for path, change in folder.changes.items() if not change.settled]
            yield from ((folder, path) for path in {*folder.recent, *shown, *unsettled})

    def _import(self, now: float) -> bool:
        # The latest first: an active chat must not wait behind years of history.
        ready = sorted(
            (change.signature, id, path)
            for id, folder in self.folders.items()
            for path, change in folder.changes.items()
            if change.settled and (id, path) not in self._handed_over
        )
        deadline = time.monotonic() + TICK
        alone = 0
        while ready and (alone or time.monotonic() < deadline):
            if not alone:
                alone = self._import_together(ready, now)
                continue
            alone -= 1
            (_, size), id, path = ready.pop()
            folder = self.folders[id]
            before = folder.read.get(path)
            bytes_read = before[1] if before and before[1] <= size else 0
            began = time.monotonic()
            if size - bytes_read > LONG_IMPORT:
                enqueue(take_file, id, folder.name_of(path))
                self._handed_over[id, path] = before
            elif row := take_file(id, folder.name_of(path)):
                folder.record(row, now, took=time.monotonic() - began)
            del folder.changes[path]
        return bool(ready)

    def _import_together(self, ready: list[tuple[Signature, int, str]], now: float) -> int:
        """Import the last of the ready files as a batch, if they are new and of one folder.

        They are removed from the list. Return how many at its end must be imported one by one.
        """
        id = ready[-1][1]
        folder = self.folders[id]
        new = takewhile(
            lambda each: each[1] == id and each[2] not in folder.read and each[0][1] < MOST_BYTES,
            reversed(ready),
        )
        paths = next(batches((path, size) for (_, size), _, path in new), [])
        if len(paths) < _FEWEST_TOGETHER:
            return 1
        for row in take_new_files(id, [folder.name_of(path) for path in paths]):
            folder.record(row, now)
            del folder.changes[folder.path_of(row.name)]
        left = [each for each in ready[-len(paths) :] if each[2] in folder.changes]
        ready[-len(paths) :] = left
        return len(left)

    def _collect(self, now: float) -> None:
        """Record the files that the worker has finished, and pause those that it failed on."""
        # Check this first, so that a task which ends meanwhile is not mistaken for a lost one.
        is_lost = bool(self._handed_over) and is_idle()
        for (id, path), before in list(self._handed_over.items()):
            folder = self.folders.get(id)
            row = folder.watched.files.filter(name=folder.name_of(path)).first() if folder else None
            if folder and row and (row.modified_ns, row.size) != before:
                folder.record(row, now)
                folder.changes.pop(path, None)
            elif folder and is_lost:
                folder.pause(path, now)
            elif folder:
                continue
            del self._handed_over[id, path]


@contextmanager
def running_watcher() -> Iterator[None]:
    stop = Event()
    # A daemon thread is fine, because an import is safe to abandon at any point.
    thread = Thread(target=_run, args=[stop], name="watcher", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(1)


def _run(stop: Event) -> None:
    """Watch while holding the watcher's lock. Other processes wait, ready to take over."""
    pause = 0.0
    while not stop.wait(pause):
        pause = _SHORTEST_PAUSE
        with suppress(OSError), claim("watcher") as is_mine:
            if is_mine:
                _watch(stop)
    connection.close()


def _watch(stop: Event) -> None:
    watcher, pause = Watcher(), 0.0
    while not stop.wait(pause):
        try:
            pause = 0.01 if watcher.tick(time.monotonic()) else TICK
        except Exception as error:
            is_ours = not isinstance(error, OperationalError | OSError)
            logger.error("The watcher failed, and will try again: %s", error, exc_info=is_ours)
            connection.close()
            pause = 5
