from itertools import count

import pytest

from conversations.errors import NotATranscript
from conversations.formats.copilot import cli
from conversations.transcript import Edit, context_start
from conversations.usage.spending import spending_in
from tests.reading import calls, jsonl, prompts, read, read_one, replies, results

IDS = count()


def event(kind, **data):
    return {"type": kind, "data": data, "id": f"e{next(IDS)}", "timestamp": "2026-03-02T10:00:00Z"}


def reply(content, *requests):
    return event("assistant.message", model="gpt-5-mini", content=content, toolRequests=requests)


def shutdown(requests):
    usage = {"inputTokens": 1001, "cacheReadTokens": 600, "outputTokens": 51}
    usage = {name: tokens * requests + 1 for name, tokens in usage.items()}
    metrics = {"gpt-5-mini": {"requests": {"count": requests}, "usage": usage}}
    return event("session.shutdown", modelMetrics=metrics)


PLACE = {"cwd": "/work/garden", "hostType": "github", "repositoryHost": "git.example"}
ROWS = [
    event("session.start", sessionId="chat-1", context=PLACE | {"repository": "ann/garden"}),
    event(
        "user.message", content="Plant another row", transformedContent="<now/>Plant another row"
    ),
    reply(
        "",
        {"toolCallId": "c1", "name": "bash", "arguments": {"command": "make beds"}},
        {"toolCallId": "c2", "name": "create", "arguments": {"path": "a.py", "file_text": "3"}},
    ),
    event("tool.execution_start", toolCallId="c1", toolName="bash"),
    event(
        "tool.execution_complete",
        toolCallId="c1",
        success=True,
        result={"content": "No room\n<exited with exit code 2>"},
    ),
    event("tool.execution_complete", toolCallId="c2", success=False, error={"message": "Exists"}),
    reply("There is no room."),
]
SAMPLE = jsonl(*ROWS)


def test_a_session_has_its_repository_commands_edits_and_failures():
    chat = read_one(SAMPLE)
    assert (chat.session, chat.folder) == ("chat-1", "/work/garden")
    assert chat.remote == "https://git.example/ann/garden"
    assert [(c.command, c.edits) for c in calls(chat)] == [
        ("make beds", ()),
        ("", (Edit("a.py", None, "3"),)),
    ]
    assert [(r.call_id, r.failed) for r in results(chat)] == [("c1", True), ("c2", True)]


def test_what_the_client_and_subagents_say_is_no_prompt():
    rows = [
        event("user.message", content="Go on.", isAutopilotContinuation=True),
        event("user.message", content="Sow thinly.", source="skill-sow"),
        event("user.message", content="Count the beds") | {"agentId": "a1"},
        reply("Three.") | {"agentId": "a1"},
        event("session.compaction_complete", success=True, summaryContent="No room."),
        event("session.compaction_complete", success=False),
    ]
    chat = read_one(jsonl(*ROWS, *rows))
    assert (prompts(chat), replies(chat)) == (["Plant another row"], ["There is no room."])
    assert chat.messages[context_start(chat.messages)].blocks[0].text == "No room."


@pytest.mark.parametrize(("second", "extra"), [(5, 1), (3, 2)], ids=["running", "reset"])
def test_totals_count_once_whether_or_not_a_resumed_session_resets_them(second, extra):
    resumed = [reply("One."), reply("Two."), reply("Three."), shutdown(second)]
    spent = spending_in(read_one(jsonl(*ROWS, shutdown(2), shutdown(2), *resumed)))
    assert (spent.requests, spent.input) == (5, 5 * 401)
    assert (spent.cache_read, spent.output) == (5 * 600 + extra, 5 * 51 + extra)


def test_the_editors_second_copy_of_a_chat_is_not_claimed():
    with pytest.raises(NotATranscript):
        read(jsonl(event("session.start", vscodeVersion="1.120.0"), *ROWS[1:]))


@pytest.mark.parametrize(
    "value", ["Ann's beds", "'Ann''s beds'", '"Ann\'s beds"', "|-\n  Ann's\n  beds"]
)
def test_the_file_beside_it_gives_the_title(tmp_path, value):
    (tmp_path / "workspace.yaml").write_text(f"summary: Old\nname: {value}\nsummary_count: 0\n")
    chat = read_one(SAMPLE)
    cli.read_beside(chat, tmp_path / "events.jsonl")
    assert chat.title == "Ann's beds"
