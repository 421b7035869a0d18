"""The daily budget. A call reserves the most that it can cost, and is settled afterwards.

An open call is also a lease: nobody else is handed its request until it is settled or expires.
"""

from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import F, Max, Q, QuerySet, Sum
from django.utils import timezone

from conversations.errors import Refusal
from conversations.judge.consent import consented
from conversations.judge.requests import MOST_ATTEMPTS, Outdated, waiting
from conversations.models import Conversation, JudgeCall, JudgeConsent, JudgeRequest, JudgeRun
from conversations.runtime.transactions import writing_for

# An answer is far shorter, but a model's reasoning counts as output too.
MOST_OUTPUT_TOKENS = 8000
# It outlasts a route's time limit.
LEASE = timedelta(minutes=15)
# Our count of a text's tokens is an estimate, and each model counts differently.
_MARGIN = 1.5


class BudgetSpent(Refusal):
    """What is left of today's budget does not cover the request."""


class TooLarge(Refusal):
    """Not even a whole day's budget covers the request, so it was given up."""


def start_of_today() -> datetime:
    """Return the last midnight in UTC, when the budget was renewed."""
    return timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)


def _calls_today(owner: User) -> QuerySet[JudgeCall]:
    return JudgeCall.objects.filter(owner=owner, started_at__gte=start_of_today())


def spent_today(owner: User) -> int:
    """Return the tokens that the person's calls have cost today, or have reserved."""
    return _calls_today(owner).aggregate(tokens=Sum("tokens"))["tokens"] or 0


def most_tokens(request_tokens: int, overhead: int) -> int:
    """Return the most that one call should cost, given the size of its text."""
    return int(request_tokens * _MARGIN) + overhead + MOST_OUTPUT_TOKENS


def open_calls() -> QuerySet[JudgeCall]:
    return JudgeCall.objects.filter(state=JudgeCall.State.OPEN, expires_at__gt=timezone.now())


def unanswered(conversations: QuerySet[Conversation]) -> QuerySet[JudgeRequest]:
    """Return the waiting requests that are not given up, those being sent included."""
    return waiting(conversations).exclude(pk__in=given_up(conversations).values("pk"))


def given_up(conversations: QuerySet[Conversation]) -> QuerySet[JudgeRequest]:
    leased = open_calls().exclude(request=None).values("request")
    failed = waiting(conversations).filter(attempts__gte=MOST_ATTEMPTS, reply="")
    return failed.exclude(pk__in=leased)


def sendable(conversations: QuerySet[Conversation]) -> QuerySet[JudgeRequest]:
    """Return the planned requests that may be sent now, the newest conversation's first."""
    leased = JudgeRequest.objects.filter(calls__in=open_calls())
    # The answer to a superseded request covers much of those that replaced it.
    superseded = JudgeRequest.objects.filter(state=JudgeRequest.State.SUPERSEDED)
    outgrown = superseded.filter(Q(pk__in=leased) | ~Q(reply="")).values("conversation")
    free = waiting(conversations).exclude(pk__in=leased).exclude(conversation__in=outgrown)
    return free.filter(attempts__lt=MOST_ATTEMPTS, reply="")


def reserve(
    consent: JudgeConsent, request: JudgeRequest, most: int, run: JudgeRun | None = None
) -> JudgeCall:
    """Lease the request, and book `most` tokens for it. Only then may its text be sent.

    Raise NoConsent, BudgetSpent or TooLarge, or Outdated if the request or recipient has changed.
    """
    owner = consent.owner
    stored = JudgeRequest.objects.filter(pk=request.pk)
    with writing_for(owner.pk):
        present = consented(owner)[0]
        budget, is_same = present.daily_budget, present.fingerprint == consent.fingerprint
        mine = Conversation.objects.filter(owner=owner, pk=request.conversation_id)
        if not is_same or not sendable(mine).filter(pk=request.pk).exists():
            raise Outdated(f"Request {request.pk} can no longer be sent.")
        if most <= budget:
            tokens = most + _overshoot(consent)
            _require_room(tokens, budget, spent_today(owner))
            # Counted beforehand, so that a call which is killed counts too.
            stored.update(attempts=F("attempts") + 1, failure="Its last call got no answer.")
            return JudgeCall.objects.create(
                owner=owner,
                request=request,
                run=run,
                route=consent.route,
                expires_at=timezone.now() + LEASE,
                most_tokens=most,
                tokens=tokens,
            )
        failure = (
            f"The request can cost up to {most:,} tokens, which is more than the whole daily"
            f" budget of {budget:,}. Raise the budget, and try it again."
        )
        stored.update(attempts=MOST_ATTEMPTS, failure=failure)
    raise TooLarge(failure)


def _overshoot(consent: JudgeConsent) -> int:
    """Return the most by which a call cost more than expected today. Not every route has a cap."""
    calls = _calls_today(consent.owner).filter(route=consent.route)
    over = calls.aggregate(over=Max(F("tokens") - F("most_tokens")))["over"]
    return max(0, over or 0)


def _require_room(tokens: int, budget: int, spent: int) -> None:
    if spent + tokens > budget:
        raise BudgetSpent(
            f"Of today's budget of {budget:,} tokens, {max(0, budget - spent):,} are left, and the"
            f" next request can cost up to {tokens:,}. The budget is renewed at midnight UTC."
        )


def settle(call: JudgeCall, state: JudgeCall.State, tokens: int | None, model: str = "") -> None:
    """End the lease and book the real cost. If that is unknown, the reservation stays booked."""
    booked = F("tokens") if tokens is None else max(0, tokens)
    JudgeCall.objects.filter(pk=call.pk).update(state=state, tokens=booked, model=model[:200])


def retry(conversations: QuerySet[Conversation]) -> int:
    """Let the requests that were given up be sent again. Return how many there were."""
    return given_up(conversations).update(attempts=0, failure="")
