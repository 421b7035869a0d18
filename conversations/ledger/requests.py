"""A chat's requests, each with its place among the messages, and what is booked against them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from itertools import accumulate

from conversations.cuts.policy import COMPACTS_AT
from conversations.transcript import Message, Role, Spot, Usage
from conversations.usage.gauge import Gauge
from conversations.usage.prices import Prices, prices_of, window_of

# Where no window is known, a client is taken to keep its requests within this many tokens.
_USUAL_WINDOW = 200_000


class Measure(StrEnum):
    """What an entry counts. The first four are the kinds of waste, and named as their spans."""

    FLIPFLOP = "flipflop"
    EUREKA = "eureka"
    LOOP = "loop"
    STALE = "stale"
    # What cuts saved, and what lean mode would have. Either is negative for a loss.
    SAVED = "saved"
    LEAN = "lean"
    # The whole of a request that was not recorded.
    UNRECORDED = "unrecorded"


WASTE = (Measure.FLIPFLOP, Measure.EUREKA, Measure.LOOP, Measure.STALE)


@dataclass(frozen=True, slots=True)
class Request:
    # It was sent the messages before this position, back to the last compaction.
    position: int
    at: datetime
    usage: Usage
    # The weight of the messages that it really held. None if its reply was rewound.
    sent: int | None = None
    # False if another conversation repeats it, and counts it.
    is_counted: bool = True
    is_estimate: bool = False

    @property
    def prices(self) -> Prices | None:
        """Return None for an unknown model, and for an estimate, whose cache is unknown."""
        if self.is_estimate:
            return None
        return prices_of(self.usage.model, self.at.date(), self.usage.context, self.usage.is_fast)

    def uncached_price(self, prices: Prices) -> float:
        """Return what it paid for each token that it did not find in the cache."""
        usage = self.usage
        missed = usage.context - usage.cache_read
        paid = prices.of(usage) - usage.cache_read * prices.cache_read
        return (paid - usage.output * prices.output) / missed if missed else prices.cache_write


@dataclass(frozen=True, slots=True)
class Entry:
    request: Request
    measure: Measure
    tokens: int
    # In US dollars at API prices. None if the request has no price.
    cost: float | None
    # The dead end that it is due to.
    span: int | None = None


class Scales:
    """Weighs a chat's messages as its gauge does, and knows where each context begins."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self.messages = messages
        gauge = Gauge()
        self._weights: list[int] = []
        self._starts = [0]
        fullest = Gauge()
        for position, message in enumerate(messages):
            gauge.add(message)
            if gauge.recorded > fullest.recorded:
                fullest = replace(gauge)
            self._weights.append(gauge.weigh(message.role, message.tokens, message.extra_tokens))
            self._starts.append(position if message.compacts else self._starts[-1])
        self._sums = list(accumulate(self._weights, initial=0))
        self.real = gauge.real
        # The real tokens beyond which the client would have compacted the chat.
        self.limit = max(fullest.recorded, (fullest.window or _USUAL_WINDOW) * COMPACTS_AT)

    def start(self, position: int) -> int:
        """Return the first message that a request at this position was sent."""
        return self._starts[position]

    def uncut(self, position: int) -> int:
        """Return the weight of the messages of a request at this position, without any cut."""
        return self._sums[position] - self._sums[self.start(position)]

    def block(self, spot: Spot) -> int:
        message = self.messages[spot[0]]
        block = message.blocks[spot[1]]
        is_extra_billed = self._weights[spot[0]] > message.tokens
        return block.tokens + block.extra_tokens * is_extra_billed


def estimated_requests(messages: Sequence[Message], shared: int = 0) -> Iterator[Request]:
    """Yield a request for each reply of a chat that records none, sized from the text.

    The first `shared` messages belong to the chat that this one was forked from.
    """
    scales, model = Scales(messages), ""
    for position, message in enumerate(messages):
        is_first = not position or messages[position - 1].role is not Role.ASSISTANT
        if message.role is not Role.ASSISTANT or not is_first or not message.date:
            continue
        model = (message.usage and message.usage.model) or model
        end = position
        while end < len(messages) and messages[end].role is Role.ASSISTANT:
            end += 1
        sent = scales.uncut(position)
        usage = Usage(model=model, input=min(sent, window_of(model) or _USUAL_WINDOW))
        usage.output = sum(reply.tokens for reply in messages[position:end])
        yield Request(position, message.date, usage, sent, position >= shared, is_estimate=True)
