"""Spans that a person marks or corrects."""

import json
import re
from dataclasses import replace

import pytest

from conversations.cuts.marker import is_marker
from conversations.errors import Refusal
from conversations.graveyard.detection import rerun
from conversations.graveyard.quarantine import quarantine, restore
from conversations.graveyard.review import accept, adjust, dismiss, mark
from conversations.handoff.reincarnate import reincarnate
from conversations.projects.projects import project_named, set_mode
from conversations.storage.messages import load_all, prompt_rows
from pipeline.engrams import edit as editing
from pipeline.engrams import forge
from pipeline.engrams.models import Engram
from tests.judged import ERROR, EUREKA, FIX, FLIPFLOP, LOOP, SUBTLE, WHOLE, answer
from tests.reading import jsonl
from tests.stored import exported, judge, span_of, typed
from tests.stories import (
    EVERYTHING,
    WRITERS,
    Exchange,
    claude_code,
    claude_rows,
    edit,
    openai,
    shell,
    story,
)

MORE = story("Explain the basket", "Explain the till")


def at(chat, prompt):
    return prompt_rows(chat)[prompt].position


def marked(chat, kind, first, last, **chosen):
    return mark(chat, kind, at(chat, first), at(chat, last), **chosen)


def row_of(span):
    return type(span).objects.filter(pk=span.pk).values().get()


@pytest.fixture
def chat(bring):
    return bring(claude_code(SUBTLE)).conversation


@pytest.mark.parametrize("writer", WRITERS)
def test_a_marked_eureka_keeps_its_problem_and_fix_and_is_restored(bring, writer):
    chat = bring(WRITERS[writer](SUBTLE)).conversation
    whole = exported(chat)
    span = marked(chat, "eureka", 1, 3)
    assert span.found_by == "person" and exported(chat) == whole
    cut = quarantine(span)
    lean = exported(chat).decode()
    assert ERROR in lean and FIX in lean and "changed the locale" not in lean
    restore(cut)
    assert exported(chat) == whole


def test_a_marked_flipflop_keeps_the_prompts_and_the_last_answer_unless_told(chat):
    span = marked(chat, "flipflop", 4, 5, topic="the\ncarousel\x1b")
    cut = quarantine(span)
    lean = exported(chat).decode()
    assert "It spins" not in lean and "Put a carousel" in lean and '"<p>"' in lean
    assert is_marker(cut.marker) and "regarding the carousel was" in cut.marker
    restore(cut)
    adjust(span, None, None, keep_prompts=False)
    quarantine(span)
    assert b"Put a carousel" not in exported(chat)


def test_one_answer_can_be_marked_as_a_flipflop(chat):
    quarantine(marked(chat, "flipflop", 4, 4))
    assert b"It spins" not in exported(chat) and b"Put a carousel" in exported(chat)


def test_a_selection_within_an_answer_cuts_only_what_was_selected(bring):
    tools = [edit("kept.py", "a", "b"), shell("try-one", "no", True), shell("try-two", "yes")]
    chat = bring(claude_code([Exchange("Ship it", "It was the cache.", tools)])).conversation
    commands = [message.blocks[0].command for message in load_all(chat)]
    span = mark(chat, "eureka", commands.index("try-one"), commands.index("try-one"))
    adjust(span, None, None, topic="the cache")
    quarantine(span)
    lean = exported(chat).decode()
    assert "try-one" not in lean and "try-two" in lean and "kept.py" in lean


@pytest.mark.parametrize(
    ("chosen", "why"),
    [
        ({"error": "invoice total differs by 0.02"}, "error is not in the span"),
        ({"error": "White paper"}, "error is not in the span"),
        ({"fix": "I swapped the font"}, "does not say those words"),
        ({"fix": (0, 0)}, "one of the agent's text blocks"),
        ({"problem": 0}, "one of the prompts"),
        ({"topic": " "}, "a few words"),
        ({"topic": "long " * 40}, "a few words"),
    ],
)
def test_a_choice_that_the_range_does_not_bear_out_changes_nothing(chat, chosen, why):
    span = marked(chat, "eureka", 1, 3)
    before = row_of(span)
    with pytest.raises(Refusal, match=why):
        adjust(span, None, None, **chosen)
    assert row_of(span) == before


