"""Load one window of a conversation's page, without reading the messages outside it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from django.db.models import Q

from conversations import transcript
from conversations.cuts.payback import Payback
from conversations.cuts.plan import outermost, passage_of
from conversations.display.rows import Row, rows_of
from conversations.graveyard.costs import Costs, Sizes, branch_version, sizes_of
from conversations.models import Conversation, Cut, MessageRow, Span
from conversations.storage.messages import live_rows, load
from conversations.storage.rewinds import rewinds_of
from conversations.transcript import BlockKind, SpanKind

MOST_MESSAGES = 80
_MOST_TOKENS = 40_000
# Only a band shows these, so they are loaded for one window at a time.
_EVIDENCE = ("solution", "fix", "files", "reason", "created_at")


@dataclass(slots=True)
class Slot:
    """What the page shows at one position."""

    position: int
    bands: list[tuple[Span, Payback]] = field(default_factory=list)
    markers: list[Cut] = field(default_factory=list)
    row: Row | None = None
    # How many messages a rewind took back just before this position.
    rewound: int = 0


@dataclass(frozen=True, slots=True)
class Window:
    """The positions from `start` up to `stop`, out of those requested, `low` up to `high`."""

    items: list[Slot]
    start: int
    stop: int
    low: int
    high: int


class Marks:
    """A conversation's spans and cuts, by the message at which each shows."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.cuts = list(conversation.cuts.filter(restored_at=None).order_by("id"))
        self.hidden: defaultdict[int, set[int]] = defaultdict(set)
        self.masked: defaultdict[int, set[int]] = defaultdict(set)
        for cut in self.cuts:
            for message_id, index, _ in cut.blocks:
                blocks = self.masked if cut.masks else self.hidden
                blocks[message_id].add(index)
        placed = conversation.spans.on_the_page().order_by().defer(*_EVIDENCE)
        is_cut = Q(state=Span.State.QUARANTINED)
        # A quarantined span shows only as its cut's marker, so its blocks are not needed either.
        spans = [*placed.exclude(is_cut), *placed.filter(is_cut).defer("blocks")]
        spans.sort(key=lambda span: (span.positions[0], -span.positions[1], span.pk))
        self.spans = list(filter(self._shows, spans))
        by_id = {span.pk: span for span in self.spans}
        self.cuts = [cut for cut in self.cuts if cut.span_id in by_id]
        for cut in self.cuts:
            cut.span = by_id[cut.span_id]
            cut.real_tokens = cut.span.real_tokens = self.costs.size(cut)
        for span in self.spans:
            if span.state != Span.State.QUARANTINED:
                span.real_tokens = self.costs.size(span)

    def _shows(self, span: Span) -> bool:
        if span.state == Span.State.QUARANTINED:
            return True
        if span.state == Span.State.DISMISSED and span.kind == SpanKind.MANUAL:
            return False
        if span.kind == SpanKind.EUREKA and not span.hidden:
            return True  # even inside a fold, its lesson can be accepted
        # Leave out a suggestion whose blocks are all hidden by cuts already.
        return not span.blocks or any(i not in self.hidden.get(id, ()) for id, i, _ in span.blocks)

    @property
    def highlighted(self) -> list[Span]:
        settled = (Span.State.QUARANTINED, Span.State.DISMISSED)
        return [span for span in self.spans if span.state not in settled and not span.withdrawn]

    @cached_property
    def branch(self) -> Hashable:
        return branch_version(self.conversation)

    @cached_property
    def sizes(self) -> Sizes:
        return sizes_of(self.conversation, self.branch)

    @cached_property
    def costs(self) -> Costs:
        conversation = self.conversation
        return Costs(self.cuts, {conversation: self.sizes[conversation.context_start :]})

    def passage(self, message: transcript.Message) -> transcript.Passage:
        id = message.id or 0
        return passage_of(message, self.hidden.get(id, set()), self.masked.get(id, set()))

    def is_wholly_hidden(self, row: MessageRow) -> bool:
        """Return whether cuts hide every block of a message. `call_ids` has one item per block."""
        return len(self.hidden.get(row.pk, ())) >= len(row.call_ids)


def marks_of(conversation: Conversation) -> Marks:
    """Return a conversation's marks. They are shared between requests, so do not change them.

    The last few are kept, since each piece of a page needs them and they change with the revision.
    """
    return _marks(conversation, (conversation.created_at, conversation.revision))


@lru_cache(maxsize=2)
def _marks(conversation: Conversation, version: Hashable) -> Marks:
    return Marks(conversation)


