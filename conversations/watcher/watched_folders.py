"""Add and remove watched folders, and import their files."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote_to_bytes

from django.conf import settings
from django.contrib.auth.models import User
from django.db import OperationalError

from conversations.errors import NotATranscript, Refusal, WasDeleted
from conversations.formats.files import File, files_at, without_controls
from conversations.formats.jsontext import as_time
from conversations.importer.append import append_to
from conversations.importer.dates import file_time
from conversations.importer.import_file import after_arrival, import_file, import_files
from conversations.importer.job import Job
from conversations.models import Source, WatchedFile, WatchedFolder
from conversations.projects.members import owns_this_machine
from conversations.projects.projects import project_named
from conversations.runtime.git import storable
from conversations.runtime.transactions import writing_for
from conversations.watcher.folder import signature_of

logger = logging.getLogger(__name__)


def watch(owner: User, path: str, project: str = "") -> WatchedFolder:
    """Start watching a folder. If it is watched already, only set its project."""
    if not owns_this_machine(owner):
        raise Refusal("Only the installation's owner can add a folder.")
    folder = checked_folder(path)
    defaults = {"project": project_named(project, owner)} if project else {}
    watched, _ = WatchedFolder.objects.update_or_create(
        path=folder, defaults=defaults, create_defaults={"owner": owner, **defaults}
    )
    return watched


def checked_folder(path: str) -> str:
    """Return the folder's resolved path, or raise Refusal if it cannot be watched."""
    # A pasted path often brings white space along, but a folder's name may really end in some.
    if not os.path.isdir(os.path.expanduser(path)):  # noqa: PTH111, PTH112
        path = path.strip()
    if not path or path != without_controls(path):
        raise Refusal("Name a folder by its path.")
    folder, home = _resolved(path), settings.AIM_HOME.resolve()
    if not os.path.isdir(folder):  # noqa: PTH112
        raise Refusal(f"{folder} is not a folder on this machine.")
    if storable(str(folder)) != str(folder):
        raise Refusal("That folder's path is too long. Watch a folder above it.")
    if folder.is_relative_to(home / "inbox"):
        raise Refusal("The inbox is always watched.")
    if folder.is_relative_to(home):
        raise Refusal(f"{folder} holds A.I.M.'s own data. Put files into {home / 'inbox'}.")
    return str(folder)


def _resolved(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def folder_at(path: str) -> WatchedFolder:
    wanted = {_resolved(path), Path(path).absolute()}
    for watched in WatchedFolder.objects.all():
        if wanted & {watched.folder, watched.folder.resolve()}:
            return watched
    raise Refusal(f"{path} is not watched. `aim watch list` shows what is.")


def unwatch(watched: WatchedFolder) -> None:
    """Stop watching a folder. Its conversations and its files stay."""
    if watched.is_inbox:
        raise Refusal("The inbox is always watched.")
    watched.delete()


def ensure_inbox(owner: User) -> WatchedFolder:
    inbox, _ = WatchedFolder.objects.get_or_create(path="", defaults={"owner": owner})
    inbox.folder.mkdir(mode=0o700, exist_ok=True)
    return inbox


def take_file(folder_id: int, name: str) -> WatchedFile | None:
    """Import one file of a watched folder, and record the result. Return None if either is gone."""
    watched = WatchedFolder.objects.select_related("owner", "project").filter(pk=folder_id).first()
    if watched is None:
        return None
    path = watched.folder / os.fsdecode(unquote_to_bytes(name))
    try:
        # Taken before reading, so that a write during the read shows as one more change.
        modified_ns, size = signature_of(str(path))
    except OSError:
        return None
    known = watched.files.filter(name=name).select_related("source").first()
    row = known or WatchedFile()
    try:
        problem = _take(watched, path, row)
    except OperationalError:
        raise  # the database is busy or full, which says nothing about the file
    except Exception as error:
        logger.exception("%s could not be imported", path)
        problem = f"A.I.M. failed on it: {without_controls(str(error))}."
    # The source may have been deleted meanwhile.
    source = row.source if Source.objects.filter(pk=row.source_id or 0).exists() else None
    state = {"size": size, "modified_ns": modified_ns, "stamps": row.stamps}
    return watched.files.update_or_create(
        name=name, defaults={**state, "source": source, "problem": problem}
    )[0]


def take_new_files(folder_id: int, names: Sequence[str]) -> list[WatchedFile]:
    """Import files that were never read, together, and return the rows of those that went well.

    The others, and zips and stores, are left for `take_file`.
    """
    watched = WatchedFolder.objects.select_related("owner", "project").filter(pk=folder_id).first()
    if watched is None:
        return []
    known = set(watched.files.filter(name__in=names).values_list("name", flat=True))
    files, rows = [], []
    for name in (name for name in names if name not in known):
        path = watched.folder / os.fsdecode(unquote_to_bytes(name))
        with suppress(OSError):
            modified_ns, size = signature_of(str(path))
            file = next(files_at(path, incidental=True), None)
            if file and file.location and file.path == without_controls(str(path)):
                files.append(file)
                rows.append(
                    WatchedFile(folder=watched, name=name, size=size, modified_ns=modified_ns)
                )

    project = watched.project.name if watched.project else ""
    job, done = Job(watched.owner, project, asked_at=None, moves=False), []
    # `take_file` meets the same error again, and deals with it.
    with suppress(Exception):
        for row, (_, outcome) in zip(rows, import_files(job, files), strict=True):
            if isinstance(outcome, list):
                row.source = outcome[-1].source
            if isinstance(outcome, list | NotATranscript | WasDeleted):
                done.append(row)
    with writing_for(watched.owner_id):
        # A source may have been deleted meanwhile.
        sources = Source.objects.only("id").in_bulk(
            [row.source_id for row in done if row.source_id]
        )
        done = [row for row in done if row.source_id is None or row.source_id in sources]
        return WatchedFile.objects.bulk_create(done, ignore_conflicts=True)


def _take(watched: WatchedFolder, path: Path, row: WatchedFile) -> str:
    """Import the file, and set the row's source and stamps. Return the problems, if any."""
    problems = []
    try:
        if row.source and _appended(row.source, path):
            return ""
    except Refusal as refusal:
        return str(refusal)
    known, stamps = set(row.stamps), []
    for file in files_at(path, incidental=True):
        try:
            if file.stamp not in known:
                _import(watched, path, file, row)
        except WasDeleted:
            row.source = None if file.stamp is None else row.source
        except NotATranscript:
            pass
        except Refusal as refusal:
            problems.append(str(refusal))
            continue
        if file.stamp is not None:
            stamps.append(file.stamp)
    row.stamps = stamps or row.stamps
    return " ".join(problems[:3])


def _import(watched: WatchedFolder, path: Path, file: File, row: WatchedFile) -> None:
    # The folder's project applies only to new conversations, so moving one by hand lasts.
    project = watched.project.name if watched.project else ""
    chats = import_file(watched.owner, file, project, move=False, asked=False)
    is_in_zip = file.stamp is None and file.path != without_controls(str(path))
    row.source = None if is_in_zip else chats[-1].source


def _appended(source: Source, path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            chat = append_to(source, stream, file_time(as_time(path.stat().st_mtime)), path)
    except OSError:
        return False
    if chat:
        after_arrival(chat)
    return chat is not None
