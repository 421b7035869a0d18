"""Add up stored usage and tallies. The database sums them, so that many chats take no longer."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, TypeVar

from django.db.models import F, QuerySet, Sum

from conversations.formats import FORMATS
from conversations.ledger.requests import Measure
from conversations.models import Tally, UsageSum
from conversations.storage.usage import COUNTS
from conversations.transcript import Usage
from conversations.usage.prices import prices_of
from conversations.usage.spending import Spending
from pipeline.overview.scope import DAY, Scope, day_of, with_days

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Amount:
    # Of recorded requests.
    tokens: int = 0
    # In US dollars at API prices. None if none of its requests has a price.
    cost: float | None = None
    # Further tokens, of chats that record no usage.
    estimated: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        cost = self.cost if other.cost is None else (self.cost or 0) + other.cost
        return Amount(self.tokens + other.tokens, cost, self.estimated + other.estimated)

    def __bool__(self) -> bool:
        return bool(self.tokens or self.cost or self.estimated)

    @property
    def all_tokens(self) -> int:
        return self.tokens + self.estimated

    @property
    def rank(self) -> tuple[float, int]:
        """Order amounts by cost, and those without one by tokens."""
        return self.cost or 0, self.all_tokens

    @property
    def is_loss(self) -> bool:
        return self.rank < (0, 0)


class Use(NamedTuple):
    """What one model was used for in one client, on one day or in one chat."""

    # A day's number, or a conversation's id.
    group: int
    model: str
    client: str
    amount: Amount

    @property
    def day(self) -> date:
        return day_of(self.group)


def uses_by_day(scope: Scope, total: Spending) -> list[Use]:
    """Return all use by local day, and add the recorded requests to `total`."""
    sums, estimates = _recorded(scope), _unrecorded(scope)
    return [*_priced(with_days(sums), "day", total), *_estimated(with_days(estimates), "day")]


def uses_by_conversation(scope: Scope) -> list[Use]:
    recorded = _priced(_recorded(scope), "conversation", Spending())
    return [*recorded, *_estimated(_unrecorded(scope), "conversation")]


def echoed(scope: Scope) -> Amount:
    """Return what parents' logs mention of the subagents whose own logs are not stored."""
    echoes = scope.rows(UsageSum).filter(is_echo=True)
    return sum((use.amount for use in _priced(echoes, "tier", Spending())), Amount())


def tallied(tallies: QuerySet[Tally], *fields: str) -> defaultdict[Any, Amount]:
    """Add up tallies by these fields. The keys are tuples of their values."""
    rows = tallies.values_list(*fields, "is_estimate").annotate(Sum("tokens"), Sum("cost"))
    found: defaultdict[Any, Amount] = defaultdict(Amount)
    for *key, is_estimate, tokens, cost in rows:
        found[*key,] += Amount(estimated=int(tokens)) if is_estimate else Amount(int(tokens), cost)
    return found


def added_up(uses: Iterable[Use], key: Callable[[Use], Key]) -> dict[Key, Amount]:
    """Add up the uses that have the same key. The largest comes first."""
    found: defaultdict[Key, Amount] = defaultdict(Amount)
    for use in uses:
        found[key(use)] += use.amount
    return largest_first(found)


def largest_first(amounts: dict[Key, Amount]) -> dict[Key, Amount]:
    return dict(sorted(amounts.items(), key=lambda item: item[1].rank, reverse=True))


def _recorded(scope: Scope) -> QuerySet[UsageSum]:
    return scope.rows(UsageSum).filter(is_echo=False)


def _unrecorded(scope: Scope) -> QuerySet[Tally]:
    return scope.rows(Tally).filter(measure=Measure.UNRECORDED)


def _priced(sums: QuerySet[UsageSum], group: str, total: Spending) -> Iterator[Use]:
    # Prices change by the day in UTC.
    fields = group, "conversation__format", "model", "is_fast", "tier", "priced_on"
    rows = sums.annotate(priced_on=F("at") / DAY).values_list(*fields)
    for key, format, model, is_fast, tier, day, *numbers in rows.annotate(
        *map(Sum, ("requests", *COUNTS))
    ):
        # PostgreSQL gives sums as decimals.
        requests = int(numbers[0])
        counts: list[Any] = [int(number) for number in numbers[1:]]
        usage, prices = (
            Usage("", model, None, *counts),
            prices_of(model, day_of(day), tier, is_fast),
        )
        cost = prices.of(usage) if prices else None
        total.add(usage, cost, requests)
        yield Use(key, model, FORMATS[format].client, Amount(sum(counts), cost))


def _estimated(tallies: QuerySet[Tally], group: str) -> Iterator[Use]:
    found = tallied(tallies, group, "model", "conversation__format")
    for (key, model, format), amount in found.items():
        yield Use(key, model, FORMATS[format].client, amount)
