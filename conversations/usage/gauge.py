"""Measure a chat's real context from its recorded usage, and calibrate estimates by it."""

from collections.abc import Iterable
from dataclasses import dataclass

from conversations.transcript import Block, Message, Role, Usage
from conversations.usage.prices import Cache, cache_of, keeps_thinking, window_of

# The tools and the system prompt of a coding agent, roughly. They are cached apart from the
# messages, so no cut loses them.
SYSTEM_TOKENS = 15_000
# The scale starts as if this many tokens had been estimated exactly, so that the first few short
# messages cannot throw it off.
_PRIOR = 500
# A request that outgrew this multiple of the estimate, or fell this far short of it, was changed
# in a way that the transcript does not show, such as by new tools or a cut.
_PLAUSIBLE = 3
# What a client may add to each request unrecorded: the framing of calls, and reminders.
_SLACK = 200
# The share by which calibrated sizes can be off over a whole chat.
_DRIFT = 0.1
_LONG_WINDOW = 1_000_000


@dataclass(slots=True)
class Gauge:
    """What a chat's messages so far say of its context. Feed it in order; it never looks ahead.

    A "weight" is an estimate of what is billed: text, images, and thinking if the model keeps it.
    """

    model: str = ""
    # The requests with recorded usage; the id, size and time (in epoch seconds) of the latest.
    requests: int = 0
    request: str = ""
    recorded: int = 0
    at: float | None = None
    # Whether the latest write to the cache was for an hour.
    for_an_hour: bool = False
    # The window, if the client recorded it.
    stated_window: int = 0
    # The weight of the messages since the last compaction, and of those that the latest request
    # held. `sent` is None if there was no request since.
    weight: int = 0
    sent: int | None = None
    # The part of `weight` that is text.
    tokens: int = 0
    # The size of the first request since the last compaction, and the weight of its messages.
    opening: int = 0
    opening_weight: int = 0
    # How much requests grew from one to the next, and the weight that was added in between.
    grown: int = 0
    estimated: int = 0

    @classmethod
    def of(cls, messages: Iterable[Message]) -> "Gauge":
        gauge = cls()
        for message in messages:
            gauge.add(message)
        return gauge

    def add(self, message: Message) -> None:
        if message.compacts:
            self.weight, self.tokens, self.sent = 0, 0, None
        usage, tokens = message.usage, message.tokens
        if usage:
            self.model = usage.model or self.model
        weight = self.weigh(message.role, tokens, message.extra_tokens)
        # The request that wrote a summary was still sent all that the summary replaces.
        if usage and usage.request != self.request and usage.context and not message.compacts:
            self._add_request(usage, self.weight + (weight if usage.is_closing else 0))
        self.weight += weight
        self.tokens += tokens

    def _add_request(self, usage: Usage, sent: int) -> None:
        # A smaller request shows that the opening one held more than the fixed part.
        if self.sent is None or usage.context < self.opening:
            self.opening, self.opening_weight = usage.context, sent
        else:
            grown, estimated = usage.context - self.recorded, sent - self.sent
            if estimated / _PLAUSIBLE <= grown <= estimated * _PLAUSIBLE + _SLACK:
                self.grown += grown
                self.estimated += estimated
        self.requests += 1
        self.request, self.recorded, self.sent = usage.request, usage.context, sent
        self.at = usage.at.timestamp() if usage.at else None
        self.stated_window = usage.window
        if usage.cache_write or usage.cache_write_hour:
            self.for_an_hour = usage.cache_write_hour > usage.cache_write

    def weigh(self, role: str, tokens: int, extra_tokens: int) -> int:
        """Return a message's weight. The extra tokens of a reply are its thinking."""
        if extra_tokens and (role != Role.ASSISTANT or keeps_thinking(self.model)):
            return tokens + extra_tokens
        return tokens

    @property
    def is_recorded(self) -> bool:
        """Return False if all figures are estimates, and leave out the fixed part."""
        return self.requests > 0

    @property
    def scale(self) -> float:
        """Return the real tokens for each estimated one."""
        return (self.grown + _PRIOR) / (self.estimated + _PRIOR)

    def real(self, weight: int) -> int:
        return round(weight * self.scale)

    def size(self, message: Message, block: Block | None = None) -> int:
        """Return the real tokens of a message, or of one of its blocks."""
        part = block or message
        return self.real(self.weigh(message.role, part.tokens, part.extra_tokens))

    @property
    def fixed(self) -> int:
        """Return the tokens that no cut can touch: system prompt, tools and instruction files."""
        return max(0, self.opening - self.real(self.opening_weight))

    @property
    def context(self) -> int:
        """Return what the next request would hold, the fixed part included."""
        if self.sent is None:
            return self.fixed + self.real(self.weight)
        return self.recorded + self.real(self.weight - self.sent)

    @property
    def cleared(self) -> int:
        """Return the tokens of old tool output that the client has stopped sending by itself."""
        messages = self.real(self.weight)
        missing = self.fixed + messages - self.context
        return missing if missing > _DRIFT * messages + _PRIOR else 0

    def context_with(self, tokens: int, extra_tokens: int) -> int:
        """Return `context` if the messages had these sizes instead, as they do after a cut."""
        if not self.is_recorded:
            return tokens + extra_tokens
        # A pruned copy also lacks thinking that no cut names, so only less than it has counts.
        fewer = self.tokens - tokens + max(0, self.weight - self.tokens - extra_tokens)
        return max(min(self.fixed, self.context), self.context - self.real(fewer))

    @property
    def always_cached(self) -> int:
        return min(self.fixed, SYSTEM_TOKENS)

    @property
    def window(self) -> int | None:
        listed = self.stated_window or window_of(self.model)
        if listed and self.recorded > listed:
            # Some models have a longer window for those who ask for it.
            return _LONG_WINDOW if self.recorded <= _LONG_WINDOW else None
        return listed

    @property
    def cache(self) -> Cache:
        return cache_of(self.model, self.for_an_hour)

    def is_cold(self, now: float) -> bool:
        """Return whether the cache has expired by this time, in epoch seconds."""
        return self.at is not None and now - self.at > self.cache.life
