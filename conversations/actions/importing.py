"""Import files. The transaction holds the write lock, so reading and detecting begin before it."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import IO

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from conversations.actions.appending import append_to
from conversations.actions.detecting import Survey, survey
from conversations.actions.graveyard import mirror_graveyard
from conversations.actions.projects import checked_name, move_conversation, project_named
from conversations.actions.saving import Arrival, Status, lock_imports, looks_new, save_transcript
from conversations.errors import Refusal
from conversations.files import File
from conversations.formats import Reading, read_document
from conversations.formats.base import Format
from conversations.formats.document import open_document
from conversations.models import Blob, Source
from conversations.repositories import repository_holding
from conversations.storage import deletions, sources

_BEGINNINGS = 20
# Told how much of a file is done, from 0 to 1.
Progress = Callable[[float], None]
# Called before anything is stored. Where files are read side by side, it waits for the earlier.
Turn = Callable[[], None]


def import_file(
    owner: User,
    file: File,
    project: str = "",
    progress: Progress = lambda done: None,
    *,
    move: bool = True,
    asked: bool = True,
    turn: Turn = lambda: None,
) -> list[Arrival]:
    """One arrival for each conversation in the file. A file that is refused stores nothing.

    With `move`, the project also applies to conversations that are already stored. Unless a
    person `asked` for this file, the conversations in it that they deleted are left out.
    """
    project = project and checked_name(project)
    with file.open() as stream:
        digest = sources.digest_stream(stream)
        revives = asked and deletions.is_held(owner.pk, digest.value)
        arrivals = [] if revives else _without_reading(owner, stream, file.path, digest, turn)
        arrivals = arrivals or read_and_store(
            owner, stream, file.path, digest, project, progress, turn=turn, asked=asked
        )
    for arrival in arrivals:
        after_arrival(arrival, project if move else "")
    return arrivals


def after_arrival(arrival: Arrival, project: str = "") -> None:
    if project:
        move_conversation(arrival.conversation, project_named(project, arrival.conversation.owner))
    elif arrival.belongs_in:
        move_conversation(arrival.conversation, arrival.belongs_in)
    changed = arrival.status is not Status.UNCHANGED
    if changed and arrival.may_have_cuts and arrival.conversation.cuts.exists():
        mirror_graveyard(arrival.conversation)


def _without_reading(
    owner: User, stream: IO[bytes], path: str, digest: sources.Digest, turn: Turn
) -> list[Arrival]:
    """A file that is stored already needs no reading, and one that grew needs only its tail."""
    mine = Source.objects.filter(owner=owner)
    if not mine.filter(opening__in=[0, sources.opening_of(stream)]).exists():
        return []
    if stored := mine.filter(digest=digest.value).first():
        turn()
        return [Arrival(c, stored, Status.UNCHANGED) for c in stored.conversations.order_by("id")]
    if beginning := _stored_beginning(mine, stream, path, digest):
        turn()
    arrival = beginning and append_to(beginning, stream)
    return [arrival] if arrival else []


def read_and_store(
    owner: User,
    stream: IO[bytes],
    path: str,
    digest: sources.Digest,
    project: str = "",
    progress: Progress = lambda done: None,
    preferred: Format | None = None,
    turn: Turn = lambda: None,
    asked: bool = True,
) -> list[Arrival]:
    with open_document(stream, path) as document:
        reading = read_document(document, preferred)
    deleted = deletions.sift(owner.pk, reading, asked)
    progress(0.2)
    for transcript in reading.transcripts:
        transcript.folder = transcript.folder or repository_holding(path)
    surveys = [survey(t.messages) if looks_new(owner, t) else None for t in reading.transcripts]
    progress(0.5)
    blank = Source(owner=owner, name=_name(path), path=path, opening=sources.opening_of(stream))
    blank.format, blank.encoding = reading.format.name, document.encoding
    turn()
    stored = _store(blank, stream, digest, reading, surveys, project, progress, deleted)
    return stored or read_and_store(
        owner, stream, path, digest, project, progress, preferred, asked=asked
    )


def _name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).name[-255:]


def _store(
    blank: Source,
    stream: IO[bytes],
    digest: sources.Digest,
    reading: Reading,
    surveys: Sequence[Survey | None],
    project: str,
    progress: Progress,
    deleted: deletions.Sifting,
) -> list[Arrival]:
    """Nothing, if a deletion came between. It may be of this very chat, and have taken blobs."""
    alike = Source.objects.filter(owner=blank.owner, format=blank.format, encoding=blank.encoding)
    grown_from = _beginnings(blank, stream, digest)
    while True:
        source = (grown_from and _stored_beginning(alike, stream, blank.path, digest)) or blank
        start = source.size or 0
        blocks = sources.aligned_blocks(stream, start, digest.size)
        chunks = sources.store_blobs(blank.owner_id, blocks, start)
        progress(0.6)
        with transaction.atomic():
            lock_imports(blank.owner)
            if deleted.is_outdated():
                Blob.objects.filter(pk__in=[c.blob_id for c in chunks], chunks=None).delete()
                return []
            # Another import of the same file may have finished meanwhile.
            twin = Source.objects.filter(owner=blank.owner, digest=digest.value).first()
            if twin and twin.format != blank.format:
                raise Refusal(f"The same bytes are already stored, as {twin.format}.")
            if twin:
                source = twin
            elif source.pk and not Source.objects.filter(pk=source.pk, size=start).exists():
                continue
            else:
                source.path = blank.path
                sources.save_source(source, digest, chunks)
            if twin:
                grown_from = []
            elif start:
                grown_from.append(source.pk)
            deleted.settle(source)
            return _save_all(source, reading, surveys, project, grown_from)


def _stored_beginning(
    among: QuerySet[Source], stream: IO[bytes], path: str, digest: sources.Digest
) -> Source | None:
    """The source that this file has grown from, if any."""
    shorter = among.filter(name=_name(path), size__lte=digest.size).order_by("-id")
    for source in dict.fromkeys([*shorter.filter(path=path)[:2], *shorter[:2]]):
        if sources.digest_stream(stream, source.size).value == source.digest:
            return source
    return None


def _beginnings(blank: Source, stream: IO[bytes], digest: sources.Digest) -> list[int]:
    """The sources, of any name, whose bytes this file begins with: the longest few."""
    shorter = Source.objects.filter(owner=blank.owner, format=blank.format, size__lt=digest.size)
    rows = list(shorter.filter(opening__in=[0, blank.opening]).values_list("digest", "size", "id"))
    ids = {value: id for value, _, id in rows}
    found = sources.digests_at(stream, (size for _, size, _ in rows))
    return [ids[value] for value in found if value in ids][-_BEGINNINGS:]


def _save_all(
    source: Source,
    reading: Reading,
    surveys: Sequence[Survey | None],
    project: str,
    grown_from: list[int],
) -> list[Arrival]:
    arrivals: list[Arrival] = []
    for transcript, surveyed in zip(reading.transcripts, surveys, strict=True):
        for message in transcript.messages:
            message.source_id = source.pk
        # What concerns the whole file is said once.
        transcript.warnings += [] if arrivals else reading.warnings
        arrivals.append(save_transcript(source, transcript, project, grown_from, surveyed))
    return arrivals
