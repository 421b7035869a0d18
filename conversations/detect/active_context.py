"""Follow one context with its cuts applied, and put what is waiting in it before the policy."""

import sys
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from conversations.cuts.marker import mask_text
from conversations.cuts.payback import Payback, payback_of
from conversations.cuts.plan import Plan
from conversations.cuts.policy import Outlook, Verdict, decide
from conversations.detect.finished import Backlog
from conversations.timeline import Timeline
from conversations.transcript import BlockKind, Message, Role, Spot, estimate_tokens
from conversations.usage.gauge import Gauge

_INTERRUPTED = "[Request interrupted"


@dataclass(frozen=True, slots=True)
class Advice:
    """The cuts that are waiting, what they would save and cost, and whether to make them now."""

    plans: list[Plan]
    payback: Payback
    verdict: Verdict


class ActiveContext:
    """The messages since a compaction, read in order, and the cuts that were made on the way.

    A stored chat and a replay are both read through this, so they are cut alike.
    """

    def __init__(self, messages: Sequence[Message]) -> None:
        self.timeline = Timeline(messages)
        self.backlog = Backlog(self.timeline)
        self.gauge = Gauge()
        self.hidden: set[Spot] = set()
        self.masked: set[Spot] = set()
        # The cuts' savings, as a weight of the gauge.
        self.removed = 0
        # The position of the first change that cuts have made since the last request.
        self.changed_at: int | None = None
        # The weight that is left of each message. `_read` is what they had together.
        self._weights: list[int] = []
        self._thinking: list[Spot] = []
        self._first_change: int | None = None
        self._read = self._requests = self._turns = 0
        # The weight of the messages in all requests so far.
        self._carried = 0
        self._is_asked = True
        self._requested_at: datetime | None = None

    @classmethod
    def after(cls, messages: Sequence[Message], cuts: Iterable[tuple[int, Plan]]) -> Self:
        """Read up to the last cut. Each comes with the position before which it was made."""
        context = cls(messages)
        for position, plan in cuts:
            context.read_to(position)
            context.apply([plan])
        return context

    def read_to(self, end: int) -> None:
        """Read on, up to but not including this position."""
        messages, gauge = self.timeline.messages, self.gauge
        for position in range(len(self._weights), end):
            message = messages[position]
            gauge.add(message)
            self._weights.append(gauge.weigh(message.role, message.tokens, message.extra_tokens))
            self._is_asked |= message.is_prompt
            if self.opens_reply(position):
                self._requests += 1
                self._turns += self._is_asked
                self._is_asked = False
                self._carried += self._read - self.removed
                self._requested_at, self.changed_at = message.at, None
            self._read += self._weights[-1]
            blocks = enumerate(message.blocks)
            self._thinking += ((position, i) for i, b in blocks if b.kind is BlockKind.THINKING)
        self.backlog.read_to(end)

    def opens_reply(self, position: int) -> bool:
        """Return whether this message is the first that a request to the model brought."""
        messages = self.timeline.messages
        message = messages[position]
        if message.role is not Role.ASSISTANT:
            return False
        if message.usage and message.usage.request:
            earlier = (messages[before] for before in reversed(range(position)))
            reply = next((each for each in earlier if each.role is Role.ASSISTANT), None)
            return not (reply and reply.usage and reply.usage.request == message.usage.request)
        return not position or messages[position - 1].role is not Role.ASSISTANT

    def apply(self, plans: Sequence[Plan]) -> tuple[set[Spot], set[Spot]]:
        """Make these cuts in what has been read. Return the blocks newly hidden, and masked."""
        hiding, masking = self._leaving(plans)
        for position, weight in self._savings(plans, hiding, masking):
            self._weights[position] -= weight
            self.removed += weight
        self.hidden |= hiding
        self.masked |= masking
        self.backlog.forget(hiding)
        self._thinking = [spot for spot in self._thinking if spot not in hiding]
        self._first_change = _earliest(plans, self._first_change)
        self.changed_at = _earliest(plans, self.changed_at)
        return hiding, masking

    def advise(self, now: datetime | None, spared: Set[Spot] = frozenset()) -> Advice:
        """Ask the policy about the waiting cuts. None of them covers a block in `spared`."""
        plans = self.backlog.waiting(self.masked, spared)
        payback = self.payback(plans)
        gauge, turns = self.gauge, max(1, self._turns)
        carried = self._requests * gauge.fixed + gauge.real(self._carried)
        outlook = Outlook(
            payback,
            self.size,
            gauge.window,
            turn_requests=self._requests / turns,
            turn_tokens=gauge.real(self._read) // turns,
            lapses_at=self.lapses_at,
            spent=carried * gauge.cache.read + self.size * gauge.cache.write,
            is_changed=self.changed_at is not None,
        )
        return Advice(plans, payback, decide(outlook, now))

    @property
    def size(self) -> int:
        """Return the real tokens of the next request.

        The recorded size lacks what was cut only if the chat has moved to a copy since. Either
        way, the size is neither more than that nor less than the messages that are left.
        """
        gauge = self.gauge
        left = gauge.fixed + gauge.real(self._read - self.removed)
        return min(gauge.context, max(gauge.context - gauge.real(self.removed), left))

    @property
    def lapses_at(self) -> datetime | None:
        at = self._requested_at
        return at and at + timedelta(seconds=self.gauge.cache.life)

    def uncached(self) -> int:
        """Return the real tokens that the cuts since the last request cost the cache."""
        return 0 if self.changed_at is None else self._change(self.changed_at, 0).uncached

    def payback(self, plans: Sequence[Plan]) -> Payback:
        """Return what these cuts would save, and the cache that they alone would cost."""
        first = _earliest(plans, self.changed_at)
        if first is None or not plans:
            return Payback()
        hiding, masking = self._leaving(plans)
        saves = sum(weight for _, weight in self._savings(plans, hiding, masking))
        whole = self._change(first, saves)
        return Payback(whole.saves, max(0, whole.uncached - self.uncached()), whole.cache)

    def _change(self, first: int, saves: int) -> Payback:
        """Return the payback of taking out this weight from a position on."""
        real = self.gauge.real
        behind = sum(self._weights[first:]) - saves
        # A client builds its request anew from a copy, so even a change near the end is not counted
        # on to lie within a cache's look-back.
        return payback_of(self.gauge, self.size, real(saves), real(behind), sys.maxsize)

    def _leaving(self, plans: Sequence[Plan]) -> tuple[set[Spot], set[Spot]]:
        """Return the blocks that these cuts would newly hide, and those that they would mask."""
        hiding = {spot for plan in plans if not plan.masks for spot in plan.spots}
        masking = {spot for plan in plans if plan.masks for spot in plan.spots}
        first = _earliest(plans, self._first_change)
        if first is not None:
            # A copy holds no thinking after its first change.
            hiding.update(spot for spot in self._thinking if spot[0] >= first)
        return hiding - self.hidden, masking - hiding - self.hidden - self.masked

    def _savings(
        self, plans: Sequence[Plan], hiding: Set[Spot], masking: Set[Spot]
    ) -> Iterator[tuple[int, int]]:
        """Yield the weights that leave, each with its position. A marker's is negative."""
        for spot in hiding:
            yield spot[0], self._mask_weight(spot) if spot in self.masked else self.weight(spot)
        for spot in masking:
            yield spot[0], self.weight(spot) - self._mask_weight(spot)
        for plan in plans:
            yield plan.marker_at, -estimate_tokens(plan.marker)

    def weight(self, spot: Spot) -> int:
        block, role = self.timeline.block(spot), self.timeline.messages[spot[0]].role
        return self.gauge.weigh(role, block.tokens, block.extra_tokens)

    def _mask_weight(self, spot: Spot) -> int:
        return estimate_tokens(mask_text(self.weight(spot)))


def is_idle(messages: Sequence[Message], end: int) -> bool:
    """Return whether the agent has ended its turn, or was stopped, in the messages before `end`."""
    for position in reversed(range(end)):
        message = messages[position]
        if message.continues or any(block.call_id for block in message.blocks):
            return False
        was_stopped = any(block.text.startswith(_INTERRUPTED) for block in message.blocks)
        if was_stopped or message.role is Role.ASSISTANT:
            return True
    return False


def _earliest(plans: Sequence[Plan], position: int | None) -> int | None:
    """Return the first position that the plans change, or `position` if that is earlier."""
    known = [] if position is None else [position]
    return min([*known, *(plan.marker_at for plan in plans)], default=None)
