"""A client that cannot be switched is told of cuts only when they pay."""

from datetime import timedelta

import pytest
from django.utils import timezone

from aim_site.hooks import mailbox
from aim_site.hooks.advice import follow_up
from conversations.graveyard.quarantine import restore_all
from conversations.handoff.resume import conversation_of
from conversations.models import Conversation, Copy, Project
from tests.conversations.usage.logs import START, WORK, recorded
from tests.reading import jsonl
from tests.stories import BUTTON, CLOSING, Exchange, reading, survey

# Cutting the first costs the cache of all that follows. In the second, little follows.
DEAR = [*WORK, *survey(12), Exchange("Remember: " + "lorem ipsum " * 40_000)]
CHEAP = [Exchange("Read it all", tools=[reading("all.py", 9000)]), *survey(24)]


@pytest.fixture
def told(owner, tmp_path, monkeypatch):
    """A function that ends a turn, and returns the notices that wait for the next."""
    monkeypatch.setattr(timezone, "now", lambda: START + timedelta(seconds=240))
    path = tmp_path / "chat.jsonl"

    def told(steps, mode, copy=""):
        path.write_text(jsonl(*recorded(steps)))
        conversation_of(owner, path)
        Project.objects.update(mode=mode)
        job = {"kind": "stop", "path": str(path), "client": "codex", "eureka": False}
        follow_up(job | {"copy": copy})
        return [mailbox.take(letter) for letter in mailbox.waiting("notices", str(path))]

    return told


@pytest.mark.parametrize("mode", ["suggest", "lean"])
def test_nothing_is_said_of_a_cut_that_would_lose_money(told, mode):
    assert told(DEAR, mode) == []


def test_a_suggestion_that_pays_is_mentioned(told):
    (notice,) = told(CHEAP, "suggest")
    assert "--all" in notice["text"]


def test_a_dead_end_that_was_restored_is_not_suggested(told):
    told(BUTTON[:1], "auto")
    told(BUTTON, "auto")
    chat = Conversation.objects.get()
    restore_all(chat, [chat.cuts.get()])
    assert told(BUTTON + CLOSING, "auto") == []


def test_lean_mode_makes_a_cut_that_pays_and_promises_one_copy(told):
    (notice,) = told(CHEAP, "lean")
    assert f"/resume {notice['copy']}" in notice["text"]
    assert told(CHEAP, "lean", notice["copy"]) == []
    assert Copy.objects.get().session == notice["copy"]
