"""Import files. Reading happens before the transaction, so that the write lock is held briefly."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import IO

from django.contrib.auth.models import User
from django.db import transaction

from conversations.actions.graveyard import mirror_graveyard
from conversations.actions.projects import checked_name, move_conversation, project_named
from conversations.actions.saving import Arrival, Status, save_transcript
from conversations.files import File
from conversations.formats import Reading, read_document
from conversations.formats.document import open_document
from conversations.models import Source
from conversations.storage import sources

# Told how much of a file is done, from 0 to 1.
Progress = Callable[[float], None]


def import_file(
    owner: User, file: File, project: str = "", progress: Progress = lambda done: None
) -> list[Arrival]:
    """One arrival for each conversation in the file. A file that is refused stores nothing."""
    with file.open() as stream:
        return import_stream(owner, stream, file.name, project, progress)


def import_stream(
    owner: User,
    stream: IO[bytes],
    path: str,
    project: str = "",
    progress: Progress = lambda done: None,
    reread: bool = False,
) -> list[Arrival]:
    """`reread` also reads a file that is already stored, so that its messages are returned."""
    project = project and checked_name(project)
    digest = sources.digest_stream(stream)
    stored = Source.objects.filter(owner=owner, digest=digest.value).first()
    if stored and not reread:
        known = stored.conversations.order_by("id")
        arrivals = [Arrival(conversation, Status.UNCHANGED) for conversation in known]
    else:
        with open_document(stream, path) as document:
            reading = read_document(document)
        progress(0.4)
        blank = Source(owner=owner, format=reading.format.name, encoding=document.encoding)
        blank.path, blank.name = path, PurePosixPath(path.replace("\\", "/")).name[-255:]
        arrivals = _store(blank, stream, digest, reading, project, progress)
    for arrival in arrivals:
        if project:
            move_conversation(arrival.conversation, project_named(project))
        if arrival.status is not Status.UNCHANGED and arrival.conversation.cuts.exists():
            mirror_graveyard(arrival.conversation)
    return arrivals


def _store(
    blank: Source,
    stream: IO[bytes],
    digest: sources.Digest,
    reading: Reading,
    project: str,
    progress: Progress,
) -> list[Arrival]:
    while True:
        source = _stored_beginning(blank, stream, digest) or blank
        start = source.size or 0
        blocks = sources.aligned_blocks(stream, start, digest.size)
        chunks = sources.store_blobs(blank.owner_id, blocks, start)
        progress(0.6)
        with transaction.atomic():
            lock_imports(blank.owner)
            # Another import of the same file may have finished meanwhile.
            twin = Source.objects.filter(owner=blank.owner, digest=digest.value).first()
            if twin:
                source = twin
            elif source.pk and not Source.objects.filter(pk=source.pk, size=start).exists():
                continue
            else:
                source.path = blank.path
                sources.save_source(source, digest, chunks)
            grew = twin is None and start > 0
            return _save_all(source, reading, project, grew)


def lock_imports(owner: User) -> None:
    """Within a transaction: one import at a time for a person, or a chat could be stored twice."""
    User.objects.select_for_update().get(pk=owner.pk)


def _stored_beginning(blank: Source, stream: IO[bytes], digest: sources.Digest) -> Source | None:
    """The source that this file has grown from, if any."""
    shorter = Source.objects.filter(
        owner=blank.owner,
        name=blank.name,
        format=blank.format,
        encoding=blank.encoding,
        size__lte=digest.size,
    )
    likeliest = [
        *shorter.filter(path=blank.path).order_by("-size")[:2],
        *shorter.order_by("-id")[:2],
    ]
    for source in dict.fromkeys(likeliest):
        if sources.digest_stream(stream, source.size).value == source.digest:
            return source
    return None


def _save_all(source: Source, reading: Reading, project: str, grew: bool) -> list[Arrival]:
    arrivals: list[Arrival] = []
    for transcript in reading.transcripts:
        for message in transcript.messages:
            message.source_id = source.pk
        # What concerns the whole file is said once.
        transcript.warnings += [] if arrivals else reading.warnings
        arrivals.append(save_transcript(source, transcript, project, grew))
    return arrivals
