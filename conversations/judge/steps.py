"""Take a run one step further: plan one conversation, or send one request and store its answer.

The worker and `aim judge run` both do this. No transaction is open while the model is asked.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db import OperationalError
from django.db.models import F, QuerySet
from django.utils import timezone

from conversations.detect.judge.check import BrokenAnswer
from conversations.judge import budget
from conversations.judge.consent import NoConsent, consented, stop_runs
from conversations.judge.leases import Lease, lease, next_in
from conversations.judge.requests import (
    MOST_ATTEMPTS,
    Outdated,
    judgeable,
    plan_requests,
    take_answer,
)
from conversations.judge.routes.route import Reply, Route, RouteFailure, Stopped
from conversations.judge.runs import Kind, State, left_in, running, sendable_in, to_plan_in
from conversations.models import Conversation, JudgeCall, JudgeConsent, JudgeRequest, JudgeRun
from conversations.runtime.locks import claim, discard
from conversations.runtime.tasks import shutdown
from conversations.runtime.transactions import writing_for
from conversations.transcript import estimate_tokens

logger = logging.getLogger(__name__)

# The wait after a temporary failure. Each further one in a row makes it four times as long.
_FIRST_WAIT, _LONGEST_WAIT = timedelta(seconds=10), timedelta(hours=1)
# The wait for a call that someone else has open.
_SHORT_WAIT = timedelta(seconds=2)
# So many paid calls in a row without a usable answer show that the model cannot do the job.
_MOST_WASTED_CALLS = 6
_LONGEST_NOTE = 1000


@contextmanager
def holding(run_id: int) -> Iterator[bool]:
    """Yield whether this process alone may now work on the run. A dead one holds nothing."""
    with claim(f"judge-run-{run_id}") as is_mine:
        yield is_mine
    if is_mine and not running().filter(pk=run_id).exists():
        discard(f"judge-run-{run_id}")


def advance(run: JudgeRun) -> None:
    """Take the run's next step, and record its progress. The caller must be `holding` it."""
    try:
        _recover(run)
        _step(run)
    except NoConsent as refusal:
        stop_runs(_itself(run), str(refusal))
    except OperationalError:
        raise  # The database is busy or away. The step is safe to take again.
    except Exception:
        logger.exception("Judge run %s failed", run.pk)
        _halt(run, "A.I.M. itself failed. Its standard error has the cause.")
    left = left_in(run).count()
    done = F("chats_done") + max(0, run.chats_left - left)
    _itself(run).update(chats_left=left, chats_done=done)
    if not left:
        _itself(run).update(state=State.DONE, note="")
        # Nobody asked for it, and its chats had nothing to judge.
        JudgeRun.objects.filter(pk=run.pk, kind=Kind.NEW, state=State.DONE, calls=None).delete()


def _itself(run: JudgeRun) -> QuerySet[JudgeRun]:
    """Return the run's row unless it has ended, so that no update revives it."""
    return running().filter(pk=run.pk)


def _recover(run: JudgeRun) -> None:
    """Close the calls of processes that died, and use the replies that they had received."""
    calls = JudgeCall.objects.filter(owner=run.owner_id, state=JudgeCall.State.OPEN)
    for call in calls:
        if call.run_id == run.pk or call.expires_at < timezone.now() or _is_abandoned(call):
            calls.filter(pk=call.pk).update(state=JudgeCall.State.INTERRUPTED)
    replied = JudgeRequest.objects.filter(conversation__owner=run.owner_id, answered_at=None)
    for request in replied.exclude(reply=""):
        _use_reply(request)


def _is_abandoned(call: JudgeCall) -> bool:
    if call.run_id is None:
        return False
    with holding(call.run_id) as is_free:
        return is_free


def _step(run: JudgeRun) -> None:
    consent, recipient = consented(run.owner)
    found = next_in(sendable_in(run), to_plan_in(run))
    if found is None or recipient.route is None:
        _wait(run, _SHORT_WAIT)
    elif isinstance(found, Conversation):
        with suppress(Conversation.DoesNotExist):
            plan_requests(found)
    elif _has_had_its_share(run, consent):
        _wait_for_budget(run, "Half of today's budget is spent. The rest is kept for new chats.")
    else:
        try:
            if leased := lease(consent, found, recipient.overhead, run):
                _send(run, leased, recipient.route)
        except budget.BudgetSpent as spent:
            _wait_for_budget(run, str(spent))
        except budget.TooLarge:
            pass  # The request now says so.


def _has_had_its_share(run: JudgeRun, consent: JudgeConsent) -> bool:
    """Return whether history must pause. It would else use up each later day before breakfast."""
    is_from_earlier_day = run.kind == Kind.HISTORY and run.created_at < budget.start_of_today()
    return is_from_earlier_day and 2 * budget.spent_today(run.owner) >= consent.daily_budget


def _wait(run: JudgeRun, pause: timedelta, note: str = "") -> None:
    _itself(run).update(due_at=timezone.now() + pause, note=note)


