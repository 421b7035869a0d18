"""Write a Claude Code session log with cuts applied and every parent link valid."""

from collections.abc import Iterator
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from typing import IO
from uuid import NAMESPACE_OID, uuid5

from conversations.formats.base import Draft, Piece
from conversations.formats.claude_code.checkpoints import Checkpoints, is_checkpoint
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
from conversations.formats.limits import MIB
from conversations.transcript import BlockKind

# Bookkeeping rows that repeat conversation text, and so would leak what was cut.
_ECHOES = ("last-prompt", "call-started", "api-request", "api-request-blob")
# Second copies of a result, beside the one that the model reads.
_COPIES = ("toolUseResult", "mcpMeta")
_INHERITED = ("isSidechain", "userType", "cwd", "sessionId", "version", "gitBranch", "timestamp")


def write(draft: Draft) -> bytes:
    return b"".join(write_lines(draft))


def write_lines(draft: Draft) -> Iterator[bytes]:
    # A checkpoint can change because of a later cut, so the lines wait until all are known.
    with SpooledTemporaryFile(4 * MIB) as spool:
        rewritten = dict(_write_to(spool, draft).rewritten())
        spool.seek(0)
        for number, line in enumerate(spool):
            if number not in rewritten:
                yield line
            elif rewritten[number]:
                yield rewritten[number] + b"\n"


def _write_to(out: IO[bytes], draft: Draft) -> Checkpoints:
    masked: set[str] = set()
    drops_thinking = False
    for piece in draft.pieces:
        masked.update(mask.call_id for mask in piece.passage.masks.values())
        drops_thinking = drops_thinking or spoils_thinking(piece.gap or piece.lead_in)
    log = _Log(out, masked, draft.keeps_rewound)
    log.add_other_rows(draft.head)
    for piece in draft.pieces:
        log.add_other_rows(piece.gap or b"")
        for record in Document.of(piece.lead_in).records():
            if is_boundary(record.value):
                log.add_boundary(record.value)
            elif is_checkpoint(record.value):
                log.add_other_rows(piece.lead_in[record.start : record.end])
        passage = piece.passage.without_thinking() if drops_thinking else piece.passage
        log.add_piece(replace(piece, passage=passage))
    log.add_other_rows(draft.tail)
    return log.checkpoints


class _Log:
    """Builds the output log, linking the remaining messages into one chain.

    Parallel calls fork the client's tree, and a marker or a cut on one of those forks could leave a
    result whose call is on another.
    """

    def __init__(self, out: IO[bytes], masked_calls: set[str], keeps_rewound: bool) -> None:
        self.out, self.line_count = out, 0
        self.masked_calls, self.keeps_rewound = masked_calls, keeps_rewound
        # The ids of the messages since the last call, result or cut, and whether a rewound message
        # followed them.
        self.recent_messages: set[str] = set()
        self.rewound = False
        self.last: str | None = None
        # Notes and progress rows attached to the last message. The next message may use one as its
        # parent.
        self.after_last: set[str] = set()
        # Rows inside a cut. Their descendants are dropped too.
        self.dropped: set[str] = set()
        self.in_cut = False
        # Rows that are dropped without their children, each mapped to the children's new parent.
        self.new_parents: dict[str, str | None] = {}
        # Every row so far, and whether it stayed.
        self.written: dict[str, bool] = {}
        # Tokens that the client counted in the current context, and that were cut.
        self.saved = 0
        self.checkpoints = Checkpoints()
        self.last_marker = ""

    def add_other_rows(self, data: bytes) -> None:
        """Copy the rows that lie between messages, except those that belong to a cut."""
        for record in Document.of(data).records():
            row, raw = record.value, data[record.start : record.end]
            uid, parent = as_str(row.get("uuid")), as_str(row.get("parentUuid")) or None
            if parent in self.new_parents:
                parent = self.new_parents[parent]
                raw = dumps(row | {"parentUuid": parent})
            if uid and uid in self.written:
                continue  # the client wrote that row twice
            self.written[uid] = False
            if is_boundary(row):
                self.add_boundary(row)
            elif uid and (parent in self.dropped or self._is_not_sent(row)):
                self.dropped.add(uid)
            elif uid and self._repeats_masked_output(row):
                self.new_parents[uid] = parent
            elif not _is_echo(row):
                if is_checkpoint(row):
                    self.checkpoints.rows[self.line_count] = row
                self._append(raw)
                self.written[uid] = bool(uid)
                self.rewound |= row.get("type") == "user" and not row.get("isSidechain")
                if uid and self._continues_chain(parent):
                    self.after_last.add(uid)

    def add_boundary(self, row: Json) -> None:
        if not self.written.get(as_str(row.get("logicalParentUuid"))):
            row = row | {"logicalParentUuid": self.last}
        self._link(as_str(row.get("uuid")), dumps(with_preserved(row, self.written)))

    def add_piece(self, piece: Piece) -> None:
        """Write a message's markers, and then what remains of the message."""
        row, passage = as_dict(loads(piece.record)), piece.passage
        uid = as_str(row.get("uuid"))
        for marker in passage.markers:
            self._add_marker(marker, row)
        self.written.setdefault(uid, False)
        if piece.gap is None or passage.message.compacts:
            self.saved = 0
        self.saved += passage.message.tokens - sum(block.tokens for block in passage.blocks)
        if not passage.blocks:
            if uid:
                self.checkpoints.markers[uid] = self.last_marker
            spoke = any(block.kind is not BlockKind.THINKING for block in passage.message.blocks)
            self.in_cut |= spoke or bool(passage.markers)
            if self.in_cut:
                self.recent_messages.clear()
            if uid and self.in_cut:
                self.dropped.add(uid)
            elif uid:
                self.new_parents[uid] = self.last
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
        # Keep the fork where the person rewound: it is what shows that a branch was abandoned.
        goes_back = self.keeps_rewound and self.rewound and parent in self.recent_messages
        if uid and not (restarts or goes_back or self._continues_chain(parent)):
            changes["parentUuid"] = self.last
        if any(block.call_id for block in passage.message.blocks):
            self.recent_messages.clear()
        self.recent_messages.add(uid)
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
        self.last_marker = uid
        self.recent_messages.clear()

    def _is_not_sent(self, row: Json) -> bool:
        """Return whether to drop a row between the pieces: a rewound message, or a subagent's."""
        if row.get("isSidechain"):
            return self.in_cut
        return bool(messages_of(row)) and (self.in_cut or not self.keeps_rewound)

    def _repeats_masked_output(self, row: Json) -> bool:
        call = as_str(row.get("parentToolUseID"))
        return row.get("type") == "progress" and bool(call) and call in self.masked_calls

    def _continues_chain(self, parent: str | None) -> bool:
        """Return whether a row with this parent continues the chain."""
        return parent == self.last or parent in self.after_last

    def _append(self, line: bytes) -> None:
        self.out.write(line + b"\n")
        self.line_count += 1

    def _link(self, uid: str, line: bytes) -> None:
        """Append a row, and make it the end of the chain."""
        self._append(line)
        if uid:
            self.last = uid
            self.after_last = set()
            self.written[uid] = True


def _is_echo(row: Json) -> bool:
    if row.get("type") == "queue-operation":
        return row.get("operation") != "remove" or "content" in row
    return row.get("type") in _ECHOES
