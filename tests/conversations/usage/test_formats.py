"""The model and the usage that each format records."""

import pytest

from conversations.usage.gauge import Gauge
from conversations.usage.spending import spending_in
from tests.conversations.usage.logs import FIXED, OPUS, ClaudeLog, codex_header, codex_turn
from tests.exports import chatgpt_chat
from tests.reading import jsonl, read_one
from tests.stories import story


def figures(content):
    transcript = read_one(content)
    spent = spending_in(transcript)
    counts = spent.requests, spent.input, spent.cache_read, spent.cache_write, spent.output
    return Gauge.of(transcript.messages).model, *counts


def test_the_gauge_finds_the_scale_the_fixed_part_and_the_context():
    log = ClaudeLog()
    for n in range(20):
        log.turn(f"Step {n}", image=n == 3)
    gauge = Gauge.of(read_one(log.text).messages)
    assert gauge.scale == pytest.approx(2, rel=0.01)
    assert (gauge.fixed, gauge.context) == (FIXED, log.context)
    # It has outgrown the model's usual window.
    assert (gauge.requests, gauge.window, gauge.cache.life) == (40, 1_000_000, 3600)


@pytest.mark.parametrize(("model", "thinking"), [(OPUS, 100), ("claude-sonnet-4-5", 0)])
def test_thinking_and_screenshots_count_where_they_are_billed(model, thinking):
    _, thought, _, result, _ = read_one(ClaudeLog(model=model).turn("Go", 8, True).text).messages
    assert (Gauge(model).size(thought), Gauge(model).size(result)) == (thinking, 1210)


@pytest.mark.parametrize("count", [None, "9", -4, 1e99, 10**30, True, [], {}])
def test_a_count_that_is_no_count_is_nothing(count):
    log = ClaudeLog().turn("Go")
    log.rows[-1]["message"]["usage"] = {"input_tokens": count, "cache_creation": count}
    assert figures(log.text) == (OPUS, 1, 0, 0, FIXED + 20, 100)


def test_codex_counts_a_repeated_count_once_and_a_rolled_back_one_too():
    first, second = codex_turn("one", "gpt-5", 1000, 1050), codex_turn("two", "gpt-5.5", 2000, 3100)
    second.insert(2, first[-1])
    undo = {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}
    rows = [codex_header("a"), *first, *second, second[-1]]
    assert figures(jsonl(*rows)) == ("gpt-5.5", 2, 1800, 1200, 0, 100)
    assert figures(jsonl(*rows, undo)) == ("gpt-5", 2, 1800, 1200, 0, 100)


def test_gemini_bills_thoughts_and_keeps_the_count_of_a_reply_that_is_written_again():
    reply = {"id": "2", "type": "gemini", "content": "Hi", "timestamp": "2026-03-01T10:00:00Z"}
    counts = {"input": 900, "cached": 300, "output": 7, "thoughts": 20, "tool": 0}
    rows = [
        {"sessionId": "s", "projectHash": "h"},
        {"id": "1", "type": "user", "content": "Hello"},
        reply | {"tokens": counts, "model": "gemini-2.5-flash"},
        reply | {"content": "Hi there"},
    ]
    assert figures(jsonl(*rows)) == ("gemini-2.5-flash", 1, 600, 300, 0, 27)


@pytest.mark.parametrize(("total", "output"), [(None, 30), (1040, 30), (1060, 50)])
def test_opencode_counts_reasoning_once(total, output):
    counts = {"input": 10, "output": 30, "reasoning": 20, "cache": {"read": 900, "write": 100}}
    info = {"role": "assistant", "modelID": "gpt-5", "tokens": counts | {"total": total}}
    messages = [{"info": info, "parts": [{"type": "text", "text": "Hi"}]}]
    export = {"info": {"id": "ses_1"}, "messages": messages}
    assert figures(export) == ("gpt-5", 1, 10, 900, 100, output)


def test_cline_reads_only_what_was_cached_before():
    rows = [{"role": "user", "content": [{"type": "text", "text": "<task>\nGo\n</task>"}]}]
    for cached in (1000, 1500):
        metrics = {"tokens": {"prompt": 5, "completion": 9, "cached": cached}}
        about = {"modelInfo": {"modelId": OPUS}, "metrics": metrics}
        rows.append({"role": "assistant", "content": "Hi", **about})
    assert figures(rows) == (OPUS, 2, 10, 1000, 1500, 18)


def test_copilot_records_the_request_that_closed_an_answer():
    result = {
        "usage": {"promptTokens": 9000, "completionTokens": 30},
        "metadata": {"toolCallRounds": [{"id": "a"}, {"id": "b"}]},
    }
    request = {"message": {"text": "Go"}, "response": [{"value": "word " * 800}], "result": result}
    chat = {"responderUsername": "Copilot", "requests": [request | {"modelId": "copilot/gpt-4o"}]}
    assert figures(chat) == ("copilot/gpt-4o", 1, 9000, 0, 0, 30)
    assert Gauge.of(read_one(chat).messages).context == 9000


def test_aider_counts_the_editor_apart():
    history = (
        "# aider chat started at 2026-03-01 10:00:00\n\n"
        "> Main model: o3 with architect edit format  \n"
        "> Editor model: gpt-4o with editor-diff edit format  \n\n"
        "#### Go  \n\nA plan.\n\n"
        "> Tokens: 3.5k sent, 1.0k cache write, 2k cache hit, 80 received. Cost: $0.1 message  \n\n"
        "An edit.\n\n> Tokens: 700 sent, 1.2k received.  \n"
    )
    assert figures(history) == ("o3", 2, 1200, 2000, 1000, 1280)
    assert [usage.model for usage in read_one(history).other_requests] == ["gpt-4o"]


def test_some_formats_name_only_the_model():
    chat = chatgpt_chat("Chat", story(("Hello", "Hi")))
    list(chat["mapping"].values())[-1]["message"]["metadata"] = {"model_slug": "gpt-4o"}
    assert figures([chat]) == ("gpt-4o", 0, 0, 0, 0, 0)
    for note, model in [("model composer-2, mode Agent", "composer-2"), ("2026-03-01 10:00Z", "")]:
        text = f"<!-- Generated by SpecStory -->\n_**User**_\n\nGo\n\n_**Agent ({note})**_\n\nHi\n"
        assert figures(text) == (model, 0, 0, 0, 0, 0)
