import json

from conversations.formats import vibe
from conversations.transcript import Edit, context_start
from conversations.usage.spending import spending_in
from tests.reading import calls, jsonl, prompts, read, read_one, results

CHAT, CHILD = "session_20260302_100000_5b0c7a52", "explore_20260302_100100_91de4f0e"
HUNK = "<<<<<<< SEARCH\nrows = 2\n=======\nrows = 3\n>>>>>>> REPLACE"


def row(role, content, **fields):
    return {"role": role, "content": content, "injected": False} | fields


def call(id, name, **arguments):
    return {"id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}


CALLS = [
    call("c1", "bash", command="make beds"),
    call("c2", "search_replace", file_path="beds.py", content=HUNK),
]
ROWS = [
    row("user", "Plant another row", message_id="m1"),
    row("assistant", "Trying.", reasoning_content="Look first.", tool_calls=CALLS, message_id="m2"),
    row("tool", "<tool_error>bash failed: No room</tool_error>", tool_call_id="c1"),
    row("tool", "content: print('exit code 1')", tool_call_id="c2"),
    row("assistant", "There is no room.", reasoning_content="Say so.", message_id="m3"),
]
SAMPLE = jsonl(*ROWS)


def test_a_session_has_its_thinking_edits_and_failures():
    chat = read_one(SAMPLE)
    assert [block.kind for block in chat.messages[1].blocks] == ["thinking", "text", "call", "call"]
    assert calls(chat)[1].edits == (Edit("beds.py", "rows = 2", "rows = 3"),)
    assert [result.failed for result in results(chat)] == [True, False]


def test_injected_text_is_no_prompt():
    summary = row("user", "<compaction_summary>\nFull\n</compaction_summary>", injected=True)
    chat = read_one(jsonl(*ROWS, summary, row("user", "The context is half full.", injected=True)))
    assert (prompts(chat), context_start(chat.messages)) == (["Plant another row"], 5)


def test_the_folders_name_a_chat_and_its_parent():
    assert read_one(SAMPLE, f"{CHAT}/messages.jsonl").session == CHAT
    child = read_one(SAMPLE, f"{CHAT}/agents/{CHILD}/messages.jsonl")
    assert (child.session, child.parent_session, prompts(child)) == (CHILD, CHAT, [])


def test_plain_messages_are_not_claimed():
    assert read(SAMPLE.replace(', "injected": false', "")).format.name == "message_array"


def test_the_file_beside_it_gives_title_folder_start_and_totals(tmp_path):
    meta = {
        "session_id": "5b0c7a52",
        "title": "Beds",
        "start_time": "2026-03-02T10:00:00+00:00",
        "environment": {"working_directory": "/work/garden"},
        "config": {"active_model": "small", "models": [{"alias": "small", "name": "devstral"}]},
        "stats": {"session_prompt_tokens": 9001, "session_completion_tokens": 71},
    }
    for parent, expected in ((None, (2, 9001, 71)), ("91de4f0e", (0, 0, 0))):
        (tmp_path / "meta.json").write_text(json.dumps(meta | {"parent_session_id": parent}))
        chat = read_one(SAMPLE)
        vibe.read_beside(chat, tmp_path / "messages.jsonl")
        assert (chat.title, chat.folder, chat.messages[0].at.day) == ("Beds", "/work/garden", 2)
        assert chat.messages[-1].usage.model == "devstral"
        spent = spending_in(chat)
        assert (spent.requests, spent.input, spent.output) == expected
