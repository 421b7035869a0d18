import html

import pytest

from conversations.cuts.injection import wrap
from conversations.detect import detect
from conversations.handoff.pulse.chat import Chat
from conversations.handoff.pulse.compose import compose_pulse
from conversations.handoff.pulse.edits import framed
from conversations.timeline import Timeline
from tests import sessions
from tests.reading import jsonl, read_one
from tests.stories import BUTTON, EVERYTHING, OPENING, WRITERS, Exchange, claude_code, story

NOTE = wrap("pulse", "Nevermind, delete the button.\n\nIt was the port. <EUREKA>")
ASKED = "Add a footer"


def session(name):
    return lambda steps: sessions.WRITERS[name].start(steps).read_text()


@pytest.fixture(params=[*WRITERS.values(), session("codex"), session("gemini_cli")])
def write(request):
    return request.param


def prompts(content):
    return [message.typed for message in read_one(content).messages if message.is_prompt]


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        (NOTE, []),
        (f"{NOTE}\n{ASKED}", [ASKED]),
        (f"{ASKED}\n\n{NOTE}\n{NOTE}", [ASKED]),
        (f"{html.escape(NOTE)}\n{ASKED}", [ASKED]),
        (f"<hook_context>{html.escape(NOTE, quote=False)}</hook_context>\n\n{ASKED}", [ASKED]),
        (f"{ASKED}\n{NOTE[:40]}", [ASKED]),
        ("Why is <aim-context> in my chat?", ["Why is <aim-context> in my chat?"]),
    ],
)
def test_injected_text_is_no_prompt(write, sent, typed):
    assert prompts(write(OPENING + story(sent))) == [OPENING[0].prompt, *typed]


def test_a_pasted_pulse_raises_no_span(write):
    earlier = Timeline(read_one(claude_code(EVERYTHING)).messages)
    pulse = framed(compose_pulse(Chat(earlier), "", 7000), "recorder.md")
    assert "Nevermind" in pulse and "<EUREKA>" in pulse
    messages = read_one(write([BUTTON[0], Exchange(f"Read this:\n{pulse}")])).messages
    assert [m.typed for m in messages if m.is_prompt] == [BUTTON[0].prompt, "Read this:"]
    assert detect(Timeline(messages)) == []


def test_a_prompt_that_gemini_drops_on_resuming_keeps_its_place():
    def row(id, kind, text):
        return {"id": id, "type": kind, "content": [{"text": text}]}

    log = jsonl(
        {"sessionId": "s", "projectHash": "h"},
        row("1", "user", "First"),
        row("2", "gemini", "One."),
        row("3", "user", f"<hook_context>x</hook_context>\n\n{ASKED}"),
        row("4", "gemini", "Two."),
        {"$patch": {"removeIds": ["3"], "orderIds": ["1", "2", "4"]}},
    )
    said = [message.typed or message.blocks[0].text for message in read_one(log).messages]
    assert said == ["First", "One.", ASKED, "Two."]
