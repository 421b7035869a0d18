"""Logs that grow under the watcher, and are cut and restored."""

from itertools import accumulate

import pytest

from aim_site.cli.figures import stored_usage, usage_line
from conversations.formats.files import walk
from conversations.graveyard.quarantine import quarantine_range, restore
from conversations.models import Conversation, UsageRow
from conversations.runtime.client_folders import client_folders
from conversations.storage.messages import load_all
from conversations.watcher.watched_folders import take_file, watch
from tests.conversations.formats import (
    test_copilot_cli,
    test_cursor_text,
    test_kiro_cli,
    test_pi,
    test_qwen_code,
    test_vibe,
)
from tests.reading import jsonl, read_one
from tests.stored import exported

LOGS = {
    "copilot_cli": test_copilot_cli.SAMPLE + jsonl(test_copilot_cli.shutdown(2)),
    "cursor_text": test_cursor_text.SAMPLE,
    "kiro_cli": test_kiro_cli.SAMPLE,
    "pi": test_pi.SAMPLE
    + jsonl(
        test_pi.user(7, 4, "Weed them"),
        test_pi.reply(8, 7, "Weeded."),
        test_pi.entry(9, 8, "compaction", summary="Three rows.", firstKeptEntryId="e7"),
    ),
    "qwen_code": test_qwen_code.SAMPLE
    + jsonl(
        test_qwen_code.row(7, "system", subtype="rewind", parentUuid="u4"),
        test_qwen_code.row(8, "user", "Weed them"),
    ),
    "vibe": test_vibe.SAMPLE,
}


def outline(messages):
    return [(m.typed, m.compacts, [block.text for block in m.blocks]) for m in messages]


@pytest.mark.parametrize("name", LOGS)
def test_a_log_grows_line_by_line_and_survives_a_cut(owner, tmp_path, home, name):
    (tmp_path / "chats").mkdir()
    folder, path = watch(owner, str(tmp_path / "chats")), tmp_path / "chats/log"
    for content in accumulate(LOGS[name].encode().splitlines(keepends=True)):
        path.write_bytes(content)
        assert take_file(folder.pk, path.name).problem == ""

    chat, whole = Conversation.objects.get(), read_one(content)
    assert (chat.format, outline(load_all(chat))) == (name, outline(whole.messages))
    assert UsageRow.objects.count() == {"copilot_cli": 2, "pi": 4, "qwen_code": 1}.get(name, 0)

    last = [m for m in whole.messages if m.role == "assistant"][-1]
    position, words = whole.messages.index(last), last.blocks[-1].text.encode()
    cut = quarantine_range(chat, position, position)
    assert words not in exported(chat) and b"SYSTEM NOTE" in exported(chat)
    assert exported(chat, "original") == content
    restore(cut)
    assert exported(chat) == content


def test_a_pruned_vibe_log_keeps_its_format_and_is_known_again(bring):
    chat = bring(test_vibe.SAMPLE).conversation
    quarantine_range(chat, 2, 2)
    pruned = exported(chat)
    found = [block for message in read_one(pruned).messages for block in message.blocks]
    assert [block.call_id for block in found if block.call_id] == ["c2", "c2"]
    assert b"Trying." in pruned and b"reasoning_content" not in pruned
    again = bring(pruned, "pruned")
    assert (again.conversation, again.status) == (chat, "unchanged")


def test_the_clients_folders_are_offered(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("VIBE_HOME", str(tmp_path / "moved"))
    folders = {
        "Copilot CLI": tmp_path / ".copilot/session-state",
        "Pi": tmp_path / ".pi/agent/sessions",
        "Kiro CLI": tmp_path / ".kiro/sessions/cli",
        "Qwen Code": tmp_path / ".qwen/projects",
        "Mistral Vibe": tmp_path / "moved/logs/session",
    }
    for folder in folders.values():
        folder.mkdir(parents=True)
    assert dict(client_folders()) == folders


def test_a_cursor_chat_in_both_forms_is_read_from_its_json(tmp_path):
    (folder := tmp_path / "agent-transcripts").mkdir()
    for suffix in ("txt", "jsonl"):
        (folder / f"{test_cursor_text.CHAT}.{suffix}").touch()
    assert [entry.name for entry in walk(str(folder))] == [f"{test_cursor_text.CHAT}.jsonl"]


def test_totals_are_shown_although_the_context_is_an_estimate(bring, page):
    chat = bring(LOGS["copilot_cli"]).conversation
    line = usage_line(stored_usage([chat])[chat])
    assert "an estimate from the text. Requests: 2, with 2,106 tokens" in line
    assert "Only totals are recorded" in page.get(chat.get_absolute_url()).text


def test_a_watched_log_gets_its_title_and_project_from_the_file_beside_it(owner, tmp_path, home):
    (chats := tmp_path / "chats").mkdir()
    (chats / "meta.json").write_text(
        '{"session_id": "1", "title": "Beds", "environment": {"working_directory": "/w/garden"},'
        ' "stats": {"session_prompt_tokens": 900}}'
    )
    (chats / "messages.jsonl").write_text(test_vibe.SAMPLE)
    take_file(watch(owner, str(chats)).pk, "messages.jsonl")
    chat = Conversation.objects.get()
    assert (chat.title, chat.project.name, UsageRow.objects.count()) == ("Beds", "garden", 2)
