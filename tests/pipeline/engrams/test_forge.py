from ast import literal_eval
from dataclasses import replace
from importlib import import_module
from subprocess import run

import pytest
from django.apps import apps
from django.utils.module_loading import import_string
from django_q.models import OrmQ, Schedule

from conversations.errors import Refusal
from conversations.graveyard import review
from conversations.graveyard.lean import fold
from conversations.graveyard.quarantine import prune, quarantine
from conversations.graveyard.review_queue import review_queue
from conversations.models import Conversation, Membership, Workspace
from conversations.projects import link
from conversations.projects.projects import merge_projects, move_conversation, project_named
from conversations.upkeep.delete import delete_conversation
from pipeline.engrams import cartridge_files, cartridge_format, forge, search
from pipeline.engrams import edit as editing
from pipeline.engrams import share as sharing
from pipeline.engrams.models import Engram
from tests.stored import span_of
from tests.stories import (
    CLOSING,
    EUREKA,
    OPENING,
    PROBLEM,
    SOLUTION,
    Exchange,
    claude_code,
    edit,
    shell,
    story,
)

FIXED = [edit("/srv/shop/export.py", "utf-8", "utf-8-sig"), shell("pytest tests", "3 passed")]
TAGGED = [*EUREKA[:2], Exchange("Same error", SOLUTION, FIXED)]
UNTAGGED = [*EUREKA[:2], Exchange("Same error", "It was a byte order mark.", FIXED)]
CONFIRMED = [*UNTAGGED, *story("That fixed it, it works now")]


@pytest.fixture
def chat(bring, owner, committing):
    def chat(steps, **options):
        conversation = bring(claude_code(steps, **options)).conversation
        with committing():
            forge.catch_up(owner)
        return conversation

    return chat


def share(engram):
    sharing.share(engram.owner, engram, "project", sharing.preview(engram).digest)


def cartridges_in(folder):
    return sorted(folder.rglob("*.engram"))


def test_a_tagged_eureka_becomes_an_engram_with_its_evidence(chat, home):
    chat(OPENING + TAGGED + CLOSING)
    content = Engram.objects.get().content
    assert (content.title, content.problem, content.solution) == (PROBLEM, PROBLEM, SOLUTION)
    assert "KeyError: 'region'" in content.error
    assert (content.files, content.check) == (("export.py",), "pytest tests")
    assert content.tags == ("python", "pytest", "keyerror")
    (path,) = cartridges_in(home)
    assert path.parent == Workspace.objects.get().folder / "engrams"
    assert [each.versions[0].content for each in cartridge_format.read(path.read_bytes())] == [
        content
    ]


def test_dead_ends_are_shown_and_never_found(chat):
    chat(TAGGED)
    engram = Engram.objects.get()
    assert "Perhaps a stale wheel; I rebuilt it." in engram.content.dead_ends
    assert "wheel" not in engram.text
    assert search.search(Engram.objects.all(), "byte order mark") == [engram.pk]
    assert search.search(Engram.objects.all(), "stale wheel") == []


def test_a_task_is_queued_only_when_there_is_work_and_does_it_once(bring):
    bring(claude_code(CONFIRMED, session="other"), "other")
    assert not OrmQ.objects.exists()
    conversation = bring(claude_code(OPENING + TAGGED)).conversation
    (queued,) = OrmQ.objects.all()
    assert (queued.func(), queued.args()) == ("pipeline.engrams.forge.forge", (conversation.pk,))
    for _ in range(2):
        forge.forge(conversation.pk)
    OrmQ.objects.all().delete()
    prune(bring(claude_code(OPENING + TAGGED + CLOSING)).conversation)
    assert not OrmQ.objects.exists()
    assert Engram.objects.get().revisions.count() == 1


def test_a_suggested_eureka_waits_for_a_person_and_follows_their_mind(chat, owner):
    span = span_of(chat(CONFIRMED), "eureka")
    assert not Engram.objects.exists()
    for decide, is_given in ((review.accept, 1), (review.reopen, 0), (review.accept, 1)):
        decide(span)
        forge.catch_up(owner)
        assert (Engram.objects.count(), Engram.objects.for_agents(owner).count()) == (1, is_given)
        assert forge.due() == []


