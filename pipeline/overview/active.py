"""The chats that are going on now: how full each is, and the one thing worth doing in it."""

import sys
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from django.db.models import QuerySet
from django.utils import timezone

from conversations.cuts.payback import payback_of
from conversations.cuts.policy import LEAST_SAVING, is_soon_repaid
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
    # The span to look at, for `REVIEW` and `CUT`.
    span: Span | None = None


@dataclass(frozen=True)
class ActiveChat:
    conversation: Conversation
    context: int
    # In order: the spans that still hold in its context, and those that wait for a decision.
    holding: list[Span]
    waiting: list[Span]

    @cached_property
    def window(self) -> int | None:
        """None if it is unknown, or if the context is only an estimate."""
        gauge = self.conversation.gauge
        return gauge.window if gauge.is_recorded else None

    @property
    def percent(self) -> float:
        return min(100, round(100 * self.context / self.window, 1)) if self.window else 0

    @property
    def is_nearly_full(self) -> bool:
        return self.percent >= _NEARLY_FULL

    @cached_property
    def advice(self) -> Advice:
        """The first that applies: what misleads the agent comes before what costs money."""
        conversation = self.conversation
        problem = _last(self.holding, SpanKind.LOOP, SpanKind.EUREKA)
        if problem and problem.kind == SpanKind.LOOP:
            why = "It is stuck on one problem. A fresh chat can try another approach."
            return Advice(Step.REINCARNATE, why)
        if span := _last(self.waiting, SpanKind.FLIPFLOP, SpanKind.EUREKA):
            what = "Withdrawn work" if span.kind == SpanKind.FLIPFLOP else "Trial and error"
            return Advice(Step.REVIEW, f"{what} is still in its context, and can mislead.", span)
        if conversation.can_resume and (advice := self._saving()):
            return advice
        if self.is_nearly_full:
            return Advice(
                Step.REINCARNATE, "It is nearly full, so the client will soon compact it."
            )
        if conversation.ready_to_reincarnate:
            return Advice(
                Step.REINCARNATE, "A problem is solved: a fresh chat needs only the lesson."
            )
        if conversation.can_resume and conversation.rough_to_win >= LEAST_SAVING:
            return Advice(Step.NOTHING, "Leave it: a cut now would cost more cache than it saves.")
        return Advice(Step.NOTHING, "Nothing to do.")

    def _saving(self) -> Advice | None:
        """Advise making the suggested cuts, or resuming with those that are made, if that pays."""
        conversation, gauge = self.conversation, self.conversation.gauge
        is_cold = gauge.is_cold(timezone.now().timestamp())
        why = "the cache has expired, so it is free" if is_cold else "the cache is soon repaid"

        def pays(saves: int) -> bool:
            behind = gauge.context - gauge.fixed - saves
            payback = payback_of(gauge, gauge.context, saves, behind, sys.maxsize)
            return saves >= LEAST_SAVING and (is_cold or is_soon_repaid(payback))

        # The cuts that the client has not taken up yet.
        made = conversation.roughly_saved(gauge.tokens - conversation.active_tokens)
        to_win, span = conversation.rough_to_win, _last(self.waiting, SpanKind.STALE)
        if span and to_win >= LEAST_SAVING and pays(made + to_win):
            what = f"Cut some {round(to_win, -2):,} tokens of old output and resume"
            return Advice(Step.CUT, f"{what}: {why}.", span)
        if pays(made):
            what = f"Go on without the {round(made, -2):,} tokens that are cut"
            return Advice(Step.RESUME, f"{what}: {why}.")
        return None


def still_going(scope: Scope) -> QuerySet[Conversation]:
    since = timezone.now() - STILL_GOING
    return scope.conversations().filter(active_at__gte=since, parent_session="")


def active_chats(scope: Scope, most: int | None = None) -> list[ActiveChat]:
    """Return the chats that are still going, the fullest first, whatever the period.

    With `most`, only so many of the latest are looked at.
    """
    contexts = contexts_of(still_going(scope).select_related("project")[:most])
    spans = Span.objects.filter(conversation__in=contexts, in_context=True, withdrawn=False)
    open_ids = set(spans.open().values_list("id", flat=True))
    holding = spans.exclude(state=Span.State.DISMISSED).only("conversation", "kind", "first")
    chats = {each.pk: ActiveChat(each, context, [], []) for each, context in contexts.items()}
    for span in holding.order_by("last__position"):
        chats[span.conversation_id].holding.append(span)
        if span.pk in open_ids:
            chats[span.conversation_id].waiting.append(span)
    return sorted(chats.values(), key=lambda chat: (chat.percent, chat.context), reverse=True)


def _last(spans: list[Span], *kinds: SpanKind) -> Span | None:
    return next((span for span in reversed(spans) if span.kind in kinds), None)
