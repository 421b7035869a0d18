"""Find and lock waterfalls, and store the items that pass between their stages.

Call the functions that change items with the waterfall locked.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from conversations.models import Conversation, Membership, Workspace
from conversations.runtime.transactions import writing_for
from pipeline.distil.deltas import Batch, Delta
from pipeline.distil.refine import milestone_title
from pipeline.models import Change, Clock, Item, Stage, Waterfall
from pipeline.waterfall.config import Config


@contextmanager
def locked(waterfall: Waterfall) -> Iterator[None]:
    """Open a transaction in which nobody else can change the waterfall's items or memory."""
    with writing_for(waterfall.owner_id):
        waterfall.refresh_from_db(from_queryset=Waterfall.objects.select_for_update(no_key=True))
        yield


def waterfall_for(project_id: int, owner_id: int) -> Waterfall:
    """Return a person's waterfall for a project, creating it if needed."""
    with transaction.atomic():
        waterfall, is_new = Waterfall.objects.get_or_create(
            project_id=project_id, owner_id=owner_id
        )
        if is_new:
            Clock.objects.bulk_create(Clock(waterfall=waterfall, stage=stage) for stage in Stage)
    return waterfall


def waterfalls(owner_id: int | None = None) -> QuerySet[Waterfall]:
    """Return all waterfalls, or one person's, after creating any that are missing.

    A person has one for each project in which they have a conversation, workspace or membership.
    """
    whose = {} if owner_id is None else {"owner_id": owner_id}
    members = Membership.objects.annotate(owner_id=F("user"))
    own = Waterfall.objects.filter(project=OuterRef("project"), owner=OuterRef("owner_id"))
    for uses in (Conversation.objects.all(), Workspace.objects.all(), members):
        lacking = uses.filter(~Exists(own), **whose).order_by()
        for pair in lacking.values_list("project", "owner_id").distinct():
            waterfall_for(*pair)
    found = Waterfall.objects.filter(**whose).select_related("project", "owner")
    return found.order_by("project__name", "id")


def input_of(waterfall: Waterfall, stage: Stage) -> QuerySet[Item]:
    """Return the items that are waiting for this stage."""
    return waterfall.items.waiting().filter(stage=stage - 1).prefetch_related("changes")


def pending_changes(waterfall: Waterfall) -> QuerySet[Change]:
    """Return the changes that have not reached memory yet."""
    pending = Change.objects.filter(item__waterfall=waterfall, item__consumed_at=None)
    return pending.select_related("item")


def save_batch(waterfall: Waterfall, stage: Stage, batch: Batch) -> Item:
    achievements = [achievement.to_json() for achievement in batch.achievements]
    item = waterfall.items.create(
        stage=stage, title=_title(stage, batch), achievements=achievements
    )
    Change.objects.bulk_create(Change(item=item, data=delta.to_json()) for delta in batch.deltas)
    return item


def _title(stage: int, batch: Batch) -> str:
    return milestone_title(batch)[:200] if stage == Stage.CONSOLIDATOR else ""


def _retitle(item: Item) -> None:
    """Renew the title, which quotes what the item holds."""
    if item.stage == Stage.CONSOLIDATOR:
        fresh = Item.objects.get(pk=item.pk)
        item.title = _title(item.stage, fresh.batch)
        item.save(update_fields=["title"])


def replace_change(change: Change, deltas: Sequence[Delta]) -> None:
    """Replace a pending change with these deltas, or delete it if there are none."""
    if list(deltas) == [change.delta]:
        return
    if not deltas:
        change.delete()
    else:
        change.data = deltas[-1].to_json()
        change.save(update_fields=["data"])
        Change.objects.bulk_create(Change(item=change.item, data=d.to_json()) for d in deltas[:-1])
    _retitle(change.item)


def consume(waterfall: Waterfall, items: Sequence[Item], config: Config) -> None:
    """Archive or delete a stage's input."""
    of_stage = waterfall.items.filter(pk__in=[item.pk for item in items])
    if config.keeps_consumed:
        of_stage.waiting().update(consumed_at=timezone.now())
    else:
        # Items archived before the mode changed are kept: nobody asked to delete them.
        of_stage.waiting().delete()


def add_to_totals(
    waterfall: Waterfall, stage: Stage, consumed: int, produced: int, changes: int = 0
) -> None:
    """Add to a stage's totals. Call it in the work's transaction, so a crash cannot skew them."""
    clock = waterfall.clocks.filter(stage=stage)
    clock.update(
        consumed=F("consumed") + consumed,
        produced=F("produced") + produced,
        changes=F("changes") + changes,
    )


def drop_conversation(waterfall: Waterfall, conversation: int) -> None:
    """Remove everything that came from a conversation from all items, archived ones included."""
    waterfall.items.filter(conversation=conversation).delete()
    for item in waterfall.items.filter(conversation=None).prefetch_related("changes"):
        for change in item.changes.all():
            replace_change(change, change.delta.without(conversation))
        kept = [each for each in item.achievements if each["conversation"] != conversation]
        if kept != item.achievements:
            item.achievements = kept
            item.save(update_fields=["achievements"])
            _retitle(item)
    waterfall.items.filter(conversation=None, changes=None, achievements=[]).delete()
