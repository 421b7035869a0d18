"""Import a file: read it, and for each chat in it decide what it is, store it, and detect.

Each chat has a source and a transaction of its own. A transaction holds the write lock, so
parsing, compressing and the detectors' search come before it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from typing import IO

from django.contrib.auth.models import User
from django.utils import timezone

from conversations.copies.clients import CLIENTS
from conversations.errors import WasDeleted
from conversations.formats import FORMATS
from conversations.formats.base import Format
from conversations.formats.files import File
from conversations.graveyard.quarantine import mirror_graveyard
from conversations.importer.append import append_to
from conversations.importer.candidates import find_candidates, find_written_copy
from conversations.importer.chat_source import (
    prepare_source,
    replace_earlier_states,
    source_grown_from,
)
from conversations.importer.dates import dates_of, file_time, save_dates
from conversations.importer.decide import Incoming, decide
from conversations.importer.finish import NO_HEAD_START, HeadStart, finish_import, get_head_start
from conversations.importer.read import Chat, ChatFile, read_file, stored_transcript
from conversations.importer.save import ImportedChat, ImportStatus, save_decision
from conversations.importer.segments import whole_chat
from conversations.matching.dates import backdate
from conversations.models import Source
from conversations.projects.projects import checked_name, move_conversation, project_named
from conversations.runtime.transactions import paced, writing_for
from conversations.storage import sources
from conversations.storage.messages import live_rows, load
from conversations.storage.tombstones import check_deletions
from conversations.storage.usage import places_of, save_usage
from conversations.transcript import Transcript

# Called with how much of a file is done, from 0 to 1.
Progress = Callable[[float], None]


@dataclass(frozen=True, slots=True)
class _Job:
    """What all the chats of one file have in common."""

    owner: User
    project: str
    # When a person asked for this file. None if nobody did, as for a watched folder.
    asked_at: datetime | None
    written_at: datetime
    progress: Progress = lambda done: None
    wait_for_turn: Callable[[], None] = lambda: None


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
    wait_for_turn: Callable[[], None] = lambda: None,
) -> list[ImportedChat]:
    """Import a file, and return the result for each conversation in it.

    A file that is refused stores nothing. One that is interrupted keeps the chats that were
    finished, and importing it again passes over them.

    With `move`, the project also applies to conversations that are already stored.

    A deleted chat comes back only if a person `asked` for this file after deleting it. Give
    `asked_at` if they asked earlier than now, as for an upload that has waited.

    `zone` names the time zone of the file's local times, if it is not this machine's.

    `wait_for_turn` is called before anything is stored. Where files are read side by side, it
    waits until the earlier ones are done.
    """
    project = project and checked_name(project)
    asked_at = (asked_at or timezone.now()) if asked else None
    job = _Job(owner, project, asked_at, file_time(file.modified_at, zone), progress, wait_for_turn)

    with file.open() as stream:
        digest = sources.digest_stream(stream)
        imported_chats = _import_known_file(job, stream, file.path, digest)
        if not imported_chats:
            read = read_file(stream, file.path, digest, job.written_at, zone)
            imported_chats = _store_file(job, read)

    for imported in paced(imported_chats):
        after_arrival(imported, project if move else "")
    return imported_chats


def import_bytes(owner: User, name: str, data: bytes, format: Format, project: str) -> ImportedChat:
    """Import one chat of a known format. It is always read, so the result has its messages."""
    stream = BytesIO(data)
    now = timezone.now()
    file = read_file(stream, name, sources.digest_stream(stream), now, preferred=format)
    (imported,) = _store_file(_Job(owner, project, asked_at=now, written_at=now), file)
    after_arrival(imported, project)
    return imported


def _import_known_file(
    job: _Job, stream: IO[bytes], path: str, digest: sources.Digest
) -> list[ImportedChat]:
    """Import a file that is stored already, or was only appended to, without reading all of it.

    Return [] for any other file.
    """
    mine = Source.objects.filter(owner=job.owner)
    if not mine.filter(opening__in=sources.possible_openings(stream)).exists():
        return []
    if imported_chats := _already_stored(job, digest):
        return imported_chats
    source = source_grown_from(mine, stream, path, digest)
    if source is None:
        return []
    job.wait_for_turn()
    imported = append_to(source, stream, job.written_at)
    return [imported] if imported else []


def _already_stored(job: _Job, digest: sources.Digest) -> list[ImportedChat]:
    source = Source.objects.filter(owner=job.owner, digest=digest.value).first()
    if source is None:
        return []
    job.wait_for_turn()
    _backdate(source, job.written_at)
    return [
        ImportedChat(each, source, ImportStatus.UNCHANGED)
        for each in source.conversations.order_by("id")
    ]


def _backdate(source: Source, written_at: datetime) -> None:
    """Correct the dates of a source's messages, if this copy of it proves them older."""
    if not source.messages.filter(estimated_at__gt=written_at).exists():
        return
    transcript = stored_transcript(source, written_at)
    if transcript is None or dates_of(transcript).said_by != written_at:
        return
    with writing_for(source.owner_id):
        for conversation in source.conversations.all():
            messages = load(live_rows(conversation).filter(source=source))
            save_dates(conversation, backdate(messages, written_at))


def _store_file(job: _Job, file: ChatFile) -> list[ImportedChat]:
    """Store the file's chats, except deleted ones. Raise WasDeleted if that leaves none."""
    if len(file.transcripts) == 1:
        job.progress(0.2)
        return [_store(job, file.whole, job.progress)]

    imported_chats: list[ImportedChat] = []
    for number, chat in enumerate(paced(file.parts())):
        job.progress(0.2 + 0.8 * number / len(file.transcripts))
        try:
            imported_chats += _already_stored(job, chat.digest) or [_store(job, chat)]
        except WasDeleted:
            continue
        if number == 0:
            replace_earlier_states(job.owner, file, imported_chats[0].source, chat.shift)
    if not imported_chats:
        raise WasDeleted("Its chats were deleted from A.I.M. `aim import` on it brings them back.")

    # Warnings about the whole file are given once.
    imported_chats[0].warnings = [*imported_chats[0].warnings, *file.warnings]
    return imported_chats


def _store(job: _Job, chat: Chat, progress: Progress = lambda done: None) -> ImportedChat:
    """Store one chat and its source in one transaction, or raise WasDeleted."""
    owner, transcript = job.owner, chat.transcript
    # Retry if a deletion or another import has made the prepared work outdated.
    while True:
        deletions = check_deletions(owner.pk, chat.format.name, transcript, job.asked_at)
        head_start = get_head_start(owner.pk, transcript)
        progress(0.5)
        job.wait_for_turn()
        pending = prepare_source(owner, chat)
        progress(0.6)

        with writing_for(owner.pk):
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
    decision = decide(
        incoming, find_candidates(source, incoming), find_written_copy(source, incoming)
    )
    imported, changed = save_decision(decision, source, incoming.transcript, project, head_start)
    is_new = imported.status is ImportStatus.NEW
    save_usage(
        imported.conversation, incoming.transcript, places_of(decision.messages), is_new=is_new
    )
    if changed:
        finish_import(imported.conversation, changed, head_start.findings)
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