def _wait_for_budget(run: JudgeRun, note: str) -> None:
    if budget.open_calls().filter(owner=run.owner_id).exists():
        _wait(run, _SHORT_WAIT)  # Settling that call gives most of its reservation back.
    else:
        tomorrow = budget.start_of_today() + timedelta(days=1)
        _itself(run).update(due_at=tomorrow, note=note, setbacks=0)


def _send(run: JudgeRun, leased: Lease, route: Route) -> None:
    # Found through the request, which a stage deletes if it goes on without the answer.
    chat = Conversation.objects.filter(judge_requests=leased.request.pk)

    def should_stop() -> bool:
        is_wanted = _itself(run).filter(owner__is_active=True).exists() and judgeable(chat).exists()
        return shutdown.is_set() or not is_wanted

    _wait(run, timedelta())
    try:
        if should_stop():
            _book_failure(leased, JudgeCall.State.INTERRUPTED, 0, "", is_attempt=False)
            return
        reply = route.ask(leased.text, budget.MOST_OUTPUT_TOKENS, should_stop)
    except Stopped:
        _book_failure(leased, JudgeCall.State.INTERRUPTED, None, "", is_attempt=False)
    except RouteFailure as failure:
        _react(run, leased, failure)
    except BaseException:
        budget.settle(leased.call, JudgeCall.State.INTERRUPTED, None)
        raise
    else:
        _keep(leased, reply, route)
        _itself(run).update(setbacks=0)
        _use_reply(leased.request)
    _halt_if_wasteful(run)


def _keep(leased: Lease, reply: Reply, route: Route) -> None:
    """Settle the call and save its reply together, before anything else can go wrong."""
    sent = reply.input_tokens or estimate_tokens(leased.text) + route.overhead
    received = reply.output_tokens or estimate_tokens(reply.text)
    # An empty reply is saved as a space, since "" means that there is none.
    leased.request.reply = _storable(reply.text) or " "
    with writing_for(leased.call.owner_id):
        budget.settle(
            leased.call, JudgeCall.State.ANSWERED, sent + received, _storable(reply.model)
        )
        JudgeRequest.objects.filter(pk=leased.request.pk).update(reply=leased.request.reply)


def _use_reply(request: JudgeRequest) -> None:
    stored = JudgeRequest.objects.filter(pk=request.pk)
    try:
        take_answer(request, request.reply)
    except (Outdated, Conversation.DoesNotExist, JudgeRequest.DoesNotExist):
        stored.update(reply="")
    except OperationalError:
        raise
    except Exception as error:
        is_broken = isinstance(error, BrokenAnswer)
        stored.update(reply="", failure=_note(error) if is_broken else "Its answer was unreadable.")
        request.calls.filter(state=JudgeCall.State.ANSWERED).update(state=JudgeCall.State.FAILED)
        if not is_broken:
            raise


def _react(run: JudgeRun, leased: Lease, failure: RouteFailure) -> None:
    """Book a failed call, and then give the request up, back off, or halt."""
    note, tokens = _note(failure), failure.billed_tokens
    # A failure that cost nothing, such as a rate limit, is not the request's fault.
    _book_failure(leased, JudgeCall.State.FAILED, tokens, note, is_attempt=tokens != 0)
    if failure.is_about_request:
        JudgeRequest.objects.filter(pk=leased.request.pk).update(attempts=MOST_ATTEMPTS)
    elif failure.is_temporary:
        pause = min(_FIRST_WAIT * 4 ** min(run.setbacks, 9), _LONGEST_WAIT)
        asked = timedelta(seconds=min(failure.retry_after or 0, timedelta(days=1).total_seconds()))
        due_at = timezone.now() + max(pause, asked)
        # The person's other runs would meet the same failure.
        sooner = running().filter(owner=run.owner_id, due_at__lt=due_at)
        sooner.update(due_at=due_at, setbacks=run.setbacks + 1, note=note)
    else:
        _halt(run, note)


def _book_failure(
    leased: Lease, state: JudgeCall.State, tokens: int | None, note: str, is_attempt: bool
) -> None:
    attempts = F("attempts") if is_attempt else leased.request.attempts
    with writing_for(leased.call.owner_id):
        budget.settle(leased.call, state, tokens)
        JudgeRequest.objects.filter(pk=leased.request.pk).update(attempts=attempts, failure=note)


def _halt_if_wasteful(run: JudgeRun) -> None:
    paid = JudgeCall.objects.filter(run=run.pk, tokens__gt=0, started_at__gte=run.created_at)
    states = list(paid.values_list("state", flat=True)[:_MOST_WASTED_CALLS])
    if states.count(JudgeCall.State.FAILED) == _MOST_WASTED_CALLS:
        _halt(run, f"{len(states)} calls in a row gave no usable answer. Try another model.")


def _halt(run: JudgeRun, note: str) -> None:
    """End all of the person's runs, and start none unasked."""
    with writing_for(run.owner_id):
        if _itself(run).exists():
            running().filter(owner=run.owner_id).update(state=State.FAILED, note=note)
            JudgeConsent.objects.filter(owner=run.owner_id).update(is_halted=True)


def _note(error: Exception) -> str:
    return _storable(str(error))[:_LONGEST_NOTE]


def _storable(text: str) -> str:
    """Return the text without what a database refuses: NUL, and half a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()
