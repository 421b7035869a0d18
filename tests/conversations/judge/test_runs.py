"""Runs against a stand-in for the model: what is sent, what it costs, and how they end."""

import json
from datetime import timedelta
from threading import Event

import pytest
from django.contrib.auth.models import User
from django.db import OperationalError, connection
from django.utils import timezone
from django_q.models import Failure, Schedule

from aim_site.worker import queue
from conversations.detect.judge.check import BrokenAnswer
from conversations.errors import Refusal
from conversations.judge import budget, requests, steps
from conversations.judge.consent import NoConsent, change_terms, stop_runs, withdraw_consent
from conversations.judge.leases import answer_from_chat, lease_to_chat
from conversations.judge.recipients import Api, recipient_for, set_endpoint
from conversations.judge.requests import Outdated, pending
from conversations.judge.routes.route import Reply, RouteFailure, Stopped
from conversations.judge.runs import QUIET, start_run
from conversations.judge.status import preview_of, standing_of
from conversations.judge.tasks import advance_next, look_for_work, queue_run, turn_on
from conversations.models import Conversation, JudgeCall, JudgeRequest, JudgeRun, Project
from conversations.projects.projects import merge_projects
from conversations.runtime.tasks import Lane, is_idle, queued
from conversations.upkeep.delete import delete_conversation
from tests.judged import SUBTLE, WHOLE
from tests.reading import jsonl
from tests.stories import claude_code, claude_rows, cursor, story

pytestmark = pytest.mark.usefixtures("judge_on")
DAY = timedelta(days=1)


def work():
    """Do all that the worker would do now."""
    look_for_work()
    for _ in range(100):
        if not advance_next():
            return
    raise AssertionError("the runs never end")


def judged():
    return set(JudgeRequest.objects.filter(state="answered").values_list("conversation", flat=True))


def latest():
    return JudgeRun.objects.first()


def everything():
    return Conversation.objects.all()


def dated_now(steps):
    rows = claude_rows(steps, session="live")
    return jsonl(*(row | {"timestamp": timezone.now().isoformat()} for row in rows))


@pytest.fixture
def chat(bring_chat):
    return bring_chat("alpha")


def test_a_run_sends_just_what_the_preview_showed_and_books_the_reported_cost(owner, chat, model):
    shown = preview_of(everything(), overhead=0)
    assert not JudgeRequest.objects.exists()
    start_run(owner, chat)
    work()
    assert model.prompts == shown.texts and shown.conversation == chat
    assert chat.spans.filter(found_by="judge").count() == 3
    assert (latest().state, latest().chats_done, budget.spent_today(owner)) == ("done", 1, 2000)
    start_run(owner, chat)
    work()
    assert len(model.prompts) == 1 and JudgeRequest.objects.get().reply == ""


def test_history_waits_until_asked_and_is_then_read_newest_first(owner, bring_chat, model, clock):
    chats = [bring_chat(name) for name in ("middle", "newest", "oldest")]
    for each, days in zip(chats, (20, 10, 30), strict=True):
        everything().filter(pk=each.pk).update(active_at=timezone.now() - days * DAY)
    clock.shift(DAY)
    work()
    start_run(owner)
    assert not model.prompts and not JudgeRequest.objects.exists()
    clock.shift(1)
    bring_chat("imported-later")
    work()
    order = [prompt.rpartition("Explain ")[2].split()[0] for prompt in model.prompts]
    assert order == ["newest", "middle", "oldest"]


def test_a_run_keeps_to_its_project_and_its_owner(owner, outsider, bring_chat):
    wanted = bring_chat("alpha")
    bring_chat("beta", project="other")
    theirs = bring_chat("gamma", user=outsider)
    start_run(owner, project=wanted.project)
    work()
    assert judged() == {wanted.pk}
    with pytest.raises(NoConsent):
        start_run(outsider)
    with pytest.raises(Refusal):
        start_run(owner, theirs)


def test_a_new_chat_is_judged_once_it_has_gone_quiet(bring, model, clock):
    for turns in (7, 8, 9):
        clock.shift(QUIET - timedelta(seconds=5))
        work()
        bring(dated_now(SUBTLE[:turns]))
    assert not model.prompts
    for _ in range(2):
        clock.shift(QUIET)
        work()
    assert len(model.prompts) == 1 and [run.kind for run in JudgeRun.objects.all()] == ["new"]


