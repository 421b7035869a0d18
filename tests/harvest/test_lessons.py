from dataclasses import replace

import pytest

from conversations.injection import wrap
from pipeline.harvest.report import harvest
from tests.core.finding import timeline_of
from tests.harvest.harvesting import dead_ends_in, facts, notes, texts
from tests.stories import EUREKA, PROBLEM, Exchange, edit

REPORT = "Login fails with a 403 on Safari"
CAUSE = "The issue was that the cookie lacked SameSite=None. I added it in settings.py."
LESSON = f"{REPORT}. Cause: The cookie lacked SameSite=None. I added it in settings.py."
FIX = Exchange(REPORT, CAUSE, [edit("settings.py", "a", "b")])
SEARCH = [
    replace(FIX, reply="The issue was that the clock drifts. I set the time zone."),
    replace(FIX, prompt="Still failing", reply="The problem is the proxy. I removed it."),
    replace(FIX, prompt="Same error"),
]


@pytest.mark.parametrize(
    ("reply", "lesson"),
    [
        ("The header has a BOM. <EUREKA>", "Cause: The header has a BOM."),
        ("<EUREKA> The root cause was a BOM.", "Cause: A BOM."),
        ("Found it! <EUREKA>The header has a BOM</EUREKA>", "Cause: The header has a BOM."),
        ("I switched to utf-8-sig. <EUREKA>", "Solution: I switched to utf-8-sig."),
        (
            "I checked the locale. The header has a BOM. I switched to utf-8-sig. <EUREKA>",
            "Cause: The header has a BOM. I switched to utf-8-sig.",
        ),
        (
            "<EUREKA>\n**Problem:** it crashes\n## Root cause\nA BOM\n\n**Fix:** read as utf-8-sig",
            "Cause: A BOM. Fix: read as utf-8-sig.",
        ),
    ],
)
def test_a_tagged_eureka_gives_its_problem_and_solution(reply, lesson):
    assert facts(*EUREKA[:2], replace(EUREKA[2], reply=reply)) == [f"{PROBLEM}. {lesson}"]


def test_a_tag_that_explains_nothing_stays_in_the_report():
    steps = [*EUREKA[:2], replace(EUREKA[2], reply="Fixed. <EUREKA>")]
    assert (facts(*steps), texts("solved", *steps)) == ([], [f"Solved: {PROBLEM}."])


def test_only_the_diagnosis_that_was_confirmed_lasts():
    (note,) = [n for n in notes(*SEARCH, "That fixed it, thanks") if n.needs]
    messages = timeline_of(*SEARCH, "That fixed it, thanks").messages
    assert note.text == LESSON
    assert [messages[p].blocks[-1].text for p in note.cites] == [CAUSE, "That fixed it, thanks"]


@pytest.mark.parametrize("steps", [[FIX], SEARCH])
@pytest.mark.parametrize(
    "next_prompt",
    [
        "Add a footer",
        "Still failing",
        "No, revert that change. Chrome works fine.",
        "Does it work now?",
    ],
)
def test_a_claim_that_nobody_confirms_makes_no_fact(steps, next_prompt):
    assert facts(*steps, next_prompt) == []


def test_a_fix_at_the_first_try_counts_once_confirmed():
    assert facts(FIX, "Works now!") == facts(FIX, "Works now!", since=1) == [LESSON]


def test_a_slip_teaches_nothing():
    assert (
        facts(replace(FIX, reply="The issue was a typo in the cookie's name."), "Works now") == []
    )


def test_accepting_a_eureka_confirms_it():
    timeline = timeline_of(*SEARCH, "Now add a footer to the home page")
    accepted = [replace(each, confirmed=True) for each in dead_ends_in(timeline)]
    assert [note.text for note in harvest(timeline, 0, accepted) if note.needs] == [LESSON]


def test_a_lesson_that_aim_supplied_is_not_learned_again():
    supplied = replace(FIX, prompt=f"{wrap('engram', LESSON)}\n{REPORT}")
    assert facts(supplied, "Works now!") == []
