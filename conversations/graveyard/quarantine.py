"""Quarantine spans and restore them, on request or automatically.

Each action is safe to repeat, and to run twice at once. Automatic cuts never override what a person
has decided.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from conversations.cuts.plan import plan_range
from conversations.detect.topics import topic_of
from conversations.errors import Refusal
from conversations.graveyard.mirror import keep_up
from conversations.graveyard.stale_output import offer_the_rest
from conversations.graveyard.totals import count_cuts
from conversations.models import Conversation, Cut, Span
from conversations.runtime.transactions import writing_for
from conversations.signals import spans_quarantined, spans_restored
from conversations.storage.covers import cover_fields, end_fields
from conversations.storage.messages import load_around
from conversations.transcript import Confidence, Finder, SpanKind
from conversations.workspaces.files import WriteFailure, workspace_of


@contextmanager
def changing(conversation: Conversation) -> Iterator[None]:
    """Open a transaction with the conversation locked, and recount its totals at the end."""
    with writing_for(conversation.owner_id):
        conversation.refresh_from_db(from_queryset=Conversation.objects.select_for_update())
        yield
        count_cuts(conversation)


def quarantine(span: Span) -> Cut:
    """Move a span into the graveyard, and return its cut."""
    return quarantine_all(span.conversation, [span])[0]


def quarantine_all(
    conversation: Conversation, spans: Iterable[Span], automatic: bool = False
) -> list[Cut]:
    """Move spans of one conversation into the graveyard, in one transaction."""
    with changing(conversation):
        cuts = [make_cut(span, automatic) for span in spans]
        _after_folds(conversation)
        spans_quarantined.send(Conversation, conversation=conversation)
    mirror_graveyard(conversation)
    return cuts


def prune(conversation: Conversation, everything: bool = False) -> list[Cut]:
    """Quarantine the sure flip-flops and Eurekas or, with `everything`, every suggestion."""
    return quarantine_all(conversation, prunable(conversation, everything))


def prunable(conversation: Conversation, everything: bool = False) -> QuerySet[Span]:
    """Return the spans that `prune` would cut, in the order of the conversation."""
    spans = conversation.spans.cuttable().order_by("first__position", "id")
    if everything:
        return spans
    return spans.filter(confidence=Confidence.SURE).exclude(kind=SpanKind.STALE)


def quarantine_range(conversation: Conversation, first: int, last: int) -> Cut:
    """Quarantine the messages from one position through another."""
    with changing(conversation):
        if not 0 <= first <= last < conversation.message_count:
            raise Refusal("That range is not in this conversation.")
        if last < conversation.context_start:
            raise Refusal("That range is already out of context: the client compacted it.")
        span = _manual_span(conversation, max(first, conversation.context_start), last)
        cut = make_cut(span)
        spans_quarantined.send(Conversation, conversation=conversation)
    mirror_graveyard(conversation)
    return cut


def restore(cut: Cut) -> None:
    """Put a cut's blocks back into the active context."""
    restore_all(cut.conversation, [cut])


def restore_all(
    conversation: Conversation, cuts: Iterable[Cut], by: Span.Restorer = Span.Restorer.PERSON
) -> None:
    """Restore cuts of one conversation, in one transaction, and record who restored them."""
    with changing(conversation):
        for cut in cuts:
            _undo_cut(cut, by)
        _after_folds(conversation)
        spans_restored.send(Conversation, conversation=conversation)
    mirror_graveyard(conversation)


def restore_named(conversation: Conversation, which: str = "") -> list[Cut]:
    """Restore the entry whose number is in `which`, every entry for "all", or else the latest."""
    in_graveyard = list(conversation.cuts.filter(restored_at=None).select_related("span"))
    if not in_graveyard:
        raise Refusal("Nothing of this chat is in the graveyard.")
    if which:
        cuts = [cut for cut in in_graveyard if which.lstrip("-") in ("all", str(cut.pk))]
    else:
        cuts = in_graveyard[:1]
    if not cuts:
        entries = "; ".join(f"{cut.pk}, {cut.span.topic}" for cut in in_graveyard)
        raise Refusal(f"Give nothing, “all”, or one of this chat's entries: {entries}.")
    restore_all(conversation, cuts)
    return cuts


def mirror_graveyard(conversation: Conversation) -> None:
    """Update the graveyard file. If that fails, tell the person that the change is still saved."""
    try:
        keep_up(workspace_of(conversation))
    except WriteFailure as failure:
        raise Refusal(
            f"The change is saved, but {failure} The next one will catch it up."
        ) from failure


