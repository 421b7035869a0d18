"""The judge in the background: a schedule that looks for work, and a task in a lane of its own."""

import time
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Min
from django.utils import timezone

from conversations.judge.consent import give_consent
from conversations.judge.recipients import Recipient
from conversations.judge.runs import Kind, running, start_run, start_runs_for_new_chats
from conversations.judge.steps import advance, holding
from conversations.models import Conversation, JudgeConsent, JudgeRun, Project
from conversations.runtime import tasks
from conversations.runtime.tasks import Lane
from conversations.runtime.transactions import one_at_a_time, paced

_SCHEDULE = "judge"
# The task then hands over to a new one, well within django-q2's timeout.
_SHIFT = timedelta(minutes=30)
# A run that is due within this time is waited for. It spans the pause between two looks.
_SOON = timedelta(minutes=1)


def turn_on(
    user: User, recipient: Recipient, daily_budget: int | None = None, judges_new: bool = True
) -> JudgeConsent:
    """Record the person's consent, and have the worker look out for their runs."""
    consent = give_consent(user, recipient, daily_budget, judges_new)
    resume_judge()
    return consent


def queue_run(
    user: User,
    conversation: Conversation | None = None,
    project: Project | None = None,
    chosen: list[int] | None = None,
) -> JudgeRun:
    """Start a run, and leave it to the worker."""
    run = start_run(user, conversation, project, chosen)
    _wake()
    return run


def resume_judge() -> None:
    """Look for work now, and then every minute, but only while someone has the judge on."""
    # Under this lock, a consent that is given meanwhile cannot lose its schedule.
    with one_at_a_time("schedules"):
        if _is_wanted():
            tasks.keep_schedule(_SCHEDULE, look_for_work, minutes=1, next_run=timezone.now())
        else:
            tasks.drop_schedule(_SCHEDULE)


def _is_wanted() -> bool:
    return JudgeConsent.objects.exclude(route=JudgeConsent.Route.CHAT).exists()


def look_for_work() -> None:
    """Start the runs for chats that went quiet, and take up those that waited or were killed."""
    if not _is_wanted():
        resume_judge()
    start_runs_for_new_chats()
    for id in running().filter(due_at__lte=timezone.now() + _SOON).values_list("id", flat=True):
        with holding(id) as is_free:
            if is_free:
                _wake()
                return


def _wake() -> None:
    # One task may be just ending, so a second waits behind it. More would find nothing to do.
    if tasks.queued(Lane.JUDGE).count() < 2:
        tasks.enqueue(work_on_runs, lane=Lane.JUDGE)


def work_on_runs() -> None:
    """Advance the runs that are due, until none is."""
    end = time.monotonic() + _SHIFT.total_seconds()
    for _ in paced(iter(tasks.shutdown.is_set, True)):
        if time.monotonic() > end:
            _wake()
            return
        if not advance_next() and not _await_due_run():
            return


def advance_next() -> bool:
    """Take one step of the most urgent run that nobody else holds. Return whether there was one."""
    due = running().filter(due_at__lte=timezone.now()).select_related("owner").order_by("due_at")
    for found in sorted(due, key=lambda run: Kind.values.index(run.kind)):
        with holding(found.pk) as is_mine:
            if is_mine and (run := due.filter(pk=found.pk).first()):
                advance(run)
                return True
    return False


def _await_due_run() -> bool:
    """Pause for a moment if a run will soon be due. Return whether one will."""
    now = timezone.now()
    soonest = running().filter(due_at__range=(now, now + _SOON)).aggregate(at=Min("due_at"))["at"]
    if soonest:
        time.sleep(min(1.0, (soonest - now).total_seconds()))
    return soonest is not None
