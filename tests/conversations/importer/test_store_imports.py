import shutil
from dataclasses import replace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from conversations.formats.files import files_at
from conversations.graveyard.quarantine import quarantine, quarantine_range
from conversations.importer import uploads
from conversations.importer.import_file import import_file
from conversations.models import Conversation
from conversations.runtime.client_folders import client_folders
from conversations.storage.rewinds import rewinds_of
from tests.stored import every_blob, every_table, exported, span_of, typed
from tests.stores import LOGIN, Cursor, OpenCode
from tests.stories import BUTTON

both = pytest.mark.parametrize("client", [Cursor, OpenCode])


def take(owner, path):
    return [chat.status for file in files_at(path) for chat in import_file(owner, file)]


@both
def test_a_chat_keeps_its_cut_as_it_grows_and_a_prompt_is_edited(owner, tmp_path, client):
    store = client(tmp_path / "live")
    store.say("a", *(text for each in BUTTON for text in (each.prompt, each.reply)))
    assert take(owner, store.path) == ["new"]
    conversation = Conversation.objects.get()
    quarantine(span_of(conversation, "flipflop"))
    store.say("a", "Write a licence", "It is MIT.")
    assert take(owner, store.path) == ["updated"]
    shutil.copytree(tmp_path / "live", tmp_path / "backup")

    store.take_back("a", 2)
    store.say("a", "Write a readme", "Written.")
    assert take(owner, store.path) == ["updated"]
    assert take(owner, tmp_path / "backup") == ["unchanged"]

    conversation = Conversation.objects.get()
    assert typed(conversation)[len(BUTTON) :] == ["Write a readme"]
    assert rewinds_of(conversation) == [(2 * len(BUTTON), 2)]
    assert b"make it blue" not in exported(conversation)


@both
def test_an_uploaded_store_leaves_only_its_chats(owner, tmp_path, home, client):
    store = client(tmp_path)
    store.say("a", "Go", "Gone.")
    store.db.close()
    (upload,) = uploads.receive(owner, [SimpleUploadedFile(store.name, store.path.read_bytes())])
    assert [(o["file"], o["status"]) for o in upload.outcomes] == [(f"{store.name}/a.json", "new")]
    assert list((home / "uploads").iterdir()) == []
    assert LOGIN not in every_table() + every_blob().decode()


@both
def test_an_unchanged_chat_is_not_opened_again(owner, tmp_path, client):
    store = client(tmp_path / "live")
    store.say("a", "Go")
    store.say("b", "Stay")
    take(owner, store.path)
    store.say("b", "Stayed.")
    a, b = files_at(store.path)
    chats = import_file(owner, replace(a, open=None), "moved") + import_file(owner, b)
    assert [chat.status for chat in chats] == ["unchanged", "updated"]
    assert Conversation.objects.get(session="a").project.name == "moved"


def test_the_folders_of_stores_are_offered(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    for variable in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    stores = Cursor(tmp_path / "Cursor/User/globalStorage"), OpenCode(tmp_path / "opencode")
    assert [folder for _, folder in client_folders()] == [store.path.parent for store in stores]


def test_redo_brings_back_undone_turns_with_their_cut(owner, tmp_path):
    store = OpenCode(tmp_path)
    store.say("a", "Plan it", "Planned.", "Build it", "Built.", "Ship it", "Shipped.")
    take(owner, store.path)
    conversation = Conversation.objects.get()
    quarantine_range(conversation, 2, 3)
    for undone, live in ((4, 1), (2, 2), (0, 3)):
        store.undo("a", undone)
        assert take(owner, store.path) == ["updated"]
        conversation = Conversation.objects.get()
        assert typed(conversation) == ["Plan it", "Build it", "Ship it"][:live]
        assert sum(count for _, count in rewinds_of(conversation)) == undone
    assert b"Built." not in exported(conversation)


def test_chats_without_a_folder_are_kept_apart_by_their_workspace(owner, tmp_path):
    store = Cursor(tmp_path / "global")
    workspaces = {"a": "5f1c", "b": "90de", "c": "5f1c", "d": "empty-window"}
    for chat in workspaces:
        store.say(chat, f"Start {chat}", folder=None)
    headers = [{"composerId": c, "workspaceIdentifier": {"id": w}} for c, w in workspaces.items()]
    store.put("composer.composerHeaders", {"allComposers": headers}, "ItemTable")
    old = Cursor(tmp_path / "old")
    tabs = [{"tabId": id, "bubbles": [{"type": "user", "text": f"Start {id}"}]} for id in "ef"]
    old.put("workbench.panel.aichat.view.aichat.chatdata", {"tabs": tabs}, "ItemTable")
    take(owner, store.path)
    take(owner, old.path)
    names = Conversation.objects.order_by("session").values_list("project__name", flat=True)
    ids = [name.removeprefix("workspace ") for name in names]
    assert ids == ["5f1c", "90de", "5f1c", "default", "e", "e"]


def test_watching_one_offer_leads_to_the_others(owner, client, tmp_path, monkeypatch):
    found = [(each.name, each(tmp_path / each.name).path.parent) for each in (Cursor, OpenCode)]
    monkeypatch.setattr("conversations.views.watched_folders.client_folders", lambda: found)
    client.force_login(owner)
    answers = [client.post(reverse("watch"), {"path": path, "next": "/"}) for _, path in found]
    assert [answer.url for answer in answers] == [reverse("folders"), "/"]
