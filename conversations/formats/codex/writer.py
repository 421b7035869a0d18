"""Write a rollout with cuts applied, to what the model is sent and to what the screen shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple
from uuid import NAMESPACE_OID, uuid5

from conversations.formats.base import Draft
from conversations.formats.codex import screen
from conversations.formats.codex.inherited import START_ORDINAL
from conversations.formats.codex.items import METADATA, is_header, item_of, messages_of
from conversations.formats.content import with_cuts
from conversations.formats.document import Document
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, dumps
from conversations.transcript import BlockKind, Passage, Role

# Rows with a turn's settings. Later ones hold only what changed, so none may be dropped.
_SETTINGS = ("turn_context", "world_state")
# The client would compact the copy at once if it still read the sizes from before the cut.
_USAGE = ("token_count", "token_usage_record")
_WHOLE_TURN_ENDS = ("task_complete", "turn_complete", "turn_aborted")


class _Row(NamedTuple):
    value: Json
    # None for a row between the messages.
    passage: Passage | None = None


@dataclass(slots=True)
class _Turn:
    rows: list[_Row] = field(default_factory=list)
    # True if the chat continued in another file, so the rows that close this turn are missing.
    ends_elsewhere: bool = False

    @property
    def passages(self) -> list[Passage]:
        return [row.passage for row in self.rows if row.passage]

    @property
    def id(self) -> str:
        payloads = [as_dict(row.value.get("payload")) for row in self.rows]
        ids = (p.get("turn_id") or as_dict(p.get(METADATA)).get("turn_id") for p in payloads)
        return as_str(next(filter(None, ids), ""))

    @property
    def is_changed(self) -> bool:
        rolled_back = any(not row.passage and messages_of(row.value) for row in self.rows)
        return rolled_back or any(map(_is_cut, self.passages))


def write(draft: Draft) -> bytes:
    return b"".join(write_lines(draft))


def write_lines(draft: Draft) -> Iterator[bytes]:
    header = _header(draft)
    rollout = _RolloutWriter(header)
    rows: Iterable[Json] = chain([header], chain.from_iterable(map(rollout.rows_of, _turns(draft))))
    first = header.get("ordinal")
    if isinstance(first, int):
        # A fork's count goes on from its parent's.
        rows = (row | {"ordinal": ordinal} for ordinal, row in enumerate(rows, first))
    return (dumps(row) + b"\n" for row in rows)


def _values(data: bytes) -> list[Json]:
    return [record.value for record in Document.of(data).records()]


def _header(draft: Draft) -> Json:
    """Return the header row, converted to the current layout if necessary."""
    header = next(filter(is_header, _values(draft.head)), {})
    if "payload" in header:
        # The parent's messages are not written, and the rows are numbered anew.
        as_dict(header["payload"]).pop(START_ORDINAL, None)
        return header
    # The client no longer reads the earliest layout, which had no wrappers.
    at = header.get("timestamp") or "1970-01-01T00:00:00Z"
    about = {"id": "", "timestamp": at, "cwd": ".", "originator": "codex_cli_rs", "cli_version": ""}
    return {"timestamp": at, "type": "session_meta", "payload": about | header}


def _turns(draft: Draft) -> Iterator[_Turn]:
    """Group the rows into turns."""
    turns = [_Turn()]

    def add(rows: list[Json]) -> None:
        for row in rows:
            if screen.starts_turn(row):
                turns.append(_Turn())
            if not is_header(row) and "record_type" not in row:
                turns[-1].rows.append(_Row(row))

    add(_values(draft.head))
    for piece in draft.pieces:
        if piece.gap is None:
            turns[-1].ends_elsewhere = True
            lead_in = _values(piece.lead_in)
            starts = [n for n, row in enumerate(lead_in) if screen.starts_turn(row)]
            add(lead_in[max(starts, default=len(lead_in)) :])
        *before, own = _values(piece.record)
        add([*_values(piece.gap or b""), *before])
        if not is_header(own):
            turns[-1].rows.append(_Row(own, piece.passage))
        yield from turns[:-1]
        del turns[:-1]
    add(_values(draft.tail))
    yield from turns


def _is_cut(passage: Passage) -> bool:
    hidden = (passage.message.blocks[index] for index in passage.hidden)
    loses_words = any(block.kind is not BlockKind.THINKING for block in hidden)
    return loses_words or bool(passage.markers or passage.masks)


class _RolloutWriter:
    def __init__(self, header: Json) -> None:
        self.header = header
        # The rows of the current turn, and the number of those before it.
        self.rows: list[Json] = []
        self.earlier_rows = 0
        self.at = header.get("timestamp")
        # True once something was cut: the context then differs from the one the model reasoned in.
        self.has_changed = False
        self.lost_reasoning = False

    def rows_of(self, turn: _Turn) -> list[Json]:
        """Return the rows to write for the next turn."""
        self.earlier_rows += len(self.rows)
        self.rows = []
        self._add(turn)
        return self.rows

    def _add(self, turn: _Turn) -> None:
        if turn.is_changed and not any(p.blocks or p.markers for p in turn.passages):
            self.has_changed = True
            self.rows += [row.value for row in turn.rows if row.value.get("type") in _SETTINGS]
            return
        shown = screen.Screen(turn.passages) if turn.is_changed else None
        for index, row in enumerate(turn.rows):
            if item_of(row.value).get("type") == "reasoning":
                self._add_reasoning(turn, index)
            elif row.passage:
                self._add_message(row.value, row.passage, turn.id)
            else:
                self._add_other(row.value, shown)
            if shown and row.passage:
                shown.pass_by(row.passage)
        has_end = any(screen.kind_of(row.value) in _WHOLE_TURN_ENDS for row in turn.rows)
        if turn.ends_elsewhere and turn.id and not has_end:
            self._put(screen.turn_end(turn.id))
        self.has_changed |= turn.ends_elsewhere

    def _add_reasoning(self, turn: _Turn, index: int) -> None:
        """Write a reasoning item if it is still valid.

        The API refuses reasoning that is separated from the item which it led to.
        """
        value, own = turn.rows[index]
        self._add_markers(own, turn.id)
        later = (row.passage for row in turn.rows[index + 1 :] if row.passage)
        led_to = next(
            (p for p in later if p.message.blocks[0].kind is not BlockKind.THINKING), None
        )
        leads_on = led_to and led_to.message.role is Role.ASSISTANT and not _is_cut(led_to)
        is_live = own.is_untouched if own else not messages_of(value)
        if leads_on and is_live and not self.has_changed:
            self._put(value)
        else:
            self.lost_reasoning = True

    def _add_message(self, row: Json, passage: Passage, turn: str) -> None:
        self._add_markers(passage, turn)
        self.has_changed |= _is_cut(passage)
        if not passage.blocks:
            return
        item = item_of(row) if passage.is_untouched else _with_cuts(item_of(row), passage)
        if passage.message.role is not Role.ASSISTANT:
            self.lost_reasoning = False
        elif self.lost_reasoning:
            # Drop the id, or the API would ask for the reasoning that came with it.
            item = {key: value for key, value in item.items() if key != "id"}
        self._put(row | {"payload": item} if row.get("type") == "response_item" else item)

    def _add_markers(self, passage: Passage | None, turn: str) -> None:
        for text in passage.markers if passage else ():
            self.has_changed = True
            content = [{"type": "input_text", "text": text}]
            self._put({"type": "message", "role": "user", "content": content})
            id = str(uuid5(NAMESPACE_OID, f"{self.earlier_rows + len(self.rows)}\n{text}"))
            self._put(screen.user_message(self.header, text, turn, id))

    def _add_other(self, row: Json, shown: screen.Screen | None) -> None:
        kind = screen.kind_of(row)
        # What was rolled back is left out, so the rollback must not be applied again.
        if kind == "thread_rolled_back" or messages_of(row):
            return
        if self.has_changed and (kind in _USAGE or screen.is_reasoning(row)):
            return
        kept = row if shown is None or kind in _SETTINGS else shown.kept(row)
        if kept:
            self._put(kept)

    def _put(self, row: Json) -> None:
        if "payload" not in row:
            row = {"type": "response_item", "payload": row}
        self.at = row.get("timestamp") or self.at
        fields = {key: value for key, value in row.items() if key != "ordinal"}
        self.rows.append({"timestamp": self.at} | fields)


def _with_cuts(item: Json, passage: Passage) -> Json:
    if "output" in item:
        return item | {"output": passage.blocks[0].text}
    changes = {"content": with_cuts(item.get("content"), passage)}
    if metadata := as_dict(item.get(METADATA)):
        changes[METADATA] = metadata | dict(_parallel_lists(metadata, passage))
    return item | changes


def _parallel_lists(metadata: Json, passage: Passage) -> Iterator[tuple[str, list[object]]]:
    """Yield the metadata lists that parallel the content, without the hidden entries."""
    for key in ("content_item_kinds", "content_item_metadata"):
        if entries := as_list(metadata.get(key)):
            yield key, [entry for index, entry in enumerate(entries) if index not in passage.hidden]
