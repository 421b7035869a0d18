from conversations.transcript import context_start
from tests.reading import calls, jsonl, prompts, read_one, results


def row(id, kind, *parts, **fields):
    role = "model" if kind == "assistant" else "user"
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    message = {"message": {"role": role, "parts": parts}} if parts else {}
    link = {"uuid": f"u{id}", "parentUuid": f"u{id - 1}" if id > 1 else None}
    common = {"sessionId": "chat-1", "cwd": "/work/garden", "timestamp": "2026-03-02T10:00:00Z"}
    return link | common | {"type": kind} | message | fields


CALL = {"id": "c1", "name": "run_shell_command", "args": {"command": "make beds"}}
ANSWER = {"id": "c1", "name": "run_shell_command", "response": {"output": "Exit Code: 2"}}
COUNTS = {
    "promptTokenCount": 1000,
    "cachedContentTokenCount": 800,
    "candidatesTokenCount": 50,
    "thoughtsTokenCount": 30,
    "totalTokenCount": 1050,
}
ROWS = [
    row(1, "user", "Plant another row"),
    row(2, "assistant", {"functionCall": CALL}, model="qwen3-coder", usageMetadata=COUNTS),
    row(3, "tool_result", {"functionResponse": ANSWER}),
    row(4, "assistant", "There is no room."),
    row(5, "user", "Water them"),
    row(6, "assistant", "Watered."),
]
SAMPLE = jsonl(*ROWS)


def test_a_session_has_its_folder_title_commands_failures_and_usage():
    title = row(7, "system", subtype="custom_title", systemPayload={"customTitle": "Beds"})
    chat = read_one(jsonl(*ROWS, ROWS[1], title | {"parentUuid": None}))
    assert (chat.session, chat.folder, chat.title) == ("chat-1", "/work/garden", "Beds")
    assert [call.command for call in calls(chat)] == ["make beds"]
    assert [result.failed for result in results(chat)] == [True]
    usage = chat.messages[1].usage
    assert (usage.model, usage.input, usage.cache_read, usage.output) == (
        "qwen3-coder",
        200,
        800,
        50,
    )


def test_a_rewind_takes_turns_back():
    rewind = row(7, "system", subtype="rewind", parentUuid="u4")
    chat = read_one(jsonl(*ROWS, rewind, row(8, "user", "Weed them")))
    assert prompts(chat) == ["Plant another row", "Weed them"]
    assert [message.uid for message in chat.rewound] == ["u5", "u6"]


def test_a_compression_repeats_no_prompt_or_call():
    history = [{"role": "user", "parts": [{"text": "No room."}]}, ROWS[1]["message"]]
    payload = {"compressedHistory": history}
    chat = read_one(
        jsonl(*ROWS, row(7, "system", subtype="chat_compression", systemPayload=payload))
    )
    assert (len(prompts(chat)), len(calls(chat)), context_start(chat.messages)) == (2, 1, 6)
    assert chat.messages[6].blocks[0].text.startswith("No room.")


def test_only_the_words_of_the_person_are_prompts():
    rows = [
        row(1, "user", "Sow thinly.", "More rules", systemPayload={"displayText": "/sow leeks"}),
        row(2, "user", "The task has ended.", subtype="notification"),
        row(3, "user", "Check the beds", provenance="mod_prompt"),
        row(4, "user", "<system-reminder>Plan first.</system-reminder>", "Weed them"),
    ]
    assert prompts(read_one(jsonl(*rows))) == ["/sow leeks", "Weed them"]


def test_a_subagent_has_a_parent_and_no_prompts():
    chat = read_one(jsonl(*(each | {"isSidechain": True, "agentId": "a1"} for each in ROWS)))
    assert (chat.session, chat.parent_session, prompts(chat)) == ("chat-1/a1", "chat-1", [])
