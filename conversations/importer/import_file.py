"""Import files: read each, and for each chat in it decide what it is, store it, and detect.

A chat is stored whole or not at all. New chats share a transaction (see `batch.py`), and any
other has one of its own. A transaction holds the write lock, so parsing, compressing and the
detectors' search come before it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from typing import IO

from django.contrib.auth.models import User
from django.utils import timezone

from conversations.copies.clients import CLIENTS
from conversations.errors import Refusal, WasDeleted
from conversations.formats import FORMATS
from conversations.formats.base import Format
from conversations.formats.files import File
from conversations.graveyard.quarantine import mirror_graveyard
from conversations.importer.append import append_to
from conversations.importer.batch import batches, store_strangers
from conversations.importer.candidates import find_candidates, find_written_copy
from conversations.importer.chat_source import (
    prepare_source,
    replace_earlier_states,
    source_grown_from,
)
from conversations.importer.dates import dates_of, file_time, save_dates
from conversations.importer.decide import Incoming, decide
from conversations.importer.finish import NO_HEAD_START, HeadStart, get_head_start
from conversations.importer.job import Job, Progress
from conversations.importer.other_format import decide_across_formats, former_readings
from conversations.importer.read import Chat, ChatFile, read_file, stored_transcript
from conversations.importer.save import ImportedChat, ImportStatus, finish_chat, save_decision
from conversations.importer.segments import whole_chat
from conversations.importer.stores import note_stamp, unchanged_chats
from conversations.importer.strangers import stored_openings
from conversations.importer.update import follow_renaming
from conversations.matching.dates import backdate
from conversations.models import Source
from conversations.projects.projects import checked_name, move_conversation, project_named
from conversations.runtime.transactions import paced, writing_for
from conversations.storage import sources
from conversations.storage.messages import live_rows, load
from conversations.storage.tombstones import check_deletions
from conversations.transcript import Transcript

# What became of a file: a result for each conversation in it, or why it was refused.
Outcome = list[ImportedChat] | Refusal
_NO_BYTES = sources.digest_of([])


@dataclass(slots=True)
class _Opened:
    """A file of a batch, with its private copy."""

    file: File
    written_at: datetime
    stream: IO[bytes] = field(default_factory=BytesIO)
    digest: sources.Digest = _NO_BYTES
    refusal: Refusal | None = None
    # Set for a chat that has not changed in its store. It is not even opened.
    unchanged: list[ImportedChat] = field(default_factory=list)
    # Set if it was read ahead of its turn.
    read: ChatFile | None = None
    closing: ExitStack = field(default_factory=ExitStack)

    @property
    def only_chat(self) -> Chat | None:
        return self.read.whole if self.read and len(self.read.transcripts) == 1 else None


def import_file(
    owner: User,
    file: File,
    project: str = "",
    progress: Progress = lambda done: None,
    *,
    move: bool = True,
    asked: bool = True,
    asked_at: datetime | None = None,
    zone: str = "",
) -> list[ImportedChat]:
    """Import one file, and return the result for each conversation in it, or raise a Refusal.

    With `move`, the project also applies to conversations that are already stored.

    A deleted chat comes back only if a person `asked` for this file after deleting it. Give
    `asked_at` if they asked earlier than now.

    `zone` names the time zone of the file's local times, if it is not this machine's.
    """
    asked_at = (asked_at or timezone.now()) if asked else None
    ((_, outcome),) = import_files(Job(owner, project, asked_at, zone, move, progress), [file])
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


def import_files(job: Job, files: Iterable[File]) -> Iterator[tuple[File, Outcome]]:
    """Import the files in their order, and yield each with its outcome once that is committed.

    A file that is refused stores nothing. An import that is interrupted keeps the chats that were
    committed, and importing the files again passes over them.
    """
    opened = (_open(job, file) for file in files)
    for batch in batches((each, each.digest.size) for each in opened):
        with ExitStack() as stack:
            for each in batch:
                stack.enter_context(each.closing)
            _read_unknown(job, batch)
            together = store_strangers(job, [each.only_chat for each in batch])
            for each, imported in zip(batch, together, strict=True):
                yield each.file, each.refusal or _finish_file(job, each, imported)
                each.read = None


def import_bytes(owner: User, name: str, data: bytes, format: Format, project: str) -> ImportedChat:
    """Import one chat of a known format. It is always read, so the result has its messages."""
    stream = BytesIO(data)
    now = timezone.now()
    file = read_file(stream, name, sources.digest_stream(stream), now, preferred=format)
    (imported,) = _store_file(Job(owner, project, asked_at=now), file, now)
    after_arrival(imported, project)
    return imported


def _open(job: Job, file: File) -> _Opened:
    opened = _Opened(file, file_time(file.modified_at, job.zone))
    try:
        if job.project:
            checked_name(job.project)
        opened.unchanged = unchanged_chats(job.owner, file)
        if not opened.unchanged:
            opened.stream = opened.closing.enter_context(file.open())
            opened.digest = sources.digest_stream(opened.stream)
    except Refusal as refusal:
        opened.refusal = refusal
    return opened


def _read_unknown(job: Job, batch: Sequence[_Opened]) -> None:
    """Read the files that begin like no stored source. The others may need no reading."""
    openings = [(each, sources.possible_openings(each.stream)) for each in batch]
    known = stored_openings(job.owner.pk, {each for _, some in openings for each in some})
    for each, its_openings in openings:
        if not (each.refusal or each.unchanged) and known.isdisjoint(its_openings):
            # Any other error is raised again in this file's turn, once those before it are stored.
            with suppress(Exception):
                try:
                    each.read = _read(job, each)
                except Refusal as refusal:
                    each.refusal = refusal


def _read(job: Job, opened: _Opened) -> ChatFile:
    file, written_at = opened.file, opened.written_at
    return read_file(
        opened.stream, file.path, opened.digest, written_at, job.zone, location=file.location
    )


def _finish_file(job: Job, opened: _Opened, stored: ImportedChat | None) -> Outcome:
    """Store the file unless its batch has `stored` it, and do what follows the commit."""
    try:
        imported_chats = (
            [stored]
            if stored
            else _import_known_file(job, opened)
            or _store_file(job, opened.read or _read(job, opened), opened.written_at)
        )
        note_stamp(opened.file, imported_chats)
        for imported in paced(imported_chats):
            # A new conversation was created in the chosen project.
            moves = job.moves and imported.status is not ImportStatus.NEW
            after_arrival(imported, job.project if moves else "")
    except Refusal as refusal:
        return refusal
    return imported_chats


def _import_known_file(job: Job, opened: _Opened) -> list[ImportedChat]:
    """Import a file that is stored already, or was only appended to, without reading all of it.

    Return [] for any other file.
    """
    if opened.unchanged:
        job.wait_for_turn()
        return opened.unchanged
    if not stored_openings(job.owner.pk, sources.possible_openings(opened.stream)):
        return []
    if imported_chats := _already_stored(job, opened.digest, opened.written_at):
        for each in imported_chats:
            follow_renaming(each.conversation, opened.file.location)
        return imported_chats
    mine = Source.objects.filter(owner=job.owner)
    source = source_grown_from(mine, opened.stream, opened.file.path, opened.digest)
    if source is None:
        return []
    job.wait_for_turn()
    with job.pace.step():
        imported = append_to(source, opened.stream, opened.written_at, opened.file.location)
    return [imported] if imported else []


def _already_stored(job: Job, digest: sources.Digest, written_at: datetime) -> list[ImportedChat]:
    source = Source.objects.filter(owner=job.owner, digest=digest.value).first()
    if source is None:
        return []
    job.wait_for_turn()
    _backdate(job, source, written_at)
    return [
        ImportedChat(each, source, ImportStatus.UNCHANGED)
        for each in source.conversations.order_by("id")
    ]


def _backdate(job: Job, source: Source, written_at: datetime) -> None:
    """Correct the dates of a source's messages, if this copy of it proves them older."""
    if not source.messages.filter(estimated_at__gt=written_at).exists():
        return
    transcript = stored_transcript(source, written_at)
    if transcript is None or dates_of(transcript).said_by != written_at:
        return
    with job.pace.step(), writing_for(source.owner_id):
        for conversation in source.conversations.all():
            messages = load(live_rows(conversation).filter(source=source))
            save_dates(conversation, backdate(messages, written_at))


