"""Kinds of misreading that more than one reader can meet."""

import json

import pytest

from conversations.index.texts import searchable
from tests.conversations.formats import test_chatgpt as chatgpt
from tests.conversations.formats import test_claude_ai as claude_ai
from tests.conversations.formats import test_codex as codex
from tests.reading import calls, jsonl, prompts, read, read_one, replies, results

ASKED = "Add a footer"
CALL = {
    "type": "tool_use",
    "id": "toolu_01AbCdEfGhIjKlMnOp",
    "name": "Bash",
    "input": {"cmd": "ls"},
}
RESULT = {"type": "tool_result", "tool_use_id": CALL["id"], "content": "app.py"}


def claude(*turns, **fields):
    rows = []
    for n, (role, content) in enumerate(turns):
        message = {"role": role, "content": content, "id": "msg_1", "model": "m"}
        links = {"uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None, "sessionId": "s"}
        rows.append({"type": role, "message": message, **links, **fields})
    return jsonl(*rows)


def array(*turns):
    return [{"role": role, "content": content} for role, content in turns]


def rollout(*turns):
    return jsonl(codex.meta(), *(codex.say(*turn) for turn in turns))


@pytest.mark.parametrize("write", [claude, array, rollout])
@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        (f"<system_instruction>\nAlways rebase.\n</system_instruction>\n\n{ASKED}", ASKED),
        (f"{ASKED}\n<system-reminder>Be brief.</system-reminder>", ASKED),
        (f"<open_tabs>a.py</open_tabs>\n<user_query>\n{ASKED}\n</user_query>", ASKED),
        (f"# Context from my IDE setup:\n\na.py\n\n## My request for Codex:\n{ASKED}", ASKED),
        ("/lint a\n--- Cursor Command: lint.md ---\nNever skip.\n--- End Command ---", "/lint a"),
        (f"\x1b[1m{ASKED}\x1b[0m", ASKED),
        ('<cross-session-message from="a">Use tabs.</cross-session-message>\nA peer sent it.', ""),
        ("Stop hook feedback:\nAlways run the tests.", ""),
        ("<system_instruction> is in my log. Why?", "<system_instruction> is in my log. Why?"),
        ("Parse <user_query>x</user_query>", "Parse <user_query>x</user_query>"),
    ],
)
def test_only_what_the_person_typed_is_a_prompt(write, sent, typed):
    chat = write(("user", "Hello there"), ("assistant", "Hi."), ("user", sent))
    assert prompts(read_one(chat))[1:] == ([typed] if typed else [])


@pytest.mark.parametrize(
    ("said", "typed"),
    [
        ('The user wants to clarify these questions.\n    Questions asked:\n- "Why?"', []),
        (
            "Not so\n\nNote: The user's next message may contain a correction or preference.",
            ["Not so"],
        ),
    ],
)
def test_the_clients_words_in_a_rejection_are_not_feedback(said, typed):
    text = f"The user doesn't want to proceed with this tool use. Now the user said:\n{said}"
    rejection = RESULT | {"content": text, "is_error": True}
    chat = claude(("user", ASKED), ("assistant", [CALL]), ("user", [rejection]))
    assert prompts(read_one(chat)) == [ASKED, *typed]


def test_a_reply_that_is_logged_again_counts_once():
    said = {"type": "text", "text": "Looking."}
    again = [("assistant", [said]), ("assistant", [said, CALL]), ("assistant", [CALL])]
    chat = read_one(claude(("user", ASKED), *again, ("user", [RESULT]), ("user", [RESULT])))
    assert (replies(chat), len(calls(chat)), len(results(chat))) == (["Looking."], 1, 1)


@pytest.mark.parametrize(("id", "count"), [("call_0", 2), ("call_AbCdEfGhIjKlMnOpQr", 1)])
def test_a_reused_short_id_is_another_call(id, count):
    run = codex.call("shell", {"cmd": "ls"}, id), codex.output("a.py", id)
    chat = read_one(jsonl(codex.meta(), codex.say("user", ASKED), *run, *run))
    assert len(calls(chat)) == len(results(chat)) == count


