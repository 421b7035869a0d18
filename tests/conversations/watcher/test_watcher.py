import json
import os
import shutil

import pytest
from django_q.models import OrmQ

from conversations.errors import Refusal
from conversations.formats import limits
from conversations.handoff.reincarnate import reincarnate
from conversations.models import Conversation, Source, WatchedFile
from conversations.projects.projects import move_conversation, project_named
from conversations.upkeep.delete import delete_conversation
from conversations.watcher import loop, watched_folders
from conversations.watcher.open_pages import attend
from tests.stored import every_blob, every_table, exported, typed
from tests.stores import LOGIN, Cursor, OpenCode
from tests.stories import BUTTON, EUREKA, OPENING, WRITERS, claude_code, cursor


class Clock:
    """Runs a watcher without waiting."""

    def __init__(self):
        self.watcher, self.now = loop.Watcher(), 1000.0

    def run(self, ticks=3, step=100):
        for _ in range(ticks):
            self.now += step
            while self.watcher.tick(self.now):
                pass


@pytest.fixture
def folder(owner, tmp_path, home):
    home.mkdir()
    (tmp_path / "chats/deep").mkdir(parents=True)
    watched_folders.watch(owner, str(tmp_path / "chats"))
    return tmp_path / "chats"


@pytest.fixture
def clock(folder):
    return Clock()


@pytest.fixture
def taken(monkeypatch):
    names = []

    def take_file(folder_id, name):
        names.append(name)
        return watched_folders.take_file(folder_id, name)

    monkeypatch.setattr(loop, "take_file", take_file)
    return names


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_file_arrives_grows_and_is_left_in_place(folder, clock, write):
    path = folder / "deep/chat"
    path.write_text(write(OPENING))
    clock.run()
    path.write_text(write(OPENING + EUREKA))
    clock.run()
    conversation = Conversation.objects.get()
    assert (len(typed(conversation)), conversation.ready_to_reincarnate) == (4, True)
    assert path.read_text() == write(OPENING + EUREKA)


def test_many_new_files_are_taken_together_and_a_failing_one_alone(
    folder, clock, taken, monkeypatch
):
    for number in range(6):
        (folder / f"{number}.jsonl").write_text(claude_code(OPENING, session=f"s{number}"))
    (folder / "notes.txt").write_text("Not a chat.")
    (folder / "huge.jsonl").write_text(claude_code(BUTTON * 9))
    monkeypatch.setattr(limits, "STREAMED_FILE", 5000)
    clock.run()
    assert taken == ["huge.jsonl"] and Conversation.objects.count() == 6
    rows = {row.name: (bool(row.source), bool(row.problem)) for row in WatchedFile.objects.all()}
    assert (rows.pop("notes.txt"), rows.pop("huge.jsonl")) == ((False, False), (False, True))
    assert list(rows.values()) == [(True, False)] * 6

    (folder / "0.jsonl").write_text(claude_code(OPENING + BUTTON[:1], session="s0"))
    clock.run()
    assert taken[1:] == ["0.jsonl"] and len(typed(Conversation.objects.get(session="s0"))) == 2


def test_the_inbox_is_watched_and_cannot_be_removed(owner, clock, home):
    inbox = watched_folders.ensure_inbox(owner)
    (home / "inbox/chat.md").write_text(cursor(BUTTON))
    clock.run()
    assert Conversation.objects.count() == 1
    with pytest.raises(Refusal, match="always watched"):
        watched_folders.unwatch(inbox)


def test_other_files_are_passed_over_quietly_and_nothing_is_reread(folder, clock, taken):
    (folder / "notes.txt").write_text("Buy milk")
    (folder / "photo.png").write_bytes(bytes(range(256)))
    (folder / "chat.md").write_text(cursor(BUTTON))
    (folder / "chat.md.crdownload").write_text(cursor(EUREKA))
    clock.run()
    Clock().run()
    assert sorted(taken) == ["chat.md", "notes.txt", "photo.png"]
    assert (Source.objects.count(), WatchedFile.objects.exclude(problem="").count()) == (1, 0)


def test_a_file_in_use_is_noticed_between_scans(folder, clock, monkeypatch):
    monkeypatch.setattr("conversations.watcher.folder._MOST_RECENT", 1)
    for age, name in enumerate(["open", "idle", "newest"]):
        (folder / name).write_text(claude_code(OPENING, session=name))
        os.utime(folder / name, (age, age))
    clock.run()
    attend(Conversation.objects.get(session="open").pk)
    for name in ("open", "idle", "newest"):
        (folder / name).write_text(claude_code(OPENING + BUTTON, session=name))
    clock.run(step=0.1)
    assert dict(Conversation.objects.values_list("session", "prompt_count")) == {
        "open": 4,
        "idle": 1,
        "newest": 4,
    }


def test_a_folder_that_vanishes_is_reported_and_picked_up_again(folder, clock, page, taken):
    (folder / "a.md").write_text(cursor(BUTTON))
    clock.run()
    away = folder.rename(folder.with_name("away"))
    clock.run()
    assert "It is gone" in page.get("/").text
    (away / "b.md").write_text(cursor(EUREKA))
    away.rename(folder)
    clock.run()
    assert "It is gone" not in page.get("/").text
    assert taken == ["a.md", "b.md"]


