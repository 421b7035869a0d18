"""What cuts really saved: on the recorded requests that were sent without the cut blocks.

A cut reaches the model only once the client goes on with a pruned copy, which may be never. So
the evidence is the weight that a request's own file held, and not the time of the cut.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from conversations.cuts.marker import READING_TOOL
from conversations.cuts.plan import Plan, mask_tokens, outermost
from conversations.detect.outputs import LONG, file_read_by
from conversations.ledger.requests import Entry, Measure, Request, Scales
from conversations.timeline import Timeline
from conversations.transcript import BlockKind, Spot, blocks_in, estimate_tokens
from conversations.usage.prices import HOUR, cache_of


@dataclass(frozen=True, slots=True, eq=False)
class Pruning:
    """What the cuts had taken out of a request."""

    spots: frozenset[Spot] = field(default_factory=frozenset)
    # Net of the markers and masks.
    weight: int = 0


UNPRUNED = Pruning()


def prunings(
    scales: Scales, requests: Sequence[Request], history: Sequence[Sequence[Plan]]
) -> list[Pruning]:
    """Return each request's pruning. Requests from one copy share the same object.

    `history` holds the cuts that stood after each quarantine and each restore, in order.
    """
    found = []
    ends = [max((max(plan.spots)[0] for plan in plans), default=-1) for plans in history]
    pruning, reached, context, missed = UNPRUNED, 0, 0, 0
    for request in requests:
        if scales.start(request.position) != context:
            pruning, context, missed = UNPRUNED, scales.start(request.position), 0
        missing = missed if request.sent is None else scales.uncut(request.position) - request.sent
        if request.is_counted and missing != missed:
            missed = missing
            options = {-1: pruning}
            for index in range(reached, len(history)):
                if ends[index] < request.position:
                    options[index] = _pruning(scales, history[index], request.position)
            best = min(options, key=lambda index: abs(options[index].weight - missing))
            if options[best].spots != pruning.spots:
                pruning = Pruning(options[best].spots, min(options[best].weight, missing))
                reached = best
        found.append(pruning)
    return found


def _pruning(scales: Scales, plans: Sequence[Plan], position: int) -> Pruning:
    """Return what a copy with these cuts would lack, if it was written before this position."""
    start = scales.start(position)
    plans = [plan for plan in plans if max(plan.spots)[0] >= start]
    hiding = [plan for plan in plans if not plan.masks]
    hidden = {spot for plan in hiding for spot in plan.spots}
    # A copy holds no thinking after its first change.
    changed = range(min((plan.marker_at for plan in plans), default=position), position)
    thoughts = blocks_in(scales.messages, changed)
    hidden.update(spot for spot, block in thoughts if block.kind is BlockKind.THINKING)
    masked = {spot for plan in plans if plan.masks for spot in plan.spots} - hidden
    spots = frozenset(spot for spot in hidden | masked if spot[0] >= start)
    shown = outermost([plan.spots for plan in hiding])
    added = sum(estimate_tokens(hiding[index].marker) for index in shown)
    added += sum(mask_tokens(scales.block(spot)) for spot in masked & spots)
    return Pruning(spots, sum(map(scales.block, spots)) - added)


def saved(
    scales: Scales, requests: Sequence[Request], pruned: Sequence[Pruning]
) -> Iterator[Entry]:
    """Yield what each request would have cost more without its cuts, or less."""
    before: _Sent | None = None
    # The weight of the cuts that saves nothing: it was fetched again, or would have been compacted.
    void = 0
    rereads = _Rereads(scales)
    for request, pruning in zip(requests, pruned, strict=True):
        if before and scales.start(before.request.position) != scales.start(request.position):
            before, void = None, 0
        if before and pruning.weight < before.pruning.weight:
            void = min(void, max(0, pruning.weight))  # something was restored
        again = rereads.between(before.request, request, pruning) if before else 0
        void += again
        now = _Sent(request, pruning, scales.real(pruning.weight - void))
        if request.usage.context + now.lacking > scales.limit and now.lacking > 0:
            # Uncut, it would have been compacted here. What the cuts left stands for the summary.
            before, void, now = None, pruning.weight, now._replace(lacking=0)
        if request.is_counted and (pruning.spots or (before and before.pruning is not pruning)):
            yield _entry(now, before, is_extra=again > 0)
        before = now


class _Sent(NamedTuple):
    request: Request
    pruning: Pruning
    # The real tokens that it would have held more without any cut.
    lacking: int


def _entry(now: _Sent, before: _Sent | None, is_extra: bool) -> Entry:
    """Return one request's saving. `is_extra` says that it took a request to fetch cut text."""
    request, cost = now.request, None
    extra = before.request.usage.context if before and is_extra else 0
    if prices := request.prices:
        read = request.usage.cache_read
        found = _found_uncut(now, before) if before else read
        missed_price = request.uncached_price(prices)
        cost = now.lacking * missed_price - (found - read) * (missed_price - prices.cache_read)
        cost -= extra * prices.cache_read
    return Entry(request, Measure.SAVED, now.lacking - extra, cost)


class _Rereads:
    """Finds where the agent fetched cut text again: a file as it was, or a graveyard entry."""

    def __init__(self, scales: Scales) -> None:
        self._scales, self._timeline = scales, Timeline(scales.messages)
        # The latest read that returned each text.
        self._reads: dict[str, Spot] = {}

    def between(self, earlier: Request, request: Request, pruning: Pruning) -> int:
        """Return the weight of such results that arrived between two requests. Ask in order."""
        timeline, weight = self._timeline, 0
        for spot, block in blocks_in(timeline.messages, range(earlier.position, request.position)):
            if block.kind is not BlockKind.RESULT or spot not in timeline.pairs:
                continue
            call = timeline.block(timeline.pairs[spot][0])
            is_again = bool(pruning.spots) and call.tool.endswith(READING_TOOL)
            if block.tokens >= LONG and file_read_by(call):
                is_again = self._reads.get(block.text) in pruning.spots
                self._reads[block.text] = spot
            weight += self._scales.block(spot) * is_again
        return weight


def _found_uncut(now: _Sent, before: _Sent) -> int:
    """Return the tokens that a request would have found in the cache, had nothing been cut."""
    earlier, usage = before.request, now.request.usage
    is_switch = before.pruning is not now.pruning
    found = usage.cache_read
    # If it found no more than the system prompt, the cut blocks would have been missed too.
    if found >= earlier.usage.context / 2:
        found += now.lacking if is_switch else before.lacking
    if is_switch and _is_warm(earlier, now.request):
        found = max(found, earlier.usage.context + before.lacking)
    return min(found, usage.context + now.lacking)


def _is_warm(earlier: Request, request: Request) -> bool:
    """Return whether the cache still held the earlier request when this one was made."""
    usage = earlier.usage
    for_an_hour = bool(usage.cache_write_hour or request.usage.cache_write_hour)
    life = HOUR if for_an_hour else cache_of(usage.model).life
    is_cached = usage.context > usage.input and usage.model == request.usage.model
    return is_cached and (request.at - earlier.at).total_seconds() <= life
