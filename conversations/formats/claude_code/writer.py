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
    """The messages that stay become one chain.

    Parallel calls fork the client's tree, and a marker or a cut on one of those forks could
    leave a result whose call is on another.
    """

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self.last: str | None = None
        # Notes and progress rows that hang off the last message, and may lead on to the next.
        self.after_last: set[str] = set()
        self.left: set[str] = set()

    def add_other_rows(self, data: bytes) -> None:
        for record in Document.of(data).records():
            row, raw = record.value, data[record.start : record.end]
            uid, parent = as_str(row.get("uuid")), as_str(row.get("parentUuid"))
            if row.get("subtype") == "compact_boundary":
                moved = as_str(row.get("logicalParentUuid")) in self.left
                self._link(uid, dumps(row | {"logicalParentUuid": self.last}) if moved else raw)
            elif uid and parent in self.left:
                self.left.add(uid)
            elif not _is_echo(row):
                self.lines.append(raw)
                if uid and self._leads_on(parent or None):
                    self.after_last.add(uid)

    def add_piece(self, piece: Piece) -> None:
        row, passage = as_dict(loads(piece.record)), piece.passage
        uid = as_str(row.get("uuid"))
        for marker in passage.markers:
            self._add_marker(marker, row)
        if not passage.blocks:
            self.left.update(filter(None, [uid]))
            return
        changes: Json = {}
        if passage.hidden and "message" in row:
            content = without(row["message"]["content"], passage.hidden)
            changes["message"] = row["message"] | {"content": content}
            row.pop("toolUseResult", None)
        parent = as_str(row.get("parentUuid")) or None
        restarts = passage.message.compacts and parent is None
        if uid and not restarts and not self._leads_on(parent):
            changes["parentUuid"] = self.last
        self._link(uid, dumps(row | changes) if changes else piece.record)

    def _add_marker(self, text: str, row: Json) -> None:
        own = as_str(row.get("parentUuid"))
        parent = own if own in self.after_last else self.last
        uid = str(uuid5(NAMESPACE_OID, f"{parent}\n{text}"))
        fields = {key: row[key] for key in _INHERITED if key in row}
        message = {"role": "user", "content": text}
        marker = {"parentUuid": parent, **fields, "type": "user", "message": message, "uuid": uid}
        self._link(uid, dumps(marker))

    def _leads_on(self, parent: str | None) -> bool:
        return parent == self.last or parent in self.after_last

    def _link(self, uid: str, line: bytes) -> None:
        self.lines.append(line)
        if uid:
            self.last, self.after_last = uid, set()


def _is_echo(row: Json) -> bool:
    if row.get("type") == "queue-operation":
        return row.get("operation") != "remove" or "content" in row
    return row.get("type") in _ECHOES
