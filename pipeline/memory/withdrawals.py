"""Find the sayings that no longer count, because their messages were cut or rewound since."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping

from django.db.models import F, Q

from conversations.models import MessageRow, Span
from conversations.models.spans import OLD_WORK
from conversations.transcript import Confidence, Finder, SpanKind
from pipeline.distil.deltas import Saying

_SPAN_FIELDS = (
    "kind",
    "found_by",
    "state",
    "confidence",
    "accepted_at",
    "withdrawn",
    "corrections",
)


def dead_end_spans() -> Q:
    """Return a filter for the spans that count as dead ends.

    Old work is none: cutting it says nothing about whether the work was kept.
    """
    detected = Q(kind__in=[SpanKind.FLIPFLOP, SpanKind.EUREKA], withdrawn=False)
    cut = Q(state=Span.State.QUARANTINED) & ~Q(kind__in=OLD_WORK)
    on_the_branch = Q(first__position__isnull=False, last__position__isnull=False)
    return on_the_branch & (detected & ~Q(state=Span.State.DISMISSED) | cut)


def is_confirmed(span: Span) -> bool:
    """Return whether a span was detected as sure, or the person accepted or quarantined it."""
    is_taken = span.accepted_at is not None or span.state == Span.State.QUARANTINED
    return not span.withdrawn and (span.confidence == Confidence.SURE or is_taken)


def withdrawn_among(sayings: Iterable[Saying]) -> set[Saying]:
    """Return those of the sayings that are withdrawn.

    This takes three queries, and one more for each span whose blocks must be loaded.
    """
    candidates = set(sayings)
    if not candidates:
        return set()
    ids = {id for saying in candidates for id in (saying.message, *saying.rests_on)}
    cited = MessageRow.objects.filter(pk__in=ids).values_list("id", "conversation", "position")
    places = {id: (chat, position) for id, chat, position in cited if position is not None}
    positions = {id: position for id, (_, position) in places.items()}
    around = _spans_around(places)
    return {saying for saying in candidates if _is_withdrawn(saying, positions, around)}


def _spans_around(places: Mapping[int, tuple[int, int]]) -> dict[int, list[Span]]:
    """Return the dead ends that contain each message.

    `places` maps a message id to (conversation id, position). This runs on every cut, so it loads
    only the spans that contain one of the messages.
    """
    order = sorted(places, key=places.__getitem__)
    sorted_places = [places[id] for id in order]
    chats = {conversation for conversation, _ in sorted_places}
    spans = Span.objects.filter(dead_end_spans(), conversation__in=chats)
    ends = spans.values_list("id", "conversation", "first__position", "last__position")
    held = {}
    for id, chat, first, last in ends:
        start = bisect_left(sorted_places, (chat, first))
        stop = bisect_right(sorted_places, (chat, last))
        if start < stop:
            held[id] = order[start:stop]
    around: dict[int, list[Span]] = defaultdict(list)
    holding = Span.objects.filter(pk__in=held).only(*_SPAN_FIELDS).on_the_page()
    for span in holding.annotate(closing=F("anchor__position")):
        for message in held[span.pk]:
            around[message].append(span)
    return around


def _is_withdrawn(saying: Saying, positions: dict[int, int], around: dict[int, list[Span]]) -> bool:
    at = positions.get(saying.message)
    if at is None:
        return True  # the message was removed by a rewind
    if saying.is_rule:
        return False
    around = {
        id: [span for span in around[id] if _counts_against(saying, span)]
        for id in (saying.message, *saying.rests_on)
    }
    eurekas = [span for span in around[saying.message] if span.kind == SpanKind.EUREKA]
    if saying.is_eureka and not any(_bears_out(span, saying) for span in eurekas):
        return True
    if not saying.is_eureka and any(_is_trial(saying, at, span) for span in eurekas):
        return True
    return any(
        _withdraws(span, id, positions[id])
        for id in (saying.message, *saying.rests_on)
        for span in around[id]
        # Restoring a flip-flop reinstates the sayings that its quarantine withdrew.
        if span.kind != SpanKind.EUREKA and span.state != Span.State.RESTORED
    )


def _counts_against(saying: Saying, span: Span) -> bool:
    """Return whether a span has a say about a saying that lies in it.

    What the judge suggests takes nothing from memory until the person agrees. Nor does any mere
    suggestion take what the judge, who saw the whole stretch, found to be lasting.
    """
    if saying.by_judge:
        return span.state == Span.State.QUARANTINED and span.kind != SpanKind.EUREKA
    return span.found_by != Finder.JUDGE or is_confirmed(span)


def _bears_out(eureka: Span, lesson: Saying) -> bool:
    """Return whether the Eureka is confirmed, and no correction put its fix somewhere else."""
    cited = {lesson.message, *lesson.rests_on}
    is_moved = eureka.corrections and cited.isdisjoint(id for id, _ in eureka.solution)
    return is_confirmed(eureka) and not is_moved


def _is_trial(saying: Saying, at: int, eureka: Span) -> bool:
    """Return whether the saying is part of a Eureka's trial and error."""
    return _is_before_closing(eureka, at) and saying.message in eureka.message_ids


def _withdraws(span: Span, message: int, at: int) -> bool:
    """Return whether the span withdraws the message.

    A rejected request counts as withdrawn, even though the cut leaves it in the context.
    """
    return _is_before_closing(span, at) or message in span.message_ids


def _is_before_closing(span: Span, at: int) -> bool:
    return at < min(span.__dict__["closing"] or 0, span.positions[1])
