"""Write a session log with cuts applied and every parent link whole."""

from uuid import NAMESPACE_OID, uuid5

from conversations.formats.base import Draft, Piece
from conversations.formats.content import without
from conversations.formats.document import Document
from conversations.formats.jsontext import Json, as_dict, as_str, dumps, loads

# Bookkeeping that repeats conversation text, and would carry a cut's words along.
_ECHOES = ("last-prompt", "call-started", "api-request", "api-request-blob")
_INHERITED = ("isSidechain", "userType", "cwd", "sessionId", "version", "gitBranch", "timestamp")


def write(draft: Draft) -> bytes:
    log = _Log()
    log.add_other_rows(draft.head)
    for piece in draft.pieces:
        log.add_other_rows(piece.gap or b"")
        log.add_piece(piece)
    log.add_other_rows(draft.tail)
    return b"".join(line + b"\n" for line in log.lines)


class _Log:
    def __init__(self) -> None:
        self.lines: list[bytes] = []
        # For each row that left, the row that its children now follow.
        self.moved: dict[str, str | None] = {}
        self.last: str | None = None
        # The next message must follow `last`, or the client would never walk through it.
        self.relink = False

    def add_other_rows(self, data: bytes) -> None:
        for record in Document.of(data).records():
            row, raw = record.value, data[record.start : record.end]
            uid, parent = as_str(row.get("uuid")), as_str(row.get("parentUuid"))
            if row.get("subtype") == "compact_boundary":
                before = as_str(row.get("logicalParentUuid"))
                if before in self.moved:
                    raw = dumps(row | {"logicalParentUuid": self.moved[before]})
                self.lines.append(raw)
                self.last, self.relink = uid, False
            elif uid and parent in self.moved:  # progress and notes on a row that left
                self.moved[uid] = self.moved[parent]
            elif not _is_echo(row):
                self.lines.append(raw)

    def add_piece(self, piece: Piece) -> None:
        row, passage = as_dict(loads(piece.record)), piece.passage
        uid = as_str(row.get("uuid"))
        own_parent = as_str(row.get("parentUuid"))
        follows_last = self.relink or piece.gap is None or not uid
        if passage.message.compacts and not self.relink:
            follows_last = False
        parent = self.last if follows_last else self.moved.get(own_parent, own_parent or None)
        for marker in passage.markers:
            parent = self._add_marker(marker, row, parent)
        if not passage.blocks:
            self.last, self.relink = parent, True
            if uid:
                self.moved[uid] = parent
            return
        changed = bool(uid) and parent != row.get("parentUuid")
        if passage.hidden and "message" in row:
            row["message"]["content"] = without(row["message"]["content"], passage.hidden)
            row.pop("toolUseResult", None)
            changed = True
        self.lines.append(dumps(row | {"parentUuid": parent}) if changed else piece.record)
        if uid:
            self.last, self.relink = uid, False

    def _add_marker(self, text: str, row: Json, parent: str | None) -> str:
        uid = str(uuid5(NAMESPACE_OID, f"{parent}\n{text}"))
        fields = {key: row[key] for key in _INHERITED if key in row}
        message = {"role": "user", "content": text}
        marker = {"parentUuid": parent, **fields, "type": "user", "message": message, "uuid": uid}
        self.lines.append(dumps(marker))
        self.last, self.relink = uid, True
        return uid


def _is_echo(row: Json) -> bool:
    if row.get("type") == "queue-operation":
        return row.get("operation") != "remove" or "content" in row
    return row.get("type") in _ECHOES