def test_a_chat_without_dates_is_new_only_once_it_has_grown(bring, model, clock):
    bring(cursor(SUBTLE[:7]))
    clock.shift(2 * QUIET)
    work()
    assert not model.prompts
    bring(cursor(SUBTLE))
    clock.shift(2 * QUIET)
    work()
    assert len(model.prompts) == 1


def test_new_chats_can_be_left_alone_and_a_stopped_run_stays_stopped(owner, bring, model, clock):
    bring(dated_now(SUBTLE))
    clock.shift(2 * QUIET)
    look_for_work()
    assert stop_runs(JudgeRun.objects.all()) == 1
    work()
    change_terms(owner, None, judges_new=False)
    clock.shift(1)
    bring(dated_now([*SUBTLE, *story("Go on")]))
    clock.shift(2 * QUIET)
    work()
    assert not model.prompts


def test_a_run_does_not_follow_a_chat_that_keeps_growing(owner, bring, model):
    def grow(_):
        bring(claude_code([*SUBTLE, *story("One more thing")]))
        return WHOLE

    model.script = [grow]
    start_run(owner, bring(claude_code(SUBTLE)).conversation)
    work()
    assert len(model.prompts) == 1 and latest().state == "done"


def test_the_budget_holds_at_every_moment_and_history_leaves_half_of_later_days(
    owner, bring_chat, model, clock
):
    def note_spending(_):
        peaks.append(budget.spent_today(owner))
        return Reply(WHOLE, "m", 1000, 8000)

    peaks, model.script = [], [note_spending] * 9
    for number in range(6):
        bring_chat(f"chat{number}")
    change_terms(owner, 30_000)
    start_run(owner)
    work()
    assert len(judged()) == 3 and 27_000 < max(peaks) <= 30_000
    assert latest().is_waiting and "3,000 are left" in latest().note
    clock.shift(DAY)
    work()
    assert len(judged()) == 5 and "Half" in latest().note
    change_terms(owner, 90_000)
    work()
    assert (len(judged()), latest().state, latest().chats_done) == (6, "done", 6)


def test_a_route_that_overshoots_has_more_reserved_next_time(owner, bring_chat, model):
    model.script = [Reply(WHOLE, "m", 1000, 24_000)]
    bring_chat("alpha"), bring_chat("beta")
    change_terms(owner, 45_000)
    start_run(owner)
    work()
    assert len(model.prompts) == 1 and budget.spent_today(owner) == 25_000


def test_spending_survives_deleting_the_chat(owner, chat, model):
    model.script = [Reply(WHOLE, "m")]
    start_run(owner, chat)
    work()
    spent = budget.spent_today(owner)
    assert len(model.prompts[0]) / 6 < spent < budget.MOST_OUTPUT_TOKENS
    delete_conversation(chat)
    withdraw_consent(owner)
    assert budget.spent_today(owner) == spent


def test_a_request_larger_than_the_whole_budget_says_so(owner, chat, model):
    change_terms(owner, 5000)
    start_run(owner)
    work()
    assert "more than the whole daily budget of 5,000" in budget.given_up(everything())[0].failure
    assert not model.prompts and latest().state == "done"


@pytest.mark.slow
@pytest.mark.parametrize("broken", ["", "{not json", "nul \0 and \ud800"])
def test_broken_answers_are_paid_for_and_given_up_until_asked_again(owner, chat, model, broken):
    model.script = [broken] * 3
    for _ in range(2):
        start_run(owner)
        work()
    assert [call.state for call in JudgeCall.objects.all()] == ["failed"] * 3
    assert budget.spent_today(owner) == 6000 and budget.given_up(everything()).count() == 1
    start_run(owner, chat)
    work()
    assert judged() == {chat.pk}


def test_a_model_that_never_answers_usably_is_not_paid_all_day(owner, bring_chat, model):
    model.script = ["I cannot."] * 20
    for number in range(4):
        bring_chat(f"chat{number}")
    start_run(owner)
    work()
    assert (len(model.prompts), latest().state) == (6, "failed")


def test_temporary_failures_lengthen_the_wait_and_cost_no_attempt(owner, chat, model, clock):
    busy = RouteFailure("It is busy.", is_temporary=True)
    model.script = [busy, busy, busy, RouteFailure("Later.", is_temporary=True, retry_after=5000)]
    start_run(owner, chat)
    waits = []
    for _ in range(4):
        work()
        waits.append((latest().due_at - timezone.now()).total_seconds())
        clock.shift(waits[-1])
    assert waits == [10, 40, 160, 5000] and budget.spent_today(owner) == 0
    work()
    assert judged() == {chat.pk}


