import json
import shutil
import tempfile
import zipfile

import pytest

from conversations.errors import NotATranscript, Refusal
from conversations.formats.files import files_at
from conversations.formats.stores import database
from tests.reading import calls, prompts, read_one, replies, results
from tests.stores import LOGIN, START, Cursor, OpenCode

both = pytest.mark.parametrize("client", [Cursor, OpenCode])


def chats_at(path):
    found = {}
    for file in files_at(path):
        with file.open() as stream:
            data = stream.read()
        assert LOGIN.encode() not in data
        chat = read_one(data)
        found[chat.session] = chat
    return found


def on_disk(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


@both
@pytest.mark.parametrize("state", ["closed", "crashed", "copied", "zipped", "no log"])
def test_a_store_is_read_with_its_log_and_left_as_it_is(tmp_path, monkeypatch, client, state):
    store = client(tmp_path / "live", "delete" if state == "no log" else "wal")
    store.say("a", "Add a café", "Added.")
    store.say("b", "Go", folder="/srv/blog")
    folder = tmp_path / "a #1?"
    if state == "closed":
        store.db.close()
    shutil.copytree(tmp_path / "live", folder)
    path = folder / store.name
    if state == "copied":
        database.beside(path, "-shm").unlink()
    if state == "zipped":
        with zipfile.ZipFile(path := folder / "chats.zip", "w") as archive:
            for each in (tmp_path / "live").iterdir():
                archive.write(each, each.name)
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    before = on_disk(folder)

    a, b = chats_at(path).values()

    assert (prompts(a), replies(a), a.warnings) == (["Add a café"], ["Added."], [])
    assert (a.folder, b.folder) == ("/srv/shop", "/srv/blog")
    assert (on_disk(folder), on_disk(tmp_path / "temp")) == (before, {})


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_the_client_can_write_during_a_read_which_sees_one_state(tmp_path, journal):
    store = OpenCode(tmp_path, journal)

    def count_twice(db):
        first = db.execute("SELECT count(*) FROM message").fetchone()[0]
        if not store.said:
            store.say("a", "Go")  # fails at once if it has to wait
        return first, db.execute("SELECT count(*) FROM part").fetchone()[0]

    assert database.read(store.path, count_twice) == ((0, 0) if journal == "wal" else (1, 1))


def test_a_damaged_store_and_another_programs_database_are_refused(tmp_path):
    store = OpenCode(tmp_path, "delete")
    store.say("a", "Go")
    (tmp_path / "torn").write_bytes(store.path.read_bytes()[:5000])
    store.db.execute("DROP TABLE session")
    with pytest.raises(Refusal, match="database is damaged"):
        chats_at(tmp_path / "torn")
    with pytest.raises(NotATranscript, match="holds no chats"):
        chats_at(store.path)


@both
def test_a_damaged_row_costs_only_itself(tmp_path, client):
    store = client(tmp_path)
    store.say("a", "Go", "Lost", "Again")
    table, column = ("cursorDiskKV", "value") if client is Cursor else ("part", "data")
    store.db.execute(f"UPDATE {table} SET {column} = x'ff00' WHERE {column} LIKE '%Lost%'")
    chat = chats_at(store.path)["a"]
    assert (prompts(chat), len(chat.warnings)) == (["Go", "Again"], 1)


def test_what_a_client_keeps_beside_its_store_is_passed_over(tmp_path):
    store = OpenCode(tmp_path)
    store.say("a", "Go")
    (tmp_path / "tool-output").mkdir()
    for name in ("auth.json", "tool-output/1", "mine.md"):
        (tmp_path / name).write_text("User: Hello\n\nAssistant: Hi")
    found = [file.name.removeprefix(f"{tmp_path}/") for file in files_at(tmp_path)]
    assert found == ["mine.md", "opencode.db/a.json"]


def test_each_version_of_cursor_tells_the_folder(tmp_path):
    store = Cursor(tmp_path / "globalStorage")
    for name in ("listed", "item", "table"):
        store.say(name, "Go", folder=None)
        workspace = Cursor(tmp_path / "workspaceStorage" / name)
        (workspace.path.parent / "workspace.json").write_text(f'{{"folder": "file:///{name}"}}')
        if name == "listed":
            listed = {"allComposers": [{"composerId": name}]}
            workspace.put("composer.composerData", listed, "ItemTable")
    header = {"composerId": "item", "workspaceIdentifier": {"id": "item"}}
    store.put("composer.composerHeaders", {"allComposers": [header]}, "ItemTable")
    store.db.execute(
        "CREATE TABLE composerHeaders AS SELECT 'table' composerId, 'table' workspaceId"
    )
    folders = {id: chat.folder for id, chat in chats_at(store.path).items()}
    assert folders == {"listed": "/listed", "item": "/item", "table": "/table"}


def test_older_cursor_chats_hold_their_messages(tmp_path):
    store = Cursor(tmp_path)
    (tmp_path / "workspace.json").write_text('{"folder": "file:///srv/old"}')
    call = {"name": "run_terminal_cmd", "status": "completed", "result": '{"output": "ok"}'}
    inline = {
        "conversation": [{"bubbleId": "1", "type": 1, "text": "Go"}, {"bubbleId": "2", "type": 2}],
        "capabilities": [{"type": 15, "data": {"bubbleDataMap": json.dumps({"2": call})}}],
    }
    store.put("composerData:inline", inline)
    store.put("composerData:unused", {"fullConversationHeadersOnly": []})
    bubbles = [{"type": "user", "text": "Why?"}, {"type": "ai", "rawText": "Because."}]
    tabs = {"tabs": [{"tabId": "tab", "bubbles": bubbles}]}
    store.put("workbench.panel.aichat.view.aichat.chatdata", tabs, "ItemTable")
    tab, inline = chats_at(store.path).values()
    assert (prompts(tab), replies(tab), tab.folder) == (["Why?"], ["Because."], "/srv/old")
    assert (len(calls(inline)), results(inline)[0].text) == (1, "ok")


def test_opencode_2_continues_a_session_of_version_1(tmp_path):
    store = OpenCode(tmp_path)
    store.say("moved", "Go", "Gone.")
    store.say("left", "Stay", folder="/home/a/.local/share/opencode/worktree/p1/calm")
    store.db.executescript("""
        CREATE TABLE project AS SELECT 'p1' id, '/srv/main' worktree;
        CREATE TABLE session_v2 AS SELECT * FROM session WHERE id = 'moved';
        CREATE TABLE session_message (id, session_id, type, seq, time_created, time_updated, data);
    """)
    reply = {"content": [{"type": "text", "text": "Newer."}], "tokens": {"input": 70, "output": 2}}
    store.put("session_message", "m1", "moved", "assistant", 2, START, START, reply)
    store.put("session_message", "m2", "moved", "user", 1, START, START, {"text": "Go"})
    moved, left = chats_at(store.path).values()
    assert (prompts(moved), replies(moved), moved.messages[1].usage.input) == (
        ["Go"],
        ["Newer."],
        70,
    )
    assert (prompts(left), left.folder, moved.folder) == (["Stay"], "/srv/main", "/srv/shop")
