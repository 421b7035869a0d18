import json

import pytest

from conversations.formats.cursor_editor import folder_at
from conversations.transcript import Edit, context_start
from tests.reading import calls, prompts, read_one, replies, results


def person(text, **more):
    return {"type": 1, "text": text, **more}


def agent(text="", **more):
    return {"type": 2, "text": text, **more}


def tool(name, status="completed", **fields):
    written = {key: json.dumps(value) for key, value in fields.items()}
    return agent(toolFormerData={"name": name, "status": status, **written})


def chat(*bubbles, **about):
    numbered = [{"bubbleId": f"b{n}", **bubble} for n, bubble in enumerate(bubbles)]
    return {"conversation": numbered, "composerId": "c1", **about}


SAMPLE = json.dumps(
    chat(
        person("Fix the port", images=[{}], modelInfo={"modelName": "gpt-5"}),
        agent(thinking={"text": "Check first."}, toolFormerData={"additionalData": {}}),
        tool(
            "run_terminal_cmd", params={"command": "make"}, result={"output": "no", "exitCodeV2": 2}
        ),
        tool("search_replace", rawArgs={"file_path": "a.py", "old_string": "8", "new_string": "9"}),
        tool("edit_file_v2", rawArgs={}, params={"relativeWorkspacePath": "b.py"}),
        tool("read_file", "error", error={"modelVisibleErrorMessage": "Not found"}),
        tool("grep", "loading"),
        agent("Fixed.", tokenCount={"inputTokens": 9000, "outputTokens": 40}),
        person("A background task ended", isSimulatedMsg=True),
        name="Ports",
        folder="/srv/shop",
    ),
    indent=1,
)


def test_reads_a_chat():
    found = read_one(SAMPLE)
    assert (found.title, found.session, found.folder) == ("Ports", "c1", "/srv/shop")
    assert (prompts(found), replies(found)) == (["Fix the port"], ["Fixed."])
    assert [call.command for call in calls(found)] == ["make", "", "", "", ""]
    assert [e for call in calls(found) for e in call.edits] == [
        Edit("a.py", "8", "9"),
        Edit("b.py"),
    ]
    outcomes = [(result.text, result.failed) for result in results(found)]
    assert outcomes == [("no", True), ("", False), ("", False), ("Not found", True)]
    (usage,) = [m.usage for m in found.messages if m.usage and m.usage.context]
    assert (usage.model, usage.input, usage.output) == ("gpt-5", 9000, 40)


@pytest.mark.parametrize(("kept", "start"), [("", 4), ("b2", 2)])
def test_the_context_starts_again_at_a_summary_which_counts_once(kept, start):
    summary = {"summary": "So far", "clientShouldStartSendingFromInclusiveBubbleId": kept}
    later = [agent("On", conversationSummary=each) for each in (summary, json.dumps(summary))]
    found = read_one(chat(person("a"), agent("A"), person("b"), agent("B"), *later))
    assert (len(found.messages), context_start(found.messages)) == (7, start)


def test_a_subagent_has_a_parent_and_no_prompts():
    found = read_one(chat(person("Scan"), agent("Done"), subagentInfo={"parentComposerId": "c0"}))
    assert (found.parent_session, prompts(found)) == ("c0", [])


@pytest.mark.parametrize(
    ("bubble", "folder"),
    [
        (agent("Hi", workspaceUris=["file:///srv/my%20shop"]), "/srv/my shop"),
        (tool("run_terminal_cmd", params={"command": "ls", "cwd": "/srv/blog"}), "/srv/blog"),
        (tool("read_file_v2", params={"targetFile": "c:\\shop\\a.py"}), "C:\\shop"),
        (tool("read_file_v2", params={"targetFile": "/home/a/.cursor/plans/p.md"}), ""),
        (tool("read_file_v2", params={"targetFile": "src/a.py"}), ""),
    ],
)
def test_without_a_workspace_the_work_shows_the_folder(bubble, folder):
    assert read_one(chat(person("Go"), bubble)).folder == folder


def test_a_remote_folder_names_its_host():
    assert folder_at("vscode-remote://ssh-remote%2Bbox/app") == "//ssh-remote+box/app"
    assert folder_at("file:///c%3A/shop") == "C:/shop"
