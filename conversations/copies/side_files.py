"""Carry what Claude Code keeps by session id over to a copy, and clear it away with that copy.

Saved tool results need no carrying: the transcript names them by their full path, and they are
never removed.
"""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# These describe a running session, and not the chat.
_STARTER = "starter.json"
_NOT_CARRIED = ("*.lock", _STARTER)


class _Folders(NamedTuple):
    # The backups that /rewind restores.
    checkpoints: Path
    # The logs from which a subagent is continued.
    subagents: Path
    tasks: Path
    # What the session's hooks added to its environment. They do so again in the next one.
    environment: Path


def carry(earlier: Sequence[Path], transcript: Path) -> None:
    """Give a transcript the side files of its chat's earlier ones, which may be gone by now."""
    sources, target = [_folders(each) for each in earlier], _folders(transcript)
    # All checkpoints are needed, also those of cut turns, since these may be restored.
    for source in sources:
        _copy_newer(source.checkpoints, target.checkpoints)
        _copy_newer(source.subagents, target.subagents)
    # Tasks get deleted, so only the latest list is right.
    latest = max((each.tasks for each in (target, *sources)), key=_changed_at)
    _copy_newer(latest, target.tasks)
    with suppress(FileNotFoundError):
        shutil.copystat(latest, target.tasks)  # or the list would seem to have changed now


def clear(transcript: Path, written_at: float, successor: Path | None) -> None:
    """Remove a copy's side files, as far as they were carried into it or on to its successor."""
    own = _folders(transcript)
    if successor:
        carry([transcript], successor)
    for folder in (own.checkpoints, own.subagents, own.tasks):
        # The log of a subagent that ran in this session stays, as the chat names its path.
        has_moved = successor is not None and folder != own.subagents
        for file in _files_in(folder):
            if has_moved or file.stat().st_mtime < written_at:
                file.unlink()
    for file in (own.tasks / ".lock", own.checkpoints / _STARTER):
        file.unlink(missing_ok=True)
    shutil.rmtree(own.environment, ignore_errors=True)
    for folder in (own.checkpoints, own.tasks, own.subagents.parent):
        for each in (*sorted(folder.rglob("*"), reverse=True), folder):
            with suppress(OSError):  # it is a file, or not empty
                each.rmdir()


def _folders(transcript: Path) -> _Folders:
    home, session = transcript.parents[2], transcript.stem
    return _Folders(
        home / "file-history" / session,
        transcript.with_suffix("") / "subagents",
        home / "tasks" / session,
        home / "session-env" / session,
    )


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.is_symlink() and not any(map(path.match, _NOT_CARRIED)):
            yield path


def _copy_newer(source: Path, target: Path) -> None:
    # No hard links: the client would write through them into the original's files. Times are
    # kept, since the client takes a file that is older than its backup to be unchanged.
    for file in _files_in(source):
        copy = target / file.relative_to(source)
        with suppress(FileNotFoundError):  # it was cleared meanwhile, and so is in a later session
            if _is_newer(file, copy):
                target.mkdir(mode=0o700, parents=True, exist_ok=True)
                copy.parent.mkdir(parents=True, exist_ok=True)
                draft = copy.with_name(f"{copy.name}.tmp")
                try:
                    shutil.copy2(file, draft)
                    draft.replace(copy)
                finally:
                    draft.unlink(missing_ok=True)


def _is_newer(file: Path, other: Path) -> bool:
    return not other.exists() or file.stat().st_mtime_ns > other.stat().st_mtime_ns


def _changed_at(folder: Path) -> float:
    """Return when a file in the folder was last written or deleted, or 0 if there is none."""
    try:
        return max(path.stat().st_mtime for path in (folder, *_files_in(folder)))
    except FileNotFoundError:
        return 0
