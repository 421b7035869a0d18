"""Folding a stored chat, lean mode, and the replay that must agree with it."""

import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

from aim_site.cli import main
from conversations.cuts.marker import READING_TOOL
from conversations.detect.replay import replay
from conversations.graveyard.lean import apply_policy, fold
from conversations.graveyard.quarantine import prune, restore_all
from conversations.handoff.prune_filter import prune_array, unprune_array
from conversations.handoff.resume import conversation_of, is_current, resume
from conversations.models import Conversation, Project, Span
from conversations.storage.covers import active_passages
from conversations.storage.messages import load_all
from conversations.upkeep.books import offer_for
from pipeline.memory.withdrawals import dead_end_spans
from tests.conversations.usage.logs import (
    START,
    WORK,
    ClaudeLog,
    codex_header,
    codex_turn,
    recorded,
)
from tests.reading import jsonl, read_one
from tests.sessions import WRITERS
from tests.stored import exported
from tests.stories import (
    BUTTON,
    CLOSING,
    EUREKA,
    Exchange,
    claude_code,
    openai,
    reading,
    story,
    survey,
)


@pytest.fixture
def lean(bring):
    def lean(rows, mode="lean"):
        chat = bring(jsonl(*rows), "chat.jsonl").conversation
        Project.objects.update(mode=mode)
        return Conversation.objects.get(pk=chat.pk)

    return lean


def would_have_saved(chat):
    return offer_for(chat.project, chat.owner)[1]


@pytest.mark.parametrize("name", WRITERS)
def test_a_folded_chat_resumes_grows_and_comes_back_whole(owner, name):
    path = WRITERS[name].start(WORK[:2])
    chat = conversation_of(owner, path)
    cuts = fold(chat)
    restore_all(chat, cuts)
    assert cuts and exported(chat) == path.read_bytes()

    fold(chat)
    first = resume(chat).path
    assert "log 0" not in first.read_text() and "Ran 0." in first.read_text()
    WRITERS[name].add(first, WORK[2:])
    assert conversation_of(owner, first) == chat and is_current(chat, first)
    fold(chat)
    second = resume(chat).path
    assert "log 2" not in second.read_text() and "Ran 2." in second.read_text()

    restore_all(chat, chat.cuts.all())
    blocks = [b for m in read_one(resume(chat).path.read_bytes()).messages for b in m.blocks]
    assert [b.text for b in blocks if b.kind == "result"] == [s.tools[0].output for s in WORK]


def test_only_the_flag_folds_and_a_fold_is_no_dead_end(bring):
    chat = bring(claude_code(EUREKA + survey(20))).conversation
    (cut,) = fold(chat)
    assert cut.span.kind == "finished" and not fold(chat)
    assert cut.span not in Span.objects.filter(dead_end_spans())
    assert chat.spans.to_review().filter(kind="eureka").exists()
    assert not chat.spans.filter(kind="stale").exists()
    restore_all(chat, [cut])
    assert {cut.span.kind for cut in prune(chat, everything=True)} == {"eureka", "stale"}


def test_folding_on_the_command_line(bring, monkeypatch):
    monkeypatch.setattr("aim_site.cli.lookup.owner", lambda: chat.owner)
    chat = bring(claude_code(WORK)).conversation
    done = CliRunner().invoke(main, ["prune", str(chat.pk), "--fold", "--json"])
    assert json.loads(done.stdout)["kind"] == "finished"


def test_the_filter_folds_and_unfolds(owner):
    whole = openai(WORK)
    folded = prune_array(owner, json.dumps(whole).encode(), folds=True).output
    assert b"log 0" not in folded and b"Ran 0." in folded
    assert json.loads(unprune_array(owner, folded).output) == whole


def test_masks_that_the_first_version_wrote_are_recognised(owner):
    whole = openai(survey(20))
    masked = prune_array(owner, json.dumps(whole).encode(), everything=True).output
    old = masked.replace(
        f"MCP tool {READING_TOOL} reads it".encode(), b"To restore it, run 'aim unprune'"
    )
    assert old != masked and json.loads(unprune_array(owner, old).output) == whole


def test_lean_mode_waits_for_the_cache_and_says_until_when(lean):
    chat = lean(recorded(WORK))
    waiting = apply_policy(chat, chat.active_at)
    assert (waiting.verdict.reason, waiting.cuts) == ("too_dear", [])
    assert (
        timedelta(minutes=4) < waiting.verdict.changes_at - chat.active_at <= timedelta(minutes=5)
    )
    later = waiting.verdict.changes_at + timedelta(seconds=1)
    (cut,) = apply_policy(chat, later).cuts
    assert cut.automatic and b"log 0" not in exported(chat)

    restore_all(chat, [cut])
    assert not apply_policy(chat, later).cuts


