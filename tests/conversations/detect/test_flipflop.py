import pytest

from conversations.detect import detect
from conversations.timeline import Timeline
from tests.conversations.detect.finding import left_after_cuts, obeyed, spans, timeline_of
from tests.reading import read_one
from tests.stories import BUTTON, CLOSING, OPENING, WRITERS, Exchange, edit, openai, shell

BEFORE = "Write a licence file"


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_the_button_story_is_one_sure_span_of_six_turns(write):
    timeline = Timeline(read_one(write(OPENING + BUTTON + CLOSING)).messages)
    (found,) = detect(timeline)
    assert (found.confidence, found.first_prompt, found.last_prompt) == ("sure", 1, 3)
    assert found.kept_prompts(timeline) == []
    assert found.plan.marker.startswith(
        "[SYSTEM NOTE: The previous 6 turns regarding the button were quarantined by the daemon"
        " to prevent context bloat. To restore this data, run 'aim unprune'.] MCP tool "
    )


def test_work_before_and_after_is_untouched():
    before, after = OPENING[0], CLOSING[0]
    expected = [before.prompt, before.reply, "…", after.prompt, after.reply]
    assert left_after_cuts(before, *BUTTON, after) == expected


@pytest.mark.parametrize(
    "reversal",
    [
        "never mind, remove the button",
        "Never mind. Delete it.",
        "nvm just get rid of the button",
        "Forget the button",
        "Scrap that whole idea",
        "On second thought, remove it entirely, we don't need it",
        "Actually, delete the button",
        "Never mind, we should just delete the button",
        "nvm kill the button",
        "Nevermind, remove the button from the page",
        "NEVERMIND - drop the button, thanks",
    ],
)
def test_a_dropped_goal_leaves_whole(reversal):
    found = spans(
        BEFORE, "Add a red button", "Actually, make it blue", obeyed(reversal), "Write the docs"
    )
    assert found == [("flipflop", "sure", 1, 3, [])]


@pytest.mark.parametrize(
    "reversal",
    [
        "revert that",
        "Revert that, please.",
        "I think you should revert that",
        "Revert that if you can",
        "Revert back",
        "Can you undo that last change?",
        "No, that's worse. Roll it back.",
        "undo that and use a queue",
        "I reverted your changes. Try again.",
        "Actually go back to the previous version",
        "go back to how it was",
        "Nevermind, use a queue instead",
        "The build is slower now, revert that",
    ],
)
def test_a_rejected_attempt_keeps_the_request_and_the_reversal(reversal):
    found = spans(BEFORE, "Speed up the mailer", obeyed(reversal))
    assert found == [("flipflop", "sure", 1, 2, [1, 2])]


@pytest.mark.parametrize(
    "prompt",
    [
        "Add an undo button",
        "don't revert that",
        "Undo button is misaligned",
        "Undo/redo should work in the editor",
        "How do I revert that?",
        "Should we revert that?",
        "If the deploy fails, revert that",
        "Add a cancel link and undo the changes",
        "Actually go back to the menu when the game ends",
        "Go back to the settings page",
        "Actually, let's go back to the login bug",
        "Never mind the warnings",
        "Revert the March release",
        "Remove the unused imports",
        "Don't forget that the port is 80",
        'Label the link "never mind, revert that"',
        "Why this?\n```\nrevert that\n```",
        "The log says:\n> revert that",
        "Shortcuts:\n- undo the last change\n- redo it",
        "I undid that by accident, redo it",
        "revert() throws",
        "Actually, go back to the licence file and fix the year",
        "Actually, switch back to the main branch",
        "The menu has: Cut, Copy, Undo, Redo",
        "Undo, redo and copy buttons next please",
    ],
)
def test_not_a_reversal(prompt):
    assert spans(BEFORE, "Fix the login bug", "Speed up the mailer", prompt) == []


def test_a_first_prompt_has_nothing_to_reverse():
    assert spans("revert that", "Write the docs") == []


def test_revert_that_takes_back_only_the_last_step():
    assert spans("Add a red button", "Make it blue", "revert that")[0][2:4] == (1, 2)


@pytest.mark.parametrize("reversal", ["revert all of that", "Revert the mailer changes"])
def test_the_start_of_a_line_of_work_lies_behind_error_reports_and_nudges(reversal):
    ((_, _, *extent),) = spans(BEFORE, "Speed up the mailer", "continue", "still broken", reversal)
    assert extent == [1, 4, [1, 4]]


def test_that_means_the_latest_attempt_with_its_continuation():
    found = spans("Speed up the mailer", "still slow", "continue", obeyed("revert that"))
    assert found == [("flipflop", "sure", 1, 3, [1, 3])]


def test_agreeing_to_a_proposal_is_where_the_work_begins():
    assert spans("How would you speed it up?", "go ahead", "revert that")[0][2:] == (1, 2, [1, 2])


