"""Find waterfalls, and lock one."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet

from conversations.models import Conversation, Membership, Workspace
from conversations.transactions import writing_for
from pipeline.models import Clock, Stage, Waterfall


@contextmanager
def locked(waterfall: Waterfall) -> Iterator[None]:
    """One transaction, in which nobody else changes its items or its memory."""
    with writing_for(waterfall.owner_id):
        waterfall.refresh_from_db(from_queryset=Waterfall.objects.select_for_update(no_key=True))
        yield


def waterfall_for(project_id: int, owner_id: int) -> Waterfall:
    with transaction.atomic():
        waterfall, is_new = Waterfall.objects.get_or_create(
            project_id=project_id, owner_id=owner_id
        )
        if is_new:
            Clock.objects.bulk_create(Clock(waterfall=waterfall, stage=stage) for stage in Stage)
    return waterfall


def waterfalls(owner_id: int | None = None) -> QuerySet[Waterfall]:
    """Everybody's or one person's. There is one for each project that a person uses or is in."""
    whose = {} if owner_id is None else {"owner_id": owner_id}
    members = Membership.objects.annotate(owner_id=F("user"))
    own = Waterfall.objects.filter(project=OuterRef("project"), owner=OuterRef("owner_id"))
    for uses in (Conversation.objects.all(), Workspace.objects.all(), members):
        lacking = uses.filter(~Exists(own), **whose).order_by()
        for pair in lacking.values_list("project", "owner_id").distinct():
            waterfall_for(*pair)
    found = Waterfall.objects.filter(**whose).select_related("project", "owner")
    return found.order_by("project__name", "id")
