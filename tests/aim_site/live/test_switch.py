import json
import subprocess
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Timer

import pytest
from django.utils import timezone

from aim_site.live import session_files
from aim_site.live.protocol import Question
from aim_site.live.request import may_be_auto
from aim_site.live.switch import decide
from conversations.errors import Refusal
from conversations.handoff import resume
from conversations.models import Cut, Project
from tests.conversations.usage.logs import START, WORK, recorded
from tests.reading import jsonl
from tests.sessions import WRITERS, open_in_claude
from tests.stories import BUTTON, CLOSING, OPENING, claude_rows

ROWS = claude_rows(OPENING + BUTTON + CLOSING)
# Through the answer to the reversal.
EARLY = ROWS[: len(claude_rows(OPENING + BUTTON))]


def write(path, rows):
    path.write_text(jsonl(*rows))


def standing_at(path, rows=None, **more):
    rows = rows or [json.loads(line) for line in Path(path).read_text().splitlines()]
    return Question("/srv/shop", str(path), rows[-1]["uuid"], **more)


def copy_of(path, answer):
    return path.with_name(f"{answer.session}.jsonl")


def set_mode(mode):
    Project.objects.update(mode=mode)


@pytest.fixture
def chat(owner, tmp_path, monkeypatch):
    """The file of a chat that has just withdrawn the button, in a project in auto mode."""
    monkeypatch.setattr(session_files, "LONGEST_WAIT", 0)
    path = tmp_path / "home/.claude/projects/-srv-shop/session-1.jsonl"
    path.parent.mkdir(parents=True)
    write(path, ROWS[:2])
    resume.conversation_of(owner, path)
    set_mode("auto")
    write(path, EARLY)
    return path


def test_a_cut_is_offered_once(owner, chat):
    before = chat.read_bytes()

    offer = decide(owner, standing_at(chat))
    copy = copy_of(chat, offer)

    assert "button" in offer.opened
    assert BUTTON[1].prompt not in copy.read_text()
    assert chat.read_bytes() == before
    assert not decide(owner, standing_at(copy, memo=offer.memo)).session
    assert not decide(owner, standing_at(copy)).session


def test_a_reply_that_is_written_late_is_waited_for(owner, chat, monkeypatch):
    monkeypatch.setattr(session_files, "LONGEST_WAIT", 30)
    chat.write_text(jsonl(*ROWS)[:-20])
    Timer(0.3, lambda: chat.write_text(jsonl(*ROWS))).start()

    offer = decide(owner, standing_at(chat, ROWS))

    assert CLOSING[0].reply in copy_of(chat, offer).read_text()


@pytest.mark.parametrize("held", [ROWS, claude_rows(OPENING)], ids=["ahead of its file", "rewound"])
def test_no_copy_is_made_of_a_file_that_ends_elsewhere(owner, chat, held):
    assert not decide(owner, standing_at(chat, held)).session
    assert list(chat.parent.iterdir()) == [chat]


def test_a_prompt_that_was_taken_back_does_not_return_in_a_copy(owner, chat):
    unanswered = ROWS[: len(EARLY) + 2]
    write(chat, unanswered)

    assert not decide(owner, standing_at(chat, EARLY)).session
    assert decide(owner, standing_at(chat, unanswered)).session


@pytest.mark.parametrize("used", [False, True])
def test_a_missed_copy_is_deleted_unless_a_client_wrote_to_it(owner, chat, used):
    first = decide(owner, standing_at(chat))
    if used:
        with copy_of(chat, first).open("a") as copy:
            copy.write(jsonl({"type": "cost-state"}))
    write(chat, ROWS)

    second = decide(owner, standing_at(chat, memo=first.memo, missed=True))

    assert CLOSING[0].reply in copy_of(chat, second).read_text()
    assert copy_of(chat, first).exists() == used


def test_a_copy_that_the_person_asked_for_is_not_discarded_as_missed(owner, chat):
    theirs = resume.resume(resume.conversation_of(owner, chat))
    offer = decide(owner, standing_at(chat))

    decide(owner, standing_at(chat, memo=offer.memo, missed=True))

    assert offer.session == theirs.session_id
    assert theirs.path.exists()


def test_unprune_is_owed_in_suggest_mode_until_the_switch_is_made(owner, chat):
    copy = copy_of(chat, decide(owner, standing_at(chat)))
    set_mode("suggest")
    open_in_claude(copy)

    late = decide(owner, replace(standing_at(copy), last="unwritten", unprune=""))
    first = decide(owner, standing_at(copy, memo=late.memo))
    second = decide(owner, standing_at(copy, memo=first.memo, missed=True))

    assert "Restored" in late.notice and not late.session
    assert Cut.objects.get().restored_at
    assert BUTTON[1].prompt in copy_of(chat, second).read_text()
    assert not decide(owner, standing_at(copy, memo=second.memo)).session


