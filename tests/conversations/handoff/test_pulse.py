import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.detect import detect
from conversations.detect.eurekas.lesson import lesson_of
from conversations.detect.judge.answer import Answer, LastingFact
from conversations.detect.judge.findings import Judgement
from conversations.handoff.pulse.chat import Chat, Stretch
from conversations.handoff.pulse.compose import compose_pulse
from conversations.handoff.pulse.edits import framed, with_edits
from conversations.handoff.pulse.quotes import quoted
from conversations.timeline import Timeline
from conversations.transcript import Block, BlockKind, Message, Role
from tests.conversations.detect.finding import timeline_of
from tests.stories import (
    EUREKA,
    EVERYTHING,
    PROBLEM,
    SOLUTION,
    Exchange,
    Tool,
    edit,
    shell,
)

ROOM = 7000


def pulse_of(*steps, intent="", before=(), after=(), answers=()):
    """`answers` holds the judge's answers, each after the range of prompts that it saw."""
    messages = [*before, *timeline_of(*steps).messages, *after]
    for id, message in enumerate(messages, 1):
        message.id = id
    timeline = Timeline(messages)
    ids = [messages[each.start].id for each in timeline.exchanges]
    spans = [
        (Stretch(f.first_prompt, f.last_prompt, "", f.plan.spots), f) for f in detect(timeline)
    ]
    solved = [
        (span, lesson_of(timeline, span.first, found.solution, found.fix.error))
        for span, found in spans
        if found.solution
    ]
    chat = Chat(
        timeline,
        "/srv/shop",
        solved,
        withdrawn=[span for span, found in spans if not found.solution],
        trials={spot for span, _ in solved for spot in span.spots},
        judgements=[
            Judgement({n: ids[n] if n < len(ids) else None for n in seen}, answer)
            for seen, answer in answers
        ],
    )
    return compose_pulse(chat, intent, ROOM)


def section(pulse, title):
    return f"\n{pulse}".partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def in_order(text, *wanted):
    return [text.index(each) for each in wanted] == sorted(map(text.index, wanted))


def message(text, typed="", **options):
    return Message(Role.USER, [Block(BlockKind.TEXT, text, typed)], **options)


