"""Make the private copy of a file that an import reads, and refuse what cannot be a chat."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, cast

import zstandard

from conversations.cuts.signature import is_signed
from conversations.errors import NotATranscript, Refusal
from conversations.formats import FORMATS, limits
from conversations.formats.document import open_document
from conversations.formats.encoding import detect_encoding
from conversations.formats.stores import database

ZIP_MARKS = (b"PK\x03\x04", b"PK\x05\x06")
_ZSTD_MARK = b"\x28\xb5\x2f\xfd"
# A larger file found in a folder is recognised before it is copied, as it may be no chat.
_RECOGNISE_FIRST_SIZE = 32 * limits.MIB


def unreadable(error: OSError, incidental: bool) -> Refusal:
    if incidental and isinstance(error, FileNotFoundError):
        return NotATranscript("It was removed while its folder was being read.")
    return Refusal(f"It cannot be read: {error.strerror or error}.")


@contextmanager
def open_copy(path: Path, incidental: bool) -> Iterator[IO[bytes]]:
    with SpooledTemporaryFile(16 * limits.MIB) as copy:
        try:
            with path.open("rb") as stream:
                size = os.fstat(stream.fileno()).st_size
                if incidental and size > _RECOGNISE_FIRST_SIZE and not _is_zstd(stream):
                    _refuse_unknown(stream)
                copy_text(unpacked(stream), size, copy)
        except OSError as error:
            raise unreadable(error, incidental) from error
        except zstandard.ZstdError as error:
            raise NotATranscript(f"It cannot be unpacked: {error}.") from error
        if incidental:
            refuse_our_own(copy)
        yield copy


def _is_zstd(stream: IO[bytes]) -> bool:
    return cast(BufferedReader, stream).peek(4).startswith(_ZSTD_MARK)


def unpacked(stream: IO[bytes]) -> IO[bytes]:
    """Decompress the stream if it is zstd. Codex compresses old sessions."""
    if not _is_zstd(stream):
        return stream
    return zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)


def refuse_our_own(copy: IO[bytes]) -> None:
    if is_signed(copy):
        raise NotATranscript("A.I.M. wrote it. To import it all the same, name the file itself.")


def _refuse_binary(head: bytes) -> None:
    """Raise NotATranscript if a file that begins with these bytes is not text."""
    detect_encoding(BytesIO(head))


def _refuse_unknown(stream: IO[bytes]) -> None:
    _refuse_binary(stream.read(4096))
    with open_document(stream, "") as document:
        if not any(format.recognise(document) for format in FORMATS.values()):
            raise NotATranscript("It is not in a layout that A.I.M. knows.")
    stream.seek(0)


def copy_text(stream: IO[bytes], size: int, copy: IO[bytes]) -> None:
    block = stream.read(4096)
    if block.startswith(database.LOG_MARKS):
        raise NotATranscript("It is a database's write-ahead log. Send both files in one zip.")
    _refuse_binary(block)
    # An uncompressed zip would pass for text.
    if block.startswith(ZIP_MARKS):
        raise NotATranscript("It is an archive, not a chat transcript.")
    while block:
        # A pipe or a compressed file does not say beforehand how much it holds.
        limits.check_size("The file", max(size, copy.tell() + len(block)), limits.STREAMED_FILE)
        copy.write(block)
        block = stream.read(limits.MIB)
