"""The django-q2 schedules: one for each stage, and a planner that updates their times.

Due times are kept in our own tables, because they differ by project. A stage's schedule is set to
the earliest of them. Its task checks again what is due, so firing early or twice does no harm.
"""

import logging
import math
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from conversations.runtime.tasks import enqueue, keep_schedule
from pipeline.memory.files import write_files
from pipeline.models import Clock, Stage, Waterfall
from pipeline.waterfall import config
from pipeline.waterfall.items import waterfalls
from pipeline.waterfall.run import due_at, run_due, stop_waiting

logger = logging.getLogger(__name__)

# The largest value that the schedule's field holds on PostgreSQL. The planner sets the real time.
_MOST_MINUTES = 32_767
_FIRST_DAY = timedelta(days=1)


def install_schedules() -> None:
    keep_schedule("Waterfall: planner", plan, minutes=1)
    # Planning looks at every project and may write files, which must not delay the start.
    for stage in Stage:
        _set_schedule(stage, config.current(), None)
    enqueue(plan)


def plan() -> None:
    """Set each stage's next run from current projects and settings, and write overdue files."""
    common = config.current()
    now = timezone.now()
    earliest = {stage: now + common.interval(stage) for stage in Stage}
    for waterfall in waterfalls().prefetch_related("clocks"):
        if _is_importing_history(waterfall):
            _restart_first_pass(waterfall)
        own = config.config_of(waterfall, common)
        for clock in waterfall.clocks.all():
            stage = Stage(clock.stage)
            earliest[stage] = min(earliest[stage], due_at(waterfall, clock, own))
        if waterfall.files_due:
            write_files(waterfall)
    for stage, at in earliest.items():
        _set_schedule(stage, common, at)


def fire(stage: int, waterfall_id: int | None = None) -> None:
    """Run what is due up to this stage. This is the scheduled task.

    A failure in one waterfall does not hold up the others.
    """
    chosen = waterfalls() if waterfall_id is None else Waterfall.objects.filter(pk=waterfall_id)
    for waterfall in chosen:
        try:
            list(run_due(waterfall, Stage(stage)))
        except Exception:
            logger.exception("Waterfall %s could not run", waterfall.pk)
    plan()


def request_run(waterfall: Waterfall, stages: Iterable[Stage], without_judge: bool = False) -> None:
    """Ask the worker to run these stages now. If the task is lost, the schedules run them."""
    stages = list(stages)
    if without_judge:
        stop_waiting(waterfall, stages)
    waterfall.clocks.filter(stage__in=stages).update(requested=True)
    transaction.on_commit(lambda: enqueue(fire, max(stages).value, waterfall.pk))


def _set_schedule(stage: Stage, common: config.Config, next_run: datetime | None) -> None:
    minutes = min(math.ceil(common.interval(stage) / timedelta(minutes=1)), _MOST_MINUTES)
    keep_schedule(
        f"Waterfall: {stage.label}", fire, stage.value, minutes=minutes, next_run=next_run
    )


def _is_importing_history(waterfall: Waterfall) -> bool:
    """Return whether a waterfall is under a day old and most of its chats are not harvested.

    A newcomer often tries one chat first, and imports their history a little later.
    """
    if timezone.now() - waterfall.created_at > _FIRST_DAY:
        return False
    unread = waterfall.conversations.filter(harvest=None).count()
    has_failed = any(clock.failures for clock in waterfall.clocks.all())
    return not has_failed and 2 * unread > waterfall.conversations.count()


def _restart_first_pass(waterfall: Waterfall) -> None:
    Waterfall.objects.filter(pk=waterfall.pk).update(first_pass=True)
    Clock.objects.filter(waterfall=waterfall, stage=Stage.HARVESTER).update(requested=True)
    waterfall.refresh_from_db()
