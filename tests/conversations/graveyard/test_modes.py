import json
from dataclasses import replace

import pytest

from conversations.detect import find_dead_ends
from conversations.detect.finding import Fix
from conversations.detect.phrases import Meaning
from conversations.errors import Refusal
from conversations.graveyard import detection
from conversations.graveyard.detection import rerun, rerun_project
from conversations.graveyard.quarantine import prune, quarantine, quarantine_range, restore
from conversations.graveyard.review import accept, adjust, dismiss
from conversations.handoff.prune_filter import prune_array
from conversations.models import Cut, Span
from conversations.projects.projects import (
    merge_projects,
    move_conversation,
    project_named,
    set_mode,
)
from conversations.storage.covers import cover_fields
from conversations.storage.messages import load_all
from conversations.timeline import Timeline
from tests.reading import jsonl
from tests.stored import exported, graveyard_lines, span_of
from tests.stories import (
    BUTTON,
    CLOSING,
    EUREKA,
    EVERYTHING,
    OPENING,
    antigravity,
    claude_code,
    claude_rows,
    cursor,
    edit,
    openai,
    story,
    survey,
)

DENIAL = story("Still broken")
MORE = story("Write the changelog")
turning_down = pytest.mark.parametrize(
    "turn_down", [dismiss, lambda span: restore(quarantine(span))], ids=["dismissed", "restored"]
)


@pytest.fixture
def mode(owner):
    def mode(name):
        project = project_named("shop")
        set_mode(owner, project, name)
        rerun_project(project.pk)

    return mode


@pytest.fixture
def grow(bring):
    return lambda steps: bring(claude_code(steps), project="shop").conversation


@pytest.fixture
def detectors(monkeypatch):
    """Replace the detectors by ones that make something else of each finding, or nothing."""

    def install(change):
        def find(timeline, phrases=None):
            return list(filter(None, (change(f, timeline) for f in find_dead_ends(timeline))))

        monkeypatch.setattr(detection, "find_dead_ends", find)

    return install


def one_prompt_later(finding, timeline):
    return replace(finding, last_prompt=min(finding.last_prompt + 1, len(timeline.exchanges) - 1))


def states(conversation):
    return list(conversation.spans.order_by("id").values_list("kind", "state", "withdrawn"))


def test_auto_cuts_what_is_sure_as_it_arrives(mode, grow):
    mode("auto")
    assert not grow(OPENING + BUTTON[:2]).cuts.exists()
    conversation = grow(EVERYTHING + survey(14))
    assert [line["kind"] for line in graveyard_lines(conversation)] == ["flipflop", "eureka"]
    assert [span.kind for span in conversation.spans.open()] == ["stale"]
    assert conversation.active_tokens < conversation.tokens
    assert b"#2e6bff" not in exported(conversation)


@pytest.mark.slow
@pytest.mark.parametrize("stop_reason", [None, "tool_use"])
@pytest.mark.parametrize("new_work", [[], [edit("footer.html", "", "<footer>")]])
def test_auto_ends_the_same_when_an_answer_arrives_row_by_row(mode, bring, stop_reason, new_work):
    mode("auto")
    rows = claude_rows([*BUTTON[:2], replace(BUTTON[2], tools=BUTTON[2].tools + new_work)])
    prompt = next(n for n, row in enumerate(rows) if BUTTON[2].prompt in json.dumps(row))
    said = {"role": "assistant", "content": "I'll remove it.", "stop_reason": stop_reason}
    first = {"type": "assistant", "uuid": "first", "parentUuid": rows[prompt]["uuid"]}
    rows[prompt + 1]["parentUuid"] = "first"
    rows.insert(prompt + 1, rows[prompt] | first | {"message": said})
    for count in range(prompt + 1, len(rows) + 1):
        conversation = bring(jsonl(*rows[:count]), project="shop").conversation
    (finding,) = find_dead_ends(timeline := Timeline(load_all(conversation)))
    cut = conversation.cuts.get(restored_at=None)
    assert (cut.blocks, cut.marker) == (
        cover_fields(timeline, finding.plan)["blocks"],
        finding.plan.marker,
    )
    assert conversation.cuts.count() == 1


def test_auto_leaves_what_is_only_likely(mode, grow):
    mode("auto")
    conversation = grow(story("Add a red button", "Add a footer", "Nevermind, delete the button"))
    assert states(conversation) == [("flipflop", "suggested", False)]


def test_a_rerun_cuts_nothing_but_the_next_growth_does(mode, grow):
    conversation = grow(EVERYTHING)
    accept(span_of(conversation, "eureka"))
    mode("auto")
    assert not conversation.cuts.exists()
    assert [cut.span.kind for cut in grow(EVERYTHING + MORE).cuts.all()] == ["flipflop"]


@turning_down
def test_what_was_turned_down_is_not_cut_again(mode, grow, turn_down):
    turn_down(span_of(grow(BUTTON), "flipflop"))
    mode("auto")
    assert b"#2e6bff" in exported(grow(BUTTON + CLOSING))


@turning_down
def test_nor_is_it_cut_as_part_of_a_larger_span(mode, grow, turn_down):
    conversation = grow(BUTTON[:2])
    restore(cut := quarantine_range(conversation, 0, 0))
    turn_down(cut.span)
    mode("auto")
    assert span_of(grow(BUTTON + CLOSING), "flipflop").state == "suggested"


