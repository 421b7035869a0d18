"""Quote enough of the chat around a span that it can be decided on without the transcript."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from operator import itemgetter

from django.db.models import Q

from conversations.cuts.payback import Payback
from conversations.detect.prose import outside_code
from conversations.graveyard.costs import costs_in
from conversations.graveyard.review_queue import Worth, worth_of
from conversations.models import MessageRow, Span
from conversations.storage.messages import load_by_id
from conversations.text import one_line, shortened
from conversations.transcript import BlockKind, Message, SpanKind

_LONG, _SHORT = 420, 180
_MOST_BETWEEN = 3
_LARGEST_BLOCKS = 3
# The marks of headings and bold type, which only clutter a quote on one line.
_MARKUP = re.compile(r"^#{1,6} |(?<!\w)\*\*(\S[^*\n]*)(?<=\S)\*\*", re.MULTILINE)
_DEAD_ENDS = (SpanKind.EUREKA, SpanKind.FLIPFLOP)


@dataclass(frozen=True, slots=True)
class Quote:
    label: str
    text: str
    # It only gives the context, and is shown quieter.
    is_aside: bool = False


@dataclass(frozen=True, slots=True)
class Card:
    span: Span
    worth: Worth
    quotes: list[Quote]
    payback: Payback

    @property
    def is_open(self) -> bool:
        return self.span.status in (Span.State.SUGGESTED, Span.State.RESTORED)

    @property
    def is_going(self) -> bool:
        return self.worth is Worth.GOING

    @property
    def is_dead_end(self) -> bool:
        return self.span.kind in _DEAD_ENDS

    @property
    def can_cut(self) -> bool:
        return self.span.in_context and bool(self.span.blocks)

    @property
    def weighs_cut(self) -> bool:
        """Whether it says what a cut would do. An old Eureka is there for its lesson."""
        return self.can_cut and self.worth is not Worth.LESSON


@dataclass(frozen=True, slots=True)
class _Pick:
    """A message to quote: what the person typed in it, or else one of its blocks."""

    label: str
    message: int
    block: int | None = None
    is_aside: bool = False


def cards_for(spans: Sequence[Span]) -> list[Card]:
    """Build a card for each span that `with_worth` loaded, in a fixed number of queries."""
    chats = {span.conversation_id for span in spans}
    ends = {id for span in spans for id in (span.first_id, span.last_id)}
    rows = MessageRow.objects.filter(conversation__in=chats, position__isnull=False)
    wanted = rows.filter(Q(fingerprint__isnull=False) | Q(pk__in=ends)).order_by("position")
    prompts: defaultdict[int, list[int]] = defaultdict(list)
    positions: dict[int, int] = {}
    for chat, id, position, fingerprint in wanted.values_list(
        "conversation", "id", "position", "fingerprint"
    ):
        positions[id] = position or 0
        if fingerprint is not None:
            prompts[chat].append(id)
    picked = [_picks(span, prompts[span.conversation_id], positions) for span in spans]
    messages = load_by_id(pick.message for picks in picked for pick in picks)
    costs = costs_in(chats)
    cards = []
    for span, picks in zip(spans, picked, strict=True):
        quotes = [_quote(pick, messages[pick.message]) for pick in picks]
        shown = [quote for quote in quotes if quote.text]
        span.real_tokens = costs.size(span)
        cards.append(Card(span, worth_of(span), shown, costs.of(span)))
    return cards


def _picks(span: Span, prompts: list[int], positions: Mapping[int, int]) -> list[_Pick]:
    """Choose the messages that tell a span's story."""
    if span.kind not in _DEAD_ENDS:
        largest = nlargest(_LARGEST_BLOCKS, span.blocks, key=itemgetter(2))
        picks = [_Pick("Last prompt", id) for id in prompts[-1:]]
        return picks + [_Pick("Leaves", id, index, is_aside=True) for id, index, _ in largest]
    first, last = (
        bisect_right(prompts, positions.get(end, 0), key=positions.__getitem__)
        for end in (span.first_id, span.last_id)
    )
    inside = prompts[max(0, first - 1) : last] or [span.first_id]
    if span.kind == SpanKind.EUREKA:
        stated = inside.index(span.problem_id) if span.problem_id in inside else 0
        opening, later = _Pick("Problem", inside[stated]), inside[stated + 1 :]
        closing = [_Pick("Solution", id, index) for id, index in span.solution[:1]]
    else:
        opening, later = _Pick("You asked", inside[0]), inside[1:]
        closing = [_Pick("Withdrawn", span.anchor_id or inside[-1])]
        later = [id for id in later if id != closing[0].message]
    between = [_Pick("Then", id, is_aside=True) for id in later[-_MOST_BETWEEN:]]
    after = [_Pick("Afterwards", id, is_aside=True) for id in prompts[last : last + 1]]
    return [opening, *between, *closing, *after]


def _quote(pick: _Pick, message: Message) -> Quote:
    text = message.typed
    if pick.block is not None:
        block = message.blocks[pick.block]
        text = "a screenshot" if block.kind is BlockKind.MEDIA else block.text
    words = outside_code(text).strip() or text
    if pick.block is not None and block.kind is BlockKind.TEXT:
        words = _MARKUP.sub(r"\1", words)
    return Quote(
        pick.label, shortened(one_line(words), _SHORT if pick.is_aside else _LONG), pick.is_aside
    )
