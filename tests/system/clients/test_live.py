"""Live quarantine, in an interactive Claude Code."""

import re
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event

import pytest

from tests.serving import eventually
from tests.system.clients import shop
from tests.system.clients.model.script import Edit, Step, Use

pytestmark = pytest.mark.clients("claude")

MARKER = "[SYSTEM NOTE: The previous 6 turns"
BUTTON_TURNS = (*shop.BUTTON, "#ff0000", "#1e6fff", "The button is gone.")
CUT, RESTORED = "aim: Quarantined", "aim: Every turn is back"


def set_up(desk, mode):
    desk.model.bind_thinking = True
    desk.aim("init", "--yes", "--client", "claude")
    desk.aim("project", "mode", "shop", mode)


@contextmanager
def chat(desk, *flags, subfolder=""):
    with desk.interactive(*flags, subfolder=subfolder) as terminal:
        terminal.wait_for("accept edits on")
        yield terminal
    assert {request.status for request in desk.model.requests} == {200}


def turn(desk, terminal, prompt):
    """The last request of the turn."""
    steps = desk.model.script.setdefault(prompt, [Step(f"Heard: {prompt}")])
    terminal.submit(prompt)
    terminal.wait_for(steps[-1].text)
    eventually(lambda: "esc to interrupt" not in terminal.screen())
    return desk.model.requests[-1]


def button_turns_in(request):
    assert request.paired
    return tuple(words for words in BUTTON_TURNS if words in request.text)


def test_the_button_story_leaves_a_running_chat_and_unprune_brings_it_back(desk):
    set_up(desk, "auto")
    with chat(desk) as terminal:
        for prompt in (shop.README, *shop.BUTTON):
            turn(desk, terminal, prompt)
        terminal.type("Half a ")
        terminal.wait_for(CUT)
        desk.model.script["thought"] = [Step("Go on.")]
        lean = turn(desk, terminal, "thought")
        turn(desk, terminal, "One more")

        terminal.submit("/unprune")
        terminal.wait_for(RESTORED)
        whole = turn(desk, terminal, "And now?")
        later = turn(desk, terminal, "Still there?")

    assert button_turns_in(lean) == ()
    assert all(words in lean.text for words in (shop.README, MARKER, "Half a thought"))
    assert button_turns_in(whole) == button_turns_in(later) == BUTTON_TURNS
    assert MARKER not in whole.text
    places = [whole.text.index(words) for words in (*shop.BUTTON, "Half a thought", "One more")]
    assert places == sorted(places)
    desk.settle()
    original, *copies = desk.sessions()
    assert len(copies) == 1
    assert shop.BUTTON[0] in original.path.read_text()
    desk.aim("import", original.path.parent)
    assert len(desk.aim_json("list")) == 1


def test_unprune_straight_after_the_cut(desk):
    set_up(desk, "auto")
    session = desk.tell(shop.README, *shop.BUTTON[:2])
    with chat(desk, "--resume", session.id) as terminal:
        turn(desk, terminal, shop.BUTTON[2])
        terminal.wait_for(CUT)
        terminal.submit("/unprune")
        terminal.wait_for(RESTORED)

        assert button_turns_in(turn(desk, terminal, "And now?")) == BUTTON_TURNS


def test_a_queued_prompt_and_the_task_list_come_along(desk):
    set_up(desk, "auto")
    desk.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    queued, task = Event(), Use("TaskCreate", {"subject": "Paint the door", "description": "Red"})
    desk.model.script |= {
        "Plan the day": [Step("Noting it.", task), Step("Planned.")],
        shop.BUTTON[2]: [shop.SCRIPT[shop.BUTTON[2]][0], Step("Gone.", wait_for=queued)],
        "Any tasks?": [Step("Looking.", Use("TaskList")), Step("Listed.")],
    }
    with chat(desk) as terminal:
        for prompt in ("Plan the day", *shop.BUTTON[:2]):
            turn(desk, terminal, prompt)
        terminal.submit(shop.BUTTON[2])
        eventually(lambda: "Removing it." in desk.model.requests[-1].text)
        terminal.submit(shop.README)
        time.sleep(0.5)
        queued.set()
        terminal.wait_for(CUT)
        request = turn(desk, terminal, "Any tasks?")

    assert button_turns_in(request) == ()
    assert "README.md now names the project." in request.text
    assert "Paint the door" in request.results[-1].text


def test_a_copy_that_the_chat_has_outrun_is_never_opened(desk):
    set_up(desk, "auto")
    session = desk.tell(*shop.BUTTON[:2])
    # The plugin's `aim` keeps each answer back while this file exists.
    hold, launcher = desk.root / "hold", desk.folder / ".claude/skills/aim/hooks/launcher.js"
    answered = desk.root / "answered"
    wait = f"while [ -e {hold} ]; do sleep 0.1; done; touch {answered}"
    slow = f'"sh", "-c", "\\"$@\\"; {wait}", "-",'
    launcher.write_text(launcher.read_text().replace('"command": [', f'"command": [{slow}'))
    with chat(desk, "--resume", session.id) as terminal:
        eventually(answered.exists)  # the question about the chat as it was opened
        hold.touch()
        turn(desk, terminal, shop.BUTTON[2])
        (outrun,) = eventually(lambda: set(desk.sessions()) - {session})
        turn(desk, terminal, "Quick question")
        hold.unlink()
        terminal.wait_for(CUT)
        request = turn(desk, terminal, "And now?")

    assert button_turns_in(request) == ()
    assert "Heard: Quick question" in request.text
    assert not outrun.path.exists()


