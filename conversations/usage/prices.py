"""A model's API prices, window and cache rules, from the list that genai-prices ships with."""

import re
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import TYPE_CHECKING

from conversations.transcript import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

HOUR = 3600
# Anthropic looks for a cached prefix only this many blocks back from the end of a request.
LOOKBACK_BLOCKS = 20
# The sizes of a request above which some model in the list has higher prices.
TIERS = (100_000, 128_000, 199_999, 200_000, 256_000, 272_000, 512_000)
# What clients put around a model's name: a route such as "copilot/" or "us.anthropic.", and a
# variant such as "[1m]", "-v1:0" or "@20250929".
_DECORATION = re.compile(r"^.*/|^(?:\w+\.)?anthropic\.|(?:\[\w+\]|-v\d:\d|@\w+)$")
# Claude models before Opus 4.5 and Sonnet 4.6 drop the thinking of earlier turns.
_DROPS_THINKING = re.compile(
    r"claude-(?:[23]|(?:haiku|sonnet)-4[-.]5|(?:opus|sonnet)-4(?:[-.][01]|-\d{8})?(?![-.]?\d))"
)


@dataclass(frozen=True, slots=True)
class Prices:
    """US dollars for each token."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_hour: float
    output: float

    def of(self, usage: Usage) -> float:
        return (
            usage.input * self.input
            + usage.cache_read * self.cache_read
            + usage.cache_write * self.cache_write
            + usage.cache_write_hour * self.cache_write_hour
            + usage.output * self.output
        )


@dataclass(frozen=True, slots=True)
class Cache:
    """The rules of a prompt cache. The defaults stand in for a model that is not known."""

    # The price of a token that is read from it or written to it. A plain input token costs 1.
    read: float = 0.1
    write: float = 1.25
    # The seconds without a request after which it is gone. Where no vendor promises a time, an
    # hour errs towards a cache that is still worth keeping.
    life: int = HOUR
    # After a change with more blocks than this behind it, no message is found in the cache any
    # more. None if the part before a change is always found.
    lookback: int | None = None


def prices_of(
    model: str, day: date | None = None, context: int = 0, is_fast: bool = False
) -> Prices | None:
    """Return a model's prices on a day, for a request of `context` tokens. None if unknown."""
    return _prices(model, day or datetime.now(UTC).date(), tier_of(context), is_fast)


@lru_cache(maxsize=8192)
def _prices(model: str, day: date, context: int, is_fast: bool) -> Prices | None:
    listed = _listed(model)
    if listed is None:
        return None
    noon = datetime.combine(day, time(12), UTC)
    found = listed.get_prices(noon, {"speed": "fast"} if is_fast else None)

    def price(key: str, default: float) -> float:
        value = getattr(found, key)
        if hasattr(value, "tiers"):
            value = [value.base, *(tier.price for tier in value.tiers if context > tier.start)][-1]
        return default if value is None else float(value) / 1e6

    plain = price("input_mtok", 0)
    if not plain:
        return None
    read, write = price("cache_read_mtok", plain), price("cache_write_mtok", plain)
    return Prices(plain, read, write, price("cache_write_1h_mtok", write), price("output_mtok", 0))


def tier_of(context: int) -> int:
    """Return the smallest size at which every model charges what it does for this one."""
    passed = bisect_left(TIERS, context)
    return TIERS[passed - 1] + 1 if passed else 0


def cost_of(usage: Usage) -> float | None:
    """Return what one request cost at API prices, in US dollars. None for an unknown model."""
    day = usage.at.date() if usage.at else None
    prices = prices_of(usage.model, day, usage.context, usage.is_fast)
    return prices.of(usage) if prices else None


def dollars(cost: float) -> str:
    if 0 < cost < 0.005:
        return "under $0.01"
    return f"−${max(0.01, -cost):,.2f}" if cost < 0 else f"${cost:,.2f}"


def cache_of(model: str, for_an_hour: bool = False) -> Cache:
    """Return the rules of a model's cache. With Anthropic, the client chooses its life."""
    prices = prices_of(model)
    read, write = Cache().read, 2.0 if for_an_hour else Cache().write
    if prices:
        written = prices.cache_write_hour if for_an_hour else prices.cache_write
        read, write = (round(price / prices.input, 6) for price in (prices.cache_read, written))
    if "claude" in model.lower():
        return Cache(read, write, HOUR if for_an_hour else 300, LOOKBACK_BLOCKS)
    # OpenAI promises half an hour for the models that charge for writing.
    is_promised = prices is not None and write > 1 and "gpt" in model.lower()
    return Cache(read, write, HOUR // 2 if is_promised else HOUR)


def window_of(model: str) -> int | None:
    """Return the most tokens that a request to the model may hold, or None if that is unknown."""
    listed = _listed(model)
    return listed.context_window if listed else None


@lru_cache(maxsize=256)
def keeps_thinking(model: str) -> bool:
    """Return whether the model is sent its thinking from earlier turns again, and bills it."""
    return "claude" in model.lower() and not _DROPS_THINKING.search(model.lower())


@lru_cache(maxsize=256)
def _listed(model: str) -> "ModelInfo | None":
    if not model:
        return None
    # The list takes a quarter of a second to load, so imports and hooks never ask for it. The
    # library goes online only if its `UpdatePrices` is started.
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        return get_snapshot().find_provider_model(_DECORATION.sub("", model), None, None, None)[1]
    return None
