"""Load what a pulse is made from: a conversation's spans, and its judge's answers."""

from collections.abc import Mapping

from conversations.detect.finding import Fix
from conversations.handoff.pulse.chat import Chat, Stretch
from conversations.models import Conversation, Span
from conversations.redaction.secret_filter import SecretFilter
from conversations.storage.covers import positions_of, spots_of
from conversations.storage.judgements import judgements_of
from conversations.storage.lessons import lesson_in
from conversations.timeline import Timeline
from conversations.transcript import SpanKind, Spot

_CUT = Span.State.QUARANTINED


def eurekas_for_pulse(conversation: Conversation, ticks: Mapping[str, bool]) -> dict[Span, bool]:
    """Return the Eurekas that a pulse can quote, in order, and whether it does.

    `ticks` holds the person's choices, by span id. Without one, a likely Eureka is quoted if the
    judge did not doubt it, or if the chat shows its error and then the check passing.
    """
    spans = _in_force(conversation)
    believed = set(conversation.spans.believed())
    trusted = set(conversation.spans.trusted())
    chosen = {}
    for span in spans:
        if span.kind != SpanKind.EUREKA or span.withdrawn or not span.solution:
            continue
        id, index = span.solution[0]
        around = [each for each in spans if _withdraws(each) and (id, index) in each.covered]
        if any(each in believed and each.kind == SpanKind.FLIPFLOP for each in around):
            continue
        is_proved = bool(span.fix and span.fix["error"] and span.fix["check"])
        by_default = span in believed or ((span in trusted or is_proved) and not around)
        chosen[span] = ticks.get(str(span.pk), by_default)
    return chosen


def chat_of(
    conversation: Conversation,
    timeline: Timeline,
    ticks: Mapping[str, bool],
    secrets: SecretFilter,
) -> Chat:
    """Return the conversation as the pulse reads it. The timeline's secrets are removed already."""
    positions = positions_of(timeline.messages)
    spans = {
        span: Stretch(
            timeline.prompt_at(positions[span.first_id]),
            timeline.prompt_at(positions[span.last_id]),
            span.topic,
            set(spots_of(span.blocks, positions)),
            [secrets.text(path) for path in span.files],
            _fix_of(span, secrets),
        )
        for span in _in_force(conversation)
        if span.first_id in positions and span.last_id in positions
    }
    believed = {*conversation.spans.believed(), *conversation.spans.filter(state=_CUT)}
    solved = []
    trials: set[Spot] = set()
    for span, is_quoted in eurekas_for_pulse(conversation, ticks).items():
        if span in spans and (is_quoted or span in believed):
            trials |= spans[span].spots
        lesson = lesson_in(timeline, span, secrets.excerpt) if is_quoted and span in spans else None
        if lesson and (lesson.problem or lesson.error or lesson.solution):
            solved.append((spans[span], lesson))
    taken_back = [span for span in spans if _withdraws(span)]
    return Chat(
        timeline,
        conversation.folder,
        solved=sorted(solved, key=lambda pair: pair[0].last),
        withdrawn=[spans[span] for span in taken_back if span in believed],
        doubtful=[spans[span] for span in taken_back if span not in believed],
        loops=[spans[span] for span in spans if span.kind == SpanKind.LOOP],
        trials=trials,
        judgements=judgements_of(conversation),
    )


def _fix_of(span: Span, secrets: SecretFilter) -> Fix | None:
    if not span.fix:
        return None
    files = tuple(map(secrets.text, span.fix["files"]))
    return Fix(files=files, check=secrets.excerpt(span.fix["check"]))


def _in_force(conversation: Conversation) -> list[Span]:
    """Return the spans on the live branch that were neither dismissed nor contradicted."""
    kinds = [SpanKind.EUREKA, SpanKind.FLIPFLOP, SpanKind.LOOP, SpanKind.MANUAL]
    spans = conversation.spans.filter(kind__in=kinds).exclude(state=Span.State.DISMISSED)
    return [span for span in spans.on_the_page() if span.state == _CUT or not span.withdrawn]


def _withdraws(span: Span) -> bool:
    return span.kind == SpanKind.FLIPFLOP or (span.kind == SpanKind.MANUAL and span.state == _CUT)