def test_unprune_switches_at_once_after_the_clients_answer_to_a_marker(owner, chat):
    question = standing_at(copy := copy_of(chat, decide(owner, standing_at(chat))), unprune="")
    filler = {"role": "assistant", "content": [{"type": "text", "text": "No response requested."}]}
    row = {"type": "assistant", "uuid": "filler", "parentUuid": question.last, "message": filler}
    copy.write_text(copy.read_text() + jsonl(row))

    assert decide(owner, question).session


def test_unprune_with_nothing_to_restore_says_so(owner, chat):
    set_mode("suggest")

    answer = decide(owner, standing_at(chat, unprune=""))
    unsaved = decide(owner, Question("/srv/shop", str(chat.with_name("new.jsonl")), "", unprune=""))

    assert "Nothing of this chat is in the graveyard" in answer.notice
    assert "no saved turns" in unsaved.notice
    assert not (answer.session or answer.memo.asked_in)


def test_a_refused_copy_is_mentioned_once_and_tried_again(owner, chat, monkeypatch):
    def refuse(conversation):
        raise Refusal("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(resume, "write_copy", refuse)
        first = decide(owner, standing_at(chat))
        second = decide(owner, standing_at(chat, memo=first.memo))

    assert "The disk is full." in first.notice
    assert not (first.session or second.notice)
    assert decide(owner, standing_at(chat, memo=second.memo)).session


@pytest.fixture
def clock(monkeypatch):
    """A function that sets the time, in epoch seconds."""
    return lambda at: monkeypatch.setattr(timezone, "now", lambda: datetime.fromtimestamp(at, UTC))


@pytest.fixture
def working(chat, clock):
    """The file of a chat in lean mode, whose old work is too dear to cut while it is cached."""
    set_mode("lean")
    write(path := chat.with_name("session-2.jsonl"), recorded(WORK))
    path.write_text(path.read_text().replace("session-1", "session-2"))
    clock(START.timestamp() + 60)
    return path


def test_an_idle_chat_switches_once_its_cache_has_lapsed(owner, working, clock):
    waiting = decide(owner, standing_at(working))
    clock(waiting.wake_at)
    offer = decide(owner, standing_at(working, memo=waiting.memo, is_idle=True))

    assert not waiting.session and 300 < waiting.wake_at - START.timestamp() < 360
    assert "had expired anyway" in offer.opened and not offer.wake_at
    assert "log 0" not in copy_of(working, offer).read_text()


def test_a_prompt_that_beats_the_switch_puts_it_off_until_the_next_lapse(owner, working, clock):
    clock(START.timestamp() + 3600)
    missed = decide(owner, standing_at(working, is_idle=True))
    rows = recorded(WORK + CLOSING, [CLOSING[0].prompt])
    working.write_text(jsonl(*rows).replace("session-1", "session-2"))
    clock(START.timestamp() + 3660)

    put_off = decide(owner, standing_at(working, memo=missed.memo, missed=True))
    assert not (put_off.session or copy_of(working, missed).exists())
    clock(put_off.wake_at)
    offer = decide(owner, standing_at(working, memo=put_off.memo, is_idle=True))

    text = copy_of(working, offer).read_text()
    assert CLOSING[0].reply in text and "log 0" not in text


def test_opening_an_earlier_file_of_a_chat_does_not_switch(owner, chat):
    copy = copy_of(chat, decide(owner, standing_at(chat)))
    WRITERS["claude_code"].add(copy, CLOSING)
    resume.conversation_of(owner, copy)
    set_mode("lean")

    assert not decide(owner, standing_at(chat, is_idle=True)).session


@pytest.mark.slow
def test_outside_auto_mode_the_answer_needs_no_django(aim, tmp_path, monkeypatch):
    repository = tmp_path / "shop"
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    monkeypatch.chdir(repository)
    assert may_be_auto(repository)
    aim("init", "--yes", "--client", "claude")
    question = json.dumps({"repository": str(repository), "transcript": "chat", "last": "1"})

    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPROFILEIMPORTTIME", "1")
        done = aim("live", stdin=question.encode())

    assert json.loads(done.stdout)["session"] == ""
    assert b"sqlite3" in done.stderr and b"django" not in done.stderr
    aim("project", "mode", "shop", "auto")
    assert may_be_auto(repository)


def test_anything_but_a_question_is_refused(aim):
    assert b"the plugin's question" in aim("live", stdin=b"[]", status=1).stderr
