import pytest

from conversations.detect.eurekas.finder import solution
from conversations.detect.eurekas.fix import fix_of
from conversations.detect.eurekas.lesson import lesson_of
from conversations.detect.eurekas.title import title_of
from conversations.timeline import Timeline
from tests.reading import read_one
from tests.stories import Exchange, claude_code, edit, shell, story

NO_TABLE = 'ProgrammingError: relation "basket_line" does not exist'
NO_PRICE = "TypeError: unsupported operand between Decimal and text"
WRAPPED = "the voucher total is wrong on each invoice that has a discount in"
CAST = "The issue was that the form sent prices as strings, so I cast them."
CHAIN = [
    f"The basket page dies:\n{NO_TABLE}",
    f"Now saving gives\n{NO_PRICE}",
    ("Still broken", CAST),
]


def lesson(*steps, named=None, asked=None, **options):
    timeline = Timeline(read_one(claude_code(story(*steps))).messages)
    last = len(steps) - 1
    error = fix_of(timeline, 0, last, named=named).error
    return lesson_of(timeline, 0, solution(timeline, last), error, asked, **options)


@pytest.mark.parametrize(("named", "asked"), [(None, None), (NO_TABLE, 0)])
def test_in_a_chain_of_errors_the_fix_is_that_of_the_last(named, asked):
    found = lesson(*CHAIN, named=named, asked=asked)
    assert (found.problem, found.error, found.solution) == (CHAIN[1], NO_PRICE, CAST)


def test_an_earlier_error_stays_if_the_fix_speaks_of_it():
    reply = "The relation basket_line did not exist, as its migration was never run."
    assert lesson(*CHAIN[:2], ("Still broken", reply), named=NO_TABLE).error == NO_TABLE


def test_an_error_is_left_out_once_the_trouble_is_another():
    later = "The totals are wrong, the voucher is counted twice"
    found = lesson(CHAIN[0], later, ("Still broken", "The voucher was in the sum and in the line."))
    assert (found.problem, found.error, found.title) == (later, "", later)


def test_what_a_person_chose_is_not_doubted():
    assert lesson(*CHAIN, asked=0, by_hand=True).problem == CHAIN[0]


def lint(*errors):
    return shell("ruff check .", "\n".join([*errors, f"Found {len(errors)} errors."]), True)


@pytest.mark.parametrize("prompt", ["yes, do it", "/help", "Add a voucher page"])
def test_a_failure_that_the_agent_met_has_neither_the_task_nor_its_summary(prompt):
    unused, long = "a.py:1:8: F401 json imported but unused", "a.py:9:101: E501 Line too long"
    tools = [lint(unused), edit("a.py", "json", "os"), lint(long), edit("a.py", "x + y", "z")]
    tools.append(shell("ruff check .", "All checks passed!"))
    found = lesson(Exchange(prompt, "The voucher page lists every open voucher.", tools), asked=0)
    assert (found.title, found.problem, found.error) == ("E501 Line too long", "", long)
    assert found.solution == "````diff\n--- a.py\n+++ a.py\n-x + y\n+z\n````"


def test_an_announcement_is_no_solution():
    assert (
        lesson(CHAIN[0], ("Same error", "You're right! Now let me run the tests.")).solution == ""
    )


@pytest.mark.parametrize(
    ("problem", "error", "title"),
    [
        ("", f"[web-2] 2031-04-02 10:00:01 {NO_TABLE}", NO_TABLE),
        ("", "E       KeyError: 'basket'", "KeyError: 'basket'"),
        ("", f"{NO_TABLE}, in the query {'select ' * 30}", NO_TABLE),
        (
            "",
            "ValueError: the frame is invalid (code 7) as it holds an",
            "ValueError: the frame is invalid",
        ),
        (
            f"I looked at {'one more thing and ' * 9}that, the voucher total is wrong",
            "",
            "the voucher total is wrong",
        ),
        (f"{WRAPPED}\nits last line", "", f"{WRAPPED} its last line"),
        ("Can you debug this for me?", "", CAST),
    ],
)
def test_a_title_is_a_whole_error_or_clause_that_says_what_was_wrong(problem, error, title):
    assert title_of(problem, error, CAST, "") == title


def test_without_a_complaint_the_title_is_a_quoted_error_or_else_names_the_files():
    assert title_of("", "", f"Now the log has:\n```\n{NO_TABLE}\n```", "") == NO_TABLE
    assert title_of("", "", "I've added a retry button.", "", ["cart.js"]) == "A fix in cart.js"


def test_a_problem_that_is_told_without_a_word_of_trouble_still_gives_the_title():
    problem = "The receipt printer feeds two blank pages after each order"
    assert title_of(problem, "", "I've added a retry button.", "", ["cart.js"]) == problem


def test_a_question_that_names_nothing_is_no_problem_statement():
    found = lesson(("Why is that broken here?", "Trying a restart."), ("Same error", CAST))
    assert (found.problem, found.solution) == ("", CAST)
