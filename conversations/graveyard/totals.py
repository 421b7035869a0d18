"""Count a conversation's messages and tokens, and store the totals on its row."""

from collections.abc import Sequence

from django.db.models import Q

from conversations.graveyard.costs import total_saved_by
from conversations.models import Conversation, Cut, Pulse, Span
from conversations.storage.bulk import update
from conversations.timeline import Timeline
from conversations.transcript import Confidence, Message, SpanKind

MESSAGE_TOTALS = ("message_count", "prompt_count", "context_start", "tokens")
_COVER_FIELDS = ("conversation", "blocks", "marker", "marker_before", "masks")


def count_messages(
    conversation: Conversation, timeline: Timeline, offset: int = 0, before: Sequence[Message] = ()
) -> None:
    """Set the `MESSAGE_TOTALS`, without saving them. Call this before `count_cuts`.

    The timeline may be only the end of the conversation, from position `offset` on. `before` then
    holds the messages that were stored for that stretch until now.
    """
    in_context = timeline.messages[timeline.context_start :]
    prompts = len(timeline.exchanges)
    tokens = sum(message.tokens for message in in_context)
    if offset:
        prompts += conversation.prompt_count - sum(message.is_prompt for message in before)
    if offset and not in_context[0].compacts:
        tokens += conversation.tokens - sum(message.tokens for message in before)
    else:
        conversation.context_start = offset + timeline.context_start
    conversation.message_count = offset + len(timeline.messages)
    conversation.prompt_count = prompts
    conversation.tokens = tokens


def count_first_spans(conversation: Conversation, spans: Sequence[Span]) -> None:
    """Save the token totals of a new conversation, whose spans are all suggestions.

    This gives the same result as `count_cuts`, without reading from the database.
    """
    sure = (span.kind for span in spans if span.confidence == Confidence.SURE)
    conversation.ready_to_reincarnate = SpanKind.EUREKA in sure
    cuttable = [span for span in spans if span.in_context and span.blocks]
    lean_tokens = conversation.tokens - total_saved_by(cuttable)
    _save(conversation, conversation.tokens, lean_tokens)


def count_growth(conversation: Conversation, tokens: int) -> None:
    """Add `tokens` to the totals of a conversation that grew while no span changed.

    This gives the same result as `count_cuts`, without reading from the database.
    """
    _save(conversation, conversation.active_tokens + tokens, conversation.lean_tokens + tokens)


def count_cuts(conversation: Conversation) -> None:
    """Recount and save the tokens left after the cuts, and after the suggested cuts too.

    Call this after spans or cuts changed, with the conversation's row locked and freshly read.
    """
    saved_by_cuts = saved_by_all = 0
    has_spans = conversation.spans.exists()
    if has_spans:
        _mark_context(conversation)
        in_graveyard = conversation.cuts.filter(restored_at=None, span__in_context=True)
        cuts = list(in_graveyard.select_related("span").only(*_COVER_FIELDS, "span__kind"))
        saved_by_cuts = total_saved_by(cuts)
        suggested = _mark_hidden(conversation, cuts)
        saved_by_all = total_saved_by([*cuts, *suggested]) if suggested else saved_by_cuts
    conversation.ready_to_reincarnate = has_spans and _has_new_eureka(conversation)
    _save(conversation, conversation.tokens - saved_by_cuts, conversation.tokens - saved_by_all)


def _save(conversation: Conversation, active_tokens: int, lean_tokens: int) -> None:
    conversation.active_tokens = active_tokens
    conversation.lean_tokens = lean_tokens
    conversation.revision += 1
    update(conversation, ["active_tokens", "lean_tokens", "ready_to_reincarnate", "revision"])


def _mark_context(conversation: Conversation) -> None:
    """Update each span's `in_context`, which changes when the client compacts the chat."""
    start, spans = conversation.context_start, conversation.spans
    reaches = Q(marker_before__position__gte=start) | Q(
        marker_before=None, last__position__gte=start
    )
    spans.filter(reaches, in_context=False).update(in_context=True)
    spans.filter(in_context=True).exclude(pk__in=spans.filter(reaches)).update(in_context=False)


def _mark_hidden(conversation: Conversation, cuts: Sequence[Cut]) -> list[Span]:
    """Update which suggestions these cuts hide wholly, and return the others."""
    hidden_blocks = {block for cut in cuts if not cut.masks for block in cut.covered}
    # Folding decides nothing about a Eureka: its lesson can still be accepted.
    by_dead_ends = {block for cut in cuts if not cut.span.is_old_work for block in cut.covered}
    undecided = conversation.spans.cuttable().filter(accepted_at=None)
    spans = list(undecided.only(*_COVER_FIELDS, "kind", "hidden"))

    def is_hidden(span: Span) -> bool:
        hiding = by_dead_ends if span.kind == SpanKind.EUREKA else hidden_blocks
        return bool(hiding) and span.covered <= hiding

    changed = [span for span in spans if span.hidden != is_hidden(span)]
    for span in changed:
        span.hidden = not span.hidden
    Span.objects.bulk_update(changed, ["hidden"])
    return [span for span in spans if not span.hidden]


def _has_new_eureka(conversation: Conversation) -> bool:
    """Return whether a Eureka was found or accepted since the last pulse was written."""
    eurekas = conversation.spans.standing().filter(kind=SpanKind.EUREKA)
    pulses = Pulse.objects.filter(conversation=conversation)
    if since := pulses.values_list("written_at", flat=True).first():
        newly_accepted = Q(accepted_at__gt=since, confidence="likely")
        eurekas = eurekas.filter(Q(created_at__gt=since) | newly_accepted)
    return eurekas.exists()
