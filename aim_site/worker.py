"""The django-q2 cluster, in a child that lives exactly as long as its standard input is open.

However the server ends, even by `kill -9`, that pipe closes, so no process is left behind.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from aim_site.bootstrap import start_django

# Seconds that a running task gets to finish. Tasks are safe to interrupt and are run again.
_GRACE = 1.5


@contextmanager
def running_worker() -> Iterator[None]:
    # -P keeps the working folder off the import path. In a session of its own, the child
    # does not get the terminal's Ctrl-C, and can end its whole process group.
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        # uvicorn raises the signal again once it has stopped, which must unwind to here.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        yield
    finally:
        child.communicate()


def main() -> None:
    start_django()
    from django.db import connections
    from django_q.cluster import Cluster

    from aim_site.duties import take_up_duties

    take_up_duties()
    connections.close_all()
    cluster = Cluster()
    cluster.start()
    sys.stdin.buffer.read()
    stopping = Thread(target=cluster.stop, daemon=True)
    stopping.start()
    stopping.join(_GRACE)
    if stopping.is_alive() and hasattr(os, "killpg"):
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
