"""Add up requests, and what they cost at API prices."""

from dataclasses import dataclass
from typing import Any

from conversations.transcript import Transcript, Usage
from conversations.usage.gauge import Gauge
from conversations.usage.prices import cost_of


@dataclass(slots=True)
class Spending:
    requests: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    # In US dollars, for the requests whose model has a price. None if none has.
    cost: float | None = None
    unpriced_requests: int = 0

    @property
    def tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output

    def add(self, usage: Usage, cost: float | None, requests: int = 1) -> None:
        self.requests += requests
        self.input += usage.input
        self.cache_read += usage.cache_read
        self.cache_write += usage.cache_write + usage.cache_write_hour
        self.output += usage.output
        if cost is None:
            self.unpriced_requests += requests
        else:
            self.cost = (self.cost or 0) + cost


def spending_in(transcript: Transcript) -> Spending:
    """Add up the requests that one file records, each once."""
    messages = (*transcript.messages, *transcript.rewound)
    recorded = [m.usage for m in messages if m.usage] + transcript.other_requests
    recorded.sort(key=lambda usage: (usage.context, usage.output))
    spending = Spending()
    for usage in {each.request: each for each in recorded if not each.is_echo}.values():
        if usage.context:
            spending.add(usage, cost_of(usage))
    return spending


def usage_json(gauge: Gauge, context: int, spending: Spending) -> dict[str, Any]:
    """Return a chat's real figures as `--json` prints them."""
    return {
        "model": gauge.model or None,
        "recorded": gauge.is_recorded,
        "context": context,
        "fixed": gauge.fixed if gauge.is_recorded else None,
        "window": gauge.window,
        "scale": round(gauge.scale, 3),
        "requests": spending.requests,
        "input": spending.input,
        "cache_read": spending.cache_read,
        "cache_write": spending.cache_write,
        "output": spending.output,
        "cost": None if spending.cost is None else round(spending.cost, 6),
        "unpriced_requests": spending.unpriced_requests,
    }
