"""The context map: how the context grew along a conversation, with its spans drawn on it."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, repeat
from math import ceil
from operator import itemgetter

from django.db.models import Count, F, Max
from django.utils.html import format_html_join
from django.utils.safestring import SafeString, mark_safe

from conversations.display.window import Marks
from conversations.models import Span, UsageRow
from conversations.models.spans import KIND_LABELS
from conversations.storage.messages import live_rows
from conversations.templatetags.aim import compact

WIDTH, HEIGHT = 1000, 100
_COLUMNS = 125
_WINDOW_IN_VIEW = 3
# A span of two messages among thousands must still be seen, and be wide enough to click.
_NARROWEST = 6
# The SVG is built here because rendering it in a template would take a fifth of a click's time.
_COLUMN = (
    '<a href="?at={0}#m{0}" tabindex="-1"><rect class="column" x="{1}" width="{2}" height="100">'
    "<title>Message {3}: about {4} tokens so far</title></rect></a>"
)
_BAR = '<a href="{}?at={}#span-{}" class="bar {} {}"><title>{}: {} ({})</title>{}</a>'
_HIDING = (
    '<rect x="{0}" width="{1}" height="100"/><rect class="cap" x="{0}" width="{1}" height="6"/>'
)
_OLD_WORK = '<rect class="cap" x="{0}" y="94" width="{1}" height="6"/>'


@dataclass(frozen=True, slots=True)
class Bar:
    x: float
    width: float
    span: Span


@dataclass(frozen=True, slots=True)
class Column:
    x: float
    width: float
    message_id: int
    position: int
    tokens: int


@dataclass(frozen=True)
class ContextMap:
    # SVG points: the growth without any cut, and as it is now.
    uncut: str
    active: str
    peak: int
    # The part that no cut can touch, and the heights of that and of the model's window.
    fixed: int
    fixed_y: str
    shows_window: bool
    window_y: str
    columns: list[Column]
    bars: list[Bar]
    compactions: list[float]
    # The URL of the conversation's page.
    page: str

    @cached_property
    def drawn_columns(self) -> SafeString:
        drawn = (
            _COLUMN.format(c.message_id, c.x, c.width, c.position + 1, compact(c.tokens))
            for c in self.columns
        )
        return mark_safe("".join(drawn))  # nothing but numbers

    @cached_property
    def drawn_bars(self) -> SafeString:
        return format_html_join("", _BAR, map(self._values, self.bars))

    def _values(self, bar: Bar) -> tuple[object, ...]:
        """Return the values that fill the `_BAR` template."""
        span = bar.span
        shape = mark_safe((_OLD_WORK if span.is_old_work else _HIDING).format(bar.x, bar.width))
        title = KIND_LABELS[span.kind], span.topic, span.status
        return self.page, span.first_id, span.pk, span.kind, span.state, *title, shape


def bars_of(spans: Iterable[Span], message_count: int, narrowest: int = _NARROWEST) -> list[Bar]:
    """Lay out a bar for each span, in order.

    A bar is skipped if the previous one of the same kind and state would mostly cover it.
    """
    bars = []
    reached: dict[tuple[str, str], float] = {}
    for span in spans:
        first, last = span.positions
        width = max(narrowest, WIDTH * (last + 1 - first) / message_count)
        x = min(WIDTH * first / message_count, WIDTH - width)
        style = span.kind, span.state
        if span.state != Span.State.DISMISSED and x + width >= reached.get(style, 0) + narrowest:
            bars.append(Bar(round(x, 1), round(width, 1), span))
            reached[style] = x + width
    return bars


@lru_cache(maxsize=2)
def context_map(marks: Marks) -> ContextMap:
    """Measure the context along a conversation, with and without its cuts."""
    rows = marks.sizes
    saved = marks.costs.saved
    latest = marks.conversation.context_start
    compactions = live_rows(marks.conversation).filter(compacts=True, position__lte=latest)
    restarts = [position or 0 for position in compactions.values_list("position", flat=True)]
    unit = WIDTH / len(rows)  # the width of one message
    step = ceil(len(rows) / _COLUMNS)  # the messages in one column
    gauge, height_at = marks.conversation.gauge, _heights(marks, restarts)
    points = [(0.0, height_at(0, 0), height_at(0, 0))]
    columns = []
    uncut = active = 0
    # Sum by slices, not by message, because a column can hold a hundred messages.
    edges = sorted({*range(0, len(rows), step), *restarts, len(rows)})
    for start, stop in pairwise(edges):
        if start in restarts:
            points.append((start * unit, gauge.fixed, gauge.fixed))
            uncut = active = 0
        ids, sizes, extras = zip(*rows[start:stop], strict=True)
        if start % step == 0:
            reached = height_at(start, active + sizes[0] + extras[0] - saved[ids[0]])
            x, width = round(start * unit, 1), round(step * unit, 1)
            columns.append(Column(x, width, ids[0], start, reached))
        weight = sum(sizes) + sum(extras)
        uncut += weight
        active += weight - sum(map(saved.get, ids, repeat(0)))
        points.append((stop * unit, height_at(stop - 1, uncut), height_at(stop - 1, active)))
    peak = max(1, *(uncut for _, uncut, _ in points))
    window = gauge.window if gauge.is_recorded else None
    # A window far above the chat would flatten its growth.
    shows_window = window is not None and window <= _WINDOW_IN_VIEW * peak
    top = max(peak, window) if window and shows_window else peak
    return ContextMap(
        _polygon([(x, uncut) for x, uncut, _ in points], top),
        _polygon([(x, active) for x, _, active in points], top),
        peak,
        gauge.fixed,
        _y(gauge.fixed, top),
        shows_window,
        _y(window or 0, top),
        columns,
        bars_of(marks.spans, len(rows)),
        [round(position * unit, 1) for position in restarts],
        marks.conversation.get_absolute_url(),
    )


def _heights(marks: Marks, restarts: Sequence[int]) -> Callable[[int, int], int]:
    """Return a function that gives the real size at a position, for a weight of messages.

    It goes by the nearest request before, which also tells what that held besides the messages.
    """
    conversation, gauge = marks.conversation, marks.conversation.gauge
    requests = UsageRow.objects.filter(conversation=conversation)
    usage = requests.aggregate(Count("id"), Max("id")), conversation.gauges
    recorded = _requests(conversation.pk, (marks.branch, repr(usage)))

    def height_at(position: int, weight: int) -> int:
        index = bisect_right(recorded, position, key=itemgetter(0))
        restart = max((each for each in restarts if each <= position), default=0)
        if not index or recorded[index - 1][0] < restart:
            return gauge.fixed + gauge.real(weight)
        _, context, sent = recorded[index - 1]
        return max(0, int(context) + gauge.real(weight - sent))

    return height_at


@lru_cache(maxsize=4)
def _requests(conversation_id: int, version: Hashable) -> list[tuple[int, int, int]]:
    """Return the position, real size and weight of each request on the live branch, in order."""
    requests = UsageRow.objects.filter(conversation=conversation_id, sent__isnull=False)
    size = F("input") + F("cache_read") + F("cache_write") + F("cache_write_hour")
    found = requests.filter(position__isnull=False).order_by("position", "at")
    return list(found.values_list("position", size, "sent"))


def _polygon(points: list[tuple[float, int]], top: int) -> str:
    scaled = (f"{x:.1f},{_y(tokens, top)}" for x, tokens in points)
    return f"0,{HEIGHT} {' '.join(scaled)} {WIDTH},{HEIGHT}"


def _y(tokens: int, top: int) -> str:
    return f"{HEIGHT - 0.94 * HEIGHT * tokens / top:.1f}"
