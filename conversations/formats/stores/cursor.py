"""The `state.vscdb` of Cursor's editor. Each chat is taken out with its messages inline.

The global store has a row `composerData:<chat>` for each chat. It lists the chat's rows
`bubbleId:<chat>:<message>` or, before mid-2025, holds the messages itself. Chats from 2024 lie in
their workspace's store. Of `ItemTable`, which has the login, only the keys named here are read.
"""

from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Connection
from zlib import crc32

from conversations.formats.jsontext import Json, as_dict, as_list, as_str, dumps, object_in
from conversations.formats.stores.base import as_document, present
from conversations.formats.stores.cursor_workspaces import Workspaces, item, listed_chats
from conversations.formats.stores.database import tables_of

_CHAT = "composerData:"
_TABS = "workbench.panel.aichat.view.aichat.chatdata"
_HEADERS = "fullConversationHeadersOnly"
# The chat's row also has encryption keys, an unsent draft and copies of files.
_KEPT = ("name", "createdAt", "lastUpdatedAt", "modelConfig", "usageData", "subagentInfo")
_WITH_PREFIX = "FROM cursorDiskKV WHERE key > ?1 || ':' AND key < ?1 || ';'"


class CursorStore:
    def __init__(self, path: Path) -> None:
        self._workspaces = Workspaces(path)
        self._old_chats: dict[str, Json] = {}

    @staticmethod
    def recognise(tables: set[str]) -> bool:
        return not tables.isdisjoint({"cursorDiskKV", "ItemTable"})

    def chats(self, db: Connection) -> dict[str, object]:
        self._old_chats = dict(_old_chats(db))
        found: dict[str, object] = {id: crc32(dumps(chat)) for id, chat in self._old_chats.items()}
        if "cursorDiskKV" not in tables_of(db):
            return found
        query = f"SELECT key, CAST(value AS BLOB) {_WITH_PREFIX} AND value IS NOT NULL"
        for key, value in db.execute(query, [_CHAT[:-1]]):
            id = key.removeprefix(_CHAT)
            # A row that is written again gets a new number, so the index alone shows a change.
            numbers = f"SELECT count(*), sum(rowid), max(rowid) {_WITH_PREFIX}"
            count, total, latest = db.execute(numbers, [f"bubbleId:{id}"]).fetchone()
            if b'"bubbleId"' in value or (count and _HEADERS not in object_in(value)):
                last = db.execute("SELECT value FROM cursorDiskKV WHERE rowid = ?", [latest])
                last_bubble = crc32(repr([*map(tuple, last)]).encode())
                found[id] = crc32(value), count, total, last_bubble
        return found

    def document(self, db: Connection, id: str) -> bytes:
        row = _value(db, _CHAT + id) if "cursorDiskKV" in tables_of(db) else None
        chat = self._old_chats.get(id, {}) if row is None else object_in(row)
        about = present({"composerId": id} | {key: chat.get(key) for key in _KEPT})
        if folder := self._workspaces.folder_of(db, id, chat):
            about["folder"] = folder
        elif workspace := self._workspaces.id_of(db, id, chat):
            about["workspace"] = workspace
        elif row is None and self._old_chats:
            # A workspace's own store does not hold its id, so its first chat's stands in.
            about["workspace"] = next(iter(self._old_chats))
        # Older versions keep the calls apart from their messages.
        calls: Json = {}
        for capability in map(as_dict, as_list(chat.get("capabilities"))):
            calls |= object_in(as_dict(capability.get("data")).get("bubbleDataMap"))

        def whole(bubble: Json) -> Json:
            key = as_str(bubble.get("bubbleId"))
            own = {"composerId": id, "bubbleId": key} | bubble | {"composerId": id}
            if key in calls and not bubble.get("toolFormerData"):
                own["toolFormerData"] = calls[key]
            return {name: value for name, value in own.items() if "EncryptionKey" not in name}

        bubbles = (whole(bubble) if bubble else None for bubble in _bubbles(db, id, chat))
        return as_document("conversation", bubbles, about)


def _value(db: Connection, key: str) -> object:
    row = db.execute("SELECT value FROM cursorDiskKV WHERE key = ?", [key]).fetchone()
    return row[0] if row else None


def _bubbles(db: Connection, id: str, chat: Json) -> Iterator[Json]:
    """Yield the chat's messages in order, and an empty one for each that is missing or damaged."""
    headers, inline = as_list(chat.get(_HEADERS)), as_list(chat.get("conversation"))
    if inline and not headers:
        yield from map(as_dict, inline)
    elif "cursorDiskKV" not in tables_of(db):
        return
    elif _HEADERS in chat:
        for header in map(as_dict, headers):
            key = as_str(header.get("bubbleId"))
            row = object_in(_value(db, f"bubbleId:{id}:{key}"))
            bubble = row or as_dict(as_dict(chat.get("conversationMap")).get(key))
            yield bubble and {"bubbleId": key, "type": header.get("type")} | bubble
    else:
        # The list is lost, but not the messages.
        rows = db.execute(f"SELECT value {_WITH_PREFIX} ORDER BY rowid", [f"bubbleId:{id}"])
        bubbles = [object_in(value) for (value,) in rows]
        yield from sorted(bubbles, key=lambda bubble: str(bubble.get("createdAt", "")))


def _old_chats(db: Connection) -> Iterator[tuple[str, Json]]:
    """Yield the chats that a workspace's store holds itself, in the layout of later ones."""
    for id, chat in listed_chats(db, "composer.composerData").items():
        if as_list(chat.get("conversation")):
            yield id, chat
    for tab in map(as_dict, as_list(item(db, _TABS).get("tabs"))):
        if as_str(tab.get("tabId")) and as_list(tab.get("bubbles")):
            about = {"name": tab.get("chatTitle"), "createdAt": tab.get("lastSendTime")}
            yield tab["tabId"], about | {"conversation": tab["bubbles"]}
