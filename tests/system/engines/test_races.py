"""Changes made at the same moment. SQLite's one write lock leaves no room for these."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier, Event

import pytest
from django.db import connection
from django_q.models import Schedule

from aim_site.accounts.owner import the_owner
from conversations.formats.files import files_at
from conversations.graveyard.mirror import mark_for_rebuild, write_graveyard
from conversations.graveyard.quarantine import changing, prune, quarantine, restore_all
from conversations.handoff.reincarnate import reincarnate
from conversations.importer.import_file import import_file
from conversations.models import Conversation, Project
from conversations.projects.projects import merge_projects, move_conversation, project_named
from conversations.runtime.tasks import keep_schedule
from conversations.runtime.transactions import writing_for
from conversations.search.messages import search
from conversations.search.refill import rebuild_index
from conversations.workspaces.files import workspace_of
from pipeline.memory.files import queue_files
from pipeline.models import Stage, Waterfall
from pipeline.waterfall.items import locked, waterfall_for
from tests import databases
from tests.serving import eventually
from tests.stored import graveyard_lines, span_of
from tests.stories import BUTTON, CLOSING, EVERYTHING, claude_code, story

pytestmark = [pytest.mark.postgres, pytest.mark.django_db(transaction=True)]


def together(*jobs):
    """Each in a thread, with a connection of its own."""
    start = Barrier(len(jobs))

    def run(job):
        try:
            connection.ensure_connection()
            start.wait()
            return job()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def someone_waits():
    sql = "SELECT 1 FROM pg_stat_activity WHERE datname = %s AND wait_event_type = 'Lock'"
    return databases.execute(sql, [connection.settings_dict["NAME"]])


@pytest.fixture
def importing(owner, tmp_path):
    def importing(name, steps, user=owner, **options):
        (tmp_path / name).write_text(claude_code(steps, **options))
        return lambda: import_file(user, next(files_at(tmp_path / name)))[0].status

    return importing


def test_there_is_one_owner():
    assert len(set(together(*[the_owner] * 4))) == 1


def test_a_schedule_is_kept_once():
    together(*[partial(keep_schedule, "tidy", rebuild_index, minutes=5)] * 4)
    assert Schedule.objects.filter(name="tidy").count() == 1


def test_one_file_is_stored_once(importing, owner):
    assert sorted(together(*[importing("a", EVERYTHING)] * 4)) == ["new", *["unchanged"] * 3]
    assert len(search(owner, "changelog")) == 1


def test_tellings_of_one_chat_make_one_conversation(importing):
    together(*(importing(f"{n}", EVERYTHING[:n]) for n in range(2, len(EVERYTHING) + 1)))
    assert Conversation.objects.get().prompt_count == len(EVERYTHING)


def test_chats_from_one_folder_make_one_project(importing):
    together(*(importing(name, story(f"Feed the {name}"), session=name) for name in "abcd"))
    assert Project.objects.get().conversations.count() == 4


def test_the_graveyard_file_has_each_event_once(bring):
    chats = [bring(claude_code(story(f"Chat {n}") + BUTTON, session=n), n) for n in "ab"]

    def cut_and_restore(id):
        for _ in range(4):
            conversation = Conversation.objects.get(pk=id)
            restore_all(conversation, [quarantine(span_of(conversation, "flipflop"))])

    together(*(partial(cut_and_restore, chat.conversation.pk) for chat in chats * 2))
    events = [(line["entry"], line["event"]) for line in graveyard_lines(chats[0].conversation)]
    cuts = [cut.pk for chat in chats for cut in chat.conversation.cuts.all()]
    assert sorted(events) == [(id, e) for id in sorted(cuts) for e in ("quarantine", "restore")]


def test_writing_the_file_while_a_cut_changes_is_no_deadlock(bring):
    conversation = bring(claude_code(BUTTON + CLOSING)).conversation
    prune(conversation)
    conversation.cuts.update(events_written=0)
    workspace, has_the_cut = workspace_of(conversation), Event()

    def change():
        with changing(conversation):
            conversation.cuts.update(tokens=7)
            has_the_cut.set()
            eventually(someone_waits)
            mark_for_rebuild(workspace)

    together(change, lambda: has_the_cut.wait(30) and write_graveyard(workspace))
    assert [line["tokens"] for line in graveyard_lines(conversation)] == [7]


def test_a_cut_follows_a_project_that_is_merged_meanwhile(bring, owner, importing):
    conversation = bring(claude_code(EVERYTHING)).conversation
    other = project_named("other", owner)

    def mine():
        return Conversation.objects.get(pk=conversation.pk)

    together(
        lambda: prune(mine()),
        lambda: reincarnate(mine()),
        lambda: merge_projects(owner, [conversation.project, other], "both"),
        importing("more", story("Feed the zebra"), session="more"),
    )
    assert Project.objects.get().conversations.count() == 2
    assert len(graveyard_lines(mine())) == 2


def test_a_cut_follows_a_conversation_that_is_moved_meanwhile(bring, owner):
    conversation = bring(claude_code(EVERYTHING)).conversation
    again, target = Conversation.objects.get(), project_named("other", owner)
    together(partial(prune, again), partial(move_conversation, conversation, target))
    assert len(graveyard_lines(Conversation.objects.get(project=target))) == 2


def test_one_persons_long_change_holds_up_nobody_else(owner, outsider, importing, client):
    def others():
        with connection.cursor() as cursor:
            cursor.execute("SET lock_timeout = '20s'")
        client.force_login(owner)
        return importing("a", EVERYTHING, user=outsider)()

    with writing_for(owner.pk):
        assert together(others) == ["new"]


def test_what_arrives_during_a_rebuild_is_indexed_once(bring, importing, owner):
    bring(claude_code(EVERYTHING))
    together(rebuild_index, importing("b", story("Feed the zebra"), session="b"), rebuild_index)
    assert len(search(owner, "zebra")) == len(search(owner, "changelog")) == 1


def test_a_stage_and_a_cut_in_its_conversation_are_no_deadlock(bring):
    conversation = bring(claude_code(EVERYTHING)).conversation
    waterfall, is_running = waterfall_for(conversation.project_id, conversation.owner_id), Event()

    def stage():
        with locked(waterfall):
            is_running.set()
            eventually(someone_waits)
            waterfall.items.create(stage=Stage.HARVESTER, conversation=conversation, lines=[])

    def cut():
        # As when the cut withdraws a fact.
        with changing(conversation), locked(waterfall):
            return waterfall.items.count()

    assert together(stage, lambda: is_running.wait(30) and cut()) == [None, 1]


def test_two_people_can_outdate_each_others_memory_files_at_once(owner, outsider):
    project, both_hold = project_named("shop", owner), Barrier(2)
    pair = [waterfall_for(project.pk, person.pk) for person in (owner, outsider)]

    def change_shared_fact(mine, theirs):
        with locked(mine):
            both_hold.wait(30)
            queue_files(Waterfall.objects.get(pk=theirs.pk))
            both_hold.wait(30)

    together(partial(change_shared_fact, *pair), partial(change_shared_fact, *pair[::-1]))
    assert not Waterfall.objects.filter(files_due=True).exists()
