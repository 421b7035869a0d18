"""What a client keeps beside its log, and what the log's own path tells."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from conversations.formats.files import files_at
from conversations.importer.import_file import import_file
from conversations.models import Conversation, MessageRow
from conversations.projects.projects import project_for, project_named
from conversations.search.messages import search
from conversations.storage.messages import load_all
from conversations.upkeep.reread import reread_due
from tests.conversations.formats import test_codex as codex
from tests.conversations.formats.test_misreads import ASKED, CALL, RESULT, claude
from tests.reading import jsonl
from tests.stored import exported

FIRST = ("user", ASKED), ("assistant", [CALL])


@pytest.fixture
def put(tmp_path):
    def put(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return put


@pytest.fixture
def take(owner):
    def take(path, uploaded_as=""):
        (imported,) = import_file(owner, next(files_at(path, uploaded_as)))
        return Conversation.objects.get(pk=imported.conversation.pk)

    return take


def with_preview(path):
    note = f"<persisted-output>\nOutput too large. Full output saved to: {path}\n\nPreview"
    return claude(*FIRST, ("user", [RESULT | {"content": note}]))


def saved(conversation):
    return "".join(block.saved for message in load_all(conversation) for block in message.blocks)


@pytest.mark.parametrize("is_appended", [False, True])
def test_saved_output_is_kept_and_found_but_not_sent(put, take, owner, page, is_appended):
    output = put("shop/s/tool-results/b1.txt", "FAILED with a FooterError")
    if is_appended:
        take(put("shop/s.jsonl", claude(*FIRST)))
    log = put("shop/s.jsonl", with_preview("C:\\elsewhere\\b1.txt"))
    conversation = take(log)
    output.unlink()
    assert saved(conversation) == "FAILED with a FooterError"
    assert len(search(owner, "FooterError")) == 1
    assert "FooterError" in page.get(conversation.get_absolute_url()).text
    assert exported(conversation) == log.read_bytes()
    assert b"FooterError" not in exported(conversation, "messages")


@pytest.mark.parametrize("way", ["named", "linked", "uploaded"])
def test_no_other_file_is_read(put, take, way):
    private = put("private/b1.txt", "Private")
    log = put("shop/s.jsonl", with_preview(private))
    own = put("shop/s/tool-results/b1.txt", "Private")
    if way != "uploaded":
        own.unlink()
    if way == "linked":
        own.symlink_to(private)
    assert saved(take(log, str(log) if way == "uploaded" else "")) == ""


def test_a_codex_chat_follows_its_name_in_the_index(put, take):
    rows = [codex.meta(), *codex.turn(ASKED)]
    log = put("sessions/2026/03/01/rollout.jsonl", jsonl(*rows))
    names = []
    for name, added in (("Footer", ()), ("Margins", ()), ("Layout", codex.turn("Go on"))):
        names.append({"id": "thread-1", "thread_name": name})
        put("session_index.jsonl", jsonl(*names, {"id": "other", "thread_name": "Other"}))
        log.write_text(jsonl(*rows, *added))
        assert take(log).title == name


def test_a_name_in_codexs_database_comes_first(put, take):
    index = put("session_index.jsonl", jsonl({"id": "thread-1", "thread_name": "Older"}))
    with closing(sqlite3.connect(index.with_name("state_5.sqlite"))) as db:
        db.execute("CREATE TABLE threads AS SELECT 'thread-1' AS id, 'Newer' AS name")
    log = put("archived_sessions/rollout.jsonl", jsonl(codex.meta(), *codex.turn(ASKED)))
    assert take(log).title == "Newer"


def cursor(words, **arguments):
    call = {"type": "tool_use", "name": "Read", "input": arguments}
    turns = ("user", words), ("assistant", [call])
    return jsonl(*({"role": role, "message": {"content": content}} for role, content in turns))


@pytest.mark.parametrize("step", [1, -1])
def test_cursors_folders_tell_its_projects_apart(put, take, step):
    chats = [
        ("home-ann-my-shop", cursor("One")),
        ("home-ann-my-shop", cursor("Two", path="/home/ann/my_shop/src/a.py")),
        ("home-ann-blog", cursor("Three", working_directory="/tmp")),
    ]
    found = {
        n: take(put(f"{name}/agent-transcripts/{n}.jsonl", text)).project
        for n, (name, text) in list(enumerate(chats))[::step]
    }
    assert found[0] == found[1] != found[2]
    assert found[2].name == "blog"


def test_a_gemini_chat_joins_the_project_whose_folder_has_its_hash(put, take, owner):
    shop = project_for(owner, "/srv/shop", "")
    for folder in ("/srv/shop", "/srv/blog"):
        about = {"sessionId": folder, "projectHash": sha256(folder.encode()).hexdigest()}
        chat = about | {"messages": [{"id": "1", "type": "user", "content": folder}]}
        project = take(put("chat.json", json.dumps(chat))).project
        assert (project == shop) is (folder == "/srv/shop")
        assert project.name != "default"


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "worktree",
    [
        "/home/ann/.codex/worktrees/a1b2/{}/src",
        "C:\\Users\\ann\\.cursor\\worktrees\\{}\\xyz",
        "/Users/ann/.worktrees/{}/fix",
        "/srv/{}.worktrees/fix",
        "/srv/{}/.gemini/worktrees/fix",
    ],
)
def test_a_worktree_that_is_gone_belongs_to_its_repository(owner, worktree, step):
    folders = ["/srv/shop", worktree.format("shop")][::step]
    (project,) = {project_for(owner, folder, "") for folder in folders}
    assert project.name == "shop"
    assert project_for(owner, worktree.format("blog"), "") != project
    assert project_for(owner, "/opt/shop", "") != project


@pytest.mark.parametrize("worktree", ["/root/.codex/worktrees/a1/shop", "/srv/shop.worktrees/fix"])
def test_a_worktree_follows_its_repositorys_link(owner, worktree):
    project = project_named("Mine", owner)
    project.workspaces.create(owner=owner, repository="/srv/shop")
    assert project_for(owner, worktree, "") == project


def test_a_stored_chat_gains_the_new_reading(put, take, owner):
    hook = "Stop hook feedback:\nAlways run the tests."
    text = with_preview("b1.txt") + claude(*[("user", hook)] * 4).splitlines(keepends=True)[-1]
    chat = take(put("shop/s.jsonl", text))
    other = take(put("home-ann-blog/agent-transcripts/1.jsonl", cursor("One")))
    # As an earlier version stored them.
    put("shop/s/tool-results/b1.txt", "FooterError")
    MessageRow.objects.filter(conversation=chat, position=3).update(fingerprint=1, turn=3)
    default = project_named("default", owner)
    Conversation.objects.update(needs_rereading=True, prompt_count=2, project=default)

    reread_due()

    chat.refresh_from_db()
    other.refresh_from_db()
    assert chat.prompt_count == 1
    assert list(chat.messages.order_by("position").values_list("turn", flat=True)) == [1, 2, 2, 2]
    assert len(search(owner, "FooterError")) == 1
    assert other.project.name == "blog"
