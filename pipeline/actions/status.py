"""How each stage of a waterfall stands."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count

from pipeline.actions.running import due_at
from pipeline.models import Clock, Stage, Waterfall
from pipeline.stages.harvester import with_new_messages
from pipeline.storage.config import Config


@dataclass(frozen=True, slots=True)
class Status:
    stage: Stage
    clock: Clock
    waiting: int
    hours: float
    next_run: datetime


def status_of(waterfall: Waterfall, config: Config) -> list[Status]:
    made = waterfall.items.waiting().order_by().values_list("stage").annotate(Count("id"))
    waiting = {stage + 1: count for stage, count in made}
    waiting[Stage.HARVESTER] = with_new_messages(waterfall).count()
    return [
        Status(
            stage := Stage(clock.stage),
            clock,
            waiting.get(stage, 0),
            config.interval(stage) / timedelta(hours=1),
            due_at(waterfall, clock, config),
        )
        for clock in waterfall.clocks.all()
    ]
