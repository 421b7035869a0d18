"""Sort the list of conversations, and give each row its figures."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from conversations.display.context_map import Bar, bars_of
from conversations.models import Conversation, Span, UsageSum
from conversations.storage.spending import added_up, priced
from conversations.usage.spending import Spending

_MOST_BARS = 30
_BY_COLUMN = {"oldest": ("active_at", "id"), "prompts": ("-prompt_count", "-active_at", "-id")}
# These figures are worked out, not stored, so the database cannot sort by them.
_BY_SPENDING: dict[str, Callable[[Spending], tuple[float, ...]]] = {
    "cost": lambda spent: (spent.cost or 0, spent.tokens),
    "tokens": lambda spent: (spent.tokens,),
}
_BY_SIZE: dict[str, Callable[[Conversation], int]] = {
    "context": lambda chat: chat.rough_context,
    "win": lambda chat: chat.rough_to_win,
    "cut": lambda chat: chat.roughly_saved(chat.tokens - chat.active_tokens),
}


@dataclass(frozen=True, slots=True)
class ListRow:
    conversation: Conversation
    bars: list[Bar]
    # With that of its subagents, which have no row of their own.
    spending: Spending

    @property
    def set_aside(self) -> int:
        return _BY_SIZE["cut"](self.conversation)


def sorted_ids(found: QuerySet[Conversation], order: str) -> list[int]:
    """Return the conversations' ids in this order. Of equals, the latest comes first."""
    if size_of := _BY_SIZE.get(order):
        sized = found.only("tokens", "active_tokens", "lean_tokens", "gauges")
        return [chat.pk for chat in sorted(sized, key=size_of, reverse=True)]
    if order in _BY_COLUMN:
        found = found.order_by(*_BY_COLUMN[order])
    ids = list(found.values_list("id", flat=True))
    if amount_of := _BY_SPENDING.get(order):
        spent = _spending_with_subagents(ids)
        ids.sort(key=lambda id: amount_of(spent[id]), reverse=True)
    return ids


def list_rows(ids: Sequence[int]) -> list[ListRow]:
    found = Conversation.objects.select_related("project").in_bulk(ids)
    spans = defaultdict(list)
    shown = Span.objects.filter(conversation__in=ids).on_the_page()
    for span in shown.only("conversation", "kind", "state"):
        spans[span.conversation_id].append(span)
    spent = _spending_with_subagents(ids)
    return [
        ListRow(found[id], bars_of(spans[id], found[id].message_count, _MOST_BARS), spent[id])
        for id in ids
        if id in found
    ]


def _spending_with_subagents(ids: Sequence[int]) -> Mapping[int, Spending]:
    row_of = {id: id for id in ids}
    parents = list(ids)
    while parents:
        subagents = Conversation.objects.filter(parent__in=parents).values_list("id", "parent")
        found = {id: row_of[parent or 0] for id, parent in subagents if id not in row_of}
        row_of |= found
        parents = list(found)
    sums = priced(UsageSum.objects.filter(conversation__in=row_of))
    return added_up((row_of[each.conversation_id], each) for each in sums)
