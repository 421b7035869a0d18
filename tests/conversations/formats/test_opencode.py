import json
from datetime import UTC, datetime

import pytest

from conversations.formats import opencode
from conversations.formats.document import Document
from conversations.transcript import Edit, context_start
from tests.reading import calls, prompts, read, read_one, replies, results


def key(number):
    return f"msg_{number:026}"


def text(words, **flags):
    return {"type": "text", "text": words, **flags}


def say(number, role, *parts, **info):
    info |= {"id": key(number), "role": role, "time": {"created": 1772355600000}}
    return {"info": info, "parts": [text(p) if isinstance(p, str) else p for p in parts]}


def turn(number, words):
    return say(number, "user", words), say(number + 1, "assistant", f"Did: {words}")


def tool(name, arguments, status="completed", **state):
    state |= {"status": status, "input": arguments}
    return {"type": "tool", "id": f"prt_{name}", "callID": "call_0", "tool": name, "state": state}


def export(*messages, **info):
    about = {"id": "ses_1", "title": "Ports", "directory": "/srv/shop", **info}
    return {"info": about, "messages": messages}


IMAGE = {"type": "file", "mime": "image/png", "url": "data:image/png;base64,QUJD"}
EXPORT = export(
    say(
        1,
        "user",
        "Fix the port",
        text("File text", synthetic=True),
        text("UI", ignored=True),
        IMAGE,
    ),
    say(
        2,
        "assistant",
        {"type": "step-start"},
        {"type": "reasoning", "text": "Check first."},
        tool("bash", {"command": "make"}, output="bad port", metadata={"exit": 2}),
        tool("edit", {"filePath": "a.py", "oldString": "80", "newString": "8000"}, output=""),
        tool("read", {"filePath": "b.py"}, "error", error="Not found"),
        tool("glob", {}, "running"),
    ),
    say(3, "assistant", "Fixed."),
    {"id": "msg_4", "type": "user", "text": "Ship it"},
)
SAMPLE = json.dumps(EXPORT, indent=2)


def test_reads_an_export():
    reading = read(SAMPLE)
    (chat,) = reading.transcripts
    first = chat.messages[0]
    assert (reading.format.name, chat.warnings) == ("opencode", [])
    assert (prompts(chat), replies(chat)) == (["Fix the port", "Ship it"], ["Fixed."])
    assert (chat.title, chat.session, chat.folder) == ("Ports", "ses_1", "/srv/shop")
    assert [block.text for block in first.blocks] == ["Fix the port", "File text", "[image/png]"]
    assert (first.uid, first.at) == (key(1), datetime(2026, 3, 1, 9, tzinfo=UTC))
    assert [call.command for call in calls(chat)] == ["make", "", "", ""]
    assert calls(chat)[1].edits == (Edit("a.py", "80", "8000"),)
    pairs = [(result.call_id, result.failed) for result in results(chat)]
    assert pairs == [("prt_bash", True), ("prt_edit", False), ("prt_read", True)]


def test_reads_version_2():
    def use(call_id, **state):
        return {"type": "tool", "id": call_id, "name": "shell", "state": state}

    picture = {"type": "file", "mime": "image/png", "uri": IMAGE["url"]}
    content = [
        text("Checking."),
        use("c1", status="completed", input={"command": "make"}, content=[text("ok"), picture]),
        use("c2", status="error", input={}, error={"type": "unknown", "message": "Denied"}),
    ]
    messages = [
        {"type": "user", "text": "Fix it"},
        {"type": "model-switched"},
        {"type": "synthetic", "text": "A reminder"},
        {"type": "assistant", "content": content},
        {"type": "compaction", "status": "completed", "summary": "So far", "recent": ""},
        {"type": "compaction", "status": "failed"},
    ]
    info = {"id": "ses_2", "location": {"directory": "/srv/new"}}
    chat = read_one({"info": info, "messages": messages})
    assert (prompts(chat), replies(chat), chat.folder) == (["Fix it"], ["Checking."], "/srv/new")
    outcomes = [(result.text, result.failed) for result in results(chat)]
    assert outcomes == [("ok\n[image/png]", False), ("Denied", True)]
    assert (len(chat.messages), context_start(chat.messages)) == (4, 3)


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(EXPORT),
        json.dumps(dict(reversed(EXPORT.items()))),
        SAMPLE.replace("\n", "\r\n"),
        "Exporting session: ses_1\n" + SAMPLE,
        "Exporting session: ses_1" + SAMPLE,
    ],
)
def test_the_layout_makes_no_difference(content):
    expected = [message.blocks for message in read_one(SAMPLE).messages]
    assert [message.blocks for message in read_one(content).messages] == expected


