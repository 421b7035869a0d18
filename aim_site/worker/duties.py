"""What a worker does before its first task: set up schedules, and queue work that was missed."""

import logging
from collections.abc import Callable

from aim_site.workspaces import queue_secret_cleanup
from conversations.judge.tasks import resume_judge
from conversations.runtime.locks import lock
from conversations.search.refill import queue_refill
from conversations.upkeep.repair import schedule_repairs
from conversations.upkeep.tallies import schedule_tallies
from conversations.upkeep.usage import queue_missing_usage
from pipeline.engrams.receivers import resume_engrams
from pipeline.exchange.remotes import keep_sync_schedules
from pipeline.waterfall.schedules import install_schedules

logger = logging.getLogger(__name__)

# Each runs whenever a worker or `aim web` starts, perhaps while another worker is busy.
# So each must be quick and safe to repeat: it only saves a schedule or queues a task.
AT_START: list[Callable[[], object]] = [
    resume_engrams,
    schedule_repairs,
    queue_secret_cleanup,
    install_schedules,
    keep_sync_schedules,
    resume_judge,
    queue_refill,
    queue_missing_usage,
    schedule_tallies,
]


def take_up_duties() -> None:
    # Workers that start together must not each add the same schedule.
    with lock("duties"):
        for duty in AT_START:
            try:
                duty()
            except Exception:
                logger.exception("%s failed, and the worker starts without it", duty.__name__)
