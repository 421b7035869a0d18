"""Replay a recorded chat in lean mode: what would have been cut, and what that would have saved.

The agent is taken to act as it did, except that it reads a file again before it edits one whose
text was cut.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise

from conversations.cuts.plan import Plan
from conversations.cuts.policy import Reason
from conversations.detect import find_dead_ends
from conversations.detect.active_context import ActiveContext, is_idle
from conversations.detect.eurekas.tag import carries_tag
from conversations.detect.finding import AFTERMATH, LOOKBACK
from conversations.detect.flipflops.finder import may_be_sure
from conversations.detect.outputs import file_read_by
from conversations.detect.phrases import NO_PHRASES, Phrases
from conversations.timeline import Timeline
from conversations.transcript import Confidence, Message, SpanKind, Spot
from conversations.usage.prices import prices_of

# A dead end is known by its kind and the prompt that closes it.
_Key = tuple[SpanKind, int]


@dataclass(frozen=True, slots=True)
class Moment:
    """The change that is made to the context before one prompt."""

    # The position of the prompt.
    position: int
    reason: Reason
    # The real tokens that this takes from each later request.
    saves: int
    hidden: set[Spot]
    masked: set[Spot]
    # The blocks of dead ends that the chat went on to contradict.
    restored: set[Spot]


@dataclass(slots=True)
class Bill:
    """The input of a chat's requests, added up."""

    tokens: int = 0
    # With the cache's prices, in plain input tokens.
    cost: float = 0
    # At API prices, of the requests whose model is known.
    dollars: float = 0

    def add(self, tokens: int, cost: float, dollars: float) -> None:
        self.tokens += tokens
        self.cost += cost
        self.dollars += dollars


@dataclass(slots=True)
class Savings:
    """The bill of some chats as they were, and as they would have been, priced by one rule."""

    before: Bill = field(default_factory=Bill)
    after: Bill = field(default_factory=Bill)
    # True if a chat recorded no usage. Its system prompt is then unknown, and left out.
    is_estimate: bool = False

    @classmethod
    def of(cls, parts: Iterable["Savings"]) -> "Savings":
        total = cls()
        for part in parts:
            for own, its in (total.before, part.before), (total.after, part.after):
                own.add(its.tokens, its.cost, its.dollars)
            total.is_estimate |= part.is_estimate
        return total

    @property
    def dollars(self) -> float:
        return self.before.dollars - self.after.dollars

    @property
    def share(self) -> float:
        """Return the share of the input cost that is saved. It is negative for a loss."""
        return 1 - self.after.cost / self.before.cost if self.before.cost else 0

    def __str__(self) -> str:
        smaller = 1 - self.after.tokens / self.before.tokens if self.before.tokens else 0
        money = f" (${abs(self.dollars):,.2f} at API prices)" if self.before.dollars else ""
        return (
            f"{abs(self.share):.1%} of the input cost {'lost' if self.share < 0 else 'saved'}"
            f"{money}, net of the lost cache, with requests {smaller:.0%} smaller"
            f"{' (estimated, as usage was not always recorded)' * self.is_estimate}"
        )


@dataclass(slots=True)
class Replay:
    moments: list[Moment] = field(default_factory=list)
    # By the position of the reply. A file that had to be read again counts with the one before.
    by_request: dict[int, Savings] = field(default_factory=dict)

    @property
    def savings(self) -> Savings:
        return Savings.of(self.by_request.values())


def replay(
    messages: Sequence[Message], phrases: Phrases = NO_PHRASES, is_quick: bool = False
) -> Replay:
    """Run the policy before each prompt of a chat, on what had been said until then.

    `is_quick` allows one look ahead, which spares a long chat a search at nearly every prompt: a
    dead end that stands at the end is taken not to have been contradicted on the way.
    """
    found = Replay()
    dead_ends = _DeadEnds(Timeline(messages), phrases, is_quick)
    compactions = (position for position, message in enumerate(messages) if message.compacts)
    for start, stop in pairwise(sorted({0, *compactions, len(messages)})):
        _Stretch(messages[start:stop], start, dead_ends, found).run()
    return found


