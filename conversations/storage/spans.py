"""Keep stored spans in step with a conversation, without disturbing anyone's decisions."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q

from conversations.detect.finding import Finding
from conversations.models import Conversation, Span
from conversations.storage.covers import cover_fields, positions_of, spots_of, stored_spots
from conversations.timeline import Timeline
from conversations.transcript import SpanKind


def save_findings(
    conversation: Conversation, timeline: Timeline, findings: Sequence[Finding], since: int = 0
) -> None:
    """Store what the detectors found. Spans that close before position `since` are left alone."""
    detected = conversation.spans.exclude(kind=SpanKind.MANUAL)
    reconsidered = detected.filter(Q(anchor__position__gte=since) | Q(anchor__position=None))
    known = {(span.kind, span.anchor_id): span for span in reconsidered}
    positions, fresh = positions_of(timeline.messages), []
    for finding in findings:
        fields = _fields(timeline, finding)
        span = known.pop((finding.kind, fields["anchor_id"]), None)
        if span is None:
            fresh.append(Span(conversation=conversation, **fields))
            continue
        if span.is_decided:
            lost = len(spots_of(span.solution, positions)) < len(span.solution)
            fields = {"withdrawn": False} | ({"solution": fields["solution"]} if lost else {})
        if any(getattr(span, name) != value for name, value in fields.items()):
            Span.objects.filter(pk=span.pk).update(**fields)
    Span.objects.bulk_create(fresh)
    vanished = list(known.values())
    detected.filter(pk__in=[span.pk for span in vanished if not span.is_decided]).delete()
    # A person who moved a span's ends has taken it out of the detectors' hands.
    detected.filter(pk__in=[span.pk for span in vanished if not span.adjusted]).update(
        withdrawn=True
    )


def _fields(timeline: Timeline, finding: Finding) -> dict[str, Any]:
    first, last = (timeline.exchanges[p] for p in (finding.first_prompt, finding.last_prompt))
    return {
        "kind": finding.kind,
        "confidence": finding.confidence,
        "topic": finding.topic,
        "reason": finding.reason.replace("\0", ""),
        "first_id": timeline.messages[first.start].id,
        "last_id": timeline.messages[last.end - 1].id,
        "anchor_id": timeline.messages[last.start].id,
        "solution": stored_spots(timeline, finding.solution),
        **cover_fields(timeline, finding.plan),
    }