@pytest.mark.parametrize(
    ("mode", "end", "hours", "reason"),
    [("auto", None, 1, "mode"), ("lean", None, 25, "over"), ("lean", -2, 1, "busy")],
)
def test_it_leaves_alone_other_modes_history_and_a_running_turn(lean, mode, end, hours, reason):
    chat = lean(recorded(WORK)[:end], mode)
    assert apply_policy(chat, START + timedelta(hours=hours)).verdict.reason == reason
    assert not chat.cuts.exists()


def test_a_replay_cuts_what_lean_mode_cuts_as_the_chat_grows(lean, monkeypatch):
    big = Exchange("Read it all", tools=[reading(f"{n}.py", 900) for n in range(12)])
    denied = story("It still crashes with KeyError: 'region'")
    rows = recorded(
        [*WORK[:2], *BUTTON, *WORK[2:], *survey(3), big, *EUREKA, *denied, *CLOSING],
        ["Explain src/m0.py"],
    )
    messages = read_one(jsonl(*rows)).messages
    moments = {moment.position: moment for moment in replay(messages).moments}
    assert {m.reason for m in moments.values()} == {"dead_end", "expired", "repaid"}
    assert any(moment.restored for moment in moments.values())

    expected = set()
    for position, prompt in enumerate(messages):
        if position and prompt.is_prompt:
            monkeypatch.setattr(
                "django.utils.timezone.now", lambda at=messages[position - 1].at: at
            )
            chat = lean(rows[: prompt.line - 1])
            apply_policy(chat, prompt.at - timedelta(seconds=1))
            if moment := moments.get(position):
                expected = (expected | moment.hidden) - moment.restored
            passages = active_passages(chat, load_all(chat))
            hidden = {(n, index) for n, passage in enumerate(passages) for index in passage.hidden}
            spoken = {
                s for s in hidden | expected if messages[s[0]].blocks[s[1]].kind != "thinking"
            }
            assert hidden & spoken == expected & spoken
    assert would_have_saved(lean(rows)) == replay(messages).savings


def test_a_stored_codex_chat_is_replayed_with_its_recorded_usage(bring):
    rows = [codex_header("t1"), *codex_turn("Go", "gpt-5", 30_000, 30_000)]
    savings = would_have_saved(bring(jsonl(*rows)).conversation)
    assert savings == replay(read_one(jsonl(*rows)).messages).savings and savings.before.dollars


def test_the_replay_command_prints_moments_or_the_net_saving(tmp_path):
    rows = recorded([*WORK, *survey(3)], ["Run 3"])
    (path := tmp_path / "chat.jsonl").write_text(jsonl(*rows))
    cut = json.loads(CliRunner().invoke(main, ["replay", str(path), "--json"]).stdout)
    assert rows[cut["line"] - 1]["message"]["content"] == "Run 3" and cut["reason"] == "expired"
    hidden = json.dumps([rows[line - 1] for line in cut["hidden"]])
    assert "log 0" in hidden and "Ran 0." not in hidden and max(cut["hidden"]) < cut["line"]
    assert "of the input cost saved ($0." in CliRunner().invoke(main, ["replay", str(path)]).stdout


def test_replays_count_a_shared_request_once_and_offer_only_chats_that_resume(bring, tmp_path):
    log = ClaudeLog()
    for number in range(20):
        log.turn(f"Job {number}")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/a.jsonl").write_text(log.turn("Left").text)
    chat = bring(log.text, "a.jsonl").conversation
    alone = would_have_saved(chat)
    del log.rows[-5:]
    log.session = "s2"
    (tmp_path / "logs/b.jsonl").write_text(log.turn("Right").text)
    assert bring(log.text, "b.jsonl").conversation.forked_from == chat
    assert bring(json.dumps(openai(WORK)), "c.json").conversation.project == chat.project
    count, both = offer_for(chat.project, chat.owner)
    assert count == 2 and alone.before.tokens < both.before.tokens < alone.before.tokens * 1.2
    printed = CliRunner().invoke(main, ["replay", str(tmp_path / "logs")]).stdout
    assert f"Over 2 chats: {both}." in printed


def test_a_replay_saves_nothing_on_output_that_the_client_cleared_anyway():
    log = ClaudeLog()
    for number in range(12):
        log.turn(f"Job {number}")
    log.context, log.cached = log.context - 90_000, 15_000
    log.turn("Last", output=10)
    found = replay(read_one(log.text).messages)
    *_, before, clearing, last = found.by_request.values()
    assert before.before.tokens - before.after.tokens > 30_000
    assert last.after.tokens == last.before.tokens
    # The client's clearing costs the cache, with or without the cuts.
    assert min(clearing.before.cost, clearing.after.cost) > 2 * 30_000


def test_the_pages_offer_folding_and_lean_mode(lean, page):
    chat = lean(recorded(WORK, ["Run 3"]), "suggest")
    address = f"/conversations/{chat.pk}/fold/"
    assert "behind 3 answers" in page.get(address).text and not chat.cuts.exists()
    assert "Folded from here on" in page.post(address, follow=True).text
    assert "no finished work" in page.post(address, follow=True).text
    assert "of the input cost saved" in page.get(f"/projects/{chat.project_id}/lean/").text
