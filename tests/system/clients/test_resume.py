import json
import os
import re
import shlex
from pathlib import Path

import pytest

from tests.system.clients import shop
from tests.system.clients.model.script import Run, Step

MARKER = "regarding the button were quarantined by the daemon"
BUTTON_TURNS = (*shop.BUTTON, "#ff0000", "#1e6fff", "cat index.html")
NEW = "Tag the release"
NEW_STEPS = [Step("Looking.", Run("echo first-tag"), Run("echo second-tag")), Step("It is tagged.")]


def resume(desk, id, prompt):
    """Go on in the copy that `aim resume` writes, and return the turn."""
    (resumed,) = desk.aim_json("resume", id)
    words = shlex.split(resumed["command"])
    assert words[:4] == ["cd", str(desk.folder), "&&", desk.client.name]
    turn = desk.say(prompt, resume=words[-1])
    assert turn.session.path == Path(resumed["path"])
    assert all(request.status == 200 and request.paired for request in turn.requests)
    return turn


def in_order(text, parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def test_cut_turns_leave_and_come_back_in_their_place(desk, story):
    desk.model.bind_thinking = True
    desk.model.script[NEW] = NEW_STEPS
    original = story.path.read_bytes()
    (chat,) = desk.aim_json("import", story.path)
    desk.aim("prune", chat["id"])

    turn = resume(desk, chat["id"], NEW)

    pruned = turn.requests[0].text
    assert in_order(pruned, [shop.README, MARKER, shop.EUREKA, shop.CAUSE, shop.LAST, NEW])
    assert not [words for words in (*BUTTON_TURNS, shop.FAILED_ATTEMPT) if words in pruned]
    assert not [words for words in BUTTON_TURNS if words in turn.session.path.read_text()]

    desk.aim("unprune", "--all")
    (request,) = resume(desk, chat["id"], "Thanks").requests

    story_so_far = [shop.README, *shop.BUTTON, shop.EUREKA, shop.FAILED_ATTEMPT, shop.CAUSE]
    assert in_order(request.text, [*story_so_far, shop.LAST, NEW, "It is tagged.", "Thanks"])
    assert "SYSTEM NOTE" not in request.text
    assert len(request.calls) == 13
    arrivals = desk.aim_json("import", *(session.path for session in desk.sessions()))
    assert [arrival["id"] for arrival in arrivals] == [chat["id"]] * 3
    assert story.path.read_bytes() == original


def compact(desk, session):
    if desk.client.name == "claude":
        desk.say("/compact", session.id)
    elif desk.client.name == "codex":
        desk.say("Carry on", session.id, ["-c", "model_auto_compact_token_limit=1"])
    else:
        path = desk.home / ".gemini/settings.json"
        usual = path.read_text()
        path.write_text(json.dumps(json.loads(usual) | {"model": {"compressionThreshold": 1e-6}}))
        desk.say("Carry on", session.id)
        path.write_text(usual)


def test_a_compacted_chat_stays_compacted(desk, story):
    desk.model.bind_thinking = True
    compact(desk, story)
    turns = [desk.say(prompt, story.id) for prompt in shop.BUTTON]
    before = [i.text for i in turns[0].requests[0].of("assistant", "call", "result")]
    assert "Writing it." not in before
    (chat,) = desk.aim_json("import", story.path)
    desk.aim("prune", chat["id"])

    turn = resume(desk, chat["id"], "Thanks")

    (request,) = turn.requests
    # Claude Code itself answers a marker at the end.
    after = [item.text for item in request.of("assistant", "call", "result")]
    assert after in (before, [*before, "No response requested."])
    assert MARKER in request.text
    assert desk.aim_json("import", turn.session.path)[0]["id"] == chat["id"]


@pytest.mark.clients("claude", "codex")
def test_a_compaction_in_the_copy_outlasts_unpruning(desk, story):
    (chat,) = desk.aim_json("import", story.path)
    desk.aim("prune", chat["id"])
    copy = desk.session(desk.aim_json("resume", chat["id"])[0]["session_id"])
    compact(desk, copy)
    desk.aim("import", copy.path)
    copy.path.unlink()  # or it would be used again
    desk.aim("unprune", "--all")
    desk.model.bind_thinking = True

    (request,) = resume(desk, chat["id"], "Thanks").requests

    assert not request.calls and "#ff0000" not in request.text
    assert len(desk.aim_json("list")) == 1


@pytest.mark.clients("claude", "codex")
def test_a_chat_that_was_pruned_at_the_limit_is_not_compacted_all_the_same(desk, story):
    text = story.path.read_text().replace("Added a red button", "red " * 950_000)
    sizes = r'"(input_tokens|total_tokens)":\d{4,}'
    start = text.index(shop.CAUSE)
    story.path.write_text(text[:start] + re.sub(sizes, r'"\1":990000', text[start:]))
    (chat,) = desk.aim_json("import", story.path)
    desk.aim("prune", chat["id"])

    (request,) = resume(desk, chat["id"], "Thanks").requests

    assert "Writing it." in request.text


@pytest.mark.clients("claude", "codex")
def test_a_folded_chat_goes_on_and_edits_a_file(desk):
    desk.model.bind_thinking = True
    session = desk.tell(shop.BUTTON[0], shop.STOCK, shop.ERRAND)
    (chat,) = desk.aim_json("import", session.path)
    desk.aim("prune", chat["id"], "--fold")

    turn = resume(desk, chat["id"], shop.BUTTON[1])

    folded = turn.requests[0]
    answers = [shop.BUTTON[0], "Added a red button", shop.STOCK, shop.IN_STOCK, shop.ERRAND]
    assert in_order(folded.text, answers)
    assert shop.STOCK_LINE not in folded.text
    assert not [call for call in folded.calls if "index.html" in call.text]
    assert (desk.folder / "index.html").read_text() == f"{shop.TITLE}\n{shop.BLUE}\n"
    assert desk.aim_json("import", turn.session.path)[0]["id"] == chat["id"]


@pytest.mark.clients("codex")
def test_a_superseded_copy_leaves_the_list_of_chats(desk, story):
    (chat,) = desk.aim_json("import", story.path)
    desk.aim("prune", chat["id"])
    first = resume(desk, chat["id"], "Thanks").session
    desk.aim("unprune", "--all")
    resume(desk, chat["id"], "Thanks again")
    os.utime(first.path, (0, 0))  # or it might still be open in a container
    desk.aim("prune", chat["id"])

    (request,) = resume(desk, chat["id"], "Still there?").requests

    assert in_order(request.text, [MARKER, "Thanks\n", "Thanks again"])
    assert first not in desk.sessions()
    with desk.interactive("resume", "--include-non-interactive") as terminal:
        terminal.wait_for(shop.README)
        assert terminal.screen().count(shop.README) == len(desk.sessions()) == 3
