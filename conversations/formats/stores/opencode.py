"""OpenCode's `opencode.db`. Each session is taken out as `opencode export` would write it.

Version 1 has the tables `session`, `message` and `part`. Version 2 has `session_message`, and
copies the sessions to `session_v2`. The tables of accounts and shares are never read.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection

from conversations.formats.jsontext import Json, as_dict, as_list, as_str, object_in
from conversations.formats.stores.base import as_document, present
from conversations.formats.stores.database import tables_of

_SESSIONS = ("session", "session_v2")
_CONTENTS = ("message", "part", "session_message", "session_part")


class OpenCodeStore:
    def __init__(self, path: Path) -> None:
        pass

    @staticmethod
    def recognise(tables: set[str]) -> bool:
        has_sessions = not tables.isdisjoint(_SESSIONS)
        return has_sessions and ({"message", "part"} <= tables or "session_message" in tables)

    def chats(self, db: Connection) -> dict[str, object]:
        tables = tables_of(db)
        # A part changes without its session's time changing, and an undo only removes rows.
        rows: defaultdict[str, list[object]] = defaultdict(list)
        for table in (each for each in _CONTENTS if each in tables):
            changes = "time_updated" if "time_updated" in _columns(db, table) else "length(data)"
            query = f"SELECT session_id, count(*), sum({changes}) FROM {table} GROUP BY session_id"
            for id, *totals in db.execute(query):
                rows[id].append(totals)
        sessions = [
            dict(row)
            for table in _SESSIONS
            if table in tables
            for row in db.execute(f"SELECT * FROM {table} ORDER BY rowid")
            if row["id"] in rows
        ]
        for session in sessions:
            rows[session["id"]].append(_info(session))
        return {str(session["id"]): rows[session["id"]] for session in sessions}

    def document(self, db: Connection, id: str) -> bytes:
        tables = tables_of(db)
        old, new = (_row(db, table, id) if table in tables else {} for table in _SESSIONS)
        # After the upgrade a session is in both, and either version may have continued it.
        is_new = bool(new) and _number(new, "time_updated") >= _number(old, "time_updated")
        session = new if is_new else old
        layouts = [_flat_messages, _messages] if is_new else [_messages, _flat_messages]
        messages = list(layouts[0](db, tables, id)) or list(layouts[1](db, tables, id))
        project = _row(db, "project", session.get("project_id")) if "project" in tables else {}
        info = _info(session) | present({"worktree": _main_worktree(session, project)})
        return as_document("messages", messages, {"info": info})


def _columns(db: Connection, table: str) -> set[str]:
    return {row["name"] for row in db.execute(f"PRAGMA table_info({table})")}


def _row(db: Connection, table: str, id: object) -> Json:
    return dict(db.execute(f"SELECT * FROM {table} WHERE id = ?", [id]).fetchone() or {})


def _number(row: Json, column: str) -> int:
    value = row.get(column)
    return value if isinstance(value, int) else 0


def _info(session: Json) -> Json:
    names = {"id": "id", "parentID": "parent_id", "title": "title", "directory": "directory"}
    info: Json = {key: as_str(session.get(column)) for key, column in names.items()}
    info["version"] = as_str(session.get("version"))
    info["revert"] = object_in(session.get("revert"))
    info["time"] = {when: _number(session, f"time_{when}") for when in ("created", "updated")}
    return present(info)


def _main_worktree(session: Json, project: Json) -> str:
    """Return the project's root, if the session ran below it or in a worktree made for it.

    A project is named by its first commit, so it also has other repositories that began alike.
    """
    root = as_str(project.get("worktree")).replace("\\", "/").rstrip("/")
    folder = as_str(session.get("directory")).replace("\\", "/")
    return root if folder.startswith(f"{root}/") or "/opencode/worktree/" in folder else ""


def _rows(db: Connection, table: str, session: str, order: str) -> Iterator[tuple[Json, Json]]:
    """Yield each of a session's rows with its data, which is empty if it cannot be parsed."""
    columns = _columns(db, table)
    order = ", ".join(name for name in order.split() if name in columns) or "rowid"
    for row in db.execute(
        f"SELECT * FROM {table} WHERE session_id = ? ORDER BY {order}", [session]
    ):
        found = dict(row)
        yield found, object_in(found.pop("data", None))


def _message(row: Json, data: Json, session: str) -> Json:
    """Put back what OpenCode moves from a message into its row's columns."""
    time = {"created": _number(row, "time_created")} | as_dict(data.get("time"))
    return {"id": as_str(row.get("id")), "sessionID": session} | data | {"time": time}


def _messages(db: Connection, tables: set[str], id: str) -> Iterator[Json | None]:
    if not {"message", "part"} <= tables:
        return
    parts: defaultdict[object, list[Json]] = defaultdict(list)
    for row, data in _rows(db, "part", id, "id"):
        parts[row.get("message_id")].append(data and {"id": as_str(row.get("id"))} | data)
    for row, data in _rows(db, "message", id, "time_created id"):
        own = parts[row.get("id")]
        if data:
            yield {"info": _message(row, data, id), "parts": [part for part in own if part]}
        if not (data and all(own)):
            yield None


def _flat_messages(db: Connection, tables: set[str], id: str) -> Iterator[Json | None]:
    if "session_message" not in tables:
        return
    parts: defaultdict[object, list[Json]] = defaultdict(list)
    if "session_part" in tables:
        for row, data in _rows(db, "session_part", id, "ordinal"):
            parts[row.get("message_id")].append({"type": as_str(row.get("type"))} | data)
    for row, data in _rows(db, "session_message", id, "seq time_created id"):
        message = _message(row, data, id) | {"type": as_str(row.get("type") or data.get("type"))}
        if own := parts.get(row.get("id")):
            message["content"] = [*own, *as_list(data.get("content"))]
        yield message if data else None
