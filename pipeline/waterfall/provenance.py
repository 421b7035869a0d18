"""Record which items an item was made from, and follow those links.

A link goes with either of its items. An item keeps their number, and its own sayings name their
chats, so it can still be traced once its inputs have been purged.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from conversations.models import Conversation
from pipeline.models import Item

# A message, or the work of a conversation.
_Trace = tuple[str, int | None]


def link_to_inputs(made: Sequence[Item], inputs: Sequence[Item]) -> None:
    """Link each new item to those of the inputs from which it holds something."""
    traces = {each: _traces(each) for each in inputs}
    for item in made:
        own = _traces(item)
        sources = [each for each in inputs if not own.isdisjoint(traces[each])]
        item.made_from.set(sources)
        item.input_count = len(sources)
        item.save(update_fields=["input_count"])


def _traces(item: Item) -> set[_Trace]:
    batch = item.batch
    said = [line.saying for line in item.report] + [
        saying for delta in batch.deltas for each in delta.with_history() for saying in each.sayings
    ]
    chats = [item.conversation_id, *(each.conversation for each in batch.achievements)]
    return {("message", each.message) for each in said} | {("work", id) for id in chats if id}


def for_lists(items: QuerySet[Item]) -> QuerySet[Item]:
    """Load what a list shows of each item, the newest first."""
    return items.defer("lines").prefetch_related("changes").order_by("-id")


@dataclass(frozen=True, slots=True)
class Provenance:
    made_from: Sequence[Item]
    # How many more inputs it had, which were purged or went with their chats.
    gone: int
    chats: Sequence[Conversation]
    led_to: Sequence[Item]


def provenance_of(item: Item) -> Provenance:
    made_from = list(for_lists(item.made_from.all()))
    batch = item.batch
    ids = {saying.conversation for delta in batch.deltas for saying in delta.sayings}
    ids |= {each.conversation for each in batch.achievements} | {item.conversation_id or 0}
    return Provenance(
        made_from,
        max(0, item.input_count - len(made_from)),
        list(Conversation.objects.filter(owner=item.waterfall.owner_id, pk__in=ids)),
        list(for_lists(item.led_to.all())),
    )
