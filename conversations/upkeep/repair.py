"""Finish the work that a crash or a full disk left undone."""

import logging
import time
from contextlib import suppress

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils import timezone

from conversations.graveyard.mirror import UNWRITTEN, mark_for_rebuild, write_graveyard
from conversations.handoff.reincarnate import save_flight_recorder
from conversations.handoff.superseded import remove_superseded
from conversations.importer.uploads import resume_uploads
from conversations.models import Cut, Pulse, Workspace
from conversations.runtime.tasks import keep_schedule
from conversations.upkeep.scrub import scrub
from conversations.workspaces.files import (
    DRAFTS,
    GRAVEYARD,
    PULSE,
    WriteFailure,
    replace_file,
    safe_folder,
)
from conversations.workspaces.leftovers import drafts_in
from conversations.workspaces.placement import is_in_view, settle

logger = logging.getLogger(__name__)

_MINUTES = 10


def schedule_repairs() -> None:
    """Schedule repairs now and at intervals, as the disk may have been full the last time."""
    keep_schedule("Mending", run_repairs, minutes=_MINUTES, next_run=timezone.now())
    keep_schedule("Linked repositories", settle_workspaces, minutes=1)


def settle_workspaces(only_in_view: bool = False) -> None:
    """Move private files as the ignore files of linked repositories now require."""
    for workspace in Workspace.objects.exclude(repository="").select_related("project"):
        try:
            if not only_in_view or is_in_view(workspace):
                settle(workspace)
        except WriteFailure as failure:
            logger.warning("%s", failure)


def run_repairs() -> None:
    """Run every repair. This is a scheduled task."""
    _remove_drafts()
    resume_uploads()
    repair_graveyards()
    remove_superseded()
    scrub()


def _remove_drafts() -> None:
    """Remove the temporary files that killed processes left."""
    drafts = list((settings.AIM_HOME / "uploads").glob(DRAFTS))
    for workspace in Workspace.objects.select_related("project"):
        for folder in {workspace.folder, workspace.own_folder}:
            drafts += drafts_in(folder)
    for draft in drafts:
        with suppress(OSError):
            # A newer one may still be in use.
            if draft.stat().st_mtime < time.time() - 60 * _MINUTES:
                draft.unlink()


def repair_graveyards() -> None:
    """Write the graveyard files that do not agree with the database."""
    # A crash can come between a project's first cut and its workspace.
    unwritten = Cut.objects.filter(UNWRITTEN)
    needed = set(unwritten.values_list("conversation__project", "conversation__owner"))
    for project_id, owner_id in needed:
        Workspace.objects.get_or_create(project_id=project_id, owner_id=owner_id)
    for workspace in outdated_graveyards():
        try:
            write_graveyard(workspace)
        except WriteFailure as failure:
            logger.warning("%s", failure)


def rewrite_continuity(workspace: Workspace) -> None:
    """Write the graveyard file again, and the latest pulse with its flight recorder."""
    mark_for_rebuild(workspace)
    write_graveyard(workspace)
    pulses = Pulse.objects.filter(
        conversation__project=workspace.project_id, conversation__owner=workspace.owner_id
    )
    if pulse := pulses.order_by("written_at").last():
        save_flight_recorder(pulse.conversation)
        replace_file(safe_folder(workspace) / PULSE, [pulse.text.encode()])


def outdated_graveyards() -> list[Workspace]:
    """Return the workspaces whose graveyard file has too little or too much."""
    unwritten = Cut.objects.filter(
        UNWRITTEN, conversation__project=OuterRef("project"), conversation__owner=OuterRef("owner")
    )
    workspaces = Workspace.objects.select_related("project").annotate(lags=Exists(unwritten))
    return [each for each in workspaces if each.lags or each.graveyard_size != _size(each)]


def _size(workspace: Workspace) -> int:
    try:
        return (safe_folder(workspace) / GRAVEYARD).stat().st_size
    except OSError:
        return 0