def test_only_a_eureka_has_an_error(chat):
    with pytest.raises(Refusal, match="Only a Eureka"):
        marked(chat, "flipflop", 1, 3, error=ERROR)
    assert not chat.spans.exists()


def test_the_error_is_stored_as_the_chat_has_it(chat):
    assert marked(chat, "eureka", 1, 3, error="INVOICE  total\ndiffers").fix["error"] == ERROR[:21]


def test_an_error_is_stored_without_its_terminal_colours(bring):
    failure = shell("make test", "Error: \x1b[31mthe total\x1b[39m is wrong", True)
    chat = bring(claude_code([Exchange("Fix the total", FIX, [failure])])).conversation
    assert marked(chat, "eureka", 0, 0).fix["error"] == "Error: the total is wrong"


def test_marking_the_same_range_again_makes_no_second_span(chat):
    dismiss(first := marked(chat, "eureka", 1, 3))
    again = marked(chat, "eureka", 1, 3)
    assert (again.pk, again.state, chat.spans.count()) == (first.pk, "suggested", 1)


@pytest.mark.parametrize("is_judged_first", [False, True])
def test_a_persons_span_outlives_judging_detecting_and_growth(chat, bring, is_judged_first):
    if is_judged_first:
        judge(WHOLE)
        span = span_of(chat, "eureka")
        adjust(span, None, None, topic="my own words", error="differs by")
    else:
        span = marked(chat, "eureka", 1, 3, topic="my own words")
    before = row_of(span)
    if not is_judged_first:
        judge(WHOLE)
    rerun(chat)
    bring(claude_code(SUBTLE + MORE))
    assert row_of(span_of(chat, "eureka")) == before


def test_a_mark_replaces_a_suggestion_of_the_same_work_but_no_decision(bring):
    chat = bring(claude_code(EVERYTHING)).conversation
    cut = quarantine(span_of(chat, "flipflop"))
    marked(chat, "flipflop", 1, 3)
    marked(chat, "eureka", 4, 6)
    rerun(chat)
    found = sorted(chat.spans.values_list("kind", "found_by"))
    assert found == [("eureka", "person"), ("flipflop", "cues"), ("flipflop", "person")]
    assert list(chat.cuts.filter(restored_at=None)) == [cut]


def test_auto_mode_does_not_cut_what_a_person_only_marked(chat, bring, owner):
    set_mode(owner, project_named(chat.project.name), "auto")
    marked(chat, "eureka", 1, 3)
    bring(claude_code(SUBTLE + MORE))
    assert not chat.cuts.exists()


def test_a_fork_inherits_marks_with_their_choices_and_loops_with_their_size(bring):
    chat = bring(json.dumps(openai(SUBTLE + MORE))).conversation
    judge(answer(LOOP))
    adjust(span_of(chat, "loop"), None, None, topic="the printer")
    marked(chat, "eureka", 0, 3, problem=at(chat, 1), topic="cents")
    fork = bring(json.dumps(openai(SUBTLE + story("Go another way"))), "fork").conversation
    assert fork != chat and typed(fork)[-1] == "Go another way"
    span = span_of(fork, "eureka")
    assert (span.topic, span.problem) == ("cents", prompt_rows(fork)[1])
    assert span_of(fork, "loop").tokens == span_of(chat, "loop").tokens > 0


