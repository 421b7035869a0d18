"""Decide on a span without cutting it: accept, dismiss, reopen or adjust it, or mark one."""

from typing import Any

from django.utils import timezone

from conversations.errors import Refusal
from conversations.graveyard.quarantine import changing, reload_span
from conversations.graveyard.redraw import Choices, Redrawing
from conversations.graveyard.suggestions import drop_superseded
from conversations.models import Conversation, MessageRow, Span
from conversations.signals import eureka_accepted, span_adjusted, span_dismissed, span_reopened
from conversations.storage.messages import prompt_rows
from conversations.transcript import Confidence, Finder, SpanKind


def accept(span: Span) -> None:
    """Keep a Eureka's lesson, whether or not it is cut."""
    with changing(span.conversation):
        reload_span(span)
        if span.kind != SpanKind.EUREKA:
            raise Refusal("Only a Eureka can be accepted.")
        if span.accepted_at:
            return
        span.accepted_at = timezone.now()
        if span.state == Span.State.DISMISSED:
            span.state = Span.State.SUGGESTED
        span.save(update_fields=["accepted_at", "state"])
        eureka_accepted.send(Span, span=span, conversation=span.conversation)


def dismiss(span: Span) -> None:
    """Mark a span as wrong, so that it is no longer suggested."""
    with changing(span.conversation):
        _reload_uncut(span)
        _set_state(span, Span.State.DISMISSED)
        span_dismissed.send(Span, span=span, conversation=span.conversation)


def reopen(span: Span) -> None:
    """Take back a dismissal or an acceptance."""
    with changing(span.conversation):
        _reload_uncut(span)
        # Detection may change an undecided span, so one that was ever cut must stay decided.
        was_cut = span.cuts.exists()
        _set_state(span, Span.State.RESTORED if was_cut else Span.State.SUGGESTED)
        span_reopened.send(Span, span=span, conversation=span.conversation)


def _set_state(span: Span, state: Span.State) -> None:
    span.state = state
    span.accepted_at = None
    span.save(update_fields=["state", "accepted_at"])


def adjust(span: Span, first: int | None, last: int | None, **chosen: Any) -> None:
    """Make a span run from the prompt at position `first` through the answer to that at `last`.

    An end that is None stays where it is. `chosen` holds the fields of `Choices`.
    """
    with changing(span.conversation):
        _reload_uncut(span)
        if span.is_old_work:
            kind = span.get_kind_display()
            raise Refusal(f"{kind} has no ends to move. Cut a range of your own instead.")
        if span.first.position is None or span.last.position is None:
            raise Refusal("That span is gone: a rewind took its messages back.")
        given = {first, last} - {None}
        if prompt_rows(span.conversation).filter(position__in=given).count() != len(given):
            raise Refusal("A span starts and ends at a prompt of this conversation.")
        first = _prompt_at(span.first) if first is None else first
        last = _prompt_at(span.last) if last is None else last
        _save_redrawn(span, first, last, Choices(**chosen))
    # Counting the totals may have moved it into or out of the context.
    reload_span(span)


def mark(conversation: Conversation, kind: SpanKind, first: int, last: int, **chosen: Any) -> Span:
    """Mark the messages from one position through another as a Eureka or a flip-flop.

    A range that ends at a prompt takes in its answer. Nothing is cut. `chosen` holds the fields of
    `Choices`.
    """
    if kind not in (SpanKind.EUREKA, SpanKind.FLIPFLOP):
        raise Refusal("A range is marked as a Eureka or as a flip-flop.")
    with changing(conversation):
        if not all(0 <= end < conversation.message_count for end in (first, last)):
            raise Refusal("That range is not in this conversation.")
        span = Span(
            conversation=conversation,
            kind=kind,
            confidence=Confidence.SURE,
            found_by=Finder.PERSON,
            reason="You marked this range",
        )
        _save_redrawn(span, first, last, Choices(**chosen))
    reload_span(span)
    return span


def _save_redrawn(span: Span, first: int, last: int, choices: Choices) -> None:
    if first > last:
        raise Refusal("A span cannot end before it starts.")
    redrawing = Redrawing(span, first, last, choices)
    fields = redrawing.fields()
    if span.is_marked:
        fields |= {"anchor_id": redrawing.closing_id, "withdrawn": False}
    if not span.pk:
        fields |= _replacing_same_mark(span, fields)
    for name, value in fields.items():
        setattr(span, name, value)
    span.adjusted = True
    span.corrections += 1
    span.save()
    drop_superseded(span, redrawing.timeline)
    span_adjusted.send(Span, span=span, conversation=span.conversation)


def _replacing_same_mark(span: Span, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields by which a new mark is saved over an earlier one of the same prompts."""
    marked = span.conversation.spans.filter(found_by=Finder.PERSON, kind=span.kind)
    same = marked.filter(first=fields["first_id"], anchor=fields["anchor_id"]).first()
    if same is None:
        return {}
    _reload_uncut(same)
    return {
        name: getattr(same, name) for name in ("pk", "created_at", "accepted_at", "corrections")
    }


def _prompt_at(message: MessageRow) -> int:
    """Return the position of the prompt that a message is or answers, or else its own."""
    earlier = prompt_rows(message.conversation).filter(position__lte=message.position)
    return (earlier.last() or message).position or 0


def _reload_uncut(span: Span) -> None:
    reload_span(span)
    if span.state == Span.State.QUARANTINED:
        raise Refusal("That span is in the graveyard. Restore it first.")
