"""Build the stores of Cursor's editor and OpenCode, and write to them as their clients do."""

import json
import sqlite3

LOGIN = "login-token-5f1c"
START = 1772355600000


class Store:
    """Each chat is a list of (id, text). Prompts and replies take turns."""

    def __init__(self, folder, journal="wal"):
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.now = folder / self.name, START
        self.db = sqlite3.connect(self.path, isolation_level=None, timeout=0)
        self.db.executescript(
            f"PRAGMA synchronous=OFF; PRAGMA journal_mode={journal};{self.schema}"
        )
        self.said = {}

    def say(self, chat, *texts, folder="/srv/shop"):
        said = self.said.setdefault(chat, [])
        for text in texts:
            self.now += 1000
            said.append(f"msg_{self.now:026}")
            self.add(chat, said[-1], text, is_prompt=len(said) % 2)
        self.describe(chat, folder)


class Cursor(Store):
    name = "state.vscdb"
    schema = f"""
        CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
        CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
        INSERT INTO ItemTable VALUES ('cursorAuth/accessToken', '{LOGIN}');
    """

    def put(self, key, value, table="cursorDiskKV"):
        self.db.execute(f"INSERT INTO {table} VALUES (?, ?)", [key, json.dumps(value)])

    def add(self, chat, id, text, is_prompt):
        bubble = {"bubbleId": id, "type": 1 if is_prompt else 2, "text": text}
        self.put(f"bubbleId:{chat}:{id}", bubble | {"createdAt": self.now})

    def describe(self, chat, folder):
        about = {
            "composerId": chat,
            "blobEncryptionKey": LOGIN,
            "fullConversationHeadersOnly": [{"bubbleId": id} for id in self.said[chat]],
            "workspaceIdentifier": folder and {"uri": {"scheme": "file", "path": folder}},
        }
        self.put(f"composerData:{chat}", about)

    def take_back(self, chat, count):
        del self.said[chat][-count:]


class OpenCode(Store):
    name = "opencode.db"
    schema = f"""
        CREATE TABLE account (id, access_token);
        CREATE TABLE session (id PRIMARY KEY, project_id, parent_id, directory, title, share_url,
            time_updated, revert);
        CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
        CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_updated, data);
        INSERT INTO account VALUES (1, '{LOGIN}');
    """

    def put(self, table, *row):
        values = [json.dumps(each) if isinstance(each, dict) else each for each in row]
        self.db.execute(f"REPLACE INTO {table} VALUES ({','.join('?' * len(row))})", values)

    def add(self, chat, id, text, is_prompt):
        role = "user" if is_prompt else "assistant"
        self.put("message", id, chat, self.now, self.now, {"role": role})
        self.put("part", f"prt_{id}", id, chat, self.now, {"type": "text", "text": text})

    def describe(self, chat, folder):
        self.put("session", chat, "p1", None, folder, "", LOGIN, START, None)

    def take_back(self, chat, count):
        for _ in range(count):
            self.db.execute("DELETE FROM message WHERE id = ?", [self.said[chat].pop()])

    def undo(self, chat, count):
        """Mark the last messages as undone. A lower count than before is a redo."""
        self.now += 1000
        revert = json.dumps({"messageID": self.said[chat][-count]}) if count else None
        update = "UPDATE session SET revert = ?, time_updated = ? WHERE id = ?"
        self.db.execute(update, [revert, self.now, chat])
