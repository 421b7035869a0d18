"""The interface that every format implements, and the input of its writer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from conversations.formats.document import Document
from conversations.formats.json_records import Record
from conversations.formats.jsontext import Json
from conversations.transcript import Message, Passage, Transcript


@dataclass(frozen=True, slots=True)
class Piece:
    """A passage with the bytes that it was read from."""

    passage: Passage
    record: bytes
    # The bytes between the previous piece and this one; None if they come from different sources.
    gap: bytes | None
    # For a log whose `gap` is None: the rows between this message and the one before it in its own
    # file.
    lead_in: bytes = b""


@dataclass(frozen=True, slots=True)
class Draft:
    """A writer's input: the pieces, and the bytes before and after them in the source."""

    head: bytes
    pieces: Sequence[Piece]
    tail: bytes
    # True for an export, which must lose nothing outside its cuts. A copy to resume is safer with a
    # single branch.
    keeps_rewound: bool = False


@dataclass(frozen=True, slots=True)
class Format:
    """The functions that recognise, read and optionally write one kind of file."""

    # Stored with each source and printed by `--json`, so it never changes.
    name: str
    label: str
    client: str
    recognise: Callable[[Document], bool]
    # A transcript without messages is skipped, and its warnings are reported.
    read: Callable[[Document], Iterable[Transcript]]
    # No text is stored twice, so pages read messages back one record at a time:
    # `read_record(data[m.start:m.end])[m.part]` has the blocks that `read` gave message `m`.
    # Only the role, the call ids and "not a prompt after all" may depend on other records.
    # Cuts name blocks by index, so the blocks of a record must keep their order for good.
    read_record: Callable[[bytes], list[Message]]
    write: Callable[[Draft], bytes] | None = None
    # For a log, which can be too large to hold: yields what `write` returns, a line at a time.
    write_lines: Callable[[Draft], Iterator[bytes]] | None = None
    suffix: str = ".md"
    # True if `read` also accepts the end of a file, starting at a prompt's line. It must then set
    # `has_gaps` if that part refers to anything earlier.
    reads_tail: bool = False
    # For text formats: returns the offset where the chat would begin, ignoring the text above it.
    # If formats quote one another so that none recognises a file, the earliest offset wins.
    opening: Callable[[Document], int | None] | None = None
    # The bytes to put before and after one chat from a file of many, to make it a valid file.
    brackets: tuple[bytes, bytes] = (b"", b"")
    # Adds what the client keeps beside the log at this path: a title, the folder, saved output.
    # It is called only for a file on this machine, and may be given a transcript without messages.
    read_beside: Callable[[Transcript, Path], None] | None = None
    # The format that an earlier version read these files as. A chat may have been deleted as that.
    formerly: "Format | None" = None


def located(
    messages: Iterable[Message], start: int, end: int, line: int | None = None
) -> Iterator[Message]:
    """Yield the messages of one record, after storing the record's position on each."""
    for part, message in enumerate(messages):
        message.start = start
        message.end = end
        message.part = part
        message.line = line
        yield message


def messages_in(records: Iterable[Record], read: Callable[[Json], list[Message]]) -> list[Message]:
    """Return the messages of records that can each be read without the others."""
    messages: list[Message] = []
    for value, start, end, line in records:
        messages += located(read(value), start, end, line)
    return messages
