"""A file of several chats: each is stored, exported and deleted by itself."""

from itertools import count
from types import SimpleNamespace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from conversations.export.export import Form, export
from conversations.formats.files import files_at
from conversations.graveyard.quarantine import prune
from conversations.importer import batch, import_file, save, uploads
from conversations.models import Conversation, Source, Upload
from conversations.runtime import transactions
from conversations.upkeep.delete import delete_conversation
from conversations.watcher.watched_folders import take_file, watch
from tests.exports import EXPORTS, aider_session
from tests.reading import prompts, read
from tests.stored import every_blob, every_table, exported, graveyard_lines, typed
from tests.stories import BUTTON, CLOSING, OPENING, claude_code, story

FIRST = story(("Feed the aardvark", "The aardvark is fed."))
SECRET = story(("Rename quokkazebra", "Renamed quokkazebra."))
CHATS = {"a": FIRST, "bb": SECRET, "ccc": OPENING + BUTTON + CLOSING}
# A word that only that chat has.
WORDS = [b"aardvark", b"quokkazebra", b"licence"]
each_format = pytest.mark.parametrize("format", EXPORTS)


def stored():
    return list(Conversation.objects.order_by("id"))


def words_in(data):
    return [word for word in WORDS if word in data]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "chats").mkdir()
    return tmp_path / "chats/export"


@pytest.fixture
def bring_all(owner, path):
    def bring_all(content, encoding="utf-8"):
        path.write_bytes(content.encode(encoding))
        return [arrival.status for arrival in import_file.import_file(owner, next(files_at(path)))]

    return bring_all


@pytest.fixture
def watched(owner, path):
    folder = watch(owner, str(path.parent))

    def watched(content):
        path.write_text(content)
        assert take_file(folder.pk, path.name).problem == ""

    return watched


@pytest.mark.slow
@each_format
def test_every_export_holds_one_chat_and_imports_again(bring_all, format):
    assert bring_all(EXPORTS[format](**CHATS)) == ["new"] * 3
    for conversation, word, steps in zip(stored(), WORDS, CHATS.values(), strict=True):
        for form in Form:
            data = exported(conversation, form)
            assert words_in(data) == [word]
            (again,) = read(data).transcripts
            assert all(s.prompt in text for s, text in zip(steps, prompts(again), strict=True))
        assert read(exported(conversation, "original")).format.name == format
        assert bring_all(exported(conversation, "original").decode()) == ["unchanged"]
    assert prune(conversation)
    assert words_in(exported(conversation) + str(graveyard_lines(conversation)).encode()) == [word]
    assert b"make it blue" not in exported(conversation)
    assert len(read(exported(conversation)).transcripts) == 1


