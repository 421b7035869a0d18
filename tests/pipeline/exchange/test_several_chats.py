"""The chats of one export travel one by one."""

import os
from datetime import UTC, datetime

import pytest

from conversations.models import Conversation
from conversations.projects.projects import move_conversation, project_named
from conversations.upkeep.delete import delete_conversation
from tests.exports import EXPORTS
from tests.stored import every_blob
from tests.stories import antigravity, story

CHATS = {name: story(f"Feed the {name}") for name in ("aardvark", "quokka", "wombat")}
SENT = "sent", "conversations.json"


@pytest.fixture
def export(tmp_path):
    path = tmp_path / "conversations.json"
    path.write_text(EXPORTS["chatgpt"](**CHATS))
    return path


@pytest.fixture
def ada(laptop, export):
    machine = laptop("ada")
    machine.aim("import", export, "--project", "shop")
    return machine


def titles():
    return sorted(Conversation.objects.values_list("title", flat=True))


def test_the_others_travel_without_a_deleted_chat(ada, laptop):
    with ada.active():
        delete_conversation(Conversation.objects.get(title="quokka"))
    assert ada.did("push", "--conversations") == [SENT, SENT]
    assert titles() == ["aardvark", "wombat"] and b"quokka" not in every_blob()
    delete_conversation(Conversation.objects.get(title="wombat"))
    second = laptop("second", user=ada.user)
    second.aim("pull", "--conversations")
    with second.active():
        assert titles() == ["aardvark"] and b"wombat" not in every_blob()


def test_a_projects_chats_travel_without_the_rest_of_their_export(ada):
    with ada.active() as owner:
        move_conversation(Conversation.objects.get(title="quokka"), project_named("home", owner))
    assert ada.did("push", "--conversations", "--project", "shop") == [SENT, SENT]
    assert b"quokka" not in every_blob()


def test_push_says_that_it_skipped_a_chat_that_was_deleted_on_the_server(ada, laptop, export):
    ada.aim("push", "--conversations")
    delete_conversation(Conversation.objects.get(title="quokka"))
    second = laptop("second", user=ada.user)
    second.aim("import", export)
    result = second.aim("push", "--conversations")
    assert result.stdout == "1 skipped.\n" and "deleted it on the server" in result.stderr


def test_a_chat_without_timestamps_travels_with_its_date(laptop, tmp_path):
    path, written_at = tmp_path / "chat.md", datetime(2025, 10, 3, 9, tzinfo=UTC)
    path.write_text(antigravity(CHATS["quokka"]))
    os.utime(path, (written_at.timestamp(), written_at.timestamp()))
    first = laptop("ada")
    first.aim("import", path)
    first.aim("push", "--conversations")
    second = laptop("second", user=first.user)
    second.aim("pull", "--conversations")
    assert Conversation.objects.get().active_at == written_at
    with second.active():
        assert Conversation.objects.get().active_at == written_at