def test_hangs_are_booked_in_full_and_given_up(owner, chat, model, clock):
    model.script = [RouteFailure("No answer.", billed_tokens=None, is_temporary=True)] * 9
    start_run(owner, chat)
    for _ in range(5):
        work()
        clock.shift(600)
    assert len(model.prompts) == 3 and budget.spent_today(owner) > 3 * budget.MOST_OUTPUT_TOKENS
    assert budget.given_up(everything())[0].failure == "No answer."


def test_a_refused_request_does_not_hold_up_the_rest(owner, bring_chat, model):
    model.script = [RouteFailure("Refused.", billed_tokens=70, is_about_request=True)]
    bring_chat("alpha"), bring_chat("beta")
    start_run(owner)
    work()
    assert (len(model.prompts), len(judged()), budget.spent_today(owner)) == (2, 1, 2070)


def test_a_permanent_failure_halts_everything_until_the_person_asks(owner, bring, model, clock):
    model.script = [RouteFailure("The key is wrong.")]
    chat = bring(dated_now(SUBTLE)).conversation
    for _ in range(2):
        clock.shift(DAY)
        work()
    assert len(model.prompts) == 1 and "The key is wrong." in standing_of(owner).problem
    start_run(owner, chat)
    work()
    assert judged() == {chat.pk} and not standing_of(owner).problem


