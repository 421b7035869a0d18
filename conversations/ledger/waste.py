"""Count dead ends and stale output over every request that carried them.

A block that several spans cover counts once, for the first kind in `WASTE`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from conversations.detect.outputs import Output, outputs_of
from conversations.detect.stale import sift
from conversations.ledger.requests import WASTE, Entry, Measure, Request, Scales
from conversations.ledger.savings import UNPRUNED, Pruning
from conversations.timeline import Timeline
from conversations.transcript import Spot
from conversations.usage.gauge import Gauge


class Cause(NamedTuple):
    measure: Measure
    span: int | None = None


_STALE = Cause(Measure.STALE)


def wasted(
    scales: Scales,
    requests: Sequence[Request],
    pruned: Sequence[Pruning],
    dead_ends: dict[Cause, Set[Spot]],
    wanted: Set[Spot] = frozenset(),
) -> Iterator[Entry]:
    """Yield each request's waste, by cause. Results in `wanted` never count as stale."""
    load = _Load(scales, dead_ends, wanted)
    for request, pruning in zip(requests, pruned, strict=True):
        load.advance(request.position, pruning)
        if request.is_counted:
            yield from load.entries(request)


class _Load:
    """The waste that a chat's requests carry, followed from one to the next."""

    def __init__(
        self, scales: Scales, dead_ends: dict[Cause, Set[Spot]], wanted: Set[Spot]
    ) -> None:
        self._scales, self._wanted = scales, wanted
        # By position and index. Of two spans of one kind, the smaller says more about a block.
        self._causes: defaultdict[int, dict[int, Cause]] = defaultdict(dict)
        for cause in sorted(dead_ends, key=lambda c: (WASTE.index(c.measure), len(dead_ends[c]))):
            for position, index in dead_ends[cause]:
                self._causes[position].setdefault(index, cause)
        self._outputs = list(outputs_of(Timeline(scales.messages), 0))[::-1]
        self._waiting: list[Output] = []
        self._weights: Counter[Cause] = Counter()
        self._gauge = Gauge()
        self._pruning = UNPRUNED
        self._start = self._end = self._gauged = 0

    def advance(self, end: int, pruning: Pruning) -> None:
        """Move on to the request at this position."""
        start = self._scales.start(end)
        if (start, pruning) != (self._start, self._pruning):
            self._weights.clear()
            self._start, self._end, self._pruning = start, start, pruning
        for position in range(self._end, end):
            self._weights.update(self._in_message(position))
        self._end = end
        self._add_stale()
        # The gauge learns of a request from its reply.
        for message in self._scales.messages[self._gauged : end + 1]:
            self._gauge.add(message)
        self._gauged = end + 1

    def _add_stale(self) -> None:
        """Take in the results that the chat has moved past by now. Until then they were in use."""
        while self._outputs and self._outputs[-1].position < self._end:
            self._waiting.append(self._outputs.pop())
        stale, self._waiting = sift([o for o in self._waiting if o.position >= self._start])
        for position, index, *_ in stale:
            if index not in self._causes[position] and (position, index) not in self._wanted:
                self._causes[position][index] = _STALE
                if (position, index) not in self._pruning.spots:
                    self._weights[_STALE] += self._scales.block((position, index))

    def _in_message(self, position: int) -> Counter[Cause]:
        weights: Counter[Cause] = Counter()
        for index, cause in self._causes.get(position, {}).items():
            if (position, index) not in self._pruning.spots:
                weights[cause] += self._scales.block((position, index))
        return weights

    def entries(self, request: Request) -> Iterator[Entry]:
        """Yield the waste that a request was sent, and its reply if that is part of a dead end."""
        sizes = self._sizes(request)
        written = self._cause_of_reply(request)
        if written:
            sizes.setdefault(written, 0)
        prices = request.prices if sizes else None
        uncached = self._uncached(request) if prices else Counter()
        for cause, size in sizes.items():
            output, cost = request.usage.output * (cause == written), None
            if prices:
                missed = size * uncached[cause] / max(1, self._weights[cause])
                cost = (size - missed) * prices.cache_read + output * prices.output
                cost += missed * request.uncached_price(prices)
            yield Entry(request, cause.measure, size + output, cost, cause.span)

    def _sizes(self, request: Request) -> dict[Cause, int]:
        """Return the real tokens of each cause, within what the request is known to have held."""
        sizes = {cause: self._scales.real(weight) for cause, weight in self._weights.items()}
        if _STALE in sizes:
            sizes[_STALE] -= self._gauge.cleared
        sizes = {cause: size for cause, size in sizes.items() if size > 0}
        held = self._scales.real(self._scales.uncut(self._end) - self._pruning.weight)
        whole = max(sum(sizes.values()), held if request.is_estimate else 0, 1)
        share = min(1, request.usage.context / whole)
        return {cause: int(size * share) for cause, size in sizes.items()}

    def _uncached(self, request: Request) -> Counter[Cause]:
        """Return the weight of the waste in the end of a request, which the cache did not hold."""
        usage = request.usage
        if not usage.cache_read:
            return self._weights
        weights: Counter[Cause] = Counter()
        left = usage.context - usage.cache_read
        for position in reversed(range(self._start, self._end)):
            blocks = range(len(self._scales.messages[position].blocks))
            spots = {(position, index) for index in blocks} - self._pruning.spots
            size = self._scales.real(sum(map(self._scales.block, spots)))
            if size > 2 * left:
                break
            left -= size
            weights.update(self._in_message(position))
        return weights

    def _cause_of_reply(self, request: Request) -> Cause | None:
        causes = self._causes.get(request.position, {}) if request.sent is not None else {}
        return next((cause for cause in causes.values() if cause != _STALE), None)
