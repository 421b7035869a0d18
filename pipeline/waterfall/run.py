"""Run a waterfall's stages, when they are due or on request, and report their status."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, F
from django.utils import timezone

from conversations.errors import Refusal
from conversations.redaction import without_secrets
from conversations.runtime.transactions import writing_for
from pipeline.memory.files import queue_files
from pipeline.models import Clock, Run, Stage, Waterfall
from pipeline.waterfall.config import Config, config_of
from pipeline.waterfall.items import input_of
from pipeline.waterfall.questions import awaited, open_questions
from pipeline.waterfall.stages import (
    Tally,
    archivist,
    consolidator,
    harvester,
    held_for_judge,
    proposer,
    refiner,
    unread,
)

logger = logging.getLogger(__name__)

STAGES: dict[Stage, Callable[[Waterfall, Config], Tally]] = {
    Stage.HARVESTER: harvester,
    Stage.PROPOSER: proposer,
    Stage.REFINER: refiner,
    Stage.CONSOLIDATOR: consolidator,
    Stage.ARCHIVIST: archivist,
}
_FIRST_RETRY = timedelta(minutes=2)
_RUNS_KEPT = 200


def due_at(waterfall: Waterfall, clock: Clock, config: Config) -> datetime:
    """Return when a stage should next run. After a failure it is retried with growing delays."""
    stage = Stage(clock.stage)
    now = timezone.now()
    # A last run in the future means that the system clock was set back. Don't wait for it.
    if clock.ran_at is None or clock.requested or clock.ran_at > now + _FIRST_RETRY:
        return now
    if clock.failures:
        wait = _FIRST_RETRY * (1 << min(clock.failures - 1, 16))
        return clock.ran_at + min(wait, config.interval(stage))
    if stage is Stage.PROPOSER and open_questions(waterfall).exists():
        return clock.ran_at + config.interval(stage) if awaited(waterfall) else now
    if waterfall.first_pass and stage > Stage.HARVESTER and input_of(waterfall, stage).exists():
        return now
    return clock.ran_at + config.interval(stage)


def run_due(waterfall: Waterfall, last: Stage = Stage.ARCHIVIST) -> Iterator[tuple[Stage, Tally]]:
    """Run the stages up to `last` that are due, in order, so that each gets its input first."""
    config = config_of(waterfall)
    for stage in Stage:
        clock = waterfall.clocks.get(stage=stage)
        is_wanted = stage <= last or waterfall.first_pass
        if is_wanted and due_at(waterfall, clock, config) <= timezone.now():
            yield stage, run_stage(waterfall, stage, config)


def run_now(waterfall: Waterfall, stages: Iterable[Stage]) -> Iterator[tuple[Stage, Tally]]:
    config = config_of(waterfall)
    for stage in stages:
        yield stage, run_stage(waterfall, stage, config)


def run_stage(waterfall: Waterfall, stage: Stage, config: Config) -> Tally:
    """Run one stage, and record a failure instead of raising it.

    The run's time is recorded last, so a run that is killed stays due.
    """
    started_at = timezone.now()
    began = time.monotonic()
    try:
        tally = STAGES[stage](waterfall, config)
    except Exception as error:
        tally = Tally(failures=[("", error)])
    for where, failure in tally.failures:
        logger.error("%sthe %s failed", where, stage.label, exc_info=failure)
    _record(waterfall, stage, tally, started_at, time.monotonic() - began)
    if stage is Stage.ARCHIVIST:
        if awaited(waterfall):
            # What the answer settles has missed this run, so it need not wait for the next.
            Waterfall.objects.filter(pk=waterfall.pk).update(first_pass=True)
        queue_files(waterfall)  # also rewrites a deleted file, and applies a new budget
    return tally


def error_of(tally: Tally) -> str:
    """Return a run's failures as a short message, or "" if there were none."""
    sentences = [f"{where}{_cause(error)}" for where, error in tally.failures]
    more = [f"And {len(sentences) - 3} more."] if len(sentences) > 3 else []
    return " ".join([*sentences[:3], *more])


def _cause(error: Exception) -> str:
    text = str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"
    text = without_secrets(text)[:300]
    text = text.replace("\0", "").encode(errors="replace").decode()
    return text.rstrip(".") + "."


def _record(
    waterfall: Waterfall, stage: Stage, tally: Tally, started_at: datetime, seconds: float
) -> None:
    """Update the stage's clock, and log the run if it did any work or failed."""
    with writing_for(waterfall.owner_id):
        still_exists = waterfall.clocks.filter(stage=stage).update(
            ran_at=started_at,
            requested=False,
            without_judge=False,
            failures=F("failures") + 1 if tally.failures else 0,
            error=error_of(tally),
        )
        if still_exists and (tally.consumed or tally.failures):
            waterfall.runs.create(
                stage=stage,
                started_at=started_at,
                seconds=round(seconds, 2),
                consumed=tally.consumed,
                produced=tally.produced,
                failure=type(tally.failures[0][1]).__name__[:100] if tally.failures else "",
            )
            Run.objects.filter(pk__in=waterfall.runs.values("pk")[_RUNS_KEPT:]).delete()


@dataclass(frozen=True, slots=True)
class Wait:
    """How many chats or questions a stage holds back until the judge answers."""

    count: int
    sentence: str


def wait_of(waterfall: Waterfall, stage: Stage) -> Wait | None:
    if stage is Stage.HARVESTER and (count := held_for_judge(waterfall).count()):
        chats = "1 chat waits" if count == 1 else f"{count:,} chats wait"
        return Wait(count, f"{chats} for the judge.")
    if stage is Stage.PROPOSER and (ids := awaited(waterfall)):
        requests = f"request{'s' * (len(ids) > 1)} {', '.join(map(str, ids))}"
        return Wait(len(ids), f"It waits for the judge's answer to {requests}.")
    return None


def stop_waiting(waterfall: Waterfall, stages: Iterable[Stage]) -> None:
    """Have the next run of these stages go on without the judge's answers that are missing."""
    waterfall.clocks.filter(stage__in=list(stages)).update(without_judge=True)


@dataclass(frozen=True, slots=True)
class StageStatus:
    stage: Stage
    clock: Clock
    waiting: int
    hours: float
    next_run: datetime
    wait: Wait | None


def status_of(waterfall: Waterfall, config: Config) -> list[StageStatus]:
    """Return each stage's clock, the number of its waiting items, and its next run."""
    made = waterfall.items.waiting().order_by().values_list("stage").annotate(Count("id"))
    waiting = {stage + 1: count for stage, count in made}
    waiting[Stage.HARVESTER] = unread(waterfall).count()
    return [
        StageStatus(
            Stage(clock.stage),
            clock,
            waiting.get(clock.stage, 0),
            config.interval(Stage(clock.stage)) / timedelta(hours=1),
            due_at(waterfall, clock, config),
            wait_of(waterfall, Stage(clock.stage)),
        )
        for clock in waterfall.clocks.all()
    ]
