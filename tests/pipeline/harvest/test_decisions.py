import json

import pytest

from tests.pipeline.harvest.harvesting import facts, notes
from tests.stories import Exchange, Tool

QUESTION = "Which database should hold the orders?"
RULE = "Use SQLite, and never store card numbers in the orders table"


@pytest.mark.parametrize(
    ("prompt", "fact"),
    [
        ("let's go with Postgres", "Let's go with Postgres."),
        ("Let's use Redis for sessions, now fix the login", "Let's use Redis for sessions."),
        ("We decided to store times in UTC", "We decided to store times in UTC."),
        ("We switched the database to Postgres", "We switched the database to Postgres."),
        ("switch to bun, stop using pnpm", "Switch to bun, stop using pnpm."),
    ],
)
def test_a_decision_in_the_persons_words(prompt, fact):
    assert facts(prompt) == [fact]


@pytest.mark.parametrize(
    "prompt",
    [
        "Let's go with option B",
        "Let's go with that",
        "Let's go with your recommendation",
        "Let's go with blue",
        "Let's go with 16px",
        "Let's go with whatever is cheapest to host",
        "Let's go with SQLite for now",
        "Maybe go with Postgres",
        "Should we go with Postgres?",
        "Switch to the main branch",
        "go for it",
    ],
)
def test_what_is_unclear_or_unsettled_makes_no_fact(prompt):
    assert facts("Add a footer", prompt) == []


def test_a_picked_option_is_not_the_persons_sentence():
    asked = (QUESTION, "A. SQLite: one file\nB. Postgres: handles concurrent writes")
    assert [note for note in notes(asked, "Let's go with option B") if note.needs] == []


def asking(tool, result, failed=False):
    options = [{"label": "Always use Postgres"}, {"label": "Never use MySQL"}]
    arguments = {"questions": [{"question": QUESTION, "options": options}, "malformed"]}
    return Exchange("Plan the shop", "Noted.", [Tool(tool, arguments, result, failed)])


def pairs(answer, more=""):
    return f'Answered: "{QUESTION}"="{answer}"{more}. You can now continue with that in mind.'


@pytest.mark.parametrize(
    ("tool", "result"),
    [
        ("AskUserQuestion", pairs(RULE)),
        ("AskUserQuestion", pairs(RULE, ', "And the cache?"="Unanswered"')),
        ("AskUserQuestion", pairs("Always use Postgres", f" user notes: {RULE}")),
        ("question", pairs(f"Always use Postgres, Never use MySQL, {RULE}")),
        ("ask_user", json.dumps({"answers": {"0": RULE}})),
        ("ask_user", f"User responded: {RULE}"),
        (
            "request_user_input",
            json.dumps({"answers": {"q": {"answers": [f"user_note: {RULE}"]}}}),
        ),
        (
            "vscode_askQuestions",
            json.dumps({"answers": {"Q": {"selected": [], "freeText": RULE}}}),
        ),
    ],
)
def test_what_is_typed_into_a_question_tool_is_the_persons_word(tool, result):
    (note,) = [note for note in notes(asking(tool, result)) if note.needs]
    assert (note.text, note.needs, note.position) == (f"{RULE}.", 1, 2)


@pytest.mark.parametrize(
    "step",
    [
        asking("AskUserQuestion", pairs("Always use Postgres")),
        asking("AskUserQuestion", pairs(RULE), failed=True),
        asking("ask_user", '{"answers": '),
        asking("WebFetch", pairs(RULE)),
    ],
)
def test_a_clicked_option_or_another_tools_output_is_not(step):
    assert facts(step) == []