def test_a_deleted_file_and_an_unwatched_folder_lose_nothing(folder, clock):
    (folder / "a.md").write_text(cursor(BUTTON))
    clock.run()
    shutil.move(folder / "a.md", folder / "deep/renamed.md")
    clock.run()
    watched_folders.unwatch(watched_folders.folder_at(str(folder)))
    (folder / "b.md").write_text(cursor(EUREKA))
    clock.run()
    assert len(typed(Conversation.objects.get())) == 3


def test_a_refused_file_is_listed_with_its_reason(folder, clock, page, monkeypatch):
    monkeypatch.setattr(limits, "STREAMED_FILE", 10)
    (folder / "huge.md").write_text(cursor(BUTTON))
    clock.run()
    assert "larger than the limit" in page.get("/folders/").text


def test_a_name_of_any_bytes_is_read(folder, clock):
    (folder / os.fsdecode(b"caf\xe9 100%41.md")).write_text(cursor(BUTTON))
    clock.run()
    assert Conversation.objects.count() == 1


def test_our_own_files_are_not_imported(owner, folder, clock, bring, tmp_path, home):
    files = reincarnate(bring(cursor(EUREKA)).conversation)
    shutil.copy(files.flight_recorder, folder)
    (home / "elsewhere.md").write_text(cursor(BUTTON))
    watched_folders.watch(owner, str(tmp_path))
    clock.run()
    assert Conversation.objects.count() == 1


def test_the_folders_project_is_only_where_conversations_start(owner, folder, clock):
    watched_folders.watch(owner, str(folder), project="work")
    (folder / "a.md").write_text(cursor(OPENING))
    clock.run()
    conversation = Conversation.objects.get(project__name="work")
    move_conversation(conversation, project_named("moved"))
    (folder / "a.md").write_text(cursor(OPENING + BUTTON))
    clock.run()
    assert Conversation.objects.get().project.name == "moved"


def test_a_long_import_goes_to_the_worker_once(folder, clock, monkeypatch):
    monkeypatch.setattr(loop, "LONG_IMPORT", 10)
    (folder / "a.md").write_text(cursor(BUTTON))
    clock.run(6)
    watched_folders.take_file(*OrmQ.objects.get().task["args"])
    clock.run(6)
    assert (Conversation.objects.count(), OrmQ.objects.count()) == (1, 1)


def test_a_long_import_that_the_worker_gave_up_is_tried_again_later(folder, clock, monkeypatch):
    monkeypatch.setattr(loop, "LONG_IMPORT", 10)
    (folder / "a.md").write_text(cursor(BUTTON))
    clock.run(6)
    OrmQ.objects.all().delete()
    clock.run(12, step=1)
    assert not OrmQ.objects.exists()
    clock.now += 300
    clock.run(6)
    assert OrmQ.objects.count() == 1


@pytest.mark.parametrize(("name", "why"), [("nowhere", "not a folder"), ("aim", "own data")])
def test_a_folder_that_cannot_be_watched_gets_a_sentence(owner, folder, tmp_path, name, why):
    with pytest.raises(Refusal, match=why):
        watched_folders.watch(owner, str(tmp_path / name))


@pytest.mark.parametrize("form", ["messages", "markdown"])
def test_our_own_download_is_passed_over_unless_it_is_named(folder, clock, bring, outsider, form):
    download = exported(bring(claude_code(BUTTON)).conversation, form)
    (folder / "download").write_bytes(download)
    clock.run()
    assert (Conversation.objects.count(), WatchedFile.objects.get().problem) == (1, "")
    assert typed(bring(download, user=outsider).conversation) == [s.prompt for s in BUTTON]


def test_a_downloaded_array_that_a_program_continued_is_imported(folder, clock, bring):
    download = json.loads(exported(bring(claude_code(BUTTON)).conversation, "messages"))
    (folder / "loop").write_text(json.dumps([*download, {"role": "user", "content": "Go on"}]))
    clock.run()
    assert typed(Conversation.objects.latest("id"))[-1] == "Go on"


@pytest.mark.parametrize("client", [Cursor, OpenCode])
def test_of_a_live_store_only_the_changed_chats_are_read(folder, clock, client, monkeypatch):
    store = client(folder)
    store.say("a", "Add a page", "Added.")
    store.say("b", "Go", "Gone.", folder="/srv/blog")
    store.say("c", "Secret", folder="/srv/other")
    clock.run()
    delete_conversation(Conversation.objects.get(session="c"))
    read, original = [], watched_folders.import_file

    def import_file(owner, file, *more, **options):
        read.append(file.name.rpartition("/")[2])
        return original(owner, file, *more, **options)

    monkeypatch.setattr(watched_folders, "import_file", import_file)
    for text in ("Add a test", "Tested."):
        store.say("a", text)  # changes only the log
        Clock().run()
    assert read == ["a.json", "a.json"]
    found = {each.project.name: typed(each) for each in Conversation.objects.all()}
    assert found == {"shop": ["Add a page", "Add a test"], "blog": ["Go"]}
    assert Source.objects.count() == 2
    assert LOGIN not in every_table() + every_blob().decode()
