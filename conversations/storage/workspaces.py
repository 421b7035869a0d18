"""A person's files for a project. They hold conversation text, so nobody else may read them."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import mkstemp
from typing import IO

from conversations.errors import Refusal
from conversations.git import would_see
from conversations.models import Conversation, Workspace
from conversations.transactions import writing_for

PULSE = Path("continuity/CURRENT_PULSE.md")
FLIGHT_RECORDER = Path("continuity/LAST_SESSION_FLIGHT_RECORDER.md")
GRAVEYARD = Path("continuity/private/PRUNED_GRAVEYARD.jsonl")
FILES = (PULSE, FLIGHT_RECORDER, GRAVEYARD)
# How a file is named while it is being written.
DRAFTS = ".*.????????.tmp"


class WriteFailure(Refusal):
    def __init__(self, path: Path, error: OSError) -> None:
        super().__init__(f"{path} could not be written: {error.strerror or error}.")


def workspace_of(conversation: Conversation) -> Workspace:
    workspaces = Workspace.objects.select_related("project")
    owner_id = conversation.owner_id
    with suppress(Workspace.DoesNotExist):
        return workspaces.get(project_id=conversation.project_id, owner_id=owner_id)
    with writing_for(owner_id):
        # Its project may have been merged into another since it was read.
        now = Conversation.objects.filter(pk=conversation.pk).first() or conversation
        return workspaces.get_or_create(project_id=now.project_id, owner_id=owner_id)[0]


def safe_folder(workspace: Workspace) -> Path:
    """Where to write now: not in a repository that has gone, or no longer ignores these files."""
    root = workspace.folder
    is_unsafe = workspace.repository and (not root.is_dir() or would_see(root, FILES))
    return workspace.own_folder if is_unsafe else root


def replace_file(path: Path, parts: Iterable[bytes]) -> None:
    """Readers see the old file or the new one, never a part."""
    with replacing(path) as stream:
        stream.writelines(parts)


def replacing(path: Path) -> AbstractContextManager[IO[bytes]]:
    """`replace_file`, for what has to be written to a stream."""
    return _writing(path, _replace)


def _replace(written: Path, path: Path) -> None:
    # Windows refuses while a reader or a virus scanner has the old file open.
    for pause in (0.02, 0.1, 0.4, 1):
        with suppress(PermissionError):
            written.replace(path)
            return
        time.sleep(pause)
    written.replace(path)


def create_file(path: Path, parts: Iterable[bytes]) -> None:
    """Readers see the whole file or none. One that exists already is left as it is."""
    with _writing(path, _link) as stream:
        stream.writelines(parts)


def _link(written: Path, path: Path) -> None:
    try:
        os.link(written, path)
    except OSError:
        if os.path.lexists(path):
            raise
        written.rename(path)  # some file systems have no links


@contextmanager
def _writing(path: Path, put: Callable[[Path, Path], object]) -> Iterator[IO[bytes]]:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, name = mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".tmp")
        try:
            with os.fdopen(descriptor, "wb") as stream:
                yield stream
                stream.flush()
                os.fsync(descriptor)
            put(Path(name), path)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise WriteFailure(path, error) from error


def append_file(path: Path, keep: int, parts: Iterable[bytes]) -> None:
    """Append after the first `keep` bytes. Anything beyond them is a write that never finished."""
    try:
        with path.open("r+b") as stream:
            stream.truncate(keep)
            stream.seek(keep)
            stream.writelines(parts)
            stream.flush()
            os.fsync(stream.fileno())
    except OSError as error:
        with suppress(OSError):  # a full disk took a part of a line
            os.truncate(path, keep)
        raise WriteFailure(path, error) from error
