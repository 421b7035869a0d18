"""Track which files of one watched folder have changed since they were read."""

import os
from contextlib import suppress
from dataclasses import dataclass
from heapq import nlargest
from urllib.parse import quote, unquote_to_bytes

from django.conf import settings

from conversations.formats.files import walk
from conversations.formats.stores.database import LOG
from conversations.models import WatchedFile, WatchedFolder

# (time of the last change in nanoseconds, size)
Signature = tuple[int, int]

# How many of the most recently changed transcripts are checked at every tick.
_MOST_RECENT = 24
# A file is read once it has stopped changing, or after this many seconds if it never does.
_LONGEST_WAIT = 0.6
# A large file that is not a transcript is probably a log, so it is retried only after a pause.
_LOG_SIZE, _LOG_PAUSE = 1024**2, 300.0
# A store changes all the time, so the watcher spends about this share of its time on one.
_STORE_SHARE, _LONGEST_REST = 0.1, 30.0


def signature_of(path: str) -> Signature:
    """Return a file's signature. That of a database takes in its log, where commits go first."""
    stats = [os.stat(path)]  # noqa: PTH116
    if not path.endswith((".jsonl", ".json", ".md", ".txt")):  # saves a call for most files
        with suppress(OSError):
            stats.append(os.stat(path + LOG))  # noqa: PTH116
    return max(stat.st_mtime_ns for stat in stats), sum(stat.st_size for stat in stats)


@dataclass(slots=True)
class FileChange:
    signature: Signature
    noticed: float
    settled: bool = False


class Folder:
    def __init__(self, watched: WatchedFolder) -> None:
        self.watched = watched
        self.root = os.path.join(watched.folder, "")  # noqa: PTH118
        # All by full path: the signatures as last read, the transcripts, and the changes not yet
        # read.
        self.read: dict[str, Signature] = {}
        self.transcripts: set[str] = set()
        self.changes: dict[str, FileChange] = {}
        self.recent: list[str] = []
        self._paused: dict[str, float] = {}
        for row in watched.files.all():
            # A file that failed is retried at each start, as the cause may have been fixed.
            if not row.problem:
                self.record(row, now=0)

    def name_of(self, path: str) -> str:
        return quote(os.fsencode(path.removeprefix(self.root)))

    def path_of(self, name: str) -> str:
        return self.root + os.fsdecode(unquote_to_bytes(name))

    def record(self, row: WatchedFile, now: float, took: float = 0) -> None:
        """Remember how a file was when it was read, which `took` so many seconds."""
        path = self.path_of(row.name)
        self.read[path] = row.modified_ns, row.size
        if row.stamps:
            self._paused[path] = now + min(took / _STORE_SHARE, _LONGEST_REST)
        if row.source_id:
            self.transcripts.add(path)
            self.recent = [path, *(other for other in self.recent if other != path)][:_MOST_RECENT]
        elif row.size > _LOG_SIZE and now and not row.stamps:
            self._paused[path] = now + _LOG_PAUSE

    def pause(self, path: str, now: float) -> None:
        """Skip a file for a while, as the worker failed on it, perhaps out of memory or disk."""
        self._paused[path] = now + _LOG_PAUSE
        self.changes.pop(path, None)

    def scan(self, now: float) -> None:
        """Check every file for changes, and forget those that are gone."""
        problem, present = "", set()
        try:
            for entry in walk(self.root, skipping=os.path.realpath(settings.AIM_HOME)):
                present.add(entry.path)
                self.look(entry.path, now)
        except OSError as error:
            missing = isinstance(error, FileNotFoundError | NotADirectoryError)
            problem = "It is gone" if missing else f"It cannot be read ({error.strerror})"
        if problem != self.watched.problem:
            self.watched.problem = problem
            WatchedFolder.objects.filter(pk=self.watched.pk).update(problem=problem)
        # An empty folder may be a drive that is not mounted, whose files will come back.
        if present:
            for path in self.read.keys() - present:
                self._forget(path)
        self.recent = nlargest(_MOST_RECENT, self.transcripts, key=self.read.__getitem__)

    def look(self, path: str, now: float) -> None:
        """Check one file for a change, and mark the change as settled once it can be imported."""
        try:
            signature = signature_of(path)
        except OSError:
            self.changes.pop(path, None)
            return
        if signature == self.read.get(path) or now < self._paused.get(path, 0):
            return
        if change := self.changes.get(path):
            still = change.signature == signature and now > change.noticed
            change.settled = still or now - change.noticed > _LONGEST_WAIT
            change.signature = signature
        else:
            self.changes[path] = FileChange(signature, now)

    def _forget(self, path: str) -> None:
        del self.read[path]
        self.transcripts.discard(path)
        self.watched.files.filter(name=self.name_of(path)).delete()
