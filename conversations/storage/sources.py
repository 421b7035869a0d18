"""Store a file's bytes in compressed chunks, and read any part of them back."""

from bisect import bisect_right
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from io import BytesIO
from itertools import islice
from typing import IO
from zlib import crc32

import zstandard
from django.db import transaction
from django.db.models import F

from conversations.formats.encoding import UTF8, blocks_of, to_utf8
from conversations.models import Blob, Chunk, Source
from conversations.storage.bulk import insert, insert_rows, select_rows

# No chunk crosses a multiple of this, and digests are chained over blocks of this size. Chunks
# and digests are stored, so it cannot change.
BLOCK = 64 * 1024
_BATCH = 64
LONGEST_OPENING = 512

# (source id, start, end) in a source's UTF-8 form. An end of None is the end of the file.
Stretch = tuple[int | None, int, int | None]
# The digest of a block, and the block compressed.
PackedBlock = tuple[str, bytes]


@dataclass(frozen=True, slots=True)
class Digest:
    """A checksum of a file's content, which can be extended when the file grows."""

    value: str
    chain: str
    size: int


def digest_of(blocks: Iterable[bytes], chain: str = "", size: int = 0) -> Digest:
    """Return the blocks' digest. To extend a digest, pass its `chain` and the `size` of that."""
    value = chain
    for block in blocks:
        value = sha256(chain.encode() + block).hexdigest()
        chain = value if len(block) == BLOCK else chain
        size += len(block)
    return Digest(value, chain, size)


def digest_stream(stream: IO[bytes], size: int | None = None) -> Digest:
    blocks = blocks_of(stream, BLOCK) if size is None else aligned_blocks(stream, 0, size)
    return digest_of(blocks)


def opening_of(stream: IO[bytes]) -> int:
    """Return the checksum for `Source.opening`."""
    return possible_openings(stream)[-1]


def possible_openings(stream: IO[bytes]) -> list[int]:
    """Return each opening checksum that this file had as it grew, the current one last.

    An opening covers the largest power of two of bytes that the file had, up to 512.
    """
    stream.seek(0)
    head = stream.read(LONGEST_OPENING)
    return [crc32(head[: 2**power]) for power in range(len(head).bit_length() or 1)]


def digests_at(stream: IO[bytes], sizes: Iterable[int]) -> Iterator[str]:
    """Yield the digest that the file had at each of these sizes, smallest first, in one pass."""
    waiting = sorted(set(sizes), reverse=True)
    chain, start = "", 0
    for block in aligned_blocks(stream, 0, waiting[0] if waiting else 0):
        running, done = sha256(chain.encode()), 0
        while waiting and waiting[-1] <= start + len(block):
            end = waiting.pop() - start
            running.update(block[done:end])
            yield running.hexdigest()
            done = end
        running.update(block[done:])
        chain, start = running.hexdigest(), start + len(block)


def begins_with(longer: Source, shorter: Source) -> bool:
    return shorter.size < longer.size and _begins_with(
        longer, longer.digest, shorter.digest, shorter.size, shorter.chain
    )


@lru_cache(maxsize=16)
def _begins_with(source: Source, version: str, digest: str, size: int, chain: str) -> bool:
    """Compare the source's beginning with a digest. `version` keys the cache, as sources grow."""

    def digest_from(start: int, chain: str) -> str:
        starts = range(start, size, BLOCK)
        blocks = (stored_bytes(source, at, min(at + BLOCK, size)) for at in starts)
        return digest_of(blocks, chain).value

    # The last block alone rules out nearly every other file.
    return digest_from(size - size % BLOCK, chain) == digest == digest_from(0, "")


