import pytest

from conversations.detect.checks import checks_in
from conversations.detect.eurekas.fix import fix_of
from conversations.detect.failures import errors_in, same_error, signature
from conversations.detect.finding import Fix
from tests.conversations.detect.finding import timeline_of
from tests.stories import EUREKA, PROBLEM, Exchange, Tool, edit, shell

RED = "tests/test_cart.py F\nE   AssertionError: total is 11, not 12\n1 failed in 0.2s"


def test_the_fix_is_that_of_the_closing_answer():
    assert fix_of(timeline_of(*EUREKA), 0, 2) == Fix(PROBLEM, ("export.py",), "")


def test_a_transcript_that_shows_nothing_gives_an_empty_fix():
    assert fix_of(timeline_of("The page looks odd"), 0, 0) == Fix()


def test_without_a_pasted_error_the_failed_check_gives_it():
    refused = Tool("Edit", {"file_path": "tax.py", "old_string": "a"}, "not found", failed=True)
    tools = [shell("pytest", RED, True), refused, edit("cart.py", "a", "b"), shell("pytest", "ok")]
    found = fix_of(timeline_of(Exchange("The total is wrong", tools=tools)), 0, 0)
    assert found == Fix("E   AssertionError: total is 11, not 12", ("cart.py",), "pytest")


def test_errors_of_other_work_in_between_are_not_the_problems():
    other = Exchange("Add a cart\nOSError: the disk is full", tools=[shell("pytest", RED, True)])
    assert fix_of(timeline_of("The page looks odd", other, "still odd"), 0, 2, live={1}) == Fix()


def test_a_check_that_passed_again_before_the_fix_was_another_matter():
    tools = [shell("pytest", RED, True), edit("cart.py", "a", "b"), shell("pytest", "3 passed")]
    assert fix_of(timeline_of(Exchange("The page looks odd", tools=tools), "no"), 0, 1) == Fix()


def test_a_check_that_passed_before_the_edit_proves_nothing():
    tools = [shell("pytest", "3 passed"), edit("cart.py", "a", "b")]
    assert fix_of(timeline_of(Exchange("The total is wrong", tools=tools)), 0, 0).check == ""


def test_a_missing_file_is_an_error_also_as_go_and_zsh_word_it():
    for printed in ("open cart.db: no such file or directory", "cat: cart: No such file"):
        assert errors_in(printed) == [printed]
    assert errors_in("Create it if there is no such file") == []


def test_the_error_is_a_short_verbatim_excerpt():
    prompt = "It dies:\n" + "loading\n" * 5000 + "ValueError: bad row " + "x " * 900
    error = fix_of(timeline_of(prompt), 0, 0).error
    assert error.startswith("ValueError: bad row") and error in prompt and len(error) <= 300


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("/a/b.c:12:3: error: unknown type 'u8'", "/x/b.c:40:1: error: unknown type 'u8'", True),
        (
            "[10:02] ERROR job 7f3a9c lost its lease",
            "[11:40] ERROR job 01bb2e lost its lease",
            True,
        ),
        ("I get this error: pool is closed", "Again the error: pool is closed", True),
        ("KeyError: 'region'", "KeyError: 'price'", False),
        ("NameError: name 'os' is not defined", "NameError: name 're' is not defined", False),
    ],
)
def test_errors_are_compared_without_paths_numbers_and_ids(one, other, same):
    (first,), (second,) = errors_in(one), errors_in(other)
    assert same_error(signature(first), signature(second)) is same


@pytest.mark.parametrize(
    "command",
    [
        "cd . && CI=1 timeout 60 uv run pytest -q --tb short 2>&1 | tail -5",
        ".venv/bin/python -m pytest -x",
        "pytest . > out.txt",
    ],
)
def test_a_check_is_known_however_it_is_run(command):
    assert checks_in(command) == checks_in("pytest") != ()


@pytest.mark.parametrize(
    "command",
    ["grep -r pytest .", "ls tests", "git commit -m 'x; make test'", "pytest --version", "npm i"],
)
def test_other_commands_are_no_checks(command):
    assert checks_in(command) == ()
