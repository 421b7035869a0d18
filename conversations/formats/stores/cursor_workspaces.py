"""Find the folder that a chat of Cursor's editor worked in. Each version notes it elsewhere."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from sqlite3 import Connection

from conversations.errors import Refusal
from conversations.formats.cursor_editor import folder_at
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, object_in
from conversations.formats.stores import database

_WORKSPACE = "workspaceIdentifier"
_NO_FOLDER = "empty-window"


def item(db: Connection, key: str) -> Json:
    if "ItemTable" not in database.tables_of(db):
        return {}
    row = db.execute("SELECT value FROM ItemTable WHERE key = ?", [key]).fetchone()
    return object_in(row[0]) if row else {}


def listed_chats(db: Connection, key: str) -> dict[str, Json]:
    chats = map(as_dict, as_list(item(db, key).get("allComposers")))
    return {chat["composerId"]: chat for chat in chats if as_str(chat.get("composerId"))}


class Workspaces:
    """The workspaces of one store. Each list is read when a chat first needs it."""

    def __init__(self, store: Path) -> None:
        self._home = store.absolute().parent
        self._headers: dict[str, Json] | None = None

    def folder_of(self, db: Connection, id: str, chat: Json) -> str:
        return next(filter(None, self._candidates(db, id, chat)), "")

    def id_of(self, db: Connection, id: str, chat: Json) -> str:
        """Return the id of the chat's workspace, which is all that an upload may tell of it."""
        ids = (as_str(workspace.get("id")) for workspace in self._named(db, id, chat))
        return next((each for each in ids if each not in ("", _NO_FOLDER)), "")

    def _named(self, db: Connection, id: str, chat: Json) -> Iterator[Json]:
        """Yield what each place in the store says of the chat's workspace."""
        yield as_dict(chat.get(_WORKSPACE))
        if "composerHeaders" in database.tables_of(db):
            query = "SELECT * FROM composerHeaders WHERE composerId = ?"
            for row in map(dict, db.execute(query, [id])):
                yield as_dict(object_in(row.get("value")).get(_WORKSPACE))
                yield {"id": row.get("workspaceId")}
        if self._headers is None:
            self._headers = listed_chats(db, "composer.composerHeaders")
        yield as_dict(self._headers.get(id, {}).get(_WORKSPACE))

    def _candidates(self, db: Connection, id: str, chat: Json) -> Iterator[str]:
        for workspace in self._named(db, id, chat):
            yield folder_at(workspace.get("uri"))
            yield self._folders.get(as_str(workspace.get("id")), "")
        yield _folder_of_workspace(self._home)
        yield self._listed.get(id, "")
        for repository in as_list(chat.get("trackedGitRepos")):
            yield as_str(as_dict(repository).get("repoPath"))

    @cached_property
    def _storages(self) -> list[Path]:
        if self._home.name != "globalStorage":
            return []
        return sorted(self._home.parent.glob("workspaceStorage/*"))

    @cached_property
    def _folders(self) -> dict[str, str]:
        return {storage.name: _folder_of_workspace(storage) for storage in self._storages}

    @cached_property
    def _listed(self) -> dict[str, str]:
        """Map chats to folders by the workspaces' own stores, which list them before version 3."""
        found: dict[str, str] = {}
        query = partial(listed_chats, key="composer.composerData")
        for storage in self._storages:
            if folder := self._folders[storage.name]:
                with suppress(OSError, Refusal):
                    found |= dict.fromkeys(database.read(storage / "state.vscdb", query), folder)
        return found


def _folder_of_workspace(storage: Path) -> str:
    """Return a workspace's folder, or "" if it has several or none."""
    try:
        return folder_at(object_in((storage / "workspace.json").read_bytes()).get("folder"))
    except OSError:
        return ""
