"""Work out the tokens that cuts save, and what more cuts would save, from stored sizes alone."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, count, groupby
from operator import itemgetter
from time import time
from typing import Any

from django.db.models import F, Max

from conversations.cuts.payback import Payback, payback_of
from conversations.cuts.plan import mask_tokens, outermost
from conversations.models import Conversation, Cover, Cut, MessageRow, Span
from conversations.transcript import estimate_tokens
from conversations.usage.gauge import Gauge

# For each of a conversation's messages, in order: its id, the tokens of its text, and those of its
# images and billed thinking.
Sizes = Sequence[tuple[int, int, int]]
_SIZE = ("id", "tokens", "extra_tokens", "role")
_ID, _EXTRA = itemgetter(0), itemgetter(2)
# With more messages than this, a conversation is worth a query of its own, to use the cache.
_LONG = 5000


def sizes_of(conversation: Conversation, version: Hashable = None) -> Sizes:
    """Return the size of each message on the live branch.

    The last few results are cached, because each click on a page needs them again. `version` is
    the `branch_version`, if the caller has it.
    """
    return _sizes(
        conversation.pk, conversation.gauge.model, version or branch_version(conversation)
    )


def branch_version(conversation: Conversation) -> Hashable:
    """Return a cache key for what follows from the live branch alone, and not from cuts."""
    rows = MessageRow.objects.filter(conversation=conversation, position__isnull=False)
    # Any change to the branch adds a newer message or changes one of these totals.
    newest = rows.aggregate(id=Max("id"))["id"]
    totals = conversation.message_count, conversation.tokens, conversation.lacks_usage
    return conversation.pk, conversation.created_at, newest, totals


@lru_cache(maxsize=4)
def _sizes(conversation_id: int, model: str, version: Hashable) -> Sizes:
    rows = MessageRow.objects.filter(conversation=conversation_id, position__isnull=False)
    return _weighed(Gauge(model), rows.order_by("position").values_list(*_SIZE))


def _weighed(gauge: Gauge, rows: Iterable[Sequence[Any]]) -> Sizes:
    return tuple((id, n, extra and gauge.weigh(role, 0, extra)) for id, n, extra, role in rows)


def saved_by(covers: Sequence[Cover]) -> Counter[int | None]:
    """Return the tokens that these spans or cuts save together, by message id.

    The markers and mask lines that they add are subtracted.
    """
    by_block, marked = _savings(covers)
    saved: dict[int | None, int] = {}
    for (id, _), tokens in by_block.items():
        saved[id] = saved.get(id, 0) + tokens
    counted = Counter(saved)
    for cover in marked:
        counted[cover.marker_before_id] -= estimate_tokens(cover.marker)
    return counted


def total_saved_by(covers: Sequence[Cover]) -> int:
    by_block, marked = _savings(covers)
    return sum(by_block.values()) - sum(estimate_tokens(cover.marker) for cover in marked)


def _savings(covers: Sequence[Cover]) -> tuple[dict[tuple[int, int], int], list[Cover]]:
    """Return the tokens saved for each block, and the covers whose marker is shown."""
    hiding = [cover for cover in covers if not cover.masks]
    by_block = {
        (id, index): tokens - mask_tokens(tokens)
        for cover in covers
        if cover.masks
        for id, index, tokens in cover.blocks
    }
    hidden = {(id, index): tokens for cover in hiding for id, index, tokens in cover.blocks}
    # A cover inside another shows no marker. That is only possible if some block is covered twice.
    if len(hidden) < sum(len(cover.blocks) for cover in hiding):
        hiding = [hiding[shown] for shown in outermost([cover.covered for cover in hiding])]
    return by_block | hidden, [cover for cover in hiding if cover.blocks]


class _Context:
    """One conversation's active context. Its weights are as its gauge counts them."""

    def __init__(
        self, conversation: Conversation, sizes: Sizes, saved: Counter[int | None], has_masks: bool
    ) -> None:
        self.gauge = conversation.gauge
        # All three are counted from the end: each message's place, and the active weight and
        # the active messages up to each place.
        active = [tokens + extra - saved.get(id, 0) for id, tokens, extra in reversed(sizes)]
        self.places: dict[int | None, int] = dict(zip(map(_ID, reversed(sizes)), count(1)))
        self.weights = list(accumulate(active, initial=0))
        self.messages = list(accumulate(map(bool, active), initial=0))
        text = conversation.active_tokens
        self.tokens = self.gauge.context_with(text, sum(active) - text)
        # Masks save nothing on output that the client has cleared already.
        self.cleared = self.gauge.cleared
        if has_masks:
            overlap = min(self.cleared, max(0, self.gauge.context - self.tokens))
            self.tokens, self.cleared = self.tokens + overlap, self.cleared - overlap
        self.uncut = self.gauge.context_with(conversation.tokens, sum(map(_EXTRA, sizes)))

    def payback(
        self, saves: int, changed: Iterable[int | None], leaving: int, masks: bool
    ) -> Payback:
        """Return the payback of a cut that changes these messages, and empties `leaving` of them.

        The clients that the 20-block rule applies to write a message for each block.
        """
        first = max((self.places.get(id, 0) for id in changed), default=0)
        weight, messages = self.weights[first], self.messages[first]
        real = self.gauge.real
        saved = real(saves) - (min(self.cleared, max(0, real(saves))) if masks else 0)
        saved = min(saved, self.tokens - self.gauge.fixed)
        warm = payback_of(self.gauge, self.tokens, saved, real(weight - saves), messages - leaving)
        return replace(warm, is_cold=self.gauge.is_cold(time()))


