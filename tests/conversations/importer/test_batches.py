"""Many files at once: new chats share a transaction, and end as they would one by one."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from conversations.errors import NotATranscript, WasDeleted
from conversations.formats.files import files_at
from conversations.importer import batch, finish, save
from conversations.importer.import_file import import_file, import_files
from conversations.importer.job import Job
from conversations.models import Conversation, Source
from conversations.upkeep.delete import delete_conversation
from tests.stored import typed
from tests.stories import BUTTON, CLOSING, EUREKA, claude_code, claude_rows, cursor, jsonl, story


@pytest.fixture
def folder_of(tmp_path):
    def folder_of(*contents):
        (tmp_path / "chats").mkdir()
        for number, content in enumerate(contents):
            (tmp_path / f"chats/{number:02}").write_text(content)
        return tmp_path / "chats"

    return folder_of


def chat(name, steps=(), **options):
    return claude_code([*story(f"Feed the {name}"), *steps], session=name, **options)


def outcomes(owner, folder):
    found = import_files(Job(owner, "", asked_at=None), files_at(folder))
    return [each[0].status if isinstance(each, list) else type(each) for _, each in found]


def test_relatives_in_one_batch_end_as_they_do_one_by_one(owner, outsider, folder_of):
    def stored(user):
        return [
            (
                typed(each),
                each.project.name,
                each.parent and each.parent.session,
                each.forked_from is not None,
                each.sources.count(),
                each.lean_tokens,
                list(each.spans.order_by("id").values_list("kind", "tokens")),
            )
            for each in Conversation.objects.filter(owner=user).order_by("id")
        ]

    rows = claude_rows(story("Look around"), session="bee", cwd="/srv/elsewhere")
    folder = folder_of(
        chat("ant", BUTTON),
        chat("ant", BUTTON),
        chat("ant", BUTTON + CLOSING),
        jsonl(*(row | {"isSidechain": True, "agentId": "scout"} for row in rows)),
        chat("bee", EUREKA, cwd="/srv/hive"),
        "Not a chat.",
        cursor(BUTTON),
        "\n" + cursor(BUTTON + EUREKA),
        chat("cat"),
    )
    expected = ["new", "unchanged", "updated", "new", "new", NotATranscript, "new", "updated"]
    assert outcomes(owner, folder) == [*expected, "new"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "MOST_BYTES", 0)
        assert outcomes(outsider, folder) == [*expected, "new"]
    assert stored(owner) == stored(outsider)
    assert stored(owner)[1][1:3] == ("hive", "bee")


def test_new_chats_share_a_transaction_and_its_questions(owner, folder_of, monkeypatch):
    monkeypatch.setattr(batch, "_LONGEST_TRANSACTION", 60)
    folder = folder_of(*(chat(f"ant {n}", cwd=f"/srv/hill{n % 2}") for n in range(40)))
    with CaptureQueriesContext(connection) as queries:
        assert outcomes(owner, folder) == ["new"] * 40
    assert len(queries) < 40 * 15
    projects = Conversation.objects.order_by("id").values_list("project__name", flat=True)
    assert list(projects) == ["hill0", "hill1"] * 20


@pytest.mark.parametrize("module, step", [(batch, "start_on_new"), (save, "save_usage")])
def test_a_chat_that_fails_leaves_those_before_it_stored(
    owner, folder_of, monkeypatch, module, step
):
    def fail_for_the_bee(*arguments, **options):
        if any(getattr(each, "session", "") == "bee" for each in arguments):
            raise ZeroDivisionError
        return original(*arguments, **options)

    original = getattr(module, step)
    monkeypatch.setattr(module, step, fail_for_the_bee)
    monkeypatch.setattr(finish, "start_on_new", batch.start_on_new)
    with pytest.raises(ZeroDivisionError):
        outcomes(owner, folder_of(chat("ant", BUTTON), chat("bee")))
    (ant,) = Conversation.objects.all()
    assert (typed(ant)[0], ant.spans.count(), Source.objects.count()) == ("Feed the ant", 1, 1)


def test_what_happens_while_a_batch_waits_for_its_turn_is_respected(owner, folder_of):
    folder = folder_of(chat("ant"), chat("bee"), chat("cat"))
    _, bee, cat = files_at(folder)

    def meanwhile():
        if not Conversation.objects.exists():
            import_file(owner, bee)
            delete_conversation(import_file(owner, cat)[0].conversation)

    found = import_files(Job(owner, "", None, wait_for_turn=meanwhile), files_at(folder))
    (ant,), (bee,), cat = (outcome for _, outcome in found)
    assert (ant.status, bee.status, type(cat)) == ("new", "unchanged", WasDeleted)
    assert Conversation.objects.count() == 2