ENDINGS = {
    "stop": lambda owner, chat: stop_runs(JudgeRun.objects.all()),
    "turn off": lambda owner, chat: withdraw_consent(owner),
    "choose another": lambda owner, chat: turn_on(owner, recipient_for(owner, "chat")),
    "deactivate": lambda owner, chat: User.objects.update(is_active=False),
    "delete": lambda owner, chat: delete_conversation(chat),
    "project off": lambda owner, chat: Project.objects.update(mode="off"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_sending_ends_also_in_the_middle_of_a_call(owner, chat, model, ending):
    def hang(should_stop):
        stops.append(should_stop())
        ENDINGS[ending](owner, chat)
        stops.append(should_stop())
        return Stopped()

    stops, model.script = [], [hang]
    start_run(owner)
    work()
    assert stops == [False, True] and len(model.prompts) == 1 and not latest().is_running
    call = JudgeCall.objects.get()
    assert (call.state, call.tokens) == ("interrupted", call.most_tokens)


def test_a_worker_that_shuts_down_ends_its_call_but_not_the_run(owner, chat, model, monkeypatch):
    def hang(should_stop):
        steps.shutdown.set()
        return Stopped() if should_stop() else WHOLE

    monkeypatch.setattr(steps, "shutdown", Event())
    model.script = [hang]
    start_run(owner, chat)
    while not model.prompts:
        advance_next()
    assert latest().is_running and not judged() and JudgeRequest.objects.get().attempts == 0


def test_an_answer_for_a_chat_that_was_just_deleted_is_only_booked(owner, chat, model):
    model.script = [lambda _: (delete_conversation(chat), WHOLE)[1]]
    start_run(owner)
    work()
    assert (latest().state, budget.spent_today(owner)) == ("done", 2000)


def test_a_changed_endpoint_needs_new_consent(owner, chat, model):
    start_run(owner)
    set_endpoint(owner, Api.OPENAI, "stand-in", "http://127.0.0.1:10/v1", None)
    work()
    assert not model.prompts and "recipient has changed" in latest().note


def test_a_reply_that_could_not_be_stored_is_not_paid_for_again(owner, chat, model, monkeypatch):
    def locked(*_):
        raise OperationalError

    start_run(owner, chat)
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(steps, "take_answer", locked)
        work()
    work()
    assert judged() == {chat.pk} and len(model.prompts) == 1


def test_two_runs_never_send_the_same_request(owner, chat, model):
    def meanwhile(_):
        start_run(owner, chat)
        work()
        return WHOLE

    model.script = [meanwhile]
    start_run(owner)
    work()
    assert len(model.prompts) == 1


@pytest.mark.django_db(transaction=True)
def test_a_run_is_a_task_in_its_own_lane_and_holds_no_transaction(owner, chat, model):
    model.script = [lambda _: json.dumps({"episodes": [], "goal": str(connection.in_atomic_block)})]
    while queue.run_next():
        pass
    for _ in range(5):
        queue_run(owner, chat)
    assert is_idle() and not queue.run_next() and queued(Lane.JUDGE).count() == 2
    while queue.run_next(Lane.JUDGE):
        pass
    assert JudgeRequest.objects.get().answer["goal"] == "False" and not Failure.objects.exists()
    assert Schedule.objects.filter(name="judge").exists()
    withdraw_consent(owner)
    look_for_work()
    assert not Schedule.objects.filter(name="judge").exists()


def test_an_agent_in_a_chat_leases_requests_against_the_same_budget(owner, bring_chat, clock):
    bring_chat("alpha"), bring_chat("beta"), bring_chat("gamma")
    with pytest.raises(NoConsent):
        lease_to_chat(owner, everything())
    turn_on(owner, recipient_for(owner, "chat"), daily_budget=25_000)
    with pytest.raises(Refusal, match="/aim-judge"):
        start_run(owner)
    first, second = (lease_to_chat(owner, everything()) for _ in range(2))
    assert first.request != second.request
    with pytest.raises(budget.BudgetSpent):
        lease_to_chat(owner, everything())
    with pytest.raises(Outdated, match="not handed out"):
        answer_from_chat(owner, pending(everything()).last().pk, WHOLE)
    with pytest.raises(BrokenAnswer):
        answer_from_chat(owner, first.request.pk, "Sorry.")
    assert answer_from_chat(owner, first.request.pk, WHOLE).state == "answered"
    clock.shift(budget.LEASE + timedelta(seconds=1))
    assert lease_to_chat(owner, everything()).request == second.request


def test_a_request_that_is_replaced_in_mid_call_is_not_paid_for_again(owner, bring, model):
    def grow_and_plan(_):
        bring(claude_code([*SUBTLE, *story("One more thing")]))
        pending(everything())
        return WHOLE

    model.script = [grow_and_plan]
    start_run(owner, bring(claude_code(SUBTLE)).conversation)
    work()
    first, rest = model.prompts
    assert "Accounting" in first and "Accounting" not in rest and "One more thing" in rest


def test_a_replacement_waits_while_the_reply_before_it_is_being_checked(bring):
    bring(claude_code(SUBTLE))
    pending(everything()).update(reply=WHOLE)
    bring(claude_code([*SUBTLE, *story("One more thing")]))
    assert pending(everything()) and not budget.sendable(everything())


@pytest.mark.parametrize("is_planned", [False, True])
def test_a_chat_that_cannot_be_outlined_holds_up_no_other(
    owner, bring_chat, monkeypatch, is_planned
):
    sound, odd = bring_chat("sound"), bring_chat("odd")
    if is_planned:
        pending(everything())
    write = requests.request_text

    def failing(timeline, *rest):
        if "odd" in timeline.typed(len(timeline.exchanges) - 1):
            raise IndexError
        return write(timeline, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(requests, "request_text", failing)
        start_run(owner)
        work()
    assert (judged(), latest().state, standing_of(owner).problem) == ({sound.pk}, "done", "")
    assert [each.conversation for each in budget.given_up(everything())] == [odd]

    start_run(owner, odd)
    work()
    assert judged() == {sound.pk, odd.pk}


@pytest.mark.parametrize("into", ["shop", "site"])
def test_a_history_run_outlives_a_merge_and_sends_only_what_was_asked_for(owner, bring_chat, into):
    asked, other = bring_chat("asked"), bring_chat("other", project="site")
    start_run(owner, project=asked.project)
    merge_projects(owner, [asked.project, other.project], into)
    work()
    assert (judged(), latest().state) == ({asked.pk}, "done")


def test_ticked_conversations_are_judged_in_one_run_after_a_question(page, bring_chat):
    one, two, _ = map(bring_chat, ["one", "two", "other"])
    ticked = {"action": "judge", "conversation": [one.pk, two.pk]}
    assert "Judge 2 conversations?" in page.post("/", ticked).text
    assert not JudgeRun.objects.exists()
    for _ in range(2):
        page.post("/", ticked | {"confirmed": "yes"})
    work()
    assert (judged(), JudgeRun.objects.get().state) == ({one.pk, two.pk}, "done")
    assert "judged already" in page.post("/", ticked).text