class _DeadEnds:
    """Finds a chat's sure dead ends as it grows, searching only when there may be a new one."""

    def __init__(self, timeline: Timeline, phrases: Phrases, is_quick: bool) -> None:
        self._timeline, self._phrases, self._is_quick = timeline, phrases, is_quick
        self._looked_at = 0
        self._standing: dict[_Key, Plan] = {}

    def before(self, position: int) -> dict[_Key, Plan]:
        """Return the dead ends that auto mode has cut before the prompt at this position."""
        prompts = self._timeline.prompt_at(position)
        arrived, self._looked_at = range(self._looked_at, prompts), prompts
        doubted = {key for key in self._standing if key[1] >= prompts - 1 - AFTERMATH}
        if doubted and self._is_quick:
            doubted -= self._at_the_end
        closing = [*filter(self._may_close, arrived), *(prompt for _, prompt in doubted)]
        if closing:
            found = self._search(max(0, min(closing) - LOOKBACK), position)
            for key in doubted - found.keys():
                del self._standing[key]
            for key, plan in found.items():
                if plan and plan.spots and key[1] >= min(closing):
                    self._standing.setdefault(key, plan)
        return self._standing

    def _may_close(self, prompt: int) -> bool:
        is_tagged = any(carries_tag(block.text) for _, block in self._timeline.replies(prompt))
        return is_tagged or may_be_sure(self._timeline, prompt, self._phrases)

    @cached_property
    def _at_the_end(self) -> set[_Key]:
        return set(self._search(0, len(self._timeline.messages)))

    def _search(self, first_prompt: int, end: int) -> dict[_Key, Plan | None]:
        """Return the dead ends from a prompt up to a position, each with its plan if it is sure."""
        start = self._timeline.exchanges[first_prompt].start if first_prompt else 0
        found = find_dead_ends(Timeline(self._timeline.messages[start:end]), self._phrases)
        return {
            (each.kind, first_prompt + each.last_prompt): (
                _moved(each.plan, start) if each.confidence is Confidence.SURE else None
            )
            for each in found
        }


def _moved(plan: Plan, by: int) -> Plan:
    return replace(plan, spots=frozenset(_shifted(plan.spots, by)), marker_at=plan.marker_at + by)


def _shifted(spots: Set[Spot], by: int) -> set[Spot]:
    return {(position + by, index) for position, index in spots}


