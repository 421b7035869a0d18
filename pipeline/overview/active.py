"""The chats that are going on now: how full each is, and the one thing worth doing in it."""

import sys
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property

from django.db.models import QuerySet
from django.utils import timezone

from conversations.copies.clients import CLIENTS
from conversations.cuts.payback import payback_of
from conversations.cuts.policy import LEAST_SAVING, Outlook, Reason, Verdict, decide
from conversations.graveyard.costs import contexts_of
from conversations.graveyard.review_queue import STILL_GOING
from conversations.models import Conversation, Span
from conversations.transcript import SpanKind
from pipeline.overview.scope import Scope

# In percent of the window: early enough to hand over before the client compacts.
_NEARLY_FULL = 70


class Step(StrEnum):
    """What to do in a chat. The values are printed by `aim usage --json`."""

    REINCARNATE = "reincarnate"
    REVIEW = "review"
    RESUME = "resume"
    CUT = "cut"
    NOTHING = "nothing"


@dataclass(frozen=True, slots=True)
class Advice:
    step: Step
    why: str
    # The span that it is about, if there is one.
    span: Span | None = None


@dataclass(frozen=True)
class ActiveChat:
    conversation: Conversation
    context: int
    # None if it is unknown, or if the context is only an estimate.
    window: int | None

    @property
    def percent(self) -> float:
        return min(100, round(100 * self.context / self.window, 1)) if self.window else 0

    @property
    def is_nearly_full(self) -> bool:
        return self.percent >= _NEARLY_FULL

    @cached_property
    def advice(self) -> Advice:
        return _advice(self.conversation, self.is_nearly_full, timezone.now())


def still_going(scope: Scope) -> QuerySet[Conversation]:
    since = timezone.now() - STILL_GOING
    return scope.conversations().filter(active_at__gte=since, parent_session="")


def active_chats(scope: Scope, most: int | None = None) -> list[ActiveChat]:
    """Return the chats that are still going, the fullest first, whatever the period.

    With `most`, only so many of the latest are looked at.
    """
    chats = []
    latest = still_going(scope).select_related("project")[:most]
    for conversation, context in contexts_of(latest).items():
        gauge = conversation.gauge
        window = gauge.window if gauge.is_recorded else None
        chats.append(ActiveChat(conversation, context, window))
    return sorted(chats, key=lambda chat: (chat.percent, chat.context), reverse=True)


def _advice(conversation: Conversation, is_nearly_full: bool, now: datetime) -> Advice:
    """Return the first that applies: what misleads the agent comes before what costs money."""
    spans = conversation.spans.defer("blocks").order_by("last__position")
    holding = spans.filter(in_context=True, withdrawn=False).exclude(state=Span.State.DISMISSED)
    problem = holding.filter(kind__in=[SpanKind.LOOP, SpanKind.EUREKA]).last()
    if problem and problem.kind == SpanKind.LOOP:
        why = "It is stuck on one problem. A fresh chat can try another approach."
        return Advice(Step.REINCARNATE, why, problem)
    if span := spans.open().filter(kind__in=[SpanKind.FLIPFLOP, SpanKind.EUREKA]).last():
        what = "Withdrawn work" if span.kind == SpanKind.FLIPFLOP else "Trial and error"
        return Advice(Step.REVIEW, f"{what} is still in its context, and can mislead.", span)
    if advice := _saving(conversation, now):
        return advice
    if is_nearly_full:
        return Advice(Step.REINCARNATE, "It is nearly full, so the client will soon compact it.")
    if conversation.ready_to_reincarnate:
        return Advice(Step.REINCARNATE, "A problem was solved. A fresh chat needs only the lesson.")
    if conversation.rough_to_win >= LEAST_SAVING and conversation.format in CLIENTS:
        return Advice(Step.NOTHING, "Leave it: a cut now would cost more cache than it saves.")
    return Advice(Step.NOTHING, "Nothing to do.")


def _saving(conversation: Conversation, now: datetime) -> Advice | None:
    """Advise making the suggested cuts, or resuming with those that are made, if that pays."""
    if conversation.format not in CLIENTS:
        return None
    # The cuts that the client has not taken up yet.
    waiting = conversation.roughly_saved(conversation.gauge.tokens - conversation.active_tokens)
    to_win = conversation.rough_to_win
    verdict = _verdict(conversation, waiting + to_win, now)
    if to_win >= LEAST_SAVING and verdict.cuts:
        why = f"Cut some {round(to_win, -2):,} tokens of old output and resume: {_why(verdict)}."
        return Advice(Step.CUT, why, conversation.spans.open().defer("blocks").first())
    verdict = _verdict(conversation, waiting, now)
    if verdict.cuts:
        why = f"Go on without the {round(waiting, -2):,} tokens that are cut: {_why(verdict)}."
        return Advice(Step.RESUME, why)
    return None


def _why(verdict: Verdict) -> str:
    is_free = verdict.reason is Reason.EXPIRED
    return "the cache has expired, so it is free" if is_free else verdict.reason.words


def _verdict(conversation: Conversation, saves: int, now: datetime) -> Verdict:
    """Ask the policy about saving this much, from the stored figures alone."""
    gauge, turns = conversation.gauge, max(1, conversation.prompt_count)
    size, cache = gauge.context, gauge.cache
    outlook = Outlook(
        payback_of(gauge, size, saves, size - gauge.fixed - saves, sys.maxsize),
        size,
        gauge.window,
        turn_requests=gauge.requests / turns,
        turn_tokens=(size - gauge.fixed) // turns,
        lapses_at=conversation.active_at + timedelta(seconds=cache.life),
        spent=gauge.requests * (size + gauge.fixed) / 2 * cache.read + size * cache.write,
    )
    return decide(outlook, now)