def window_of(
    conversation: Conversation,
    marks: Marks,
    low: int,
    high: int,
    *,
    as_agent: bool,
    backwards: bool,
    through: int = -1,
) -> Window:
    """Load the first messages from `low` up to `high`, or the last ones if `backwards`.

    However long the first are, they include the one at position `through`.
    """
    low = max(low, conversation.context_start) if as_agent else low
    high = max(low, min(high, conversation.message_count))
    rows, edge = _pick(_visible(conversation, marks, low, high, backwards), backwards, through)
    edge = (low if backwards else high) if edge is None else edge
    start, stop = (edge, high) if backwards else (low, edge)
    items = _marked_items(marks, range(start, stop), as_agent)
    suggested = [] if as_agent else [s for s in marks.highlighted if _overlaps(s, start, stop)]
    # Old work runs through most of a chat, so it tints no rows. Stale results are tagged.
    highlighted = [span for span in suggested if not span.is_old_work]
    leaving = {block for span in highlighted for block in span.covered}
    ids = {row.pk for row in rows}
    masking = (span for span in suggested if span.masks)
    stale = {(id, index) for span in masking for id, index, _ in span.blocks if id in ids}
    passages = map(marks.passage, load(rows))
    shown = rows_of(passages, conversation.folder, leaving, stale)
    for stored, row in zip(rows, shown, strict=True):
        position = stored.position or 0
        if as_agent:
            row.parts = [part for part in row.parts if part.block.kind is not BlockKind.THINKING]
        around = (span for span in reversed(highlighted) if _overlaps(span, position, position + 1))
        row.tint = next((span.kind for span in around), "")
        items.setdefault(position, Slot(position)).row = row
    items = {position: item for position, item in items.items() if start <= position < stop}
    for position, count in () if as_agent else rewinds_of(conversation):
        # A rewind shows below the message that it follows, as there may be none after it.
        if start <= max(0, position - 1) < stop:
            items.setdefault(position, Slot(position)).rewound = count
    return Window([items[position] for position in sorted(items)], start, stop, low, high)


def _overlaps(span: Span, start: int, stop: int) -> bool:
    first, last = span.positions
    return first < stop and last >= start


def _marked_items(marks: Marks, within: range, as_agent: bool) -> dict[int, Slot]:
    """Place the cuts' markers and the spans' bands at their positions."""
    items: dict[int, Slot] = {}
    cuts = marks.cuts
    if as_agent:
        cuts = [cut for cut in cuts if not cut.masks]
        cuts = [cuts[index] for index in outermost([cut.covered for cut in cuts])]
    shown = live_rows(marks.conversation).filter(position__gte=within.start)
    positions = dict(shown.filter(position__lt=within.stop).values_list("id", "position"))
    for cut in cuts:
        position = positions.get(cut.marker_before_id or 0)
        if position is not None:
            items.setdefault(position, Slot(position)).markers.append(cut)
    uncut = (span for span in marks.spans if span.state != Span.State.QUARANTINED)
    banded = [] if as_agent else [span for span in uncut if span.positions[0] in within]
    whole = marks.conversation.spans.on_the_page().in_bulk([span.pk for span in banded])
    for marked in banded:
        if span := whole.get(marked.pk):
            span.real_tokens, first = marked.real_tokens, marked.positions[0]
            items.setdefault(first, Slot(first)).bands.append((span, marks.costs.of(marked)))
    return items


def _pick(
    rows: Iterator[MessageRow], backwards: bool, through: int
) -> tuple[list[MessageRow], int | None]:
    """Return a window's worth of the rows, and the position of its far edge if more follow."""
    picked: list[MessageRow] = []
    tokens = 0
    for row in rows:
        later = picked[-1] if backwards and picked else row
        is_full = len(picked) >= MOST_MESSAGES or tokens > _MOST_TOKENS
        is_full = is_full and (row.position or 0) > through
        # Keep a result in the same window as its call, up to twice the usual size.
        is_result = later.role == "user" and any(later.call_ids)
        if is_full and (not is_result or len(picked) >= 2 * MOST_MESSAGES):
            return sorted(picked, key=lambda row: row.position or 0), later.position or 0
        picked.append(row)
        tokens += row.tokens
    return sorted(picked, key=lambda row: row.position or 0), None


def _visible(
    conversation: Conversation, marks: Marks, low: int, high: int, backwards: bool
) -> Iterator[MessageRow]:
    rows = live_rows(conversation).filter(position__gte=low, position__lt=high)
    step = 2 * MOST_MESSAGES + 1
    # Fetch in batches, because a cut can hide thousands of consecutive rows.
    for offset in range(0, high - low, step):
        if backwards:
            batch = rows.filter(position__lt=high - offset).reverse()
        else:
            batch = rows.filter(position__gte=low + offset)
        yield from (row for row in batch[:step] if not marks.is_wholly_hidden(row))