def test_joined_exports_are_separate_and_an_empty_one_is_counted():
    exports = export(*turn(1, "a")), export(id="ses_2"), export(*turn(3, "b"), id="ses_3")
    reading = read("\n".join(map(json.dumps, exports)))
    assert [chat.session for chat in reading.transcripts] == ["ses_1", "ses_3"]
    assert reading.warnings == ["Skipped conversations that hold no messages: 1."]


def test_undone_messages_are_left_out():
    chat = read_one(export(*turn(1, "a"), *turn(3, "b"), revert={"messageID": key(3)}))
    assert (prompts(chat), replies(chat)) == (["a"], ["Did: a"])


@pytest.mark.parametrize(
    ("compaction", "outcome", "start"),
    [
        ({}, {"finish": "stop"}, 4),
        ({"tail_start_id": key(3)}, {"finish": "stop"}, 2),
        ({}, {"finish": "error", "error": {"name": "APIError"}}, 0),
    ],
)
def test_the_context_starts_again_at_a_finished_summary(compaction, outcome, start):
    request = say(5, "user", {"type": "compaction", **compaction})
    summary = say(6, "assistant", "So far", summary=True, **outcome)
    chat = read_one(export(*turn(1, "a"), *turn(3, "b"), request, summary))
    assert (prompts(chat), context_start(chat.messages)) == (["a", "b"], start)


def test_feedback_on_a_rejected_call_is_a_prompt():
    error = "The user rejected permission to use this specific tool call"
    rejected = tool("bash", {}, "error", error=f"{error} with the following feedback: Use uv")
    assert prompts(read_one(export(say(1, "assistant", rejected)))) == ["Use uv"]


def test_a_subagent_has_a_parent_and_no_prompts():
    chat = read_one(export(*turn(1, "Scan"), parentID="ses_0"))
    assert (chat.parent_session, prompts(chat)) == ("ses_0", [])


def test_a_placeholder_title_gives_way_to_the_first_prompt():
    assert read_one(export(*turn(1, "a"), title="New session - 2026-03-01T09:00Z")).title == "a"


def test_a_cut_off_export_gives_the_messages_before_the_break():
    chat = read_one(json.dumps(export(None, *turn(1, "a")))[:-20])
    assert (prompts(chat), len(chat.warnings)) == (["a"], 2)


@pytest.mark.parametrize(
    "content",
    [
        f"# Exports\n\n```json\n{SAMPLE}\n```\n",
        json.dumps({"info": {"id": "ses_1"}}),
        json.dumps({"info": {"id": "7"}, "messages": [{"id": "msg_1", "role": "user"}]}),
    ],
)
def test_other_files_are_not_claimed(content):
    assert not opencode.recognise(Document.of(content.encode()))


@pytest.mark.parametrize(
    "content",
    [
        {"messages": [{"info": {"role": "user"}, "parts": [text("Go")]}]},
        {"info": {"id": "7"}, "messages": [{"info": {"role": "user"}, "parts": [text("Go")]}]},
        {"info": {"id": "7"}, "messages": [{"type": "user", "text": "Go"}]},
    ],
)
def test_an_export_is_recognised_by_its_structure(content):
    reading = read(content)
    assert (reading.format.name, prompts(reading.transcripts[0])) == ("opencode", ["Go"])


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ('"Undo that"', "Undo that"),
        ('"Say \\"hi\\" in C:\\"\n', 'Say "hi" in C:\\'),
        ('"Explain this"\nKeyError: "port"', 'Explain this\nKeyError: "port"'),
        ('"red hat" is now "blue hat"', None),
        ('"It works now"\n\nNo, it fails', None),
        ('"port"', None),
    ],
)
def test_a_prompt_is_freed_of_the_quotes_that_the_run_command_adds(stored, words):
    assert prompts(read_one(json.dumps(export(*turn(1, stored))))) == [words or stored]
