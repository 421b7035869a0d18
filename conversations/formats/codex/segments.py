"""Join the files of one Codex chat.

Editing an earlier prompt leaves the chat's file as it is, and starts another with the same id.
The `history_base` of that one names an earlier file, and the row at which to stop reading it.
After an edit of the first prompt there is no base. The newest file is the current one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from conversations.formats.codex.items import fields_of_header, is_header
from conversations.formats.codex.reader import (
    CONTINUES,
    is_revert,
    is_revert_point,
    read,
    rollout_id,
)
from conversations.formats.document import Document
from conversations.formats.jsontext import Json, as_dict, as_str, as_time
from conversations.transcript import Message, Transcript

_UNDATED = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Segment:
    """What the header and the name of one file say about its place in a chat."""

    session: str
    # The id by which a later file names this one. Empty if the file was renamed.
    id: str
    at: datetime
    # The `history_base`: the id of another file, and the first of its rows that does not count.
    base: str
    base_ordinal: int
    is_revert: bool

    @property
    def key(self) -> tuple[datetime, str, int]:
        """Return a value that is equal for all versions of one file, whatever their names."""
        return self.at, self.base, self.base_ordinal


def segment_of(document: Document) -> Segment:
    row: Json = next(filter(is_header, document.sampled()), {})
    header = fields_of_header(row)
    session = as_str(header.get("id"))
    base = as_dict(header.get("history_base"))
    reverts = is_revert(header, document.name)
    ordinal = base.get("end_ordinal_exclusive")
    is_first = not reverts and (not base or session in document.name)
    return Segment(
        session=session,
        id=session if is_first else rollout_id(document.name),
        at=as_time(header.get("timestamp")) or as_time(row.get("timestamp")) or _UNDATED,
        base=as_str(base.get("thread_id")),
        base_ordinal=ordinal if isinstance(ordinal, int) else 0,
        is_revert=reverts,
    )


@dataclass(frozen=True, slots=True)
class _File:
    source_id: int
    document: Document
    segment: Segment


def join(documents: dict[int, Document]) -> Transcript:
    """Read the files of one chat, given by their source ids, as one transcript."""
    files = [_File(id, document, segment_of(document)) for id, document in documents.items()]
    files.sort(key=lambda file: (file.segment.at, file.segment.is_revert, file.segment.id))
    lineage = list(_lineage(files))
    ends = {file.source_id: end for file, end in lineage}
    live: list[Message] = []
    rewound: list[Message] = []
    title, warnings, others = "", [], []
    for file in files:
        (transcript,) = read(file.document)
        end = ends.get(file.source_id, 0)
        kept = [message for message in transcript.messages if message.end <= end]
        for message in transcript.messages[len(kept) :]:
            message.rewound_at = len(kept)
        for message in (*transcript.messages, *transcript.rewound):
            message.source_id = file.source_id
            if message.rewound_at is not None and not is_revert_point(message):
                message.rewound_at = len(live) + min(message.rewound_at, len(kept))
                rewound.append(message)
        live += kept
        title = transcript.title or title
        warnings += file.document.warnings
        others += transcript.other_requests
    oldest, _ = lineage[-1]
    if oldest.segment.base:
        warnings.append(CONTINUES)
    transcript.other_requests = others
    return replace(transcript, messages=live, rewound=rewound, title=title, warnings=warnings)


def _lineage(files: Sequence[_File]) -> Iterator[tuple[_File, int]]:
    """Yield the newest file and those that it builds on, each with the offset where it ends."""
    *earlier, file = files
    yield file, file.document.size
    while base := _base_of(file.segment, earlier):
        yield base, _offset_of(file.segment.base_ordinal, base.document)
        file, earlier = base, earlier[: earlier.index(base)]


def _base_of(segment: Segment, earlier: Sequence[_File]) -> _File | None:
    """Return the earlier file that a segment continues, if it is among these."""
    if not segment.base:
        return None
    named = [file for file in earlier if file.segment.id == segment.base]
    # Of the files that lost their names, it is the last one that begins before the revert.
    renamed = [file for file in earlier if not file.segment.id]
    possible = [file for file in renamed if file.segment.base_ordinal < segment.base_ordinal]
    return next(reversed(named or possible), None)


def _offset_of(ordinal: int, document: Document) -> int:
    """Return the offset of the row with this ordinal.

    The header gives a byte offset too, but that is wrong once line ends have been converted.
    """
    for record in document.records():
        own = record.value.get("ordinal")
        if isinstance(own, int) and own >= ordinal:
            return record.start
    return document.size