@pytest.mark.slow
@each_format
def test_a_deleted_chat_leaves_no_text_and_the_others_go_on(watched, bring_all, format):
    watched(EXPORTS[format](**CHATS))
    first, doomed, last = stored()
    prune(last)
    before = exported(first), exported(last)
    delete_conversation(doomed)
    assert (exported(first), exported(last)) == before
    grown = EXPORTS[format](**CHATS | {"ccc": CHATS["ccc"] + story("Tag the release")})
    watched(grown)
    assert stored() == [first, last] and typed(last)[-1] == "Tag the release"
    assert b"make it blue" not in exported(last)
    assert b"quokkazebra" not in every_blob() + every_table().encode()
    assert bring_all(grown) == ["unchanged", "new", "unchanged"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_encoding_makes_no_difference(bring_all, encoding):
    chats = {"a": story(("Où est le café ?", "À côté.")), "bb": SECRET}
    bring_all(EXPORTS["aider"](**chats), encoding)
    assert [exported(each).decode() for each in stored()] == [
        aider_session(*each) for each in chats.items()
    ]


def test_a_history_that_grows_keeps_the_next_sessions_beginning_out_of_the_first(watched):
    first = aider_session("a", FIRST)
    begun = aider_session("bb", []) + "#### /run cat quokkazebra.txt  \n\n"
    for content in (first, first + begun, first + begun + "#### Rename it  \n\nRenamed.\n"):
        watched(content)
    kept, doomed = stored()
    assert exported(kept).decode() == first
    delete_conversation(doomed)
    assert b"quokkazebra" not in every_blob() and typed(kept) == [FIRST[0].prompt]


def test_a_later_export_stores_only_the_chats_that_changed(bring_all):
    bring_all(EXPORTS["chatgpt"](**CHATS))
    later = EXPORTS["chatgpt"](dddd=story("Paint the shed"), **CHATS | {"a": FIRST + CLOSING})
    assert bring_all(later) == ["new", "updated", "unchanged", "unchanged"]
    assert Source.objects.count() == 5


@pytest.fixture
def stop_every_second_chat(monkeypatch):
    finish, calls = save.finish_import, count(1)

    def finish_or_stop(*arguments):
        finish(*arguments)
        if next(calls) % 2 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(save, "finish_import", finish_or_stop)
    monkeypatch.setattr(batch, "MOST_CHATS", 1)


def test_a_stopped_import_keeps_what_it_finished_and_goes_on(bring_all, stop_every_second_chat):
    content = EXPORTS["chatgpt"](**CHATS)
    for finished in (1, 2):
        with pytest.raises(KeyboardInterrupt):
            bring_all(content)
        assert len(stored()) == Source.objects.count() == finished
    assert bring_all(content) == ["unchanged", "unchanged", "new"]


def test_an_upload_is_not_given_up_while_each_attempt_gets_further(owner, stop_every_second_chat):
    content = EXPORTS["chatgpt"](**CHATS).encode()
    with pytest.raises(KeyboardInterrupt):
        uploads.receive(owner, [SimpleUploadedFile("conversations.json", content)])
    with pytest.raises(KeyboardInterrupt):
        uploads.run_upload(Upload.objects.get().pk)
    uploads.run_upload(Upload.objects.get().pk)
    assert [each["title"] for each in Upload.objects.get().outcomes] == list(CHATS)


def test_a_chat_that_is_deleted_during_its_upload_leaves_no_title(owner, monkeypatch):
    store = import_file.store_strangers

    def delete_and_store(job, chats):
        for conversation in Conversation.objects.filter(title="quokkazebra"):
            delete_conversation(conversation)
        return store(job, chats)

    monkeypatch.setattr(import_file, "store_strangers", delete_and_store)
    content = EXPORTS["chatgpt"](quokkazebra=SECRET, ccc=FIRST).encode()
    uploads.receive(owner, [SimpleUploadedFile("conversations.json", content)])
    assert [each["title"] for each in Upload.objects.get().outcomes] == ["ccc"]
    assert "quokkazebra" not in every_table()


@pytest.mark.slow
@each_format
@pytest.mark.parametrize("title", ["a", "ccc"], ids=["first", "last"])
def test_a_chat_that_is_deleted_while_its_upload_waits_stays_deleted(
    owner, bring_all, monkeypatch, format, title
):
    content = EXPORTS[format](**CHATS)
    bring_all(content)
    monkeypatch.setattr(uploads, "INLINE_BYTES", 0)
    monkeypatch.setattr(uploads, "enqueue", lambda *_: None)
    (upload,) = uploads.receive(owner, [SimpleUploadedFile("export", content.encode())])
    kept = stored()
    delete_conversation(kept.pop(list(CHATS).index(title)))
    uploads.run_upload(upload.pk)
    assert stored() == kept and len(words_in(every_blob())) == 2
    assert [each["status"] for each in Upload.objects.get().outcomes] == ["unchanged"] * 2


@pytest.mark.sqlite
def test_a_long_import_lets_go_of_the_lock_for_longer_than_sqlite_sleeps(bring_all, monkeypatch):
    depth, pauses = len(connection.atomic_blocks), []

    def sleep(seconds):
        pauses.append((Conversation.objects.count(), len(connection.atomic_blocks), seconds > 0.1))

    # Storing a chat takes a minute, and nothing else takes any time.
    clock = SimpleNamespace(monotonic=lambda: 60 + 60 * Conversation.objects.count(), sleep=sleep)
    monkeypatch.setattr(batch, "_LONGEST_TRANSACTION", 0)
    monkeypatch.setattr(transactions, "time", clock)
    bring_all(EXPORTS["chatgpt"](**CHATS))
    assert pauses == [(finished, depth, True) for finished in (1, 2)]


@pytest.mark.parametrize(
    ("name", "content", "suffix"),
    [
        ("export", EXPORTS["chatgpt"](a=FIRST), ".json"),
        ("rollout.jsonl.zst", claude_code(FIRST), ".jsonl"),
        ("history.json", EXPORTS["aider"](a=FIRST), ".md"),
    ],
    ids=["none", "compressed", "wrong"],
)
def test_a_downloads_suffix_says_what_it_holds(bring, name, content, suffix):
    assert export(bring(content, name).conversation, Form.ORIGINAL).suffix == suffix


def test_the_download_menu_names_each_format(page, bring):
    web = page.get(bring(EXPORTS["chatgpt"](a=BUTTON)).conversation.get_absolute_url()).text
    assert "As imported: a ChatGPT export" in web and "With your cuts" not in web
    log = page.get(bring(claude_code(BUTTON)).conversation.get_absolute_url()).text
    assert "With your cuts: Claude Code JSONL" in log
