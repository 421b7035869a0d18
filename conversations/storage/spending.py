"""Add up the stored usage of many conversations, without reading their requests."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from django.db.models import QuerySet

from conversations.models import UsageSum
from conversations.storage.usage import COUNTS
from conversations.transcript import Usage
from conversations.usage.prices import prices_of
from conversations.usage.spending import Spending

Key = TypeVar("Key", bound=Hashable)


class Priced(NamedTuple):
    """A `UsageSum` with its cost. The time and model are those of `usage`."""

    conversation_id: int
    usage: Usage
    requests: int
    cost: float | None


def priced(sums: QuerySet[UsageSum], echoes: bool = False) -> Iterator[Priced]:
    """Price these sums. With `echoes`, give those of subagents whose logs are missing instead."""
    names = "conversation_id", "at", "model", "is_fast", "tier", "requests", *COUNTS
    rows = sums.filter(is_echo=echoes).values_list(*names)
    for id, seconds, model, is_fast, tier, requests, *counts in rows:
        at = datetime.fromtimestamp(seconds, UTC)
        usage, prices = Usage("", model, at, *counts), prices_of(model, at.date(), tier, is_fast)
        yield Priced(id, usage, requests, prices.of(usage) if prices else None)


def added_up(rows: Iterable[tuple[Key, Priced]]) -> defaultdict[Key, Spending]:
    """Add up the rows that have the same key, such as a day or a conversation."""
    totals: defaultdict[Key, Spending] = defaultdict(Spending)
    for key, row in rows:
        totals[key].add(row.usage, row.cost, row.requests)
    return totals


def spending_by_conversation(
    sums: QuerySet[UsageSum], echoes: bool = False
) -> defaultdict[int, Spending]:
    return added_up((row.conversation_id, row) for row in priced(sums, echoes))
