import pytest

from conversations.errors import NotATranscript
from conversations.transcript import Edit, context_start
from conversations.usage.spending import spending_in
from tests.reading import calls, jsonl, prompts, read, read_one, results

HEADER = {"type": "session", "version": 3, "id": "chat-1", "cwd": "/work/garden"}
USAGE = {"input": 10, "output": 7, "cacheRead": 900, "cacheWrite": 40}


def entry(id, parent, kind="message", **fields):
    at = f"2026-03-02T10:00:{id:02}Z"
    link = {"id": f"e{id}", "parentId": f"e{parent}" if parent else None}
    return {"type": kind, **link, "timestamp": at, **fields}


def user(id, parent, text):
    return entry(id, parent, message={"role": "user", "content": [{"type": "text", "text": text}]})


def reply(id, parent, *content):
    parts = [{"type": "text", "text": c} if isinstance(c, str) else c for c in content]
    fields = {"role": "assistant", "model": "claude-sonnet-4-5", "usage": USAGE}
    return entry(id, parent, message=fields | {"content": parts, "stopReason": "stop"})


EDIT = {"path": "beds.py", "oldText": "rows = 2", "newText": "rows = 3"}
FAILURE = {"role": "toolResult", "toolCallId": "c1", "content": "No match", "isError": True}
ROWS = [
    HEADER,
    user(1, None, "Plant another row"),
    reply(2, 1, {"type": "toolCall", "id": "c1", "name": "edit", "arguments": EDIT}),
    entry(3, 2, message=FAILURE),
    reply(4, 3, {"type": "thinking", "thinking": "It has three."}, "There are three already."),
    user(5, 4, "Water them"),
    reply(6, 5, "Watered."),
]
SAMPLE = jsonl(*ROWS)


def test_a_session_has_its_folder_name_edits_failures_and_usage():
    chat = read_one(jsonl(*ROWS, entry(7, 6, "session_info", name="Beds"), reply(8, 7)))
    assert (chat.session, chat.folder, chat.title) == ("chat-1", "/work/garden", "Beds")
    assert calls(chat)[0].edits == (Edit("beds.py", "rows = 2", "rows = 3"),)
    assert [(r.call_id, r.text, r.failed) for r in results(chat)] == [("c1", "No match", True)]
    spent = spending_in(chat)
    assert (spent.requests, spent.input, spent.cache_read, spent.output) == (4, 40, 3600, 28)


def test_another_branch_is_rewound_and_its_summary_is_no_prompt():
    summary = entry(7, 4, "branch_summary", summary="Watering was tried.")
    chat = read_one(jsonl(*ROWS, summary, user(8, 7, "Weed them")))
    assert prompts(chat) == ["Plant another row", "Weed them"]
    assert [(m.uid, m.rewound_at) for m in chat.rewound] == [("e5", 4), ("e6", 4)]
    assert prompts(read_one(jsonl(*ROWS, user(7, None, "Start again")))) == ["Start again"]


def test_a_lost_entry_loses_no_other():
    chat = read_one(jsonl(*ROWS[:3], *ROWS[4:]))
    assert (len(chat.messages), chat.rewound, chat.has_gaps) == (5, [], True)


def test_the_context_starts_with_the_turns_that_a_compaction_kept():
    compaction = entry(7, 6, "compaction", summary="Three rows.", firstKeptEntryId="e5")
    chat = read_one(jsonl(*ROWS, compaction))
    assert [m.uid for m in chat.messages[context_start(chat.messages) :]] == ["e5", "e6", "e7"]


def test_only_the_words_of_the_person_are_prompts():
    shell = {"role": "bashExecution", "command": "ls", "output": "beds.py"}
    rows = [
        user(1, None, '<skill name="sow" location="/s">\nSow thinly.\n</skill>\n\ncarrots'),
        user(2, 1, '<file name="/work/plan.md">\nLeeks\n</file>\nFollow the plan'),
        entry(3, 2, "custom_message", content="It is raining."),
        entry(4, 3, message=shell),
        entry(5, 4, message=shell | {"excludeFromContext": True}),
    ]
    chat = read_one(jsonl(HEADER, *rows))
    assert prompts(chat) == ["/skill:sow carrots", "Follow the plan", "!ls"]


def test_another_clients_nested_messages_are_not_claimed():
    with pytest.raises(NotATranscript):
        read(jsonl({"type": "session_start", "cwd": "/work"}, user(1, None, "Hello there")))
