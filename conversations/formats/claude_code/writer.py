"""Write a session log with cuts applied and every parent link whole."""

from dataclasses import replace
from uuid import NAMESPACE_OID, uuid5

from conversations.formats.base import Draft, Piece
from conversations.formats.claude_code.compaction import (
    is_boundary,
    spoils_thinking,
    with_preserved,
    with_smaller_usage,
)
from conversations.formats.claude_code.rows import messages_of
from conversations.formats.content import with_cuts
from conversations.formats.document import Document
from conversations.formats.jsontext import Json, as_dict, as_str, dumps, loads
from conversations.transcript import BlockKind

# Bookkeeping that repeats conversation text, and would carry a cut's words along.
_ECHOES = ("last-prompt", "call-started", "api-request", "api-request-blob")
# Second copies of a result, beside the one that the model reads.
_COPIES = ("toolUseResult", "mcpMeta")
_INHERITED = ("isSidechain", "userType", "cwd", "sessionId", "version", "gitBranch", "timestamp")


def write(draft: Draft) -> bytes:
    masked = {mask.call_id for piece in draft.pieces for mask in piece.passage.masks.values()}
    log = _Log(masked, draft.keeps_rewound)
    log.add_other_rows(draft.head)
    is_spoilt = any(spoils_thinking(piece.gap or piece.lead_in) for piece in draft.pieces)
    for piece in draft.pieces:
        log.add_other_rows(piece.gap or b"")
        for record in Document.of(piece.lead_in).records():
            if is_boundary(record.value):
                log.add_boundary(record.value)
        passage = piece.passage.without_thinking() if is_spoilt else piece.passage
        log.add_piece(replace(piece, passage=passage))
    log.add_other_rows(draft.tail)
    return b"".join(line + b"\n" for line in log.lines)


class _Log:
    """The messages that stay become one chain.

    Parallel calls fork the client's tree, and a marker or a cut on one of those forks could
    leave a result whose call is on another.
    """

    def __init__(self, masked_calls: set[str], keeps_rewound: bool) -> None:
        self.masked_calls, self.keeps_rewound = masked_calls, keeps_rewound
        # The messages since the last call, result or cut, and whether a rewound one came next.
        self.talk: set[str] = set()
        self.rewound = False
        self.lines: list[bytes] = []
        self.last: str | None = None
        # Notes and progress rows that hang off the last message, and may lead on to the next.
        self.after_last: set[str] = set()
        # Rows inside a cut, which take along whatever hangs off them.
        self.left: set[str] = set()
        self.in_cut = False
        # Rows that leave alone, each with the row that takes over its children.
        self.heirs: dict[str, str | None] = {}
        # Every row so far, and whether it stayed.
        self.written: dict[str, bool] = {}
        # Tokens that the client counted in this context, and that have left.
        self.saved = 0

    def add_other_rows(self, data: bytes) -> None:
        for record in Document.of(data).records():
            row, raw = record.value, data[record.start : record.end]
            uid, parent = as_str(row.get("uuid")), as_str(row.get("parentUuid")) or None
            if parent in self.heirs:
                parent = self.heirs[parent]
                raw = dumps(row | {"parentUuid": parent})
            if uid and uid in self.written:
                continue  # the client wrote that row twice
            self.written[uid] = False
            if is_boundary(row):
                self.add_boundary(row)
            elif uid and (parent in self.left or self._is_not_sent(row)):
                self.left.add(uid)
            elif uid and self._repeats_masked_output(row):
                self.heirs[uid] = parent
            elif not _is_echo(row):
                self.lines.append(raw)
                self.written[uid] = bool(uid)
                self.rewound |= row.get("type") == "user" and not row.get("isSidechain")
                if uid and self._leads_on(parent):
                    self.after_last.add(uid)

    def add_boundary(self, row: Json) -> None:
        if not self.written.get(as_str(row.get("logicalParentUuid"))):
            row = row | {"logicalParentUuid": self.last}
        self._link(as_str(row.get("uuid")), dumps(with_preserved(row, self.written)))

    def add_piece(self, piece: Piece) -> None:
        row, passage = as_dict(loads(piece.record)), piece.passage
        uid = as_str(row.get("uuid"))
        for marker in passage.markers:
            self._add_marker(marker, row)
        self.written.setdefault(uid, False)
        if piece.gap is None or passage.message.compacts:
            self.saved = 0
        self.saved += passage.message.tokens - sum(block.tokens for block in passage.blocks)
        if not passage.blocks:
            spoke = any(block.kind is not BlockKind.THINKING for block in passage.message.blocks)
            self.in_cut |= spoke or bool(passage.markers)
            self.talk = set() if self.in_cut else self.talk
            if uid and self.in_cut:
                self.left.add(uid)
            elif uid:
                self.heirs[uid] = self.last
            return
        self.in_cut = False
        changes: Json = {}
        if not passage.is_untouched and "message" in row:
            content = with_cuts(row["message"]["content"], passage)
            changes["message"] = row["message"] | {"content": content}
            row = {key: value for key, value in row.items() if key not in _COPIES}
        if self.saved and "usage" in as_dict(row.get("message")):
            changes["message"] = with_smaller_usage((row | changes)["message"], self.saved)
        parent = as_str(row.get("parentUuid")) or None
        restarts = passage.message.compacts and parent is None
        # Where the person went back, the fork is what tells a reader that the rest was given up.
        goes_back = self.keeps_rewound and self.rewound and parent in self.talk
        if uid and not (restarts or goes_back or self._leads_on(parent)):
            changes["parentUuid"] = self.last
        if any(block.call_id for block in passage.message.blocks):
            self.talk.clear()
        self.talk.add(uid)
        self.rewound = False
        self._link(uid, dumps(row | changes) if changes else piece.record)

    def _add_marker(self, text: str, row: Json) -> None:
        own = as_str(row.get("parentUuid"))
        parent = own if own in self.after_last else self.last
        uid = str(uuid5(NAMESPACE_OID, f"{parent}\n{text}"))
        fields = {key: row[key] for key in _INHERITED if key in row}
        message = {"role": "user", "content": text}
        marker = {"parentUuid": parent, **fields, "type": "user", "message": message, "uuid": uid}
        self._link(uid, dumps(marker))
        self.talk.clear()

    def _is_not_sent(self, row: Json) -> bool:
        """A message between the pieces was rewound, or is a subagent's."""
        if row.get("isSidechain"):
            return self.in_cut
        return bool(messages_of(row)) and (self.in_cut or not self.keeps_rewound)

    def _repeats_masked_output(self, row: Json) -> bool:
        call = as_str(row.get("parentToolUseID"))
        return row.get("type") == "progress" and bool(call) and call in self.masked_calls

    def _leads_on(self, parent: str | None) -> bool:
        return parent == self.last or parent in self.after_last

    def _link(self, uid: str, line: bytes) -> None:
        self.lines.append(line)
        if uid:
            self.last, self.after_last, self.written[uid] = uid, set(), True


def _is_echo(row: Json) -> bool:
    if row.get("type") == "queue-operation":
        return row.get("operation") != "remove" or "content" in row
    return row.get("type") in _ECHOES