class _Stretch:
    """Replays the messages from one compaction to the next."""

    def __init__(
        self, messages: Sequence[Message], offset: int, dead_ends: _DeadEnds, found: Replay
    ) -> None:
        self._messages, self._offset = messages, offset
        self._dead_ends, self._found = dead_ends, found
        self._context = ActiveContext(messages)
        # Each cut, with the position before which it was made.
        self._made: list[tuple[int, Plan]] = []
        self._cut_dead_ends: dict[_Key, Plan] = {}
        self._before, self._after = _Meter(), _Meter()
        # The bills of the latest request.
        self._bills = Savings()
        # The weight of the files that the agent had to read again.
        self._read_again = 0

    def run(self) -> None:
        for position, message in enumerate(self._messages):
            if message.is_prompt and is_idle(self._messages, position + 1):
                self._context.read_to(position)
                self._cut_before(position)
            if self._context.opens_reply(position):
                self._pay_for_request(position)
            self._read_unseen_files(position)

    def _cut_before(self, position: int) -> None:
        standing = self._dead_ends.before(self._offset + position)
        saved = self._saved()
        restored = self._restore(self._cut_dead_ends.keys() - standing.keys(), position)
        fresh = {
            key: _moved(plan, -self._offset)
            for key, plan in standing.items()
            if key not in self._cut_dead_ends and plan.marker_at >= self._offset
        }
        self._cut_dead_ends |= fresh
        hidden, masked = self._make(list(fresh.values()), position)
        advice = self._context.advise(self._messages[position].at)
        if advice.verdict.cuts:
            folded, masked = self._make(advice.plans, position)
            hidden |= folded
        if hidden or masked or restored:
            reason = Reason.DEAD_END if fresh or restored else advice.verdict.reason
            saves = self._saved() - saved
            spots = (_shifted(each, self._offset) for each in (hidden, masked, restored - hidden))
            self._found.moments.append(Moment(self._offset + position, reason, saves, *spots))

    def _saved(self) -> int:
        """Return the real tokens that the cuts save. Output that the client cleared saves none."""
        gauge = self._context.gauge
        removed = gauge.real(self._context.removed)
        return removed - min(gauge.cleared, max(0, removed))

    def _make(self, plans: Sequence[Plan], position: int) -> tuple[set[Spot], set[Spot]]:
        self._made += ((position, plan) for plan in plans)
        return self._context.apply(plans) if plans else (set(), set())

    def _restore(self, keys: set[_Key], position: int) -> set[Spot]:
        """Take these dead ends' cuts back, and return the blocks that come back."""
        if not keys:
            return set()
        undone = [self._cut_dead_ends.pop(key) for key in keys]
        self._made = [(at, plan) for at, plan in self._made if plan not in undone]
        hidden = self._context.hidden
        self._context = ActiveContext.after(self._messages, self._made)
        self._context.read_to(position)
        self._context.changed_at = min(plan.marker_at for plan in undone)
        return hidden - self._context.hidden

    def _pay_for_request(self, position: int) -> None:
        context, message = self._context, self._messages[position]
        context.read_to(position)
        gauge = context.gauge
        found_again = None if context.changed_at is None else context.size - context.uncached()
        estimate = gauge.context
        context.read_to(position + 1)
        recorded = message.usage.context if message.usage else 0
        bills = self._bills = Savings(is_estimate=not gauge.is_recorded)
        self._found.by_request[self._offset + position] = bills
        size = recorded or estimate
        saved = self._saved() - gauge.real(self._read_again)
        found = None
        if message.usage and gauge.cleared and 0 < recorded < self._before.cached:
            # The client has just cleared old output, at the price of its cache. It would have had
            # no need to if the cuts had taken as much.
            found = message.usage.cache_read
            if not self._saved():
                found_again = found if found_again is None else min(found, found_again)
        self._before.request(bills.before, context, size, message.at, found)
        self._after.request(
            bills.after, context, max(size - saved, gauge.always_cached), message.at, found_again
        )

    def _read_unseen_files(self, position: int) -> None:
        """Pay for the reads that cuts make necessary: before an edit, and in place of a stub."""
        context, message = self._context, self._messages[position]
        unseen = context.backlog.unseen
        for index, block in enumerate(message.blocks if context.hidden else ()):
            original = context.timeline.originals.get((position, index))
            if original and original in context.hidden:
                self._read_again += context.weight(original)
            unseen.pop(file_read_by(block), None)
            for edit in block.edits:
                if spots := unseen.pop(edit.path, None):
                    self._read_again += sum(map(context.weight, spots))
                    self._after.request(self._bills.after, context, self._after.cached, message.at)


class _Meter:
    """Adds the price of each request to a bill, following what the prompt cache holds."""

    def __init__(self) -> None:
        self.cached = 0
        self._at: datetime | None = None

    def request(
        self,
        bill: Bill,
        context: ActiveContext,
        size: int,
        at: datetime | None,
        found: int | None = None,
    ) -> None:
        """Pay for a request. After a cut, only `found` tokens of it can be found in the cache."""
        gauge = context.gauge
        cache = gauge.cache
        has_lapsed = at and self._at and (at - self._at).total_seconds() > cache.life
        hit = 0 if has_lapsed else min(self.cached, size, size if found is None else found)
        cost = hit * cache.read + (size - hit) * cache.write
        prices = prices_of(gauge.model, at.date() if at else None, size)
        bill.add(size, cost, cost * prices.input if prices else 0)
        self.cached, self._at = size, at
