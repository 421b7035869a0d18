"""Export a conversation: the original file, or the active context in one of three forms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import takewhile

import orjson

from conversations.copies.clients import CLIENTS
from conversations.cuts import signature
from conversations.cuts.marker import OPENING
from conversations.export.originals import original_files, zip_of
from conversations.export.render import as_markdown, as_messages
from conversations.formats import FORMATS
from conversations.formats.base import Draft, Format, Piece
from conversations.models import Conversation, Source
from conversations.storage.covers import active_passages
from conversations.storage.messages import live_rows, load_all
from conversations.storage.sources import original, raw_stretches
from conversations.transcript import Message, Passage

_LONGEST_LEAD_IN = 256 * 1024
_PAGE = 1000


class Form(StrEnum):
    ORIGINAL = "original"
    ACTIVE = "active"
    MESSAGES = "messages"
    MARKDOWN = "markdown"


@dataclass(frozen=True, slots=True)
class Export:
    parts: Iterable[bytes]
    suffix: str

    @property
    def is_zip(self) -> bool:
        return self.suffix == ".zip"


def export(conversation: Conversation, form: Form) -> Export:
    """Return the conversation's bytes in the given form, and the file suffix that suits them."""
    if form is Form.ORIGINAL:
        files = original_files(conversation)
        if len(files) > 1:
            return Export([zip_of(files)], ".zip")
    rows = live_rows(conversation)
    last = rows.select_related("source").reverse()[0]
    newest, format = last.source, FORMATS[conversation.format]
    suffix = _suffix(FORMATS[newest.format], newest.name, is_lines=last.line is not None)
    uncut = not conversation.cuts.filter(restored_at=None).exists()
    is_one_file = not rows.exclude(source=newest).exists()
    if form is Form.ORIGINAL or (form is Form.ACTIVE and uncut and is_one_file):
        return Export(original(newest), suffix)
    if form is Form.ACTIVE and format.write:
        draft = replace(draft_of(passages_to_write(conversation)), keeps_rewound=True)
        return Export([format.write(draft)], format.suffix if format.name in CLIENTS else suffix)
    passages = active_passages(conversation, load_all(conversation))
    in_context = passages[conversation.context_start :]
    if form is Form.MESSAGES:
        array = orjson.dumps(as_messages(in_context), option=orjson.OPT_INDENT_2)
        return Export([array, signature.JSON], ".json")
    # The title may repeat a prompt that was cut.
    title = conversation.title if uncut else "Conversation"
    return Export([as_markdown(title, in_context).encode()], ".md")


def _suffix(format: Format, name: str, is_lines: bool) -> str:
    """Choose a file suffix by content. The source's own name may end in .zst, or have no suffix."""
    if format.opening is None:
        return ".jsonl" if is_lines else ".json"
    return ".txt" if name.lower().endswith(".txt") else ".md"


def passages_to_write(conversation: Conversation) -> list[Passage]:
    """Return the passages for a file in the client's own format.

    Thinking from a resumed copy is dropped: its signature covers that copy's context, not this one.
    """
    passages = active_passages(conversation, load_all(conversation))
    if conversation.format not in CLIENTS:
        return passages
    first = passages[0].message.source_id
    elsewhere = (n for n, passage in enumerate(passages) if passage.message.source_id != first)
    start = next(elsewhere, len(passages))
    return [*passages[:start], *map(Passage.without_thinking, passages[start:])]


def draft_of(passages: Sequence[Passage], frame: Sequence[Message] = ()) -> Draft:
    """Collect the raw bytes that a format's writer needs to write these passages.

    The file's header and trailer come from around `frame`, or around the passages if it is empty.
    """
    messages = [passage.message for passage in passages]
    first, last = (frame or messages)[0], (frame or messages)[-1]
    head, tail = raw_stretches(
        [(first.source_id, 0, first.start), (last.source_id, last.end, None)]
    )
    format = FORMATS[Source.objects.get(pk=first.source_id or 0).format]
    return Draft(head, _Pieces(format, passages), tail)


class _Pieces(Sequence[Piece]):
    """The pieces of some passages. Their bytes are loaded a page at a time, as they are needed."""

    def __init__(self, format: Format, passages: Sequence[Passage]) -> None:
        self._format, self._passages = format, passages
        self._start = -1
        self._page: list[Piece] = []

    def __len__(self) -> int:
        return len(self._passages)

    def __getitem__(self, index: int) -> Piece:  # type: ignore[override]
        index = range(len(self))[index]
        start = index - index % _PAGE
        if start != self._start:
            self._start, self._page = start, self._load(range(len(self))[start : start + _PAGE])
        return self._page[index - start]

    def _load(self, indexes: range) -> list[Piece]:
        between = {}
        for index in filter(None, indexes):
            one, next_one = self._passages[index - 1].message, self._passages[index].message
            if one.source_id == next_one.source_id and one.end <= next_one.start:
                between[index] = one.source_id, one.end, next_one.start
        found = zip(between, raw_stretches(list(between.values())), strict=True)
        # In a pruned copy, the gap between two messages may hold the marker of a restored cut.
        gaps = {0: b""} | {index: gap for index, gap in found if OPENING.encode() not in gap}
        passages = [self._passages[index] for index in indexes]
        records = raw_stretches(
            [(m.source_id, m.start, m.end) for m in (p.message for p in passages)]
        )
        pieces = []
        for index, passage, record in zip(indexes, passages, records, strict=True):
            if index not in gaps and self._format.reads_tail:
                pieces.append(Piece(passage, record, None, _lead_in(self._format, passage.message)))
            else:
                pieces.append(Piece(passage, record, gaps.get(index)))
        return pieces


def _lead_in(format: Format, message: Message) -> bytes:
    """Return the rows just before a message that are not messages themselves.

    A log can use such rows to open a turn or to mark a compaction.
    """
    start = max(0, message.start - _LONGEST_LEAD_IN)
    (data,) = raw_stretches([(message.source_id, start, message.start)])
    lines = data.split(b"\n")
    if start:
        del lines[0]  # it may be only the end of a line
    rows = takewhile(lambda line: not format.read_record(line), filter(None, reversed(lines)))
    return b"\n".join(reversed(list(rows)))