def _store_file(job: Job, file: ChatFile, written_at: datetime) -> list[ImportedChat]:
    """Store the file's chats, except deleted ones. Raise WasDeleted if that leaves none."""
    if len(file.transcripts) == 1:
        job.progress(0.2)
        return [_store(job, file.whole, job.progress)]

    def store_alone(chat: Chat) -> list[ImportedChat]:
        try:
            return _already_stored(job, chat.digest, written_at) or [_store(job, chat)]
        except WasDeleted:
            return []

    parts = file.parts()
    first = next(parts)
    job.progress(0.2)
    if imported_chats := store_alone(first):
        replace_earlier_states(job.owner, file, imported_chats[0].source, first.shift)
    done = 1
    for batch in batches((chat, chat.digest.size) for chat in parts):
        job.progress(0.2 + 0.8 * done / len(file.transcripts))
        for chat, imported in zip(batch, store_strangers(job, batch), strict=True):
            imported_chats += [imported] if imported else store_alone(chat)
        done += len(batch)
    if not imported_chats:
        raise WasDeleted("Its chats were deleted from A.I.M. `aim import` on it brings them back.")

    # Warnings about the whole file are given once.
    imported_chats[0].warnings = [*imported_chats[0].warnings, *file.warnings]
    return imported_chats


