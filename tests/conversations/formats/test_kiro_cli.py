from conversations.formats import kiro_cli
from conversations.transcript import Edit, context_start
from tests.reading import calls, jsonl, prompts, read_one, results

CHAT = "5b0c7a52-91de-4f0e-8a3c-6f1d2e3c4b5a"


def row(id, kind, *content, **data):
    parts = [("text", part) if isinstance(part, str) else part for part in content]
    entries = [{"kind": kind, "data": value} for kind, value in parts]
    return {"version": "v1", "kind": kind, "data": {"message_id": id, "content": entries, **data}}


def use(id, name, **arguments):
    return "toolUse", {"toolUseId": id, "name": name, "input": arguments}


def result(id, kind, data, status="success"):
    content = [{"kind": kind, "data": data}]
    return "toolResult", {"toolUseId": id, "content": content, "status": status}


ROWS = [
    row("m1", "Prompt", "Plant another row", meta={"timestamp": 1772445600}),
    row(
        "m2",
        "AssistantMessage",
        "",
        use("c1", "shell", command="make beds"),
        use("c2", "write", command="strReplace", path="beds.py", oldStr="2", newStr="3"),
        use("c3", "todo_list", command="create"),
    ),
    row(
        "m3",
        "ToolResults",
        result("c1", "json", {"exit_status": "exit status: 2", "stdout": "", "stderr": "No room"}),
        result("c2", "text", "No match", "error"),
        result("c3", "text", "Created"),
    ),
    row("m4", "AssistantMessage", "There is no room."),
]
SAMPLE = jsonl(*ROWS)


def test_a_session_has_its_id_dates_commands_edits_and_failures():
    chat = read_one(SAMPLE, f"sessions/cli/{CHAT}.jsonl")
    assert (chat.session, chat.messages[0].at.isoformat()) == (CHAT, "2026-03-02T10:00:00+00:00")
    assert [call.command for call in calls(chat)] == ["make beds", "", ""]
    assert calls(chat)[1].edits == (Edit("beds.py", "2", "3"),)
    assert [(each.text, each.failed) for each in results(chat)] == [
        ("No room\nexit status: 2", True),
        ("No match", True),
        ("Created", False),
    ]


def test_a_compaction_starts_the_context_and_an_unknown_row_is_reported():
    chat = read_one(
        jsonl(*ROWS, {"kind": "Compaction", "data": {"summary": "Full"}}, {"kind": "?"})
    )
    assert (prompts(chat), context_start(chat.messages)) == (["Plant another row"], 4)
    assert chat.warnings == ["Skipped records of an unknown kind: 1."]


def test_the_file_beside_it_gives_title_and_folder(tmp_path):
    (tmp_path / f"{CHAT}.json").write_text(jsonl({"title": "Beds", "cwd": "/work/garden"}))
    chat = read_one(SAMPLE)
    kiro_cli.read_beside(chat, tmp_path / f"{CHAT}.jsonl")
    assert (chat.title, chat.folder, len(prompts(chat))) == ("Beds", "/work/garden", 1)