def aligned_blocks(stream: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    """Yield the bytes from `start` to `end`, in blocks that cross no multiple of BLOCK."""
    stream.seek(start)
    while start < end:
        block = stream.read(min(BLOCK - start % BLOCK, end - start))
        if not block:
            return
        yield block
        start += len(block)


def store_blobs(owner_id: int, blocks: Iterable[bytes], start: int) -> list[Chunk]:
    """Store the bytes, and return chunks for them that have no source yet.

    This takes many short transactions. It is safe to repeat, as equal bytes are stored once.
    """
    chunks = []
    hashed = ((sha256(block).hexdigest(), block) for block in blocks)
    while batch := list(islice(hashed, _BATCH)):
        ids = _blob_ids(owner_id, [digest for digest, _ in batch])
        fresh = {digest: _compress(block) for digest, block in batch if digest not in ids}
        if fresh:
            with transaction.atomic():
                ids |= _add_blobs(owner_id, fresh)
        for digest, block in batch:
            chunks.append(Chunk(start=start, blob_id=ids[digest]))
            start += len(block)
    return chunks


def pack(stream: IO[bytes], size: int) -> list[PackedBlock]:
    """Compress a short file in memory, for `store_packed`."""
    blocks = aligned_blocks(stream, 0, size)
    return [(sha256(block).hexdigest(), _compress(block)) for block in blocks]


def store_packed(owner_id: int, blocks: Sequence[PackedBlock]) -> list[Chunk]:
    """Store a whole file's blocks, and return chunks for them that have no source yet."""
    ids = _add_blobs(owner_id, dict(blocks))
    return [Chunk(start=n * BLOCK, blob_id=ids[digest]) for n, (digest, _) in enumerate(blocks)]


def _compress(block: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(block)


def _add_blobs(owner_id: int, by_digest: Mapping[str, bytes]) -> dict[str, int]:
    """Store those of the compressed blocks that are new, and return the ids of all."""
    rows = ((owner_id, digest, data) for digest, data in by_digest.items())
    insert_rows(Blob, ["owner_id", "digest", "data"], rows, ignore_conflicts=True)
    return _blob_ids(owner_id, by_digest)


def _blob_ids(owner_id: int, digests: Iterable[str]) -> dict[str, int]:
    return dict(select_rows(Blob, ["digest", "id"], "digest", digests, owner_id=owner_id))


def save_source(source: Source, digest: Digest, chunks: list[Chunk]) -> None:
    source.digest, source.chain, source.size = digest.value, digest.chain, digest.size
    if source.pk:
        source.save()
    else:
        insert(source)
    rows = ((source.pk, chunk.start, chunk.blob_id) for chunk in chunks)
    insert_rows(Chunk, ["source_id", "start", "blob_id"], rows)


def store_like(model: Source, data: bytes) -> Source:
    """Return the owner's source with these UTF-8 bytes. A new one is named after `model`."""
    stream = BytesIO(data)
    digest = digest_stream(stream)
    if twin := Source.objects.filter(owner_id=model.owner_id, digest=digest.value).first():
        return twin
    source = Source(owner_id=model.owner_id, name=model.name, path=model.path, format=model.format)
    source.encoding, source.opening = UTF8, opening_of(stream)
    save_source(source, digest, store_blobs(model.owner_id, blocks_of(stream, BLOCK), 0))
    return source


def replace_source(old: Source, new: Source, shift: int = 0) -> None:
    """Point the messages of `old` at `new`, `shift` bytes further on, and delete `old`."""
    old.messages.update(source=new, start=F("start") + shift, end=F("end") + shift)
    new.conversations.add(*old.conversations.all())
    old.delete()


def original(source: Source) -> Iterator[bytes]:
    """Yield the file exactly as its client wrote it."""
    chunks = source.chunks.filter(start__lt=source.size).order_by("start")
    blob_ids = list(chunks.values_list("blob_id", flat=True))
    for index in range(0, len(blob_ids), _BATCH):
        batch = blob_ids[index : index + _BATCH]
        data = _compressed(batch)
        yield from (zstandard.decompress(data[blob_id]) for blob_id in batch)


def stored_bytes(source: Source, start: int, end: int) -> bytes:
    return _Chunks({source.pk: [(start, end)]}).read(source.pk, start, end)


def read_stretches(stretches: Sequence[Stretch]) -> Iterator[tuple[Source, bytes]]:
    """Yield the source and bytes of each stretch, in order, with three queries in all."""
    sources = Source.objects.in_bulk({source_id for source_id, _, _ in stretches})
    stored: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for source_id, start, end in stretches:
        if extent := _stored_extent(sources[source_id], start, end):
            stored[sources[source_id].pk].append(extent)
    chunks = _Chunks(stored)
    for source_id, start, end in stretches:
        source = sources[source_id]
        if extent := _stored_extent(source, start, end):
            yield source, chunks.read(source.pk, *extent)
        else:
            yield source, _converted(source, source.digest)[start:end]


def raw_stretches(stretches: Sequence[Stretch]) -> list[bytes]:
    return [raw for _, raw in read_stretches(stretches)]


def _stored_extent(source: Source, start: int, end: int | None) -> tuple[int, int] | None:
    """Return where a stretch lies in the stored bytes, or None if those must be converted."""
    if source.encoding not in (UTF8, "utf-8-sig"):
        return None
    mark = 0 if source.encoding == UTF8 else len(BOM_UTF8)
    return start + mark, source.size if end is None else end + mark


@lru_cache(maxsize=2)
def _converted(source: Source, digest: str) -> bytes:
    """Return the source as UTF-8. `digest` keys the cache, as sources grow."""
    return b"".join(to_utf8(original(source), source.encoding))


def _compressed(blob_ids: Iterable[int]) -> dict[int, bytes]:
    blobs = Blob.objects.only("data").in_bulk(set(blob_ids))
    return {blob_id: bytes(blob.data) for blob_id, blob in blobs.items()}


class _Chunks:
    """The chunks that hold the given extents of each source, and no others."""

    def __init__(self, extents: Mapping[int, list[tuple[int, int]]]) -> None:
        self.starts: defaultdict[int, list[int]] = defaultdict(list)
        self.blob_ids: defaultdict[int, list[int]] = defaultdict(list)
        every = [extent for found in extents.values() for extent in found] or [(0, 0)]
        rows = Chunk.objects.filter(
            source__in=extents,
            start__gte=min(every)[0] // BLOCK * BLOCK,
            start__lt=max(end for _, end in every),
        )
        for id, start, blob_id in rows.order_by("start").values_list("source", "start", "blob"):
            self.starts[id].append(start)
            self.blob_ids[id].append(blob_id)
        self.data = _compressed(
            self.blob_ids[id][index]
            for id, found in extents.items()
            for extent in found
            for index in self._indexes(id, *extent)
        )
        self.latest = 0, b""

    def read(self, source_id: int, start: int, end: int) -> bytes:
        parts = []
        for index in self._indexes(source_id, start, end):
            blob_id, offset = self.blob_ids[source_id][index], self.starts[source_id][index]
            if self.latest[0] != blob_id:
                self.latest = blob_id, zstandard.decompress(self.data[blob_id])
            parts.append(self.latest[1][max(0, start - offset) : end - offset])
        return b"".join(parts)

    def _indexes(self, source_id: int, start: int, end: int) -> range:
        starts = self.starts[source_id]
        if start >= end:
            return range(0)
        return range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1))
