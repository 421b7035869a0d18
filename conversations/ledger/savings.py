"""What cuts really saved: on the recorded requests that were sent without the cut blocks.

A cut reaches the model only once the client goes on with a pruned copy, which may be never. So
the evidence is the weight that a request's own file held, and not the time of the cut.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from conversations.cuts.plan import Plan, mask_tokens, outermost
from conversations.ledger.requests import Entry, Measure, Request, Scales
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
    before: tuple[Request, Pruning] | None = None
    for request, pruning in zip(requests, pruned, strict=True):
        if before and scales.start(before[0].position) != scales.start(request.position):
            before = None
        is_switch = before is not None and before[1] is not pruning
        if request.is_counted and (pruning.spots or is_switch):
            tokens, cost = scales.real(pruning.weight), None
            if prices := request.prices:
                read = request.usage.cache_read
                found = _found_uncut(scales, request, pruning, before) if before else read
                missed_price = request.uncached_price(prices)
                cost = tokens * missed_price - (found - read) * (missed_price - prices.cache_read)
            yield Entry(request, Measure.SAVED, tokens, cost)
        before = request, pruning


def _found_uncut(
    scales: Scales, request: Request, pruning: Pruning, before: tuple[Request, Pruning]
) -> int:
    """Return the tokens that a request would have found in the cache, had nothing been cut."""
    earlier, its_pruning = before
    usage, lacking = request.usage, scales.real(pruning.weight)
    found = usage.cache_read
    # If it found no more than the system prompt, the cut blocks would have been missed too.
    if found >= earlier.usage.context / 2:
        found += lacking
    if its_pruning is not pruning and _is_warm(earlier, request):
        found = max(found, earlier.usage.context + scales.real(its_pruning.weight))
    return min(found, usage.context + lacking)


def _is_warm(earlier: Request, request: Request) -> bool:
    """Return whether the cache still held the earlier request when this one was made."""
    usage = earlier.usage
    for_an_hour = bool(usage.cache_write_hour or request.usage.cache_write_hour)
    life = HOUR if for_an_hour else cache_of(usage.model).life
    is_cached = usage.context > usage.input and usage.model == request.usage.model
    return is_cached and (request.at - earlier.at).total_seconds() <= life
