"""Tell which sayings lie in work that has been withdrawn since they were harvested."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import F, Q

from conversations.models import Message, Span
from conversations.transcript import Confidence, SpanKind
from pipeline.distil.deltas import Saying


def dead_end_spans() -> Q:
    """The spans from which nothing is harvested. Stale output says nothing about the work."""
    detected = Q(kind__in=[SpanKind.FLIPFLOP, SpanKind.EUREKA], withdrawn=False)
    cut = Q(state=Span.State.QUARANTINED) & ~Q(kind=SpanKind.STALE)
    on_the_branch = Q(first__position__isnull=False, last__position__isnull=False)
    return on_the_branch & (detected & ~Q(state=Span.State.DISMISSED) | cut)


def is_confirmed(span: Span) -> bool:
    is_taken = span.accepted_at is not None or span.state == Span.State.QUARANTINED
    return not span.withdrawn and (span.confidence == Confidence.SURE or is_taken)


def withdrawn_among(sayings: Iterable[Saying]) -> set[Saying]:
    """In two queries, and one more for each span that holds one of them."""
    if not (doubtful := {saying for saying in sayings if not saying.is_rule}):
        return set()
    cited = Message.objects.only("position").in_bulk(
        {id for saying in doubtful for id in (saying.message, *saying.rests_on)}
    )
    positions = {id: row.position for id, row in cited.items() if row.position is not None}
    spans: dict[int, list[Span]] = defaultdict(list)
    found = Span.objects.filter(
        dead_end_spans(), conversation__in={saying.conversation for saying in doubtful}
    )
    for span in found.on_the_page().annotate(closing=F("anchor__position")).defer("blocks"):
        spans[span.conversation_id].append(span)
    return {s for s in doubtful if _is_withdrawn(s, positions, spans[s.conversation])}


def _is_withdrawn(saying: Saying, positions: dict[int, int], spans: Sequence[Span]) -> bool:
    if (at := positions.get(saying.message)) is None:
        return True  # rewound
    around = [span for span in spans if span.positions[0] <= at <= span.positions[1]]
    eurekas = [span for span in around if span.kind == SpanKind.EUREKA]
    if saying.is_eureka and not any(map(is_confirmed, eurekas)):
        return True
    if not saying.is_eureka and any(_is_trial(saying, at, span) for span in eurekas):
        return True
    return any(
        _withdraws(span, id, positions[id])
        for id in (saying.message, *saying.rests_on)
        if id in positions
        for span in spans
        # Restoring a flip-flop gives back what its quarantine took.
        if span.kind != SpanKind.EUREKA and span.state != Span.State.RESTORED
    )


def _is_trial(saying: Saying, at: int, eureka: Span) -> bool:
    return _is_before_closing(eureka, at) and saying.message in eureka.message_ids


def _withdraws(span: Span, message: int, at: int) -> bool:
    """A request that was rejected stays in the context, and is withdrawn all the same."""
    first, last = span.positions
    return first <= at <= last and (_is_before_closing(span, at) or message in span.message_ids)


def _is_before_closing(span: Span, at: int) -> bool:
    return at < min(span.__dict__["closing"] or 0, span.positions[1])
