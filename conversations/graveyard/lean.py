"""Fold finished work: on request or, in lean mode, when the policy says that it is time.

Finished work changes with every turn, so it is not stored as a suggestion. It is worked out when
someone asks, and becomes a span when it is cut.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from conversations.cuts.payback import Payback
from conversations.cuts.plan import Plan
from conversations.cuts.policy import Reason, Verdict
from conversations.detect import finished, stale
from conversations.detect.active_context import ActiveContext, Advice, is_idle
from conversations.graveyard.quarantine import changing, make_cut, mirror_graveyard, opposed_spans
from conversations.graveyard.stale_output import offer_the_rest
from conversations.models import Conversation, Cut, Project, Span
from conversations.signals import spans_quarantined
from conversations.storage.covers import cover_fields, end_fields, plans_of, positions_of, spots_of
from conversations.storage.messages import live_rows, load
from conversations.storage.usage import add_stored_usage
from conversations.timeline import Timeline
from conversations.transcript import Confidence, Message, SpanKind, Spot

# A chat that has been silent for longer is history, and nobody would gain from cutting it.
LONG_OVER = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class PolicyResult:
    """What the policy said about a conversation, and the cuts that were made."""

    verdict: Verdict
    # Of the cuts that were waiting, whether or not they were made.
    payback: Payback = field(default_factory=Payback)
    cuts: Sequence[Cut] = ()

    @property
    def note(self) -> str:
        """Return the sentence that tells the person of the cuts."""
        saves, reason = self.payback.saves, self.verdict.reason.words
        return f"Lean mode set about {saves:,} tokens of old work aside, as {reason}."


@dataclass(frozen=True, slots=True)
class Foldable:
    """What folding a conversation now would do."""

    turns: int
    payback: Payback


def apply_policy(
    conversation: Conversation, now: datetime, is_resumed: bool = False
) -> PolicyResult:
    """In lean mode, make the cuts that are waiting if the policy says so at this time.

    Import the chat's latest turns first. `is_resumed` says that it is about to go on, however long
    it has been silent. Nothing is cut that the person has restored or dismissed.
    """
    if conversation.project.mode != Project.Mode.LEAN:
        return PolicyResult(Verdict(Reason.MODE))
    if now - conversation.active_at > LONG_OVER and not is_resumed:
        return PolicyResult(Verdict(Reason.OVER))
    advice = Advice([], Payback(), Verdict(Reason.BUSY))

    def choose(context: ActiveContext) -> list[Plan]:
        nonlocal advice
        messages = context.timeline.messages
        if not is_idle(messages, len(messages)):
            advice = Advice([], Payback(), Verdict(Reason.BUSY))
            return []
        advice = context.advise(now, _spared(conversation, messages))
        return advice.plans if advice.verdict.cuts else []

    cuts = _cut(conversation, choose, automatic_at=now)
    return PolicyResult(advice.verdict, advice.payback, cuts)


def fold(conversation: Conversation, is_unattended: bool = False) -> list[Cut]:
    """Fold all finished work, and return the cut, if there was anything to fold.

    If nobody attends to it, as in an agent's loop, what a person has restored stays, and so does
    everything in a project that is off.
    """
    if is_unattended and conversation.project.mode == Project.Mode.OFF:
        return []

    def choose(context: ActiveContext) -> list[Plan]:
        spared = _spared(conversation, context.timeline.messages) if is_unattended else set()
        return _folding(context, spared)

    return _cut(conversation, choose, datetime.now(UTC) if is_unattended else None)


def foldable(conversation: Conversation) -> Foldable | None:
    """Return what `fold` would do, or None if it would do nothing."""
    context = _context_of(conversation)
    plans = _folding(context, set())
    if not plans:
        return None
    return Foldable(_turns(context.timeline, plans[0]), context.payback(plans))


def _folding(context: ActiveContext, spared: set[Spot]) -> list[Plan]:
    """Return the plan that folds finished work, unless it would save nothing."""
    plans = [plan for plan in context.backlog.waiting(context.masked, spared) if not plan.masks]
    return plans if context.payback(plans).saves > 0 else []


def _cut(
    conversation: Conversation,
    choose: Callable[[ActiveContext], list[Plan]],
    automatic_at: datetime | None,
) -> list[Cut]:
    """Make the cuts that `choose` plans. It runs before the lock, and again if the chat changed."""
    conversation.refresh_from_db()
    revision, context = conversation.revision, _context_of(conversation)
    plans = choose(context)
    if not plans:
        return []
    with changing(conversation):
        if conversation.revision != revision:
            context = _context_of(conversation)
            plans = choose(context)
        spans = [_span_for(conversation, context.timeline, plan) for plan in plans]
        cuts = [make_cut(span, bool(automatic_at), automatic_at) for span in spans]
        offer_the_rest(conversation)
        spans_quarantined.send(Conversation, conversation=conversation)
    mirror_graveyard(conversation)
    return cuts


def _context_of(conversation: Conversation) -> ActiveContext:
    """Read a conversation's active context, with each cut made at its time."""
    messages = load(live_rows(conversation).filter(position__gte=conversation.context_start))
    add_stored_usage(conversation, messages, conversation.context_start)
    # A message without a time is taken to be as old as the one before it.
    times = list(accumulate((each.at.timestamp() if each.at else 0 for each in messages), max))
    made = [
        (max(bisect_right(times, cut.quarantined_at.timestamp()), max(plan.spots)[0] + 1), plan)
        for cut in conversation.cuts.filter(restored_at=None, span__in_context=True).order_by("id")
        for plan in plans_of([cut], messages)
    ]
    context = ActiveContext.after(messages, made)
    context.read_to(len(messages))
    return context


def _spared(conversation: Conversation, messages: Sequence[Message]) -> set[Spot]:
    positions = positions_of(messages)
    return {s for span in opposed_spans(conversation) for s in spots_of(span.blocks, positions)}


def _span_for(conversation: Conversation, timeline: Timeline, plan: Plan) -> Span:
    if plan.masks:
        kind, (topic, reason) = SpanKind.STALE, stale.describe(len(plan.spots))
    else:
        kind, (topic, reason) = SpanKind.FINISHED, finished.describe(_turns(timeline, plan))
    return conversation.spans.create(
        kind=kind,
        confidence=Confidence.LIKELY,
        topic=topic,
        reason=reason,
        masks=plan.masks,
        **end_fields(timeline, plan),
        **cover_fields(timeline, plan),
    )


def _turns(timeline: Timeline, plan: Plan) -> int:
    return len({timeline.prompt_at(position) for position, _ in plan.spots})
