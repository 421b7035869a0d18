"""A cartridge in the owner's `engrams/` for each engram that was made here."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from conversations.git import would_see
from conversations.models import Workspace
from conversations.storage.workspaces import WriteFailure, replace_file, safe_folder
from conversations.transactions import writing_for
from pipeline.engrams.cartridges import export_cartridge, file_name, name_ending
from pipeline.engrams.models import Engram, EngramQuerySet

FOLDER = Path("engrams")
MADE_HERE = (Engram.Origin.FORGED, Engram.Origin.WRITTEN, Engram.Origin.ARCHIVED)


def workspace_of(engram: Engram) -> Workspace:
    workspaces = Workspace.objects.select_related("project")
    return workspaces.get_or_create(project_id=engram.project_id, owner_id=engram.owner_id)[0]


def roots_of(workspace: Workspace) -> set[Path]:
    return {workspace.folder, workspace.own_folder}


def write_file(engram_id: int) -> None:
    if (engram := _made_here().filter(pk=engram_id).first()) is None:
        return
    workspace = workspace_of(engram)
    folder = _folder(workspace, engram)
    # The lock keeps a slower process from writing an older version over this one.
    with writing_for(engram.owner_id):
        if engram := Engram.objects.filter(pk=engram_id).first():
            path = None if engram.erased else folder / file_name(engram)
            if path:
                replace_file(path, [export_cartridge([engram])])
            remove_files(roots_of(workspace), [engram], keep=path)


def remove_files(
    roots: Iterable[Path], engrams: Iterable[Engram], keep: Path | None = None
) -> None:
    """Other cartridges there are the person's, and stay."""
    endings = tuple(map(name_ending, engrams))
    for folder in (root / FOLDER for root in roots):
        paths = [path for path in folder.glob("*") if path.name.endswith(endings) and path != keep]
        for path in paths:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise WriteFailure(path, error) from error
        with suppress(OSError):  # it holds other files
            if paths:
                folder.rmdir()


def move_files(left: Iterable[Path], engrams: Iterable[Engram]) -> None:
    """From folders that are no longer their workspace."""
    remove_files(left, moving := list(engrams))
    for engram in moving:
        write_file(engram.pk)


def mend_files() -> None:
    """Write what a crash or a full disk left missing or old."""
    for workspace in Workspace.objects.select_related("project"):
        engrams = _made_here().filter(owner=workspace.owner_id, project=workspace.project)
        written = {
            path.name[path.name.rfind("-") :]: path.stat().st_mtime
            for root in roots_of(workspace)
            for path in (root / FOLDER).glob("*.engram")
            if path.is_file()
        }
        for engram in engrams.only("uid", "erased", "changed_at"):
            at = written.get(name_ending(engram), 0)
            if at if engram.erased else at < engram.changed_at.timestamp():
                with suppress(WriteFailure):
                    write_file(engram.pk)


def _made_here() -> EngramQuerySet:
    return Engram.objects.filter(origin__in=MADE_HERE)


def _folder(workspace: Workspace, engram: Engram) -> Path:
    root = safe_folder(workspace)
    is_exposed = root != workspace.own_folder and would_see(root, [FOLDER / file_name(engram)])
    return (workspace.own_folder if is_exposed else root) / FOLDER
