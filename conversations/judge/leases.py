"""Hand out the next request against the budget: to a run, or to an agent inside a chat."""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import QuerySet

from conversations.judge import budget
from conversations.judge.consent import NoConsent, consented
from conversations.judge.requests import (
    MOST_ATTEMPTS,
    Outdated,
    Unwritable,
    plan_requests,
    take_answer,
    text_of,
    unplanned,
)
from conversations.models import Conversation, JudgeCall, JudgeConsent, JudgeRequest, JudgeRun
from conversations.runtime.transactions import paced, writing_for
from conversations.transcript import estimate_tokens

# How many conversations an agent waits for, when one after another has nothing to judge.
_MOST_PLANNED_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class Lease:
    """A request whose cost is reserved, so that its text may be sent."""

    call: JudgeCall
    request: JudgeRequest
    text: str


def next_in(
    sendable: QuerySet[JudgeRequest], to_plan: QuerySet[Conversation]
) -> JudgeRequest | Conversation | None:
    """Return the request to send next, or a conversation that has to be planned first.

    The newest goes first, so the rest of a long history is not even read until its turn comes.
    """
    request = sendable.select_related("conversation").first()
    if request:
        to_plan = to_plan.filter(active_at__gte=request.conversation.active_at)
    return to_plan.order_by("-active_at", "-id").first() or request


def lease(
    consent: JudgeConsent, request: JudgeRequest, overhead: int, run: JudgeRun | None = None
) -> Lease | None:
    """Write the request's text and reserve its cost. Return None if it can no longer be sent.

    Raise BudgetSpent or TooLarge.
    """
    try:
        text = text_of(request)
    except Conversation.DoesNotExist:
        return None
    except Outdated as outdated:
        with writing_for(consent.owner_id):
            stale = JudgeRequest.objects.filter(pk=request.pk, state=JudgeRequest.State.WAITING)
            if isinstance(outdated, Unwritable):
                stale.update(attempts=MOST_ATTEMPTS, failure=str(outdated))
                return None
            stale.update(state=JudgeRequest.State.SUPERSEDED)
            Conversation.objects.filter(pk=request.conversation_id).update(judge_planned_to=None)
        return None
    most = budget.most_tokens(estimate_tokens(text), overhead)
    try:
        return Lease(budget.reserve(consent, request, most, run), request, text)
    except Outdated:
        return None


def chat_consent(user: User) -> JudgeConsent:
    """Return the person's consent to judging from inside a chat, or raise NoConsent."""
    try:
        consent = consented(user)[0]
    except NoConsent:
        consent = None
    if consent is None or consent.route != JudgeConsent.Route.CHAT:
        raise NoConsent(
            "Judging from inside a chat is off. Only the person can turn it on: on the dashboard's"
            " Judge page, or with `aim judge on chat`."
        )
    return consent


def lease_to_chat(user: User, conversations: QuerySet[Conversation]) -> Lease | None:
    """Lease the next request of these conversations to the person's agent, if one is left.

    Raise NoConsent, BudgetSpent or TooLarge. After TooLarge, the next request can be asked for.
    """
    consent, mine = chat_consent(user), conversations.filter(owner=user)
    for _ in paced(range(_MOST_PLANNED_AT_ONCE)):
        found = next_in(budget.sendable(mine), unplanned(mine))
        if found is None:
            return None
        if isinstance(found, Conversation):
            plan_requests(found)
        elif leased := lease(consent, found, overhead=0):
            return leased
    raise Outdated("The conversations read so far had nothing to judge. Ask again for the next.")


def leased_text(user: User, request_id: int) -> str:
    """Return the text of a request again, while the person's agent has it on lease."""
    chat_consent(user)
    calls = budget.open_calls().filter(owner=user, route=JudgeConsent.Route.CHAT)
    request = JudgeRequest.objects.filter(pk=request_id, calls__in=calls).first()
    if request is None:
        raise Outdated(f"Request {request_id} was not handed out to you, or its time is up.")
    return text_of(request)


def answer_from_chat(user: User, request_id: int, text: str) -> JudgeRequest:
    """Take an agent's answer to a request that it leased, settle the call, and return the request.

    After BrokenAnswer the lease stands, so that the agent can correct its answer.
    """
    chat_consent(user)
    calls = JudgeCall.objects.filter(owner=user, route=JudgeConsent.Route.CHAT, request=request_id)
    call = calls.select_related("request__conversation").first()
    if call is None or call.request is None:
        raise Outdated(f"Request {request_id} was not handed out to you.")
    take_answer(call.request, text)
    budget.settle(call, JudgeCall.State.ANSWERED, call.request.tokens + estimate_tokens(text))
    return call.request