@pytest.mark.parametrize(
    ("prompts", "first"),
    [
        (["Add a red button", "Make it blue", "Make it bigger", "Actually go back to red"], 1),
        (["Use SQLite", "Switch to Postgres", "Tune it", "Actually, go back to SQLite"], 1),
        ([BEFORE, "Switch from npm to bun", "it fails", "actually go back to npm"], 1),
        ([BEFORE, "Indent with tabs", "Actually go back to spaces"], 1),
    ],
)
def test_going_back_withdraws_what_came_after_that_state(prompts, first):
    (found,) = spans(*prompts[:-1], obeyed(prompts[-1]))
    assert found[:4] == ("flipflop", "sure", first, len(prompts) - 1)


def test_the_named_thing_is_the_latest_of_its_name():
    found = spans("Add a login button", "Add a red button", obeyed("Nevermind, delete the button"))
    assert found == [("flipflop", "sure", 1, 2, [])]


def test_a_new_request_stays_with_its_answer():
    reversal = ("Nevermind, delete the button and add a footer", "Footer added.")
    assert left_after_cuts("Add a red button", reversal) == ["…", *reversal]


def test_a_plain_reversal_is_never_left_unanswered():
    undo = Exchange("revert that", "Reverted.", [edit("mail.py", "b", "a")])
    left = left_after_cuts("Speed up the mailer", undo)
    assert left == ["Speed up the mailer", "…", "revert that", "Reverted."]


def test_a_lasting_instruction_stays():
    rule = "Make it blue, and never touch the seed data"
    assert spans("Add a red button", rule, "Nevermind, delete the button")[0][4] == [1]


def test_other_work_in_between_stays_and_lowers_confidence():
    footer = ("Add a footer", "Footer added.")
    steps = ("Add a red button", footer, "Nevermind, delete the button")
    assert spans(*steps) == [("flipflop", "likely", 0, 2, [1])]
    assert left_after_cuts(*steps) == ["…", *footer]


@pytest.mark.parametrize(
    ("request_", "reversal"),
    [
        ("Add sorting", "Undo the sorting, keep the rest"),
        ("Add a button and a footer", "Nevermind, delete the button"),
    ],
)
def test_a_partial_reversal_is_only_likely_and_keeps_the_request(request_, reversal):
    ((_, confidence, _, _, kept),) = spans(request_, reversal)
    assert (confidence, kept[:1]) == ("likely", [0])


def test_deleting_what_was_there_before_is_a_request():
    assert spans("Make the banner blue", "Nevermind, delete the banner")[0][4] == [1]


def test_the_marker_names_files_whose_edits_still_stand():
    added = Exchange("Add a red button", "Added.", [edit("src/page.html", "a", "b")])
    (found,) = detect(timeline_of(added, ("nevermind", "All right.")))
    assert found.plan.marker.endswith(". Edits made there still stand in: src/page.html.")
    assert found.reason == "“Nevermind” withdraws the edits to page.html"


@pytest.mark.parametrize(
    "request_",
    ["In the header, add a red button", "The page needs a red button", "Let's have a red button"],
)
def test_the_thing_may_be_asked_for_in_other_words(request_):
    found = spans(BEFORE, request_, "Make it blue", obeyed("Nevermind, delete the button"))
    assert found == [("flipflop", "sure", 1, 3, [])]


@pytest.mark.parametrize(
    "prompt",
    [
        "Actually, remove the red from the button",
        "Actually, remove the button's border",
        "Actually drop the button below the header",
    ],
)
def test_changing_a_thing_does_not_withdraw_it(prompt):
    assert spans("Add a red button", "Make it blue", prompt) == []


@pytest.mark.parametrize(
    "reversal",
    [
        "Nevermind, delete the button & add a footer",
        "Scrap the button in favour of a dropdown",
        "Nevermind, delete the button\n```\nmake deploy\n```",
        "Nevermind I'll add it later",
    ],
)
def test_a_reversal_that_says_more_stays(reversal):
    assert 2 in spans("Add a red button", "Make it blue", reversal)[0][4]


@pytest.mark.parametrize("reversal", ["Nevermind, delete the button", "Scrap that whole idea"])
@pytest.mark.parametrize(
    "tweak", ["Make it blue. Also fix the typo in the README", "Make it blue and bump the version"]
)
def test_a_request_made_in_passing_stays(tweak, reversal):
    assert spans("Add a red button", tweak, reversal) == [("flipflop", "likely", 0, 2, [1])]


def test_a_test_run_in_between_is_not_what_is_reverted():
    found = spans("Add caching", "Run the tests", "Revert that")
    assert found == [("flipflop", "likely", 0, 2, [0, 1, 2])]


@pytest.mark.parametrize("unsaid", [1, 2, 3])
def test_a_reversal_that_is_still_being_carried_out_stays(unsaid):
    timeline = Timeline(read_one(openai(BUTTON)[:-unsaid]).messages)
    (found,) = detect(timeline)
    assert (found.confidence, found.kept_prompts(timeline)) == ("likely", [2])


def test_a_file_restored_with_git_is_not_said_to_stand():
    work = Exchange("Add caching", "Added.", [edit("src/a.py", "a", "b"), edit("b.py", "a", "b")])
    undo = Exchange("Revert that", "Done.", [shell("git checkout -- src/a.py", "")])
    (found,) = detect(timeline_of(work, undo))
    assert found.plan.marker.endswith("still stand in: b.py.")