def test_cuts_made_elsewhere_arrive_in_auto_mode_alone(desk, story):
    set_up(desk, "suggest")
    (imported,) = desk.aim_json("import", story.path)
    desk.aim("prune", imported["id"])
    with chat(desk, "--resume", story.id) as terminal:
        turn(desk, terminal, "First")
        time.sleep(3)
        assert desk.sessions() == [story]

        desk.aim("project", "mode", "shop", "auto")
        assert button_turns_in(turn(desk, terminal, "Second")) == BUTTON_TURNS
        terminal.wait_for(CUT)
        desk.aim("unprune", "--conversation", imported["id"], "--all")
        lean = turn(desk, terminal, "Third")
        terminal.wait_for(RESTORED)
        whole = turn(desk, terminal, "Fourth")

    assert button_turns_in(lean) == ()
    assert shop.FAILED_ATTEMPT not in lean.text
    assert shop.CAUSE in lean.text
    assert button_turns_in(whole) == BUTTON_TURNS
    assert shop.FAILED_ATTEMPT in whole.text


def test_a_headless_chat_is_left_alone(desk):
    set_up(desk, "auto")

    session = desk.tell(*shop.BUTTON, "Thanks")

    assert desk.sessions() == [session]
    assert button_turns_in(desk.model.requests[-1]) == BUTTON_TURNS


def test_a_chat_goes_on_when_aim_is_gone(desk):
    set_up(desk, "auto")
    launcher = desk.folder / ".claude/skills/aim/hooks/launcher.js"
    launcher.write_text(launcher.read_text().replace('"command": [', '"command": ["./gone",'))
    with chat(desk) as terminal:
        turn(desk, terminal, shop.README)
        terminal.submit("/unprune")
        terminal.wait_for("A.I.M. did not answer")

        assert shop.README in turn(desk, terminal, "And now?").text


def rewind(terminal, prompt):
    """Restore the code and the chat to before this prompt."""

    def chosen():
        return terminal.screen().rpartition("❯")[2].splitlines()[0].strip()

    terminal.submit("/rewind")
    terminal.wait_for("Restore the code and/or conversation")
    while (line := chosen()) != prompt:
        terminal.press("Up")
        eventually(lambda: chosen() != line)
    terminal.press("Enter")
    terminal.wait_for("Restore code and conversation")
    terminal.press("Enter")
    eventually(lambda: chosen() == prompt)  # it is put back for editing
    terminal.press("C-u")


def test_rewind_restores_files_after_switches_in_a_subfolder(desk):
    set_up(desk, "auto")
    page = desk.folder / "site/about.html"
    page.parent.mkdir()
    page.write_text("Our shop\n")
    for old, new in (("shop", "store"), ("store", "market")):
        edit = Step("Renaming.", Edit("site/about.html", old, new))
        desk.model.script[f"Call it a {new}"] = [edit, Step(f"It is a {new} now.")]
    with chat(desk, "--add-dir", desk.folder, subfolder="site") as terminal:
        for prompt in ("Call it a store", *shop.BUTTON):
            turn(desk, terminal, prompt)
        terminal.wait_for(CUT)
        turn(desk, terminal, "Call it a market")
        original, first_copy = desk.sessions()
        before = original.path.read_bytes()
        terminal.submit("/unprune")
        terminal.wait_for(RESTORED)
        turn(desk, terminal, "And now?")
        eventually(lambda: not list(desk.home.rglob(f"*{first_copy.id}*")))

        rewind(terminal, "Call it a market")
        assert page.read_text() == "Our store\n"
        rewind(terminal, shop.BUTTON[1])
        assert (desk.folder / "index.html").read_text() == f"{shop.TITLE}\n{shop.RED}\n"

    assert len(desk.sessions()) == 2
    assert original.path.read_bytes() == before


def test_rewind_restores_a_file_that_only_folded_turns_edited(desk):
    set_up(desk, "auto")
    with chat(desk) as terminal:
        for prompt in (shop.BUTTON[0], shop.STOCK, shop.ERRAND):
            turn(desk, terminal, prompt)
        eventually(lambda: desk.aim_json("list"))
        desk.settle()
        desk.aim("prune", desk.aim_json("list")[0]["id"], "--fold")
        turn(desk, terminal, "Thanks")
        terminal.wait_for(CUT)
        folded = turn(desk, terminal, "And now?")
        rewind(terminal, shop.BUTTON[0])

    assert not [call for call in folded.calls if "index.html" in call.text]
    assert (desk.folder / "index.html").read_text() == f"{shop.TITLE}\n"


def test_an_idle_chat_switches_when_its_cache_lapses(desk):
    # What stays is too long for a cut to pay while it is cached.
    session = desk.tell(shop.STOCK, shop.ERRAND, "Remember this: " + "lorem ipsum " * 8000)
    lapses_at = time.time() + 30
    # The cache lives for five minutes, which is longer than a client may run.
    sent_at = datetime.fromtimestamp(lapses_at - 300, UTC)
    stamp = f'"timestamp":"{sent_at:%Y-%m-%dT%H:%M:%S}.000Z"'
    session.path.write_text(re.sub(r'"timestamp":"[^"]+"', stamp, session.path.read_text()))
    set_up(desk, "lean")
    with chat(desk, "--resume", session.id) as terminal:
        sent = len(desk.model.requests)
        terminal.type("Half a ")
        terminal.wait_for(CUT)
        assert time.time() > lapses_at - 1
        assert len(desk.model.requests) == sent
        assert "had expired anyway" in " ".join(terminal.screen().split())
        request = turn(desk, terminal, "thought")

    assert request.paired and shop.STOCK_LINE not in request.text
    assert all(words in request.text for words in (shop.STOCK, shop.IN_STOCK, "Half a thought"))
