"""What a worker sees to before it takes its first task: schedules, and work that was missed."""

import logging
from collections.abc import Callable

from aim_site.home import aim_home, setup_lock
from conversations.actions.uploads import resume_uploads

logger = logging.getLogger(__name__)

# Each runs at every start and restart of every worker, perhaps while another worker is busy.
# So each is quick and safe to repeat: it keeps a schedule or enqueues a task, and does no more.
AT_START: list[Callable[[], object]] = [
    resume_uploads,
]


def take_up_duties() -> None:
    # Workers that start together must not each add the same schedule.
    with setup_lock(aim_home()):
        for duty in AT_START:
            try:
                duty()
            except Exception:
                logger.exception("%s failed, and the worker starts without it", duty.__name__)