def test_each_decision_that_changes_an_engram_queues_its_forging(chat):
    def is_queued():
        tasks = [task.func() for task in OrmQ.objects.all()]
        OrmQ.objects.all().delete()
        forge.catch_up()
        return tasks == ["pipeline.engrams.forge.forge"]

    likely = span_of(chat(CONFIRMED, session="other"), "eureka")
    for decide in (review.accept, review.reopen):
        decide(likely)
        assert is_queued(), decide.__name__
    sure = span_of(chat(OPENING + TAGGED), "eureka")
    assert is_queued()
    review.adjust(sure, 0, sure.anchor.position, keep_prompts=False)
    assert is_queued()
    for decide in (review.dismiss, quarantine):
        decide(sure)
        assert is_queued(), decide.__name__


def test_it_is_withdrawn_when_the_chat_denies_the_fix(chat):
    chat(TAGGED)
    chat([*TAGGED, *story("Still crashing with the same KeyError: 'region'")])
    assert Engram.objects.get().withdrawn


def test_a_fork_adds_no_second_engram_and_a_deleted_one_stays_away(chat, owner, home, committing):
    chat(TAGGED + CLOSING)
    chat(TAGGED + story("Now the importer"))
    assert Conversation.objects.count() == 2
    with committing():
        sharing.delete(owner, Engram.objects.get())
    chat(TAGGED + story("Now the importer", "And the docs"))
    assert not Engram.objects.visible_to(owner)
    assert cartridges_in(home) == []


@pytest.mark.parametrize("is_edited", [False, True])
def test_adjusting_the_span_revises_only_an_untouched_engram(chat, owner, is_edited):
    span = span_of(chat(OPENING + TAGGED), "eureka")
    engram = Engram.objects.get()
    if is_edited:
        editing.edit(owner, engram, replace(engram.content, title="Mine"))
    review.adjust(span, 0, span.anchor.position, problem=0)
    forge.catch_up(owner)
    assert Engram.objects.get().content.problem == (PROBLEM if is_edited else OPENING[0].prompt)


def test_an_edit_replaces_the_cartridge_and_a_lost_one_is_written_again(chat, home, committing):
    chat(TAGGED)
    engram = Engram.objects.get()
    with committing():
        editing.edit(engram.owner, engram, replace(engram.content, title="../A mark"))
    (path,) = cartridges_in(home)
    assert path.name.startswith("a-mark-")
    path.unlink()
    cartridge_files.repair_files()
    assert cartridges_in(home) == [path]


def test_cartridges_follow_the_link_and_leave_the_persons_own(chat, owner, home, tmp_path):
    name = chat(TAGGED).project.name
    theirs = tmp_path / "repo/engrams/manual.engram"
    theirs.parent.mkdir(parents=True)
    theirs.touch()
    link.link(owner, tmp_path / "repo", name)
    assert (len(cartridges_in(home)), len(cartridges_in(theirs.parent))) == (0, 2)
    link.unlink(owner, tmp_path / "repo")
    assert (len(cartridges_in(home)), cartridges_in(theirs.parent)) == (1, [theirs])


def test_no_cartridge_goes_where_git_would_see_it(chat, owner, home, tmp_path):
    root = tmp_path / "repo"
    run(["git", "init", "-q", root], check=True)
    (root / ".gitignore").write_text("/continuity/\n/memory/\n")
    link.link(owner, root, chat(TAGGED).project.name)
    assert (len(cartridges_in(home)), cartridges_in(root)) == (1, [])


def test_a_private_engram_moves_with_its_chat_and_a_shared_one_stays(chat, owner, home, committing):
    conversation = chat(TAGGED)
    with committing():
        move_conversation(conversation, project_named("second", owner))
        merge_projects(owner, [conversation.project], project_named("third", owner).name)
    assert [path.parts[-3] for path in cartridges_in(home)] == ["third"]
    share(Engram.objects.get())
    move_conversation(Conversation.objects.get(), project_named("fourth", owner))
    assert Engram.objects.get().project.name == "third"


def test_a_merge_may_not_show_an_engram_to_more_people(write, owner, shop, outsider):
    write(share="project")
    Membership.objects.create(project=project_named("wide", owner), user=outsider, role="viewer")
    with pytest.raises(Refusal, match="not its members"):
        merge_projects(owner, [shop], "wide")


