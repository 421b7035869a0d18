"""Store a chat's bytes: as a new source, or as more of the source that its file has grown from."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO

from django.contrib.auth.models import User
from django.db.models import QuerySet

from conversations.errors import Refusal
from conversations.formats import FORMATS, rank_of
from conversations.importer.read import Chat, ChatFile
from conversations.models import Blob, Chunk, Source
from conversations.runtime.transactions import writing_for
from conversations.storage import sources

_MOST_EARLIER_STATES = 20


@dataclass(frozen=True, slots=True)
class PendingSource:
    """A chat whose bytes are stored as blobs, which no source refers to yet."""

    chat: Chat
    # The source that the chunks will go into: a stored one that grew, or an unsaved one.
    source: Source
    chunks: list[Chunk]
    earlier_states: list[int]

    def save(self) -> tuple[Source, list[int]] | None:
        """Save the source, and return it with the ids of the sources that it has grown from.

        Call this under the owner's write lock. Return None if another import has changed the
        source meanwhile.
        """
        source, digest = self.source, self.chat.digest
        # Another import of the same file may have finished meanwhile.
        twin = Source.objects.filter(owner=source.owner_id, digest=digest.value).first()
        if twin and twin.format != source.format:
            raise Refusal(f"The same bytes are already stored, as {twin.format}.")
        if twin:
            return twin, []

        grown_from = self.earlier_states
        if source.pk:
            if not Source.objects.filter(pk=source.pk, size=source.size).exists():
                return None
            grown_from = [*grown_from, source.pk]
        source.path = self.chat.path
        sources.save_source(source, digest, self.chunks)
        return source, grown_from

    def discard(self) -> None:
        """Delete the blobs, except those that some source uses."""
        Blob.objects.filter(pk__in=[chunk.blob_id for chunk in self.chunks], chunks=None).delete()


def prepare_source(owner: User, chat: Chat) -> PendingSource:
    """Compress and store the bytes that are new. This is slow, so call it before the lock."""
    earlier_states = _earlier_states(owner, chat) if chat.may_have_grown else []
    kind = {"owner": owner, "format": chat.format.name, "encoding": chat.encoding}
    source = None
    if earlier_states:
        source = source_grown_from(
            Source.objects.filter(**kind), chat.stream, chat.path, chat.digest
        )
    if source is None:
        source = new_source(owner, chat)

    start = source.size or 0
    blocks = sources.aligned_blocks(chat.stream, start, chat.digest.size)
    return PendingSource(chat, source, sources.store_blobs(owner.pk, blocks, start), earlier_states)


def new_source(owner: User, chat: Chat) -> Source:
    """Return an unsaved source for the chat, which has no bytes yet."""
    return Source(
        owner=owner,
        format=chat.format.name,
        encoding=chat.encoding,
        name=_name(chat.path),
        path=chat.path,
        opening=sources.opening_of(chat.stream),
    )


def source_grown_from(
    among: QuerySet[Source], stream: IO[bytes], path: str, digest: sources.Digest
) -> Source | None:
    """Return the source of the same name whose bytes this file begins with, if there is one."""
    shorter = among.filter(name=_name(path), size__lte=digest.size).order_by("-id")
    for source in dict.fromkeys([*shorter.filter(path=path)[:2], *shorter[:2]]):
        if sources.digest_stream(stream, source.size).value == source.digest:
            return source
    return None


def replace_earlier_states(owner: User, file: ChatFile, first: Source, shift: int) -> None:
    """Replace the stored earlier states of a file of several chats by its first chat's source.

    A file is stored whole until its second chat has a message. So an earlier state can hold the
    beginning of that chat, which deleting it would otherwise leave behind.
    """
    start, end = file.transcripts[0].extent
    second_start, _ = file.transcripts[1].extent
    ids = _earlier_states(owner, file.whole)
    earlier = Source.objects.filter(pk__in=ids, format=first.format, size__gt=second_start)
    for source in earlier.exclude(pk=first.pk):
        with writing_for(owner.pk):
            if not source.messages.exclude(start__gte=start, end__lte=end).exists():
                sources.replace_source(source, first, shift)


def _earlier_states(owner: User, chat: Chat) -> list[int]:
    """Return the ids of the longest few sources, of any name, that the file begins with.

    They include those that were read as a less specific format.
    """
    formats = [name for name in FORMATS if rank_of(name) <= rank_of(chat.format.name)]
    shorter = Source.objects.filter(
        owner=owner,
        format__in=formats,
        size__lt=chat.digest.size,
        opening__in=sources.possible_openings(chat.stream),
    )
    rows = list(shorter.values_list("digest", "size", "id"))
    ids = {digest: id for digest, _, id in rows}
    digests = sources.digests_at(chat.stream, (size for _, size, _ in rows))
    return [ids[digest] for digest in digests if digest in ids][-_MOST_EARLIER_STATES:]


def _name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).name[-255:]