def reload_span(span: Span) -> None:
    """Reload a span that another request may have changed. Call this inside a transaction."""
    conversation = span.conversation
    try:
        span.refresh_from_db()
    except Span.DoesNotExist:
        raise Refusal("That span is gone: the conversation has moved on.") from None
    span.conversation = conversation


def make_cut(span: Span, automatic: bool = False, at: datetime | None = None) -> Cut:
    """Create the span's cut, or return the one it has. The conversation must be locked."""
    reload_span(span)
    if cut := span.cuts.filter(restored_at=None).first():
        return cut
    if span.kind == SpanKind.LOOP:
        raise Refusal("A loop is still unsolved, so it is not cut. Reincarnate the chat instead.")
    if not span.blocks:
        raise Refusal("There is nothing to cut in that span: all of it stays.")
    if not span.in_context:
        raise Refusal("That span is already out of context, so cutting it would save nothing.")
    span.state = Span.State.QUARANTINED
    span.save(update_fields=["state"])
    return Cut.objects.create(
        conversation_id=span.conversation_id,
        span=span,
        blocks=span.blocks,
        tokens=span.tokens,
        marker=span.marker,
        marker_before_id=span.marker_before_id,
        masks=span.masks,
        automatic=automatic,
        quarantined_at=at or timezone.now(),
    )


def _after_folds(conversation: Conversation) -> None:
    """Keep folded results, and only those, out of the suggestion of stale output."""
    if conversation.spans.filter(kind=SpanKind.FINISHED).exists():
        offer_the_rest(conversation)


def _undo_cut(cut: Cut, by: Span.Restorer) -> None:
    """Mark a cut and its span as restored. The conversation must be locked."""
    if Cut.objects.filter(pk=cut.pk, restored_at=None).update(restored_at=timezone.now()):
        Span.objects.filter(pk=cut.span_id).update(state=Span.State.RESTORED, restored_by=by)
    cut.refresh_from_db(fields=["restored_at"])


def _manual_span(conversation: Conversation, first: int, last: int) -> Span:
    """Create the span for a range that the person chose, or reuse one with the same ends."""
    timeline, offset = load_around(conversation, first, last)
    prompt = timeline.prompt_at(first - offset)
    fallback = "a range that the person chose"
    topic = topic_of(timeline.typed(prompt), fallback) if prompt >= 0 else fallback
    plan = plan_range(timeline, first - offset, last - offset, topic)
    if not plan.spots:
        raise Refusal("There is nothing in that range that the agent would be sent.")
    span, _ = conversation.spans.update_or_create(
        kind=SpanKind.MANUAL,
        adjusted=False,
        **end_fields(timeline, plan),
        defaults={
            "confidence": Confidence.SURE,
            "found_by": Finder.PERSON,
            "topic": topic,
            "reason": "You chose this range",
            **cover_fields(timeline, plan),
        },
    )
    return span


def apply_mode(conversation: Conversation) -> bool:
    """Bring the automatic cuts up to date, and return whether any changed.

    Call this inside an import's transaction, after its spans are stored. New cuts are made only if
    the project is in auto or lean mode.
    """
    in_graveyard = conversation.cuts.filter(restored_at=None, automatic=True)
    # Undo a cut whose span was withdrawn, or changed because its closing answer kept growing.
    outdated = [
        cut
        for cut in in_graveyard.select_related("span")
        if cut.span.withdrawn or (cut.covered, cut.marker) != (cut.span.covered, cut.span.marker)
    ]
    for cut in outdated:
        _undo_cut(cut, Span.Restorer.DAEMON)
    spans = []
    if conversation.project.cuts_by_itself:
        again = {cut.span_id for cut in outdated}
        due = (span for span in prunable(conversation) if span.pk in again or not span.is_decided)
        spans = list(unopposed(conversation, due))
    for span in spans:
        make_cut(span, automatic=True)
    return bool(outdated or spans)


def opposed_spans(conversation: Conversation) -> QuerySet[Span]:
    """Return the spans that a person has restored or dismissed."""
    restored = Q(state=Span.State.RESTORED, restored_by=Span.Restorer.PERSON)
    return conversation.spans.filter(restored | Q(state=Span.State.DISMISSED))


def unopposed(conversation: Conversation, spans: Iterable[Span]) -> Iterator[Span]:
    """Yield the spans that cover nothing that a person has restored or dismissed.

    Blocks are compared, not spans, since a better detector may give the same work other ends.
    """
    spans = list(spans)
    if not spans:
        return
    # Hidden and masked blocks are kept apart, by the spans' `masks` flag.
    wanted: dict[bool, set[tuple[int, int]]] = {False: set(), True: set()}
    for span in opposed_spans(conversation):
        wanted[span.masks] |= span.covered
    yield from (span for span in spans if wanted[span.masks].isdisjoint(span.covered))
