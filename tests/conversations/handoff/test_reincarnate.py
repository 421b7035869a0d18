from conversations.cuts.injection import without_injected
from conversations.graveyard.quarantine import prune, quarantine_range
from conversations.graveyard.review import dismiss
from conversations.handoff.reincarnate import reincarnate
from conversations.models import Pulse, Span
from tests.judged import ERROR, FACT, FIX, SUBTLE, WHOLE
from tests.stored import judge, span_of
from tests.stories import (
    BUTTON,
    EUREKA,
    EVERYTHING,
    PROBLEM,
    SOLUTION,
    Exchange,
    antigravity,
    claude_code,
    edit,
    shell,
    story,
)


def pulse_of(conversation):
    return reincarnate(conversation).pulse.read_text()


def test_both_files_are_written_into_the_workspace(bring, home):
    files = reincarnate(bring(claude_code(EVERYTHING)).conversation, "Ship it")
    assert files.pulse == next(home.glob("workspaces/*/shop/continuity/CURRENT_PULSE.md"))
    assert files.flight_recorder == files.pulse.with_name("LAST_SESSION_FLIGHT_RECORDER.md")
    assert "Ship it" in files.pulse.read_text()
    assert str(files.flight_recorder) in files.pulse.read_text()


def test_the_pulse_is_the_same_whether_or_not_the_spans_were_quarantined(bring):
    conversation = bring(claude_code(BUTTON + EUREKA)).conversation
    before = pulse_of(conversation)
    prune(conversation)
    assert pulse_of(conversation) == before
    assert PROBLEM in before and SOLUTION in before
    assert "button" not in before and "wheel" not in before


def test_the_flight_recorder_holds_what_was_quarantined(bring):
    conversation = bring(claude_code(EVERYTHING)).conversation
    prune(conversation)
    trace = reincarnate(conversation).flight_recorder.read_text()
    assert all(step.prompt in trace and step.reply in trace for step in EVERYTHING)
    assert "make export" in trace and "boom" in trace


def test_a_manual_cut_is_left_out_and_a_dismissed_flipflop_is_not(bring):
    conversation = bring(antigravity(EVERYTHING)).conversation
    quarantine_range(conversation, 0, 1)
    dismiss(span_of(conversation, "flipflop"))
    pulse = pulse_of(conversation)
    assert "licence" not in pulse and "Add a red button" in pulse


def test_a_eureka_inside_withdrawn_work_is_no_lesson(bring):
    reversal = ("Nevermind, delete the button", "Deleted.")
    steps = story("Add a red button", ("It crashes", "A typo. <EUREKA>"), reversal)
    assert "typo" not in pulse_of(bring(antigravity(steps)).conversation)


def test_only_a_new_eureka_raises_the_flag(bring):
    assert not bring(antigravity(BUTTON)).conversation.ready_to_reincarnate
    conversation = bring(antigravity(BUTTON + EUREKA)).conversation
    assert conversation.ready_to_reincarnate
    reincarnate(conversation)
    assert not conversation.ready_to_reincarnate
    longer = BUTTON + EUREKA + story("Thanks")
    assert not bring(antigravity(longer)).conversation.ready_to_reincarnate
    again = longer + story(("Fix the login", "A typo. <EUREKA>"))
    assert bring(antigravity(again)).conversation.ready_to_reincarnate


def test_words_typed_around_a_pasted_pulse_are_the_prompt(bring):
    pulse = reincarnate(bring(claude_code(EVERYTHING)).conversation).pulse.read_text()
    assert without_injected(f"Read this:\n{pulse}Then ship it").split() == [
        "Read",
        "this:",
        "Then",
        "ship",
        "it",
    ]


def test_a_judged_chat_gives_its_goal_facts_fix_and_failed_approaches(bring):
    steps = [*SUBTLE[:7], Exchange("White paper", "I replaced the label font with Arial.")]
    steps[-1].tools = [edit("label.css", "Comic", "Arial")]
    conversation = bring(claude_code([*steps, SUBTLE[-1]])).conversation
    judge(WHOLE)
    pulse = pulse_of(conversation)
    wanted = [
        "Run the shop",
        FACT["fact"],
        ERROR,
        FIX,
        "- Blank labels",
        "- 8: I replaced the label",
    ]
    assert [pulse.index(text) for text in wanted] == sorted(map(pulse.index, wanted))
    assert "probably withdrawn later:** It spins." in pulse


