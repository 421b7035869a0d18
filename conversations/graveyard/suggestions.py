"""Store the dead ends that were detected, without disturbing anyone's decisions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django.db.models import Q

from conversations.detect.finding import Finding
from conversations.detect.inspection import fix_record
from conversations.models import Conversation, Span
from conversations.models.spans import OLD_WORK, SpanQuerySet
from conversations.storage.covers import cover_fields, positions_of, spots_of, stored_spots
from conversations.timeline import Timeline
from conversations.transcript import Finder, SpanKind

# A span is identified by its kind and by the id of the prompt that closes it.
Key = tuple[str, int | None]
# A finding is taken for a decided span if that span covers this share of its blocks.
_SAME_WORK = 0.8
# What a later answer of the judge may correct without moving a Eureka's ends.
_EVIDENCE = ("topic", "problem_id", "solution", "fix")


def keys_of(timeline: Timeline, findings: Sequence[Finding]) -> set[Key]:
    """Return the keys of the spans that these findings would be stored as."""
    return {
        (f.kind, timeline.messages[timeline.exchanges[f.last_prompt].start].id) for f in findings
    }


def save_findings(
    conversation: Conversation,
    timeline: Timeline,
    findings: Sequence[Finding],
    since: int = 0,
    found_before: Callable[[], set[Key]] | None = None,
) -> bool:
    """Store flip-flops and Eurekas, and return whether any span changed.

    Spans that close before position `since` are left alone.

    `found_before` returns what the same detectors find without the latest change to the messages.
    Only that change may withdraw or reinstate a decided span; a new version of the detectors may
    not.
    """
    detected = _detected(conversation)
    reconsidered = detected.filter(Q(anchor__position__gte=since) | Q(anchor__position=None))
    known: dict[Key, Span] = {(span.kind, span.anchor_id): span for span in reconsidered}
    found: dict[Key, dict[str, Any]] = {}
    for finding in findings:
        fields = _fields(timeline, finding)
        found[finding.kind, fields["anchor_id"]] = fields
    decided = {key: span for key, span in known.items() if span.is_decided}
    changed = _mark_withdrawn(decided, set(found), found_before)
    lost = [span for key, span in decided.items() if key not in found and not span.withdrawn]
    answered = keys_of(timeline, [f for f in findings if timeline.is_answered(f.last_prompt)])
    positions = positions_of(timeline.messages)
    drawn = conversation.spans.filter(adjusted=True, withdrawn=False) if found else ()
    rivals = [*lost, *drawn]
    fresh = []
    for key, fields in found.items():
        if key not in decided and any(_supersedes(span, fields, positions) for span in rivals):
            continue
        span = known.pop(key, None)
        if span is None:
            fresh.append(Span(conversation=conversation, **fields))
            continue
        if span.is_decided and not (key in answered and _is_outgrown(span, fields)):
            fields = _taken_by_decided(span, fields, positions)
        elif span.kind == SpanKind.EUREKA and span.found_by == Finder.JUDGE:
            is_corrected = any(getattr(span, name) != fields[name] for name in _EVIDENCE)
            fields["corrections"] = span.corrections + is_corrected
        if any(getattr(span, name) != value for name, value in fields.items()):
            Span.objects.filter(pk=span.pk).update(**fields)
            changed = True
    Span.objects.bulk_create(fresh)
    if gone := [span.pk for span in known.values() if not span.is_decided]:
        detected.filter(pk__in=gone).delete()
    # A span that was only cut or restored loses the judge's word when the judge takes it back.
    if doubted := [span.pk for span in known.values() if span.clear and not span.adjusted]:
        detected.filter(pk__in=doubted).update(clear=False)
    return changed or bool(fresh or gone)


def first_spans(
    conversation: Conversation, timeline: Timeline, findings: Sequence[Finding]
) -> list[Span]:
    """Build unsaved flip-flops and Eurekas for a conversation that has no spans yet."""
    spans = []
    for finding in {(f.kind, f.last_prompt): f for f in findings}.values():
        plan, last = finding.plan, timeline.exchanges[finding.last_prompt].end - 1
        in_context = (plan.marker_at if plan.spots else last) >= timeline.context_start
        fields = _fields(timeline, finding)
        spans.append(Span(conversation=conversation, in_context=in_context, **fields))
    return spans


def drop_suggestions(conversation: Conversation) -> None:
    """Delete the spans that nobody has acted on."""
    undecided = conversation.spans.filter(state=Span.State.SUGGESTED, accepted_at=None)
    undecided.filter(adjusted=False).delete()


def drop_superseded(span: Span, timeline: Timeline) -> None:
    """Delete the suggestions that a person's span replaces. The timeline holds that span."""
    positions = positions_of(timeline.messages)
    undecided = _detected(span.conversation).filter(
        state=Span.State.SUGGESTED, accepted_at=None, adjusted=False
    )
    suggestions = undecided.values("id", "kind", "blocks", "first_id", "anchor_id")
    replaced = [each["id"] for each in suggestions if _supersedes(span, each, positions)]
    undecided.filter(pk__in=replaced).delete()