@pytest.mark.parametrize("is_shared", [False, True])
def test_deleting_the_chat_leaves_only_what_was_shared(chat, home, committing, is_shared):
    conversation = chat(TAGGED)
    if is_shared:
        share(Engram.objects.get())
    with committing():
        delete_conversation(conversation)
    left = [(e.withdrawn, e.forgings.count(), e.revisions.count()) for e in Engram.objects.all()]
    assert left == [(False, 0, 1)] * is_shared
    assert len(cartridges_in(home)) == is_shared


def recovery(prompt, output="KeyError: 'region'"):
    failing = shell("pytest tests", output, True)
    return Exchange(prompt, SOLUTION, [failing, edit("a.py", "x", "y"), failing, *FIXED])


@pytest.mark.parametrize(
    "printed",
    [
        '{"exit_code":1,"wall_time_seconds":0.02,"output":"collected\\nFAIL: no region\\n"}',
        "Output: FAIL: no region\nExit Code: 1",
    ],
)
def test_the_error_is_what_the_program_printed_not_the_clients_wrapping(chat, printed):
    chat([recovery("Fix the failing check", printed)])
    content = Engram.objects.get().content
    assert (content.title, content.error) == ("FAIL: no region", "FAIL: no region")


@pytest.mark.parametrize("prompt", ["yes, do it", "yeah 1 and 3", "/review", "Continue"])
@pytest.mark.parametrize(("before", "problem"), [(PROBLEM, PROBLEM), ("Plan a coupon page", "")])
def test_a_prompt_that_says_nothing_is_not_the_problem(chat, prompt, before, problem):
    untagged = replace(recovery(prompt), reply="It was a byte order mark.")
    conversation = chat(story((before, "Shall I begin?"), untagged))
    review.accept(span_of(conversation, "eureka"))
    forge.catch_up()
    content = Engram.objects.get().content
    assert (content.title, content.problem) == ("KeyError: 'region'", problem)


@pytest.mark.parametrize("prompt", ["lint fails", "Fix the tests", "/fix the coupon rounding"])
def test_a_short_prompt_that_names_its_subject_is(chat, prompt):
    chat([recovery(prompt)])
    assert Engram.objects.get().content.problem == prompt


def test_a_password_that_only_the_conversation_names_is_not_shared(chat, owner):
    reads = Exchange("Show the settings", "There.", [shell("cat .env", "DB_PASSWORD=Numbat42z")])
    chat([reads, Exchange(PROBLEM, "Numbat42z had expired. <EUREKA>")])
    engram = Engram.objects.get()
    private = engram.content
    share(engram)
    assert engram.content.solution == "[secret] had expired. <EUREKA>"
    editing.edit(owner, engram, replace(private, title="From the first version"))
    assert "Numbat" not in engram.text


@pytest.mark.parametrize("part", ["problem", "error"])
def test_correcting_only_the_problem_or_the_error_revises_the_engram(chat, owner, part):
    span = span_of(chat(TAGGED), "eureka")
    chosen = {"problem": span.anchor.position} if part == "problem" else {"error": "KeyError"}
    review.adjust(span, None, None, **chosen)
    forge.catch_up(owner)
    expected = {"problem": "Same error", "error": "KeyError"}
    assert getattr(Engram.objects.get().content, part) == expected[part]


def test_a_eureka_inside_folded_work_is_still_offered_and_forged(chat, owner):
    later = [Exchange(f"Read log {n}", tools=[shell(f"cat {n}", "ok\n" * 900)]) for n in range(20)]
    conversation = chat([*CONFIRMED, *later])
    (cut,) = fold(conversation)
    span = review_queue(owner).get(kind="eureka")
    assert span.covered & cut.covered
    review.accept(span)
    forge.catch_up(owner)
    assert "byte order mark" in Engram.objects.get().content.solution


def test_the_upgrade_detects_waiting_eurekas_again(chat):
    spans = chat(CONFIRMED).spans.filter(kind="eureka")
    found = spans.get().fix
    spans.update(fix=found | {"error": "KeyError: 'of another matter'"})
    migration = import_module("pipeline.engrams.migrations.0010_detect_eurekas_again")
    migration.schedule_detection(apps, None)
    once = Schedule.objects.get(schedule_type=Schedule.ONCE)
    import_string(once.func)(*literal_eval(once.args))
    assert spans.get().fix == found
