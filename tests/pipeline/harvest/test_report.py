from dataclasses import replace

import pytest

from conversations.timeline import Timeline
from pipeline.harvest.claims import forgotten, relation
from pipeline.harvest.notes import CONTEXT, DeadEnd
from pipeline.harvest.report import harvest
from pipeline.harvest.subjects import subject_of
from pipeline.harvest.wording import LONGEST
from tests.conversations.detect.finding import timeline_of
from tests.pipeline.harvest.harvesting import dead_ends_in, facts, notes, texts
from tests.stories import BUTTON, EUREKA, Exchange, edit, shell, survey


def test_a_report_names_the_request_and_the_files():
    edits = [edit("/home/ann/shop/cart/views.py", "a", "b")] * 2
    failed = replace(edit("other.py", "a", "b"), failed=True)
    step = Exchange("Ok thanks. Please add a cart page", "Done.", [*edits, failed])
    assert [(note.kind, note.text, note.needs, note.subject) for note in notes(step)] == [
        ("request", "Add a cart page.", 0, "General"),
        ("file", "shop/cart/views.py", 0, "cart"),
    ]


@pytest.mark.parametrize("failed", [False, True])
def test_a_check_that_passed_is_reported_and_makes_no_fact(failed):
    run = shell("make test", "1 failed" if failed else "3 passed", failed)
    found = [n for n in notes(Exchange("Check the cart", "Done.", [run])) if n.kind == "command"]
    assert [(note.text, note.needs) for note in found] == [("make test", 0)] * (not failed)


def test_a_solved_problem_is_reported_and_makes_no_fact():
    (note,) = [note for note in notes(*EUREKA) if note.kind == "solved"]
    assert note.text.startswith("Solved: ") and note.needs == 0


def test_withdrawn_work_is_noted_as_dropped_and_leaves_only_its_rule():
    first = replace(
        BUTTON[0],
        prompt="Add a red button. Let's go with Tailwind. Never touch the seed data.",
        tools=[*BUTTON[0].tools, shell("npm test", "3 passed")],
    )
    steps = [first, *BUTTON[1:]]
    assert facts(*steps) == ["Never touch the seed data."]
    assert texts("dropped", *steps) == ["Dropped: the button."]
    assert texts("command", *steps) == texts("file", *steps) == []


def test_what_is_decided_during_trial_and_error_does_not_last():
    guess = replace(EUREKA[1], prompt="Still crashing. Let's switch to Polars")
    assert [fact for fact in facts(EUREKA[0], guess, EUREKA[2]) if "Polars" in fact] == []


def test_a_manual_cut_withdraws_what_it_hides():
    timeline = timeline_of("Let's go with Postgres", "Let's go with Celery")
    cut = DeadEnd("manual", 0, 1, frozenset({(0, 0), (1, 0)}), confirmed=True)
    assert [n.text for n in harvest(timeline, 0, [cut]) if n.needs] == ["Let's go with Celery."]


def test_a_chat_read_in_pieces_gives_the_same_lasting_notes():
    timeline = timeline_of(
        "We use pnpm here, never npm",
        "Let's go with Celery",
        "Forget that rule",
        *survey(CONTEXT + 2),
        *EUREKA,
    )
    dead_ends = dead_ends_in(timeline)
    pieces = []
    for prompt, exchange in enumerate(timeline.exchanges):
        first = max(0, prompt - CONTEXT)
        start = timeline.exchanges[first].start
        near = [shifted(each, -start) for each in dead_ends if start <= each.last < exchange.end]
        found = harvest(Timeline(timeline.messages[start : exchange.end]), prompt - first, near)
        pieces += [replace(n, position=n.position + start) for n in found if n.needs]
    assert pieces == [note for note in harvest(timeline, 0, dead_ends) if note.needs]
    assert [note.kind for note in pieces] == ["rule", "decision", "forget"]


def shifted(dead_end, by):
    return replace(
        dead_end,
        first=dead_end.first + by,
        last=dead_end.last + by,
        hidden=frozenset((position + by, index) for position, index in dead_end.hidden),
    )


def test_nothing_new_gives_no_notes():
    assert harvest(Timeline([]), 0, []) == notes("Always use tabs", since=1) == []


def test_a_rule_after_a_huge_fenced_log_is_found():
    log = "```\n" + "Never flush the pool twice\n" * 20_000 + "```"
    assert facts(f"Why is it slow?\n{log}\n\nAnd never log passwords") == ["Never log passwords."]


@pytest.mark.parametrize(
    "unit", ["always ", "a", "ok, ", '"', "`", ": ", "\n", "1. A?\n", "/home/"]
)
def test_huge_and_odd_texts_give_short_notes(unit):
    text = f"Never {unit * 30_000}"
    timeline = timeline_of(
        (text, f"The issue was {text}"), "B", (text, f"<EUREKA> {text}"), "Add a footer"
    )
    eureka = DeadEnd("eureka", 4, 5, topic=text)
    found = harvest(timeline, 0, [eureka])
    assert found and all(len(note.text) <= LONGEST for note in found)
    assert (relation(text, "Use tabs."), forgotten(text, ["Use tabs."])) == ("unrelated", [])


@pytest.mark.parametrize(
    ("text", "files", "subject"),
    [
        ("We use pnpm here, never npm.", [], "Dependencies"),
        ("Never force-push to main.", ["billing/tax.py"], "Git"),
        ("Totals were rounded twice.", ["src/billing/tax.py", "src/billing/vat.py"], "billing"),
        ("Totals were rounded twice.", ["tests/test_tax.py"], "Testing"),
        ("Totals were rounded twice.", ["/home/ann/shop/tax.py"], "General"),
    ],
)
def test_subjects(text, files, subject):
    assert subject_of(text, files) == subject