def _detected(conversation: Conversation) -> SpanQuerySet:
    """Return the dead ends that the cues or the judge found."""
    return conversation.spans.exclude(Q(found_by=Finder.PERSON) | Q(kind__in=OLD_WORK))


def _mark_withdrawn(
    decided: dict[Key, Span], found: set[Key], found_before: Callable[[], set[Key]] | None
) -> bool:
    """Withdraw decided spans that are no longer found, and reinstate those that are found again.

    Return whether any changed.
    """
    # An adjusted span is the person's own choice, so the detectors never withdraw it.
    to_toggle = {
        key: span
        for key, span in decided.items()
        if (key in found if span.withdrawn else key not in found and not span.adjusted)
    }
    if to_toggle and found_before:
        changed = found ^ found_before()
        to_toggle = {key: span for key, span in to_toggle.items() if key in changed}
    for span in to_toggle.values():
        span.withdrawn = not span.withdrawn
    Span.objects.bulk_update(to_toggle.values(), ["withdrawn"])
    return bool(to_toggle)


def _supersedes(span: Span, fields: Mapping[str, Any], positions: dict[int | None, int]) -> bool:
    """Return whether a decided span already accounts for a finding, whatever their ends."""
    if fields["kind"] == SpanKind.LOOP:
        # An id that is not in the timeline lies before it.
        ids = span.first_id, span.last_id, fields["first_id"], fields["anchor_id"]
        first, last, opening, closing = (positions.get(id, -1) for id in ids)
        if span.kind == SpanKind.LOOP:
            return first <= closing and max(opening, 0) <= last
        is_solved = span.kind == SpanKind.EUREKA and span.state != Span.State.DISMISSED
        return is_solved and first <= closing <= last and closing >= 0
    blocks = {(message, index) for message, index, _ in fields["blocks"]}
    shared = len(blocks & span.covered)
    return span.kind == fields["kind"] and shared > 0 and shared >= _SAME_WORK * len(blocks)


def _is_outgrown(span: Span, fields: dict[str, Any]) -> bool:
    """Return whether the span was cut automatically, and its last answer has grown since."""
    if span.last_id == fields["last_id"] or span.adjusted:
        return False
    return span.cuts.filter(restored_at=None, automatic=True).exists()


def _taken_by_decided(
    span: Span, fields: dict[str, Any], positions: dict[int | None, int]
) -> dict[str, Any]:
    """Return what a decided span takes from a finding: the judge's word, and missing evidence."""
    names = ["solution"] if len(spots_of(span.solution, positions)) < len(span.solution) else []
    if span.fix is None and not span.adjusted:
        names.append("fix")
    if not span.adjusted:
        names.append("clear")
    return {name: fields[name] for name in names}


def _fields(timeline: Timeline, finding: Finding) -> dict[str, Any]:
    """Return a finding as the field values of a `Span`."""
    first, last = (timeline.exchanges[p] for p in (finding.first_prompt, finding.last_prompt))
    problem = None if finding.problem is None else timeline.exchanges[finding.problem]
    cover = cover_fields(timeline, finding.plan)
    if finding.kind is SpanKind.LOOP:
        # A loop covers no block, so its tokens are its size.
        cover["tokens"] = sum(each.tokens for each in timeline.messages[first.start : last.end])
    return {
        "kind": finding.kind,
        "found_by": finding.found_by,
        "clear": finding.clear,
        "confidence": finding.confidence,
        "topic": finding.topic,
        "reason": finding.reason.replace("\0", "").rstrip(". ") or "No reason was given",
        "first_id": timeline.messages[first.start].id,
        "last_id": timeline.messages[last.end - 1].id,
        "anchor_id": timeline.messages[last.start].id,
        "solution": stored_spots(timeline, finding.solution),
        "solution_chosen": finding.found_by is Finder.JUDGE and bool(finding.solution),
        "fix": fix_record(finding.fix),
        "problem_id": timeline.messages[problem.start].id if problem else None,
        **cover,
    }