def test_an_error_that_the_agent_ran_into_and_fixed_is_quoted_without_its_yes(bring):
    error = "ValueError: no rate for Norway"
    failing = shell("pytest", f"{error}\n1 failed", True)
    work = [failing, edit("a.py", "1", "2"), failing, edit("vat.py", "1", "2")]
    steps = story(
        ("Can we merge the VAT tables?", "Shall I?"),
        Exchange(
            "yes, do it", "Norway had no rate; I added it.", [*work, shell("pytest", "3 passed")]
        ),
    )
    pulse = pulse_of(bring(claude_code(steps)).conversation)
    assert f"**Error:** {error}" in pulse and "**Problem:** yes" not in pulse


def test_the_intent_is_kept_until_it_is_replaced_or_cleared(bring, page):
    conversation = bring(claude_code(EVERYTHING)).conversation
    reincarnate(conversation, "Ship it")
    page.post(f"/conversations/{conversation.pk}/reincarnate/")
    assert "Ship it" in pulse_of(conversation)
    assert "Intent" not in reincarnate(conversation, "").pulse.read_text()


def form_of(page, conversation):
    """Press Reincarnate, and return the page's address and what its form would send."""
    response = page.post(f"/conversations/{conversation.pk}/reincarnate/", follow=True)
    form = response.context["form"]
    ticked = [span.pk for span, _, is_ticked in form.boxes() if is_ticked]
    data = {name: form[name].value().replace("\n", "\r\n") for name in form.fields}
    return response.redirect_chain[-1][0], data | {"ticked": ticked, "was_ticked": ticked}


def test_an_edit_outlasts_a_double_click_a_second_press_and_growth(bring, page):
    conversation = bring(claude_code(EVERYTHING)).conversation
    address, data = form_of(page, conversation)
    assert address in page.get(conversation.get_absolute_url()).text
    data["text"] = data["text"].replace("## Goal\r\n", "## Goal\r\nAsk Ana first.")
    assert [page.post(address, data).status_code for _ in range(2)] == [302, 302]
    bring(claude_code(EVERYTHING + story(("Add a footer", "It has the year."))))
    files = reincarnate(conversation)
    pulse = files.pulse.read_text()
    assert pulse == Pulse.objects.get().text and files.edited == ("Goal",)
    assert pulse.count("Ask Ana first.") == 1 and "It has the year." in pulse
    page.post(address, {"discard": ""})
    assert "Ask Ana" not in files.pulse.read_text()


def test_a_likely_eureka_can_be_ticked_in_and_out(bring, page):
    conversation = bring(claude_code(EUREKA)).conversation
    Span.objects.filter(kind="eureka").update(confidence="likely")
    address, data = form_of(page, conversation)
    assert "## Solved" not in data["text"]
    page.post(address, data | {"ticked": span_of(conversation, "eureka").pk})
    address, data = form_of(page, conversation)
    assert f"**Fix:** {SOLUTION}" in data["text"]
    page.post(address, data | {"ticked": []})
    assert "## Solved" not in pulse_of(conversation)


def test_a_refused_form_keeps_what_was_typed(bring, page):
    conversation = bring(claude_code(EVERYTHING)).conversation
    address, data = form_of(page, conversation)
    response = page.post(address, data | {"text": "long words " * 800, "intent": "Ship it"})
    assert response.status_code == 400 and "8,000 characters, and this is" in response.text
    assert "long words long" in response.text and "Ship it" in response.text
    assert "long words" not in Pulse.objects.get().text


def test_a_secret_that_is_typed_into_the_pulse_is_removed(bring, page):
    conversation = bring(claude_code(EVERYTHING)).conversation
    address, data = form_of(page, conversation)
    page.post(address, data | {"text": "Log in with DB_PASSWORD=tr0ub4dor-h0rse"})
    pulse = pulse_of(conversation)
    assert "Log in with" in pulse and "tr0ub4dor" not in pulse
    assert without_injected(pulse) == ""


def test_a_long_addition_takes_its_room_from_the_older_turns(bring, page):
    conversation = bring(claude_code(EUREKA)).conversation
    address, data = form_of(page, conversation)
    notes = "## Notes\n" + "Ask Ana. " * 500
    page.post(address, data | {"text": notes + "\n" + data["text"]})
    more = story(
        *((f"Explain table {n}", f"Table {n}. " + "It has rows. " * 200) for n in range(6))
    )
    bring(claude_code(EUREKA + more))
    pulse = pulse_of(conversation)
    assert len(pulse) <= 8000 and notes.strip() in pulse and "Table 5." in pulse
