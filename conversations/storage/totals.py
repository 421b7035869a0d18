"""Bring a conversation's derived fields up to date."""

from django.db.models import Count, Max, Q, Sum

from conversations.models import Conversation, Pulse
from conversations.signals import conversation_changed
from conversations.storage.costs import saved_by
from conversations.storage.messages import live_rows
from conversations.transcript import SpanKind

_COVER = ("conversation", "blocks", "marker", "marker_before", "masks")


def count_messages(conversation: Conversation) -> None:
    """Call after its messages changed, and before `count_cuts`."""
    rows = live_rows(conversation)
    totals = rows.aggregate(
        messages=Count("id"),
        prompts=Count("fingerprint"),
        start=Max("position", filter=Q(compacts=True), default=0),
    )
    conversation.message_count, conversation.prompt_count = totals["messages"], totals["prompts"]
    conversation.context_start = totals["start"]
    in_context = rows.filter(position__gte=conversation.context_start)
    conversation.tokens = in_context.aggregate(sum=Sum("tokens", default=0))["sum"]
    conversation.save(update_fields=["message_count", "prompt_count", "context_start", "tokens"])


def count_cuts(conversation: Conversation) -> None:
    """Call after its spans or cuts changed, with its row locked and freshly read."""
    cut_saves = all_save = 0
    if has_spans := conversation.spans.exists():
        _mark_context(conversation)
        held = conversation.cuts.filter(restored_at=None, span__in_context=True)
        cuts = list(held.only(*_COVER))
        cut_saves = saved_by(cuts).total()
        all_save = saved_by([*cuts, *conversation.spans.open().only(*_COVER)]).total()
    conversation.active_tokens = conversation.tokens - cut_saves
    conversation.lean_tokens = conversation.tokens - all_save
    conversation.ready_to_reincarnate = has_spans and _has_new_eureka(conversation)
    conversation.revision += 1
    conversation.save(
        update_fields=["active_tokens", "lean_tokens", "ready_to_reincarnate", "revision"]
    )
    conversation_changed.send(Conversation, conversation=conversation)


def _mark_context(conversation: Conversation) -> None:
    start, spans = conversation.context_start, conversation.spans
    reaches = Q(marker_before__position__gte=start) | Q(
        marker_before=None, last__position__gte=start
    )
    spans.filter(reaches, in_context=False).update(in_context=True)
    spans.filter(in_context=True).exclude(pk__in=spans.filter(reaches)).update(in_context=False)


def _has_new_eureka(conversation: Conversation) -> bool:
    eurekas = conversation.spans.standing().filter(kind=SpanKind.EUREKA)
    pulses = Pulse.objects.filter(conversation=conversation)
    if since := pulses.values_list("written_at", flat=True).first():
        newly_accepted = Q(accepted_at__gt=since, confidence="likely")
        eurekas = eurekas.filter(Q(created_at__gt=since) | newly_accepted)
    return eurekas.exists()