@turning_down
def test_nor_is_it_offered_or_cut_under_another_anchor(mode, grow, detectors, turn_down):
    turn_down(span_of(conversation := grow(BUTTON + CLOSING), "flipflop"))
    before = states(conversation)
    detectors(one_prompt_later)
    mode("auto")
    assert states(grow(BUTTON + CLOSING + MORE)) == before


def test_a_reopened_problem_comes_back_and_its_real_fix_is_cut(mode, grow):
    mode("auto")
    grow(EUREKA)
    conversation = grow(EUREKA + DENIAL)
    assert exported(conversation) == claude_code(EUREKA + DENIAL).encode()
    assert [line["event"] for line in graveyard_lines(conversation)] == ["quarantine", "restore"]
    grow(EUREKA + DENIAL + story(("Same error again", "It was the delimiter. <EUREKA>")))
    assert b"stale wheel" not in exported(conversation)


def test_a_persons_own_cut_is_not_restored_for_them(mode, grow):
    quarantine(span_of(grow(EUREKA), "eureka"))
    mode("auto")
    assert states(grow(EUREKA + DENIAL)) == [("eureka", "quarantined", True)]


def test_a_loop_does_not_take_back_what_a_person_restored(owner):
    chat = openai(BUTTON + survey(14))
    pruned = json.loads(prune_array(owner, json.dumps(chat).encode(), True).output)
    for cut in Cut.objects.all():
        restore(cut)
    again = prune_array(owner, json.dumps(pruned + openai(CLOSING)).encode(), True)
    assert json.loads(again.output) == chat + openai(CLOSING)
    assert len(prune(again.conversation, everything=True)) == 2


def test_off_suggests_nothing_and_keeps_decisions(mode, grow):
    conversation = grow(EVERYTHING + survey(14))
    cut = quarantine(span_of(conversation, "flipflop"))
    mode("off")
    conversation = grow(EVERYTHING + survey(15))
    assert states(conversation) == [("flipflop", "quarantined", False)]
    restore(cut)
    assert prune(conversation, everything=True) == []
    assert quarantine_range(conversation, 0, 2).tokens
    mode("suggest")
    assert {span.kind for span in conversation.spans.open()} == {"flipflop", "eureka", "stale"}


def test_other_detectors_replace_suggestions_and_disturb_no_decision(mode, grow, detectors):
    mode("auto")
    grow(BUTTON + CLOSING)
    mode("suggest")
    conversation = grow(BUTTON + CLOSING + EUREKA)
    detectors(lambda finding, timeline: None)
    rerun(conversation)
    assert states(conversation) == [("flipflop", "quarantined", False)]
    assert states(grow(BUTTON + CLOSING + EUREKA + MORE)) == [("flipflop", "quarantined", False)]


def test_a_projects_phrases_reach_the_detectors(grow):
    conversation = grow([*BUTTON[:2], *story("Banana the button")])
    assert not conversation.spans.exists()
    conversation.project.phrases.create(text="banana", meaning=Meaning.REVERSAL)
    rerun(conversation)
    assert span_of(conversation, "flipflop")


def test_only_an_owner_sets_the_mode(grow, outsider):
    with pytest.raises(Refusal, match="Only an owner"):
        set_mode(outsider, grow(BUTTON).project, "auto")


def test_a_renamed_project_keeps_its_mode_and_phrases(owner, mode):
    mode("auto")
    project_named("shop").phrases.create(text="banana", meaning=Meaning.REVERSAL)
    renamed = merge_projects(owner, [project_named("shop")], "store")
    assert (renamed.mode, renamed.own_phrases().entries) == ("auto", (("reversal", "banana"),))


def test_a_moved_conversation_follows_its_new_projects_mode(mode, grow):
    mode("off")
    move_conversation(conversation := grow(BUTTON), project_named("elsewhere"))
    assert conversation.spans.open().count() == 1


def test_a_fix_is_stored_in_excerpts_and_follows_an_adjustment(grow, detectors):
    detectors(lambda finding, timeline: replace(finding, fix=Fix("Oh " * 999, ("a.py",), "make")))
    span = span_of(grow(OPENING + EUREKA), "eureka")
    assert span.fix == {"error": "Oh " * 99 + "Oh…", "files": ["a.py"], "check": "make"}
    adjust(span, 0, span.anchor.position)
    assert span.fix["files"] == ["export.py"] and "KeyError" in span.fix["error"]


@pytest.mark.parametrize("write", [antigravity, cursor])
def test_a_cut_takes_in_a_prompt_that_was_half_written(bring, write):
    whole = write(OPENING + story(("Paint the door a bright orange", "Painted.")) + CLOSING)
    conversation = bring(whole[: whole.index("bright") + 3]).conversation
    cut = quarantine_range(conversation, 1, conversation.message_count - 1)
    bring(whole)
    data = exported(conversation)
    assert b"Paint the" not in data and b"Painted." in data and data.count(b"SYSTEM NOTE") == 1
    restore(cut)
    assert exported(conversation) == whole.encode()


def test_a_dismissal_outlives_the_completion_of_its_closing_prompt(bring):
    whole = antigravity(BUTTON + CLOSING)
    conversation = bring(whole[: whole.index(" completely")]).conversation
    dismiss(span_of(conversation, "flipflop"))
    bring(whole)
    assert states(conversation) == [("flipflop", Span.State.DISMISSED, False)]
