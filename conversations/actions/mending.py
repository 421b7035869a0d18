"""Bring the workspace files back into agreement with the database, after a crash."""

import logging

from django.db.models import Exists, OuterRef

from conversations.actions.handoff import save_flight_recorder
from conversations.background import enqueue
from conversations.models import Cut, Pulse, Workspace
from conversations.storage.graveyard_file import UNWRITTEN, mark_for_rebuild, write_graveyard
from conversations.storage.workspaces import (
    GRAVEYARD,
    PULSE,
    WriteFailure,
    replace_file,
    safe_folder,
)

logger = logging.getLogger(__name__)


def resume_mirroring() -> None:
    if Cut.objects.exists() or Workspace.objects.exclude(graveyard_size=0).exists():
        enqueue(mend_graveyards)


def mend_graveyards() -> None:
    # A crash can come between a project's first cut and its workspace.
    for project_id, owner_id in set(
        Cut.objects.filter(UNWRITTEN).values_list("conversation__project", "conversation__owner")
    ):
        Workspace.objects.get_or_create(project_id=project_id, owner_id=owner_id)
    for workspace in graveyards_behind():
        try:
            write_graveyard(workspace)
        except WriteFailure as failure:
            logger.warning("%s", failure)


def rewrite_continuity(workspace: Workspace) -> None:
    """The graveyard file, and the latest pulse with its flight recorder."""
    mark_for_rebuild(workspace)
    write_graveyard(workspace)
    pulses = Pulse.objects.filter(
        conversation__project=workspace.project_id, conversation__owner=workspace.owner_id
    )
    if pulse := pulses.order_by("written_at").last():
        save_flight_recorder(pulse.conversation)
        replace_file(safe_folder(workspace) / PULSE, [pulse.text.encode()])


def graveyards_behind() -> list[Workspace]:
    """The workspaces whose graveyard file lacks something, or has too much."""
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
