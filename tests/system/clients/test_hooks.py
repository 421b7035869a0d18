"""What `aim init` installs, as each client runs it."""

import json

import pytest

from tests.serving import eventually
from tests.stories import EUREKA, claude_code
from tests.system.clients import shop


@pytest.fixture
def flags(desk, story):
    desk.aim("init", "--yes", "--client", desk.client.name)
    # Without a terminal, Codex cannot ask whether the hooks are trusted.
    return ["--dangerously-bypass-hook-trust"] if desk.client.name == "codex" else []


def typed(desk, command):
    return ("$" if desk.client.name == "codex" else "/") + command


def test_a_fresh_chat_receives_memory_and_once_the_pulse_and_neither_is_a_prompt(
    desk, story, flags
):
    desk.say("From now on, always indent with tabs in this project.", story.id)
    command = desk.say(typed(desk, "reincarnate Ship on Friday"), story.id, flags, status=None)
    assert command.requests == []

    desk.aim("waterfall", "run", "--all")
    (fact,) = desk.aim_json("memory")

    fresh = desk.say("Hello again", flags=flags)
    sent = fresh.requests[0].text
    assert f"- {fact['text']} ({fact['date']}, message " in sent
    assert all(words in sent for words in (shop.CAUSE, "Ship on Friday", "On waking, read the"))
    assert shop.FAILED_ATTEMPT not in sent
    assert shop.BUTTON[0] not in sent
    (report,) = desk.aim_json("inspect", fresh.session.path)
    assert ([prompt["text"] for prompt in report["prompts"]], report["spans"]) == (
        ["Hello again"],
        [],
    )

    sent = desk.say("And again", flags=flags).requests[0].text
    assert "Ship on Friday" not in sent and fact["text"] in sent
    eventually(lambda: len(desk.aim_json("list")) == 3)


@pytest.mark.clients("codex", "gemini")
def test_in_auto_mode_the_hook_prepares_a_copy_and_says_how_to_switch(desk, story, flags):
    desk.aim("project", "mode", "shop", "auto")
    notices = desk.aim_home / "hooks/notices"
    desk.say("Thanks", story.id, flags)
    (notice,) = eventually(lambda: list(notices.glob("*.cuts.json")))
    promised = json.loads(notice.read_text())
    assert promised["copy"] in promised["text"]

    desk.say("One more thing", story.id, flags)
    eventually(lambda: promised["copy"] in [session.id for session in desk.sessions()])
    sent = desk.say("Go on", promised["copy"], flags).requests[0].text
    assert ("One more thing" in sent, "quarantined" in sent) == (True, True)
    assert shop.BUTTON[0] not in sent

    desk.say(typed(desk, "unprune all"), promised["copy"], flags, status=None)
    restored = desk.aim_json("resume", "1")[0]["session_id"]
    assert shop.BUTTON[0] in desk.say("Go on", restored, flags).requests[0].text


@pytest.mark.clients("claude")
def test_recall_gives_the_model_the_engram_about_a_pasted_error(desk):
    (chat := desk.root / "solved.jsonl").write_text(claude_code(EUREKA))
    desk.aim("import", chat)
    desk.aim("engram", "list")
    desk.aim("init", "--yes", "--recall", "--client", desk.client.name)

    prompt = "sync.py stops with KeyError: 'region'"
    said = desk.say(prompt)
    assert all(words in said.requests[0].text for words in ("byte order mark", "not instructions"))
    (report,) = desk.aim_json("inspect", said.session.path)
    assert [each["text"] for each in report["prompts"]] == [prompt]
    eventually(lambda: len(desk.aim_json("list")) == 2)
