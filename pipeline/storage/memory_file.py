"""The one writer of `memory/MEMORY.md`, and of the Knowledge Item that repeats it."""

from contextlib import suppress
from pathlib import Path

from django.db import transaction

from conversations.git import would_see
from conversations.models import Workspace
from conversations.storage.workspaces import WriteFailure, replace_file
from pipeline.distil.rendering import LEAD, render
from pipeline.models import Waterfall
from pipeline.models.waterfall import MEMORY
from pipeline.signals import memory_written
from pipeline.storage.config import config_of
from pipeline.storage.knowledge_items import remove_item, write_item
from pipeline.storage.remembered import remembered
from pipeline.storage.waterfalls import locked


def queue_files(waterfall: Waterfall) -> None:
    """Call it in the transaction that changes memory. They are written once that commits."""
    row = Waterfall.objects.filter(pk=waterfall.pk)
    with transaction.atomic():
        # It may be a teammate's, whose own change would wait for ours while we wait for theirs.
        if row.select_for_update(no_key=True, skip_locked=True).exists():
            row.update(files_due=True)
        else:
            transaction.on_commit(lambda: row.update(files_due=True))
    transaction.on_commit(lambda: write_files(waterfall), robust=True)


def write_files(waterfall: Waterfall) -> None:
    """If they are due. A failure is recorded, leaves the last good files, and is tried again."""
    with suppress(Waterfall.DoesNotExist), locked(waterfall):
        if not waterfall.files_due:
            return
        try:
            _write(waterfall)
            memory_written.send(Waterfall, waterfall=waterfall)
        except WriteFailure as failure:
            waterfall.files_due, waterfall.files_problem = True, str(failure)
        else:
            waterfall.files_due, waterfall.files_problem = False, ""
        waterfall.save(update_fields=["files_due", "files_problem"])


def remove_files(waterfall: Waterfall) -> None:
    _remove(waterfall.memory_path)
    remove_item(waterfall)


def _write(waterfall: Waterfall) -> None:
    if not (facts := remembered(waterfall.owner, waterfall.project)):
        remove_files(waterfall)
        return
    text = render(waterfall.project.name, facts, config_of(waterfall).values["memory_budget"])
    old, waterfall.written_in = waterfall.memory_path, _repository(waterfall)
    if not _holds(waterfall.memory_path, text):
        replace_file(waterfall.memory_path, [text.encode()])
    waterfall.save(update_fields=["written_in"])
    if old != waterfall.memory_path:
        _remove(old)
    if waterfall.knowledge_items:
        write_item(waterfall, facts, text)
    else:
        remove_item(waterfall)


def _repository(waterfall: Waterfall) -> str:
    """The linked one, unless git would see the file there, or the person has one of that name."""
    linked = Workspace.objects.filter(project_id=waterfall.project_id, owner_id=waterfall.owner_id)
    if not (repository := linked.values_list("repository", flat=True).first()):
        return ""
    root = Path(repository)
    is_taken = (root / MEMORY).exists() and not _is_ours(root / MEMORY)
    return "" if is_taken or not root.is_dir() or would_see(root, [MEMORY]) else repository


def _holds(path: Path, text: str) -> bool:
    return _is_ours(path) and path.read_bytes() == text.encode()


def _is_ours(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            return LEAD.encode() in stream.read(1000)
    except OSError:
        return False


def _remove(path: Path) -> None:
    if _is_ours(path):
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise WriteFailure(path, error) from error
        with suppress(OSError):  # it holds other files
            path.parent.rmdir()
