"""Make a repository a project's workspace, and stop that. The workspace's files move along."""

from contextlib import suppress
from pathlib import Path

from django.contrib.auth.models import User
from django.db import transaction

from conversations.actions.projects import project_for, project_named
from conversations.errors import Refusal
from conversations.git import tracked
from conversations.models import Project, Workspace
from conversations.repositories import plain_folder, storable
from conversations.signals import workspace_moved
from conversations.storage.workspaces import (
    FILES,
    GRAVEYARD,
    PULSE,
    WriteFailure,
    replace_file,
    safe_folder,
)
from conversations.transactions import writing_for

# A file of the same name that the repository already had waits under this ending.
_SET_ASIDE = ".before-aim"


def describe_link(owner: User, root: Path, name: str = "") -> str:
    """What `link` would do; empty for nothing."""
    with writing_for(owner.pk):
        workspace = _workspace(owner, _project(owner, root, name))
        transaction.set_rollback(True)
    if workspace.folder == root:
        return ""
    text = f"Link {root} as the workspace of the project {workspace.project.name}."
    if workspace.repository:
        text += f" Its files move here from {workspace.repository}."
    for file in () if _linked(owner, root) else FILES:
        if (root / file).exists():
            text += f" Your {file} is kept as {file.name}{_SET_ASIDE}."
    return text


def describe_unlink(owner: User, root: Path) -> str:
    workspace = _linked(owner, root)
    if workspace is None:
        return ""
    return f"Unlink the project {workspace.project.name}. Its files move back to the data folder."


def follow(owner: User, old: Path, root: Path) -> None:
    """The repository was renamed or moved, with its files."""
    if not old.exists() and (workspace := _linked(owner, old)):
        workspace.repository = plain_folder(str(root))
        workspace.save(update_fields=["repository"])


def link(owner: User, root: Path, name: str = "") -> None:
    workspace = _workspace(owner, _project(owner, root, name))
    if workspace.folder != root:
        unlink(owner, root)
        _move(workspace, plain_folder(str(root)))


def unlink(owner: User, root: Path) -> None:
    if workspace := _linked(owner, root):
        _move(workspace, "")


def _project(owner: User, root: Path, name: str) -> Project:
    if storable(str(root)) != str(root):
        raise Refusal("This repository's path is too long to store, or is not valid Unicode.")
    return project_named(name, owner) if name else project_for(owner, str(root), "")


def _workspace(owner: User, project: Project) -> Workspace:
    return Workspace.objects.get_or_create(owner=owner, project=project)[0]


def _linked(owner: User, root: Path) -> Workspace | None:
    return Workspace.objects.filter(owner=owner, repository=plain_folder(str(root))).first()


def _move(workspace: Workspace, repository: str) -> None:
    with writing_for(workspace.owner_id):
        workspace.refresh_from_db(from_queryset=Workspace.objects.select_for_update())
        old = workspace.folder
        workspace.repository = repository
        workspace.save(update_fields=["repository"])
        new = safe_folder(workspace)
        # What git tracks there is the person's: A.I.M. never wrote it.
        theirs = tracked(old, (file.as_posix() for file in FILES))
        for file in FILES if new != old else ():
            if file.as_posix() not in theirs:
                _move_file(old / file, new / file, keep=new != workspace.own_folder)
    for folder in (GRAVEYARD.parent, PULSE.parent):
        with suppress(OSError):  # it holds other files
            (old / folder).rmdir()
    workspace_moved.send(Workspace, workspace=workspace, left=old)


def _move_file(source: Path, target: Path, keep: bool) -> None:
    try:
        if keep and target.exists() and not _aside(target).exists():
            target.rename(_aside(target))
        if source.exists():
            with source.open("rb") as stream:
                replace_file(target, stream)
            source.unlink()
        if _aside(source).exists():
            _aside(source).rename(source)
    except OSError as error:
        raise WriteFailure(target, error) from error


def _aside(path: Path) -> Path:
    return path.with_name(path.name + _SET_ASIDE)
