"""Read a file into chats, each with the bytes that become its source."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import IO

from conversations.formats import FORMATS, read_document
from conversations.formats.base import Format
from conversations.formats.document import Document, open_document
from conversations.formats.encoding import UTF8
from conversations.formats.parts import part_of
from conversations.importer.dates import note_file
from conversations.models import Source
from conversations.runtime.git import repository_holding, repository_on_disk
from conversations.storage.sources import Digest, digest_stream, original, raw_stretches
from conversations.transcript import Transcript

_MOST_FOLDERS = 5


@dataclass(frozen=True, slots=True)
class Chat:
    """A transcript, and the bytes that it was read from."""

    transcript: Transcript
    format: Format
    path: str
    stream: IO[bytes]
    digest: Digest
    encoding: str
    # False if it cannot be a stored source with more bytes added.
    may_have_grown: bool = True
    # For a chat that was cut out of a file: add this to an offset there, to get the offset here.
    shift: int = 0


@dataclass(frozen=True, slots=True)
class ChatFile:
    """A file that was read. It holds one chat or several."""

    # The first transcript, with the bytes of the whole file.
    whole: Chat
    transcripts: list[Transcript]
    # The rest is only for a file of several chats: the warnings that concern all of them, and
    # the file's UTF-8 form.
    warnings: list[str]
    data: bytes

    def parts(self) -> Iterator[Chat]:
        """Yield each chat of several as if it had come in a file of its own. Call this once."""
        format = self.whole.format
        for transcript in self.transcripts:
            part = part_of(self.data, format, transcript)
            for message in (*transcript.messages, *transcript.rewound):
                message.start += part.shift
                message.end += part.shift
            stream = BytesIO(part.data)
            yield replace(
                self.whole,
                transcript=transcript,
                stream=stream,
                digest=digest_stream(stream),
                encoding=UTF8,
                # A session in a text file can go on, whereas a JSON value is closed.
                may_have_grown=format.opening is not None,
                shift=part.shift,
            )


def read_file(
    stream: IO[bytes],
    path: str,
    digest: Digest,
    written_at: datetime,
    zone: str = "",
    preferred: Format | None = None,
    location: Path | None = None,
) -> ChatFile:
    """Parse a file, or raise a Refusal. The `preferred` format reads it if it can.

    Only a file with a `location` on this machine leads to any other being looked at.
    """
    with open_document(stream, path) as document:
        parsed = read_document(document, preferred, location)
        transcripts = parsed.transcripts
        # Only a file of several chats is needed whole. A log can be too large for that.
        data = document.data if len(transcripts) > 1 else b""
    for transcript in transcripts:
        transcript.folder = transcript.folder or repository_holding(path)
        if location and not (transcript.folder or transcript.folder_key):
            transcript.folder = _repository_edited(transcript)
        note_file(transcript, path, written_at, zone)

    whole = Chat(transcripts[0], parsed.format, path, stream, digest, document.encoding)
    if len(transcripts) > 1:
        return ChatFile(whole, transcripts, parsed.warnings, data)
    whole.transcript.warnings += parsed.warnings
    return ChatFile(whole, transcripts, [], data)


def _repository_edited(transcript: Transcript) -> str:
    """Return the repository on this machine whose files the chat edited first, or ""."""
    edits = (edit for m in transcript.messages for block in m.blocks for edit in block.edits)
    folders = list(dict.fromkeys(str(Path(edit.path).parent) for edit in edits))
    found = next(filter(None, map(repository_on_disk, folders[:_MOST_FOLDERS])), None)
    return found.root if found else ""


def location_of(source: Source) -> Path | None:
    """Return where a source's file lies, if it is still there and the installation's owner's."""
    path = Path(source.path)
    if not (
        FORMATS[source.format].read_beside and path.is_absolute() and source.owner.is_superuser
    ):
        return None
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as stream:
                return path if digest_stream(stream, source.size).value == source.digest else None
    return None


def stored_transcript(
    source: Source, written_at: datetime, location: Path | None = None
) -> Transcript | None:
    """Read a source again, unless it holds several chats."""
    (data,) = raw_stretches([(source.pk, 0, None)])
    parsed = read_document(Document.of(data, source.path), FORMATS[source.format], location)
    transcript, *others = parsed.transcripts
    if others or parsed.format.name != source.format:
        return None
    transcript.warnings += parsed.warnings
    for message in (*transcript.messages, *transcript.rewound):
        message.source_id = source.pk
    note_file(transcript, source.path, written_at)
    return transcript


def stored_change_time(source_id: int | None, session: str) -> datetime | None:
    """Return when a source says that its chat last changed, if it does."""
    source = Source.objects.get(pk=source_id or 0)
    with open_document(BytesIO(b"".join(original(source))), source.name) as document:
        chats = read_document(document, FORMATS[source.format]).transcripts
    dates = (chat.changed_at for chat in chats if chat.session == session)
    return max(filter(None, dates), default=None)
