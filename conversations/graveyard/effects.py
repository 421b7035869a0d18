"""Tell when a quarantine or a restore did not have the effect that the person would expect."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from django.db.models import QuerySet

from conversations.graveyard.costs import total_saved_by
from conversations.models import Cut


@dataclass(frozen=True, slots=True)
class Covering:
    """An entry that still hides turns of a restored one."""

    cut: Cut
    hides_all: bool

    def __str__(self) -> str:
        entry = f"entry {self.cut.pk} ({self.cut.span.topic})"
        if self.hides_all:
            return f"Nothing returns yet: {entry} covers it."
        return f"Some of it stays hidden: {entry} covers that."


def covering(restored: Sequence[Cut]) -> Covering | None:
    """Return the entry that still hides most of what these restored cuts of one chat held."""
    blocks = {block for cut in restored for block in cut.covered}
    hiding = _overlapping(restored).filter(masks=False).select_related("span")
    shared = {cut: blocks & cut.covered for cut in hiding}
    if not any(shared.values()):
        return None
    most = max(shared, key=lambda cut: len(shared[cut]))
    return Covering(most, hides_all=blocks == set().union(*shared.values()))


def restored_note(restored: Sequence[Cut]) -> str:
    """Return what to tell someone who restored these cuts from inside their chat."""
    note = f"Restored {', '.join(cut.span.topic for cut in restored)}."
    if cover := covering(restored):
        return f"{note} {cover} Unprune {cover.cut.pk} to restore that too."
    return note


def loss_note(made: Sequence[Cut]) -> str:
    """Return a sentence if these new cuts of one chat left its context no smaller."""
    if not made:
        return ""
    others = list(_overlapping(made))
    saved = total_saved_by([*others, *made]) - total_saved_by(others)
    if saved < 0:
        return f"This adds about {-saved:,} tokens: the marker is longer than what it hides."
    return "" if saved else "This saves no tokens."


def _overlapping(cuts: Sequence[Cut]) -> QuerySet[Cut]:
    """Return the other entries that hold some of the same messages. No more affect these."""
    if not cuts:
        return Cut.objects.none()
    ids = {block[0] for cut in cuts for block in cut.blocks}
    in_graveyard = Cut.objects.filter(conversation=cuts[0].conversation_id, restored_at=None)
    others = in_graveyard.exclude(pk__in=[cut.pk for cut in cuts]).values_list("id", "blocks")
    found = [id for id, blocks in others if not ids.isdisjoint(map(itemgetter(0), blocks))]
    return Cut.objects.filter(pk__in=found)
