"""Which copies are removed, and what Claude Code keeps beside them."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from conversations.copies import in_use
from conversations.errors import Refusal
from conversations.graveyard.quarantine import prune, restore_all
from conversations.handoff.resume import conversation_of, resume
from conversations.handoff.superseded import remove_superseded
from conversations.models import Conversation
from conversations.watcher.watched_folders import take_file, watch
from tests.reading import jsonl
from tests.sessions import SESSION, WRITERS, open_in_claude
from tests.stored import typed
from tests.stories import BUTTON, CLOSING, OPENING, claude_rows, story

claude = pytest.mark.parametrize("writer", ["claude_code"], indirect=True)
codex = pytest.mark.parametrize("writer", ["codex"], indirect=True)


@pytest.fixture(autouse=True)
def processes(monkeypatch):
    """The clients that seem to be running."""
    running = []
    monkeypatch.setattr(in_use, "_processes_of", lambda program: running)
    return running


@pytest.fixture(params=WRITERS)
def writer(request):
    return WRITERS[request.param]


@pytest.fixture
def original(writer):
    return writer.start(OPENING + BUTTON + CLOSING)


@pytest.fixture
def chat(owner, original):
    return conversation_of(owner, original)


@pytest.fixture
def switch(chat):
    """A function that changes the cuts, and returns the path of the next copy."""

    def switch():
        standing = chat.cuts.filter(restored_at=None)
        restore_all(chat, standing) if standing else prune(chat)
        return resume(chat).path

    return switch


@pytest.fixture
def say(writer):
    def say(path, prompt, hours_ago=2):
        writer.add(path, story((prompt, f"Heard: {prompt}")))
        os.utime(path, (at := time.time() - hours_ago * 3600, at))

    return say


def put(path, text="kept"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (at := time.time() - 60, at))
    return path


def test_only_the_original_and_the_latest_copy_remain(chat, original, switch, say):
    before, prompts = original.read_bytes(), [f"Step {number}" for number in range(3)]
    switch()
    for prompt in prompts:
        say(latest := switch(), prompt)
    remove_superseded()

    assert set(original.parent.iterdir()) == {original, latest}
    assert original.read_bytes() == before
    assert all(prompt in latest.read_text() for prompt in prompts)
    assert typed(chat)[-2:] == prompts[:2]


def test_a_used_copy_stays_until_the_person_has_moved_on(switch, say):
    say(first := switch(), "One")
    second = switch()
    assert first.exists()
    say(second, "Two")
    remove_superseded()
    assert not first.exists()


@pytest.mark.parametrize("is_read", [False, True])
def test_a_copy_with_turns_that_the_next_lacks_stays(owner, switch, say, is_read):
    say(first := switch(), "One")
    say(second := switch(), "Two")
    if is_read:
        conversation_of(owner, second)
    say(first, "Only here")
    remove_superseded()
    remove_superseded()
    assert "Only here" in first.read_text()


@claude
def test_a_copy_that_cannot_be_stored_stays(switch, say, monkeypatch):
    def refuse(*_, **__):
        raise Refusal("The disk is full.")

    say(first := switch(), "One")
    say(switch(), "Two")
    first.write_text(first.read_text() + jsonl({"type": "custom-title", "customTitle": "Mine"}))
    open_in_claude(first.with_stem("another"))
    with monkeypatch.context() as patch:
        patch.setattr("conversations.handoff.superseded.import_file", refuse)
        remove_superseded()
    assert first.exists()
    remove_superseded()
    assert not first.exists()


@claude
def test_a_copy_that_was_edited_in_place_stays(switch):
    first = switch()
    first.write_text(first.read_text().replace("changelog", "CHANGELOG"))
    switch()
    assert first.exists()


@claude
def test_a_copy_that_claude_code_has_open_stays(switch):
    open_in_claude(first := switch())
    second = switch()
    assert first.exists()
    open_in_claude(second)
    remove_superseded()
    assert not first.exists()


@codex
@pytest.mark.parametrize("reason", ["held open", "just written", "base of a fork"])
def test_a_copy_that_codex_may_need_stays(chat, switch, say, processes, reason):
    say(first := switch(), "One", hours_ago=0 if reason == "just written" else 2)
    if reason == "held open":
        processes.append(SimpleNamespace(open_files=lambda: [SimpleNamespace(path=str(first))]))
    elif reason == "base of a fork":
        base = {"history_base": {"thread_id": chat.copies.get().session}}
        first.with_name("rollout-fork.jsonl").write_text(jsonl({"payload": base}))
    say(switch(), "Two")
    remove_superseded()
    assert first.exists()


@claude
def test_side_files_follow_the_chat_and_those_that_it_names_stay(owner, original, switch, say):
    def places(path):
        home, own = Path.home() / ".claude", path.with_suffix("")
        return home / "file-history" / path.stem, home / "tasks" / path.stem, own

    def contents(*folders):
        return {file.name for folder in folders for file in folder.rglob("*") if file.is_file()}

    backups, tasks, own = places(original)
    log = [row | {"isSidechain": True, "agentId": "a"} for row in claude_rows(OPENING, SESSION)]
    for file in (backups / "one@v1", backups / "starter.json", tasks / "1.json", tasks / "2.json"):
        put(file)
    put(own / "subagents/agent-a.jsonl", jsonl(*log))
    before = contents(*places(original))

    say(first := switch(), "One")
    backups, tasks, own = places(first)
    (tasks / "1.json").unlink()
    for file in (backups / "two@v2", backups / "starter.json", own / "tool-results/long.txt"):
        put(file)
    (own / "subagents/agent-b.meta.json").write_text("{}")
    say(second := switch(), "Two")
    open_in_claude(second)
    folder = watch(owner, str(original.parent))
    for file in original.parent.rglob("*.jsonl"):
        assert not take_file(folder.pk, str(file.relative_to(original.parent))).problem
    remove_superseded()

    carried = {"one@v1", "two@v2", "2.json", "agent-a.jsonl", "agent-b.meta.json"}
    assert contents(*places(second)) == carried
    assert contents(own) == {"long.txt", "agent-b.meta.json"}
    assert not (first.exists() or backups.exists() or tasks.exists())
    assert contents(*places(original)) == before
    assert Conversation.objects.count() == 2