def solved(number, length=20):
    problem = f"Next bug: module{number} crashes " + "pp " * (length // 3)
    reply = f"Cause {number}. " + "ss " * (length // 3) + "<EUREKA>"
    return Exchange(problem, reply, [edit(f"m{number}.py", "a", "b")])


def test_the_sections_come_in_order():
    rule = ("Never touch the seed data. Rename the cart page.", "Renamed. Shall I push it?")
    pulse = pulse_of(*EVERYTHING, rule, intent="Write the changelog")
    assert [line[3:] for line in pulse.split("\n") if line.startswith("## ")] == [
        *["Goal", "Intent", "Standing instructions", "Solved"],
        *["Still open", "Files changed", "Last turns"],
    ]
    assert section(pulse, "Standing instructions").strip() == "- “Never touch the seed data.”"
    assert in_order(section(pulse, "Solved"), PROBLEM, SOLUTION)
    assert "answer to: Shall I push it?" in section(pulse, "Still open")
    assert in_order(section(pulse, "Last turns"), "licence", "left to do", "Renamed")


def test_no_dead_end_gets_in():
    pulse = pulse_of(*EVERYTHING)
    dead_ends = ("button", "#2e6bff", "page.html", "stale wheel", "Still crashing")
    assert [text for text in dead_ends if text in pulse] == []


def test_the_goal_shows_where_the_chat_moved():
    steps = ["hi", "Write a licence file", "Add a CSV export for invoices", "ok"]
    goal = section(pulse_of(*steps), "Goal")
    assert "opening request: Write a licence file" in goal
    assert goal.strip().endswith("3: Add a CSV export for invoices")


@pytest.mark.parametrize(
    "start",
    [
        message("Implement the following plan:\n# Move the cart to Redis"),
        message(
            "1. Primary Request and Intent: Move the cart to Redis\n2. Key Tech", compacts=True
        ),
        message(framed("## Goal\n\nMove the cart to Redis\n\n## Last turns\n\nKey Tech", "R.md")),
    ],
)
def test_a_chat_that_only_carries_on_has_the_goal_that_it_was_given(start):
    goal = section(pulse_of("continue", before=[start]), "Goal")
    assert "Move the cart to Redis" in goal and "Key Tech" not in goal


def test_continue_is_no_turn_but_its_answer_is_kept():
    pulse = pulse_of(("Port the parser to Rust", "Half of it."), ("continue", "All is ported."))
    assert "continue" not in pulse
    assert in_order(section(pulse, "Last turns"), "Port the parser", "All is ported.")


def test_an_unanswered_prompt_is_open():
    pulse = pulse_of("Write a licence file", after=[message("Add a footer", "Add a footer")])
    assert "no answer yet: Add a footer" in section(pulse, "Still open")


def test_an_unsolved_problem_has_a_line_for_each_failed_approach():
    steps = [
        Exchange(PROBLEM, "I changed the export locale to British.", [edit("env", "C", "GB")]),
        Exchange("Still crashing", "I replaced the stale pandas wheel.", [edit("req", "1", "2")]),
        ("Same error", "I will look again."),
    ]
    still_open = section(pulse_of(*steps), "Still open")
    assert in_order(still_open, PROBLEM, "- 1: I changed the export", "- 2: I replaced the stale")
    assert "Tried" not in section(pulse_of(*steps, "That works now, thanks"), "Still open")
    assert "Tried" not in section(pulse_of(*EUREKA), "Still open")


def test_the_last_failing_check_is_open_until_it_passes():
    failing = shell("cd /srv/shop && pytest", "ValueError: no rate for Norway\n1 failed", True)
    still_open = section(pulse_of(Exchange("Add VAT rates", tools=[failing])), "Still open")
    assert "`pytest`" in still_open and "ValueError: no rate for Norway" in still_open
    passing = shell("cd /srv/shop && pytest", "3 passed")
    assert "pytest" not in pulse_of(Exchange("Add VAT rates", tools=[failing, passing]))


def items(key):
    return [{key: "Parse rates", "status": "completed"}, {key: "Show VAT", "status": "pending"}]


TASKS = "/home/dev/.gemini/antigravity/brain/7c1e/task.md"
BEGUN = "- [/] Parse rates <!-- id: 0 -->\n- [ ] Round <!-- id: 1 -->"
HALF_DONE = "- [x] Parse rates <!-- id: 0 -->\n- [/] Show VAT <!-- id: 1 -->"
BOXES = "- [x] Parse rates\n- [ ] Show VAT"


@pytest.mark.parametrize(
    "tools",
    [
        [Tool("TodoWrite", {"todos": items("content")})],
        [Tool("update_plan", {"plan": items("step")})],
        [Tool("write_todos", {"todos": json.dumps(items("description"))})],
        [Tool("manage_todo_list", {"todoList": items("title")})],
        [Tool("update_todo_list", {"todos": BOXES})],
        [Tool("read_file", {"task_progress": BOXES})],
        [Tool("Update Todos", {}, "☒ Parse rates\n☐ Show VAT")],
        [
            Tool("todo_write", {"todos": [{"id": c, "content": c} for c in ("Parse", "Show VAT")]}),
            Tool("todo_write", {"merge": True, "todos": [{"id": "Parse", "status": "completed"}]}),
        ],
        [
            Tool("TaskCreate", {"subject": "Parse rates"}, "Task #7 created"),
            Tool("TaskCreate", {"subject": "Show VAT"}, "Task #8 created"),
            Tool("TaskUpdate", {"taskId": "7", "status": "completed"}),
        ],
        [
            Tool("write_to_file", {"TargetFile": TASKS, "CodeContent": BEGUN}),
            Tool(
                "replace_file_content",
                {"TargetFile": TASKS, "TargetContent": BEGUN, "ReplacementContent": HALF_DONE},
            ),
        ],
    ],
    ids=lambda tools: tools[-1].name,
)
def test_what_is_left_of_the_to_do_list_is_open(tools):
    still_open = section(pulse_of(Exchange("Add VAT rates", tools=tools)), "Still open")
    assert still_open.strip().endswith("(1 of 2 done, prompt 1):\n- Show VAT")


def test_a_prompt_that_was_sent_again_is_quoted_once():
    draft = "Round the VAT on each line"
    steps = Exchange("Add VAT rates"), Exchange(draft, ""), Exchange(f"{draft}, half up")
    assert section(pulse_of(*steps), "Last turns").count(draft) == 1


def test_a_plan_is_open_until_work_on_it_begins():
    def still_open(*tools):
        return section(pulse_of(Exchange("Plan the VAT work", tools=tools)), "Still open")

    plan = {"plan": "# VAT\n1. Parse rates"}
    assert "1. Parse rates" in still_open(Tool("ExitPlanMode", plan))
    assert "not approved" in still_open(Tool("ExitPlanMode", plan, "Rejected", failed=True))
    assert "Parse" not in still_open(Tool("ExitPlanMode", plan), edit("vat.py", "a", "b"))


def test_files_are_relative_to_the_chats_folder():
    edits = [edit("/srv/shop/cart/views.py", "a", "b"), edit("/srv/shop2/x.py", "a", "b")]
    files = section(pulse_of(Exchange("Rename the cart", tools=edits)), "Files changed")
    assert files.split() == ["-", "cart/views.py", "-", "/srv/shop2/x.py"]


TASKS = ["Write a licence file", "Use Redis for the cart", "Add a CSV export for invoices"]


def test_the_judges_last_part_gives_the_goal_and_what_is_open():
    first = Answer([], goal="License it", open=["No year"])
    second = Answer([], facts=[LastingFact(1, "Redis", "Carts are in Redis.")], goal="Export")
    pulse = pulse_of(*TASKS, answers=[(range(2), first), (range(1, 3), second)])
    assert section(pulse, "Goal").strip() == "Export\n\nEarlier in the chat: License it"
    assert "perhaps solved since:\n- No year" in section(pulse, "Still open")
    assert "- Carts are in Redis." in section(pulse, "Standing instructions")
    assert "No year" not in pulse_of(*TASKS, answers=[(range(2), first), (range(3), second)])


def test_an_answer_about_earlier_turns_is_not_taken_for_the_present():
    answer = Answer([], goal="License it", open=["No year"])
    pulse = pulse_of(*TASKS, answers=[(range(2), answer)])
    assert in_order(section(pulse, "Goal"), "Up to prompt 2: License it", "CSV export")
    assert "later turns may have solved it" in section(pulse, "Still open")
    assert "No year" not in pulse_of(*TASKS, answers=[(range(4), answer)])  # Its end was rewound.


def test_what_the_judge_said_of_work_that_was_withdrawn_since_is_left_out():
    fact = LastingFact(1, "red button", "The button is red.")
    answer = Answer([], facts=[fact], goal="Add a button", open=["The button is too small"])
    assert "button" not in pulse_of(*EVERYTHING, answers=[(range(3), answer)])


@pytest.mark.parametrize(
    "frame",
    [
        '  File "app/m{0}.py", line {0}, in run\n    step()',
        "    at run (app/m{0}.js:{0}:7)",
        "    (shop 0.1.0) lib/m{0}.ex:{0}: Shop.run/1",
    ],
)
def test_a_stack_trace_shrinks_to_its_error(frame):
    frames = "\n".join(map(frame.format, range(12)))
    quote = quoted(f"Saving fails:\n{frames}\nKeyError: 'region'\nWhy?", 5000)
    assert in_order(quote, "Saving fails", "KeyError: 'region'", "Why?")
    assert "m5." not in quote


def test_the_newest_lessons_stay_when_not_all_fit():
    steps = [solved(number, 900) for number in range(20)]
    lessons = section(pulse_of(*steps), "Solved")
    assert in_order(lessons, "more are in the flight recorder", "module18", "Cause 18", "Cause 19")
    assert "module0" not in lessons


def test_a_pasted_log_is_shortened_and_its_solution_is_not():
    pulse = pulse_of(("The import crashes:\n" + "log line\n" * 5000, SOLUTION))
    assert SOLUTION in section(pulse, "Solved") and "[…]" in pulse


def test_edits_stay_and_the_rest_is_renewed():
    before = "## Goal\nold\n\n## Files\na\n\n### Prompt 1\nhi"
    edited = "## Goal\nmine\n\n## Notes\nask Ana\n\n### Prompt 1\nhi"
    fresh = "## Goal\nnew\n\n## Files\nb\n\n### Prompt 2\nbye"
    merged = with_edits(before, edited, fresh)
    assert merged == "## Goal\nmine\n\n## Notes\nask Ana\n\n### Prompt 2\nbye"
    assert with_edits(fresh, merged, fresh) == merged


@pytest.mark.slow
@settings(max_examples=8)
@given(
    lessons=st.lists(st.integers(0, 9000), max_size=12),
    turns=st.lists(st.integers(1, 2000), max_size=12),
    intent=st.integers(1, 3000),
)
def test_it_always_fits_and_ends_with_the_last_turn(lessons, turns, intent):
    steps = [solved(number, length) for number, length in enumerate(lessons)]
    steps += [
        Exchange(f"Never use {n}" + "\n```w" * n, "r " * n, [edit("f" * n, "a", "b")])
        for n in turns
    ]
    pulse = pulse_of("Write a licence", *steps, ("List the rest", "No more."), intent="i " * intent)
    assert len(pulse) <= ROOM
    assert "## Intent" in pulse and pulse.endswith("No more.")


def test_a_shortened_diff_leaves_no_fence_open():
    lines = [f"+rate({number});" for number in range(60)]
    quote = quoted("\n".join(["````diff", "```", *lines, "````"]), 300)
    assert quote.count("````") == 4 and "+rate(0);" in quote and "+rate(59);" in quote


@pytest.mark.parametrize(
    ("prompt", "stands"),
    [
        ("Sketch the cart, but do not change any files yet.", False),
        ("Do not push in this session.", True),
        (
            "Cart\n\nImplement the plan as specified, it is attached for your reference."
            " Do not edit the outline.",
            False,
        ),
        ("Ошибка: корзина не работает и всегда показывает ноль.", False),
        ("The cart is broken. Never touch the seed data.", True),
    ],
)
def test_only_an_order_that_still_holds_is_a_standing_instruction(prompt, stands):
    pulse = pulse_of(Exchange(prompt, "Done."), Exchange("Now add a footer to the page", "Done."))
    assert bool(section(pulse, "Standing instructions")) == stands