@pytest.mark.parametrize("start", [{"subagent_history_start_ordinal": 4}, {}])
def test_a_codex_subagent_begins_after_its_parents_history(start):
    def turn(time, words):
        return codex.event("task_started", turn_id=f"019a0000-{time}-7000"), *codex.turn(words)

    about = {"id": "019a0000-0002-7000", "thread_source": "subagent", "forked_from_id": "p"}
    rows = [codex.meta(**about, **start), *turn("0001", ASKED), *turn("0003", "Check links")]
    chat = read_one(jsonl(*(row | {"ordinal": n} for n, row in enumerate(rows))))
    assert (chat.title, replies(chat)) == ("Check links", ["Did: Check links"])


def test_a_forked_claude_subagent_begins_at_its_task():
    task = "<fork-boilerplate>\nYou are a fork.\n</fork-boilerplate>\n\nYour directive: Check links"
    turns = ("user", ASKED), ("assistant", "Added."), ("user", task), ("assistant", "All work.")
    chat = read_one(claude(*turns, isSidechain=True))
    assert (chat.title, replies(chat)) == ("Check links", ["All work."])


def answered(role, result):
    return array(("user", ASKED), ("assistant", [CALL]), (role, [result]))


@pytest.mark.parametrize(
    ("role", "result"),
    [
        ("user", {"type": "tool_result", "run": {"result": {"output": "No", "exitCode": 2}}}),
        ("user", {"type": "tool_result", "run": {"status": "error", "error": {"message": "No"}}}),
        ("tool", {"type": "tool-result", "output": {"type": "error-text", "value": "No"}}),
    ],
)
def test_results_in_borrowed_layouts_are_read(role, result):
    tree = {"initial": {"trees": [{"uri": "file:///c%3A/my%20shop"}]}}
    chat = read_one({"env": tree, "messages": answered(role, result | {"toolUseID": CALL["id"]})})
    assert [(b.text, b.failed, b.call_id) for b in results(chat)] == [("No", True, CALL["id"])]
    assert (chat.folder, chat.warnings) == ("c:/my shop", [])


@pytest.mark.parametrize(
    ("entry", "named"),
    [({"type": "tool_result", "body": "a.py"}, "tool_result.body"), ({"type": "echo"}, "echo")],
)
def test_content_that_cannot_be_read_is_named(entry, named):
    (warning,) = read_one(answered("user", entry)).warnings
    assert f"'{named}' (1)" in warning


@pytest.mark.parametrize("chat", [chatgpt.CHAT, claude_ai.CHAT])
def test_an_account_export_can_be_wrapped(chat):
    expected = prompts(read_one([chat]))
    for wrapped in (
        {"tags": [], "conversations": [chat]},
        {"data": {"chats": [chat]}},
        {"a": chat},
    ):
        assert prompts(read_one(wrapped)) == expected
    assert len(read({"items": [chat, chat]}).transcripts) == 2


def test_chatgpts_marks_become_links_and_its_report_is_read():
    mark, entity = "\ue200cite\ue202turn0search1\ue201", '\ue200entity\ue202["city","Oslo",0]\ue201'
    links = [{"matched_text": mark, "alt": "([Atlas](https://a.test))"}, {"matched_text": " "}]
    text = f"See {entity}. {mark} It is cold【3†source】."
    report = chatgpt.message("assistant", text, metadata={"content_references": links})
    state = {"chatgpt_sdk": {"widget_state": json.dumps({"report_message": report})}}
    widget = chatgpt.message("tool", "{}", metadata=state)
    chat = read_one([chatgpt.chat(chatgpt.ASK, widget, widget)])
    assert replies(chat) == ["See Oslo. ([Atlas](https://a.test)) It is cold."]


def test_colour_codes_and_citation_marks_are_not_searched():
    output = RESULT | {"content": "\x1b[1;31mKeyError\x1b[0m [cite: 1]"}
    chat = read_one([*answered("user", output), *array(("assistant", "Fixed 【F:a.py†L1-L2】."))])
    texts = [text for message in chat.messages[2:] for _, text, _ in searchable(message)]
    assert texts == ["KeyError [cite: 1]", "Fixed."]
