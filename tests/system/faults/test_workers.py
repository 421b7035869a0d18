"""Workers that die, freeze, or only take long."""

import os
import signal
import time

from tests.serving import eventually, living
from tests.system.faults.chats import assert_stored_once, chat, zipped
from tests.system.faults.rig import PATIENCE, worker_of

NOTICE = "Background work is not running"
# The messages are written by then, and the transaction is open.
MIDWAY = "import_files", 'INSERT INTO "conversations_span"'


def test_aim_serve_replaces_a_dead_or_frozen_worker_but_not_a_slow_one(rig):
    server = rig.start("serve")
    assert NOTICE not in rig.get("/").text
    eventually(lambda: rig.count("django_q_schedule"))
    rig.settle()

    rig.kill(worker_of(server))
    rig.trap(*MIDWAY)
    rig.upload("a.zip", zipped("alpha"))
    slow = rig.held()
    time.sleep(PATIENCE + 1.5)
    assert worker_of(server) == slow and NOTICE not in rig.get("/review/").text
    rig.release()
    rig.settle()
    assert_stored_once(rig, "alpha")

    rig.trap(*MIDWAY)
    rig.upload("b.zip", zipped("bravo"))
    rig.kill(rig.held())
    rig.settle()
    assert_stored_once(rig, "bravo")

    os.kill(frozen := worker_of(server), signal.SIGSTOP)
    eventually(lambda: frozen not in living())
    rig.upload("c.zip", zipped("charlie"))
    rig.settle()
    assert_stored_once(rig, "charlie")
    assert rig.log.read_text().count("Starting another") == 3


def test_a_second_worker_takes_over_the_task_and_the_watching_of_a_killed_one(rig):
    rig.start("web")
    assert NOTICE in rig.get("/").text
    rig.trap(*MIDWAY)
    rig.upload("a.zip", zipped("alpha"))
    first = rig.start("worker")
    assert rig.held() == worker_of(first)
    second = rig.start("worker")
    rig.kill(first.pid)
    (rig.home / "inbox/b.jsonl").write_bytes(chat("bravo"))
    eventually(lambda: rig.count("conversations_conversation") == 2)
    rig.settle()
    for name in ("alpha", "bravo"):
        assert_stored_once(rig, name)
    assert NOTICE not in rig.get("/").text
    rig.kill(second.pid)
    assert NOTICE in rig.get("/").text