def test_a_mark_is_withdrawn_while_a_rewind_has_taken_its_fix(bring):
    rows = claude_rows(SUBTLE)
    chat = bring(jsonl(*rows)).conversation
    quarantine(marked(chat, "eureka", 1, 3))
    third = next(row for row in rows if row.get("message", {}).get("content") == SUBTLE[3].prompt)
    rows.append(third | {"uuid": "new", "message": {"content": "Leave it for now"}})
    bring(jsonl(*rows))
    assert span_of(chat, "eureka").withdrawn and b"changed the locale" in exported(chat)
    assert not chat.spans.standing().exists()

    rows.append(
        third | {"uuid": "on", "parentUuid": rows[-2]["uuid"], "message": {"content": "On"}}
    )
    bring(jsonl(*rows))
    span = span_of(chat, "eureka")
    assert not span.withdrawn and span.last.position == at(chat, 4) - 1


def test_the_pages_say_who_found_a_span(chat, page):
    judge(answer(FLIPFLOP))
    cut = quarantine(marked(chat, "eureka", 1, 3))
    assert "found by the judge" in page.get("/review/").text
    pages = chat.get_absolute_url(), "/graveyard/", cut.get_absolute_url(), f"/shared/{chat.pk}/"
    assert all("marked by hand" in page.get(address).text for address in pages)


def test_the_form_offers_the_choices_and_keeps_them_when_an_end_moves(chat, page):
    judge(answer(EUREKA))
    span = span_of(chat, "eureka")
    address = f"/spans/{span.pk}/adjust/"
    form = page.get(address).text
    first, last, problem, fix = re.findall(r'value="([\d-]+)" selected', form)
    assert f'value="{fix}" selected>{FIX}' in form and problem == first
    sent = {"last": last, "problem": problem, "fix": fix, "error": ERROR, "topic": span.topic}
    text = page.post(address, sent | {"first": at(chat, 2)}, follow=True).text
    span.refresh_from_db()
    assert "Adjusted." in text and span.solution_chosen
    assert (span.problem, span.fix["error"]) == (None, "")


def test_a_shortened_span_stays_short_when_the_chat_changes(chat, bring):
    judge(answer(LOOP))
    adjust(loop := span_of(chat, "loop"), None, at(chat, 7))
    before = row_of(loop)
    bring(claude_code(SUBTLE + MORE))
    assert row_of(loop) == before


def test_adjusting_keeps_the_choices_and_kept_turns_that_are_still_in_range(chat):
    judge(answer(EUREKA | {"keep": [2]}))
    span = span_of(chat, "eureka")
    before = span.problem_id, span.solution, span.fix
    adjust(span, at(chat, 0), at(chat, 4))
    assert (span.problem_id, span.solution, span.fix) == before
    cut = quarantine(span)
    assert b"changed the locale" in exported(chat) and b"widened" not in exported(chat)
    restore(cut)
    adjust(span, at(chat, 2), at(chat, 2))
    assert (span.problem, span.solution_chosen, span.fix["error"]) == (None, False, "")


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_untouched_engram_and_the_pulse_follow_a_correction(chat, owner, is_edited):
    judge(answer(EUREKA | {"first": 0}))
    accept(span := span_of(chat, "eureka"))
    forge.catch_up(owner)
    engram = Engram.objects.get()
    first = engram.content.problem, engram.content.error, engram.content.solution
    assert first == (SUBTLE[1].prompt, ERROR, FIX)
    if is_edited:
        editing.edit(owner, engram, replace(engram.content, title="Mine"))

    adjust(span, None, None, problem=at(chat, 2), error="differs by 0.01", fix="the locale")
    forge.catch_up(owner)
    now = Engram.objects.get().content
    corrected = SUBTLE[2].prompt, "differs by 0.01", SUBTLE[2].reply
    assert (now.problem, now.error, now.solution) == (first if is_edited else corrected)
    lesson = "**Problem:** {}\n\n**Error:** {}\n\n**Fix:** {}".format(*corrected)
    assert lesson in reincarnate(chat).pulse.read_text()
