"""Work out when a cut pays for itself.

A cut saves tokens on every later request, but invalidates the prompt cache once.
"""

from dataclasses import dataclass, field
from math import ceil

from conversations.usage.gauge import Gauge
from conversations.usage.prices import Cache


@dataclass(frozen=True, slots=True)
class Payback:
    # Tokens saved on each later request.
    saves: int = 0
    # Tokens that stay, but must be written to the cache again.
    uncached: int = 0
    cache: Cache = field(default_factory=Cache)
    # True if the cache has expired by now, so that a cut made now would not lose it.
    is_cold: bool = False

    @property
    def cost(self) -> float:
        """Return the price of the lost cache, in plain input tokens."""
        return self.uncached * (self.cache.write - self.cache.read)

    @property
    def gain(self) -> float:
        """Return what each later request saves, in plain input tokens."""
        return self.saves * self.cache.read

    @property
    def requests(self) -> int | None:
        """Return the number of requests after which the cut breaks even, or None for never."""
        return max(1, ceil(round(self.cost / self.gain, 6))) if self.gain > 0 else None


def payback_of(gauge: Gauge, context: int, saves: int, behind: int, blocks_behind: int) -> Payback:
    """Return the payback of a cut while the cache is warm. All tokens are real ones.

    `context` is the size before the cut. `behind` and `blocks_behind` are what stays after its
    first change.
    """
    cache = gauge.cache
    if cache.lookback is not None and blocks_behind > cache.lookback:
        behind = max(behind, context - saves - gauge.always_cached)
    return Payback(saves, max(0, behind), cache)