def _store(job: Job, chat: Chat, progress: Progress = lambda done: None) -> ImportedChat:
    """Store one chat and its source in one transaction, or raise WasDeleted."""
    owner, transcript = job.owner, chat.transcript
    # Retry if a deletion or another import has made the prepared work outdated.
    while True:
        deletions = check_deletions(
            owner.pk, chat.format.name, transcript, job.asked_at, former_readings(chat)
        )
        head_start = get_head_start(owner.pk, transcript)
        progress(0.5)
        job.wait_for_turn()
        pending = prepare_source(owner, chat)
        progress(0.6)

        with job.pace.step(), writing_for(owner.pk):
            if deletions.is_outdated():
                # The new deletion may be of this very chat, and may have taken some of the blobs.
                pending.discard()
            elif saved := pending.save():
                source, grown_from = saved
                deletions.undo()
                return save_transcript(source, transcript, job.project, grown_from, head_start)


def save_transcript(
    source: Source,
    transcript: Transcript,
    project: str,
    grown_from: Sequence[int],
    head_start: HeadStart = NO_HEAD_START,
) -> ImportedChat:
    """Decide what a stored source's transcript is, store it, and detect.

    Call this under the owner's write lock, or two imports could each store the same chat.
    """
    incoming = _incoming(source, transcript, grown_from)
    decision, transcript = decide_across_formats(source, incoming) or (
        decide(incoming, find_candidates(source, incoming), find_written_copy(source, incoming)),
        incoming.transcript,
    )
    imported, changed = save_decision(decision, source, transcript, project, head_start)
    finish_chat(imported, transcript, decision.messages, changed, head_start)
    return imported


def _incoming(source: Source, transcript: Transcript, grown_from: Sequence[int]) -> Incoming:
    for message in (*transcript.messages, *transcript.rewound):
        message.source_id = source.pk
    joined = whole_chat(source, transcript)
    return Incoming(
        joined.transcript if joined else transcript,
        source.pk,
        grown_from=[*grown_from, *joined.source_ids] if joined else grown_from,
        is_text=FORMATS[source.format].opening is not None,
        is_resumable=source.format in CLIENTS,
        is_joined=joined is not None,
    )


def after_arrival(imported: ImportedChat, project: str = "") -> None:
    """Do what follows an import's commit: move the conversation, and write its graveyard file."""
    conversation = imported.conversation
    if project:
        move_conversation(conversation, project_named(project, conversation.owner))
    elif imported.belongs_in:
        move_conversation(conversation, imported.belongs_in)
    changed = imported.status is not ImportStatus.UNCHANGED
    if changed and imported.may_have_cuts and conversation.cuts.exists():
        mirror_graveyard(conversation)
