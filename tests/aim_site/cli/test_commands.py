import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.stories import (
    BUTTON,
    EUREKA,
    EVERYTHING,
    SOLUTION,
    antigravity,
    claude_code,
    openai,
    story,
)


@pytest.fixture
def chat(tmp_path):
    path = tmp_path / "chat.md"
    path.write_text(antigravity(EVERYTHING))
    return path


@pytest.mark.first_start
def test_inspect_reports_and_stores_nothing(aim, chat, home):
    (report,) = aim.json("inspect", chat)
    assert (report["file"], report["format"], report["tool_calls"]) == (str(chat), "antigravity", 6)
    assert report["prompts"][0] == {"text": "Write a licence file", "line": 5}
    assert report["spans"][0] | {"tokens": 0, "real_tokens": 0} == {
        "found_by": "cues",
        "standing_edits": [],
        "fix": None,
        "kind": "flipflop",
        "confidence": "sure",
        "first_prompt": 1,
        "last_prompt": 3,
        "kept_prompts": [],
        "tokens": 0,
        "real_tokens": 0,
        "topic": "the button",
        "reason": "“Nevermind” withdraws the work on the button",
    }
    assert not home.exists()


@pytest.mark.slow
def test_an_unreadable_file_is_named_and_the_others_go_on(aim, chat):
    done = aim("inspect", "missing.md", chat, "--json", status=1)
    assert b"missing.md: It cannot be read: No such file" in done.stderr
    assert len(done.stdout.splitlines()) == 1
    failed, new = aim.json("import", "missing.md", chat, status=1)
    assert (failed["status"], failed["id"], new["status"], new["error"]) == (
        "failed",
        None,
        "new",
        None,
    )


@pytest.mark.slow
@pytest.mark.first_start
def test_from_import_to_reincarnation(aim, chat, home):
    id = aim.json("import", chat, "--project", "shop")[0]["id"]
    assert os.name == "nt" or stat.S_IMODE(home.stat().st_mode) == 0o700
    inspected = aim.json("inspect", chat)[0]["spans"]
    for span, found in zip(aim.json("spans", id), inspected, strict=True):
        assert span["state"] == "suggested" and found.items() <= span.items()

    button, eureka = aim.json("prune", id)
    assert (button["kind"], eureka["kind"], button["tokens"]) == (
        "flipflop",
        "eureka",
        inspected[0]["tokens"],
    )
    (listed,) = aim.json("list")
    assert (listed["id"], listed["project"], listed["format"]) == (id, "shop", "antigravity")
    assert listed["tokens"] != listed["active_tokens"]
    (found,) = aim.json("graveyard", "blue")
    assert (found["entry"], found["conversation"]) == (button["entry"], id)
    assert "#2e6bff" in found["snippet"]
    assert b"#2e6bff" not in aim("export", id, "--as", "active").stdout

    (files,) = aim.json("reincarnate", "--intent", "Ship it")
    assert SOLUTION in Path(files["pulse"]).read_text()
    assert "#2e6bff" in Path(files["flight_recorder"]).read_text()

    assert [e["entry"] for e in aim.json("unprune")] == [eureka["entry"]]
    assert [e["entry"] for e in aim.json("unprune", "--conversation", id, "--all")] == [
        button["entry"]
    ]
    assert aim("export", id, "--as", "active").stdout == chat.read_bytes()


@pytest.mark.slow
def test_unprune_does_not_guess_between_conversations(aim, tmp_path):
    for name, steps in (("a", BUTTON), ("b", EUREKA)):
        (tmp_path / name).write_text(antigravity(steps))
        aim("prune", aim.json("import", tmp_path / name)[0]["id"])
    assert b"conversation 2 (The nightly export" in aim("unprune", status=1).stderr
    assert aim.json("unprune", 1) == [{"entry": 1, "conversation": 1}]


@pytest.mark.slow
def test_the_filter_prints_only_the_array(aim):
    pruned = aim("prune", "-", stdin=json.dumps(openai(EVERYTHING)).encode())
    assert pruned.stderr == b"Stored as conversation 1.\n"
    assert len(json.loads(pruned.stdout)) == 8
    assert json.loads(aim("unprune", "-", stdin=pruned.stdout).stdout) == openai(EVERYTHING)


def test_an_unknown_id_gets_a_sentence(aim):
    done = aim("spans", 7, "--json", status=1)
    assert (done.stdout, done.stderr) == (
        b"",
        b"There is no conversation 7. `aim list` shows the ids.\n",
    )


@pytest.mark.first_start
def test_a_data_folder_that_cannot_be_made_gets_a_sentence(aim, home):
    home.touch()
    assert b"cannot be opened" in aim("list", status=1).stderr


@pytest.mark.slow
def test_transcript_text_cannot_drive_the_terminal(aim, tmp_path):
    steps = story("Add a \x1bc\x07[bold]button", "nevermind")
    (tmp_path / "a").write_text(claude_code(steps))
    aim("import", tmp_path / "a")
    aim("prune", 1, "--all")
    shown = aim("graveyard").stdout
    assert b"[bold]button" in shown and b"\x1b" not in shown


@pytest.mark.slow
@pytest.mark.first_start
def test_commands_that_race_on_a_new_folder_import_and_cut_once(aim, chat, home):
    with ThreadPoolExecutor(3) as pool:
        statuses = pool.map(lambda _: aim.json("import", chat)[0]["status"], range(3))
        assert sorted(statuses) == ["new", "unchanged", "unchanged"]
        list(pool.map(lambda _: aim("prune", 1), range(3)))
    (graveyard,) = home.rglob("PRUNED_GRAVEYARD.jsonl")
    assert len(graveyard.read_bytes().splitlines()) == 2
