"""What folds, and what stays."""

import pytest

from conversations.cuts.marker import is_marker
from conversations.cuts.plan import apply_cuts
from conversations.detect import detect
from conversations.detect.finished import Backlog
from conversations.timeline import Timeline
from tests.reading import read_one
from tests.stories import Exchange, Tool, claude_code, edit, reading, shell, survey

LATER = survey(6, "later")
STUB = "File unchanged since last read. Refer to the earlier result."
SCREENSHOT = [{"type": "image", "source": {"type": "base64", "data": "AAAA"}}]


def left(steps, end=None):
    """What the agent is sent once all that is waiting is cut."""
    messages = read_one(claude_code(steps)).messages[:end]
    backlog = Backlog(Timeline(messages))
    backlog.read_to(len(messages))
    passages = apply_cuts(messages, backlog.waiting(set(), set()))
    return [text for p in passages for text in (*p.markers, *(b.text for b in p.blocks))]


def test_a_turn_folds_to_its_prompt_its_answer_and_the_files_that_it_changed():
    tools = [reading("cart.py"), *(edit(f"f{number}.py", "a", "b") for number in range(12))]
    prompt, marker, answer, *_ = left([Exchange("Round the total", "Rounded.", tools), *LATER])
    assert (prompt, answer) == ("Round the total", "Rounded.")
    assert is_marker(marker) and all(f"f{number}.py" in marker for number in range(12))
    assert "cart.py" not in marker


@pytest.mark.parametrize(
    "tool",
    [
        shell("pytest", "KEPT 1 failed", failed=True),
        Tool("Task", {"prompt": "Look around"}, "KEPT: the report"),
        Tool("TodoWrite", {"todos": ["KEPT"]}),
        Tool("Read", {"file_path": "/srv/AGENTS.md"}, "KEPT: the rules"),
        Tool("Write", {"file_path": "/srv/PLAN.md", "content": "KEPT"}),
    ],
    ids=lambda tool: tool.name,
)
def test_what_stale_output_keeps_stays(tool):
    text = "\n".join(left([Exchange("Go", tools=[shell("ls", "GONE"), tool]), *LATER]))
    assert "KEPT" in text and "GONE" not in text


def test_a_failure_folds_once_its_command_passes():
    tools = [shell("pytest", "GONE 1 failed", failed=True), shell("pytest", "3 passed")]
    assert "GONE" not in "\n".join(left([Exchange("Go", tools=tools), *LATER]))


def test_open_tasks_and_background_jobs_stay():
    tools = [
        Tool("TaskCreate", {"subject": "GONE"}, "Task #1 created successfully"),
        Tool("TaskCreate", {"subject": "Still open"}, "Task #2 created successfully"),
        Tool("TaskUpdate", {"taskId": "1", "status": "completed"}, "GONE"),
        Tool("Bash", {"command": "npm run dev", "run_in_background": True}, "Started as b71"),
    ]
    text = "\n".join(left([Exchange("Go", tools=tools), *LATER]))
    assert "Still open" in text and "b71" in text and "GONE" not in text


def test_a_read_stays_for_the_stub_that_points_at_it():
    again = Exchange("Again", tools=[Tool("Read", {"file_path": "a.py"}, STUB)])
    text = "\n".join(left([Exchange("Go", tools=[reading("a.py")]), again, *LATER]))
    assert "content of a.py" in text and STUB in text


def test_the_file_just_edited_keeps_its_read_however_long_and_old():
    first = Exchange("Look", tools=[reading("a.py", 2000), reading("b.py", 2000)])
    text = "\n".join(left([first, *LATER, Exchange("Fix", tools=[edit("a.py", "x", "y")])]))
    assert "content of a.py" in text and "content of b.py" not in text


def test_work_without_an_answer_is_only_masked():
    text = "\n".join(left([Exchange("Go", tools=[reading("a.py", 2000)])], end=-2))
    assert "Stale output set aside" in text and "a.py" in text and "SYSTEM NOTE" not in text


def test_old_screenshots_are_stale_output():
    look = Exchange("Look", tools=[Tool("screenshot", {}, SCREENSHOT)])
    later = Exchange("Go on", tools=[shell(f"ls {number}", "ok") for number in range(10)])
    messages = read_one(claude_code([look, later])).messages
    (found,) = detect(Timeline(messages))
    blocks = [block for passage in apply_cuts(messages, [found.plan]) for block in passage.blocks]
    assert found.kind == "stale" and len(found.plan.spots) == 1
    assert not any(block.extra_tokens for block in blocks if block.kind == "result")
