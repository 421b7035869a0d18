"""`aim import` of enough files for it to use helper processes."""

import os
import subprocess

import pytest

from tests.conftest import AIM
from tests.serving import eventually, family, living
from tests.stories import EUREKA, EVERYTHING, OPENING, claude_code, jsonl, story

pytestmark = pytest.mark.slow

COUNT = 90
needs_two_cores = pytest.mark.skipif(os.cpu_count() < 2, reason="one core imports alone")


def chat(number, steps=OPENING):
    # So large that the files make many batches, and quick to read.
    padding = jsonl({"type": "note", "of": number, "text": "x" * 400_000})
    return padding + claude_code(story(f"Chat number {number}") + steps, session=f"s{number}")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "chats"
    folder.mkdir()
    for number in range(COUNT):
        (folder / f"{number:02}.jsonl").write_text(chat(number))
    return folder


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_files_are_stored_in_order_whichever_is_read_first(installation, folder, method):
    # The first takes longest to read, and each of the next three depends on the one before it.
    long = EVERYTHING * 40
    (folder / "00.jsonl").write_text(chat(0, long))
    (folder / "01.jsonl").write_text(chat(0, long + EUREKA))
    (folder / "02.jsonl").write_text(chat(0, long + EUREKA))
    (folder / "03.jsonl").write_text("Not a chat.")
    code = f"""
import contextlib, aim_site.cli, conversations.runtime.second_process as second_process
second_process.START_METHOD = {method!r}
from conversations.importer import batch
batch.MOST_CHATS = 1
with contextlib.suppress(SystemExit):
    aim_site.cli.main(["import", {str(folder)!r}])
"""
    lines = [line.split()[:2] for line in installation.python(code).splitlines()]
    assert lines[:3] == [["new", "1"], ["updated", "1"], ["unchanged", "1"]]
    assert lines[3:] == [["new", str(id)] for id in range(2, COUNT - 2)]


@needs_two_cores
@pytest.mark.parametrize("victim", ["command", "helper"])
def test_a_kill_leaves_no_process_and_loses_nothing(aim, installation, folder, victim):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([AIM, "import", folder], env=installation.env, **pipes) as process:
        process.stdout.readline()
        helpers = family(process.pid) - {process.pid}
        os.kill(process.pid if victim == "command" else min(helpers), 9)
        errors = process.communicate()[1]
    assert len(helpers) == 2
    eventually(lambda: not helpers & living().keys())
    assert (b"A helper process was killed" in errors) == (victim == "helper")
    again = aim.json("import", folder)
    assert {row["status"] for row in again} == {"unchanged", "new"}
    assert len({row["id"] for row in again}) == len(aim.json("list")) == COUNT
    last = aim("export", again[-1]["id"], "--as", "original")
    assert last.stdout.decode() == chat(COUNT - 1)