class Costs:
    """Work out in real tokens what more cuts would save, given the cuts that are already made."""

    def __init__(self, cuts: Sequence[Cut], contexts: Mapping[Conversation, Sizes]) -> None:
        self._hiding: defaultdict[int, list[Cut]] = defaultdict(list)
        self._masked: defaultdict[int, list[list[int]]] = defaultdict(list)
        for cut in cuts:
            for block in cut.blocks:
                if cut.masks:
                    self._masked[block[0]].append(block)
                else:
                    self._hiding[block[0]].append(cut)
        self._extra = {id: extra for sizes in contexts.values() for id, _, extra in sizes if extra}
        # The weight that the cuts save, by message id.
        self.saved = self._saved_by(cuts)
        masking = {cut.conversation_id for cut in cuts if cut.masks}
        self._contexts = {
            conversation.pk: _Context(conversation, sizes, self.saved, conversation.pk in masking)
            for conversation, sizes in contexts.items()
        }

    def context(self, conversation: Conversation) -> int:
        """Return what the agent would be sent now, the fixed part included if it is known."""
        return self._contexts[conversation.pk].tokens

    def uncut(self, conversation: Conversation) -> int:
        return self._contexts[conversation.pk].uncut

    def size(self, cover: Span | Cut) -> int:
        """Return `cover.real_tokens`, without a query."""
        extra = sum(self._extra_in([cover]).values())
        return self._contexts[cover.conversation_id].gauge.real(cover.tokens + extra)

    def saved_alone_by(self, span: Span) -> int:
        return self._contexts[span.conversation_id].gauge.real(self._saved_by([span]).total())

    def of(self, *spans: Span) -> Payback:
        """Return the payback of cutting these spans of one conversation together."""
        spans = tuple(span for span in spans if span.in_context)
        if not spans:
            return Payback()
        ids = {block[0] for span in spans for block in span.blocks}
        masked = [block for id in ids & self._masked.keys() for block in self._masked[id]]
        hiding = {cut for id in ids & self._hiding.keys() for cut in self._hiding[id]}
        cuts = [*hiding, Cut(masks=True, blocks=masked)]
        change = self._saved_by([*cuts, *spans])
        change.subtract(self._saved_by(cuts))
        return self._payback(spans, change.total(), (id for id in change if change[id]))

    def of_all(self, spans: Sequence[Span], saves: int) -> Payback:
        """Return the same as `of`, but faster, when the text that the spans save is known.

        None of the spans may lie inside a cut.
        """
        if not spans:
            return Payback()
        for id, extra in self._extra_in(spans).items():
            if id not in self._hiding and id not in self._masked:
                saves += extra
        return self._payback(spans, saves, map(self._first_change, spans))

    def _payback(self, spans: Sequence[Span], saves: int, changed: Iterable[int | None]) -> Payback:
        leaving = {block[0] for span in spans if not span.masks for block in span.blocks}
        context = self._contexts[spans[0].conversation_id]
        masks = any(span.masks for span in spans)
        return context.payback(saves, changed, len(leaving - self._hiding.keys()), masks)

    def _saved_by(self, covers: Sequence[Cover]) -> Counter[int | None]:
        saved = saved_by(covers)
        saved.update(self._extra_in(covers))
        return saved

    def _extra_in(self, covers: Iterable[Cover]) -> dict[int | None, int]:
        """Return the weight of thinking and images in the messages that these covers touch."""
        if not self._extra:
            return {}
        ids = {block[0] for cover in covers for block in cover.blocks}
        return {id: self._extra[id] for id in ids & self._extra.keys()}

    def _first_change(self, span: Span) -> int | None:
        """Return the id of the first message that cutting the span would change."""
        if not span.masks:
            return span.marker_before_id
        return next((id for id, _, _ in span.blocks if not self.saved[id]), None)


def costs_in(conversation_ids: Iterable[int]) -> Costs:
    """Load the Costs of these conversations, in a few queries however many spans they have."""
    found = Conversation.objects.in_bulk(set(conversation_ids))
    cuts = Cut.objects.filter(conversation__in=found, restored_at=None, span__in_context=True)
    long = {each for each in found.values() if each.message_count - each.context_start > _LONG}
    rows = MessageRow.objects.filter(
        conversation__in=set(found.values()) - long, position__gte=F("conversation__context_start")
    ).order_by("conversation_id", "position")
    contexts: dict[Conversation, Sizes] = dict.fromkeys(found.values(), ())
    for id, group in groupby(rows.values_list("conversation_id", *_SIZE), itemgetter(0)):
        contexts[found[id]] = _weighed(found[id].gauge, (row[1:] for row in group))
    contexts |= {each: sizes_of(each)[each.context_start :] for each in long}
    return Costs(list(cuts), contexts)


def contexts_of(conversations: Iterable[Conversation]) -> dict[Conversation, int]:
    """Return `Costs.context` of each conversation. Only those with cuts need a query."""
    contexts = {}
    for each in conversations:
        gauge = each.gauge
        is_plain = each.tokens == each.active_tokens == gauge.tokens
        contexts[each] = gauge.context if is_plain else costs_in([each.pk]).context(each)
    return contexts
