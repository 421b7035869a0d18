"""Find a file's encoding and convert it, so that the readers only ever see UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from itertools import islice
from typing import IO

from conversations.errors import NotATranscript

UTF8 = "utf-8"
BLOCK = 1 << 20
_PIECE_SIZE = 128
_SAMPLE_PIECES = 16
_PLAIN_JSON = re.compile(r"[{\[][^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]*")
# Windows-1252 is the only Latin code page here. A few accents in English text are too little
# to tell it from the others, and chardet would often pick a wrong one.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1251", "koi8-r", "cp866", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "euc-jp", "gb18030", "big5", "cp949"),
)


def blocks_of(stream: IO[bytes], size: int = BLOCK) -> Iterator[bytes]:
    """Yield the whole stream, from its start, in blocks of `size` bytes."""
    stream.seek(0)
    while block := stream.read(size):
        yield block


def detect_encoding(stream: IO[bytes]) -> str:
    """Return the name of the stream's codec. Raise NotATranscript if it is not text."""
    sample = _sample(stream)
    if _is_utf8_json(sample):
        return UTF8
    import chardet  # It takes a tenth of a second and 30 MB to load.

    guess = chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)
    if guess["encoding"] is None:
        raise NotATranscript("It is a binary file, not a chat transcript.")
    name = codecs.lookup(guess["encoding"]).name
    # A log that is all ASCII so far will grow in UTF-8.
    return UTF8 if name == "ascii" else name


def _is_utf8_json(sample: bytes) -> bool:
    try:
        # The sample may end inside a character.
        text = codecs.getincrementaldecoder(UTF8)().decode(sample)
    except UnicodeDecodeError:
        return False
    return _PLAIN_JSON.fullmatch(text) is not None


def _sample(stream: IO[bytes]) -> bytes:
    """Return the start of the stream, followed by its first pieces that are not ASCII.

    The first accent may come megabytes in, and code and English would drown it. The sample is
    short because one damaged byte in it makes chardet rule UTF-8 out.
    """
    stream.seek(0)
    head = stream.read(_PIECE_SIZE)
    blocks = (block for block in iter(partial(stream.read, 1 << 14), b"") if not block.isascii())
    pieces = (piece for block in blocks for piece in blocks_of(BytesIO(block), _PIECE_SIZE))
    non_ascii = (piece for piece in pieces if not piece.isascii())
    sample = head + b"".join(islice(non_ascii, _SAMPLE_PIECES))
    # In so short a sample, two colour codes would make chardet take text for binary.
    return sample.replace(b"\x1b[", b" [")


def to_utf8(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Convert the blocks to UTF-8.

    Stored offsets point into this output, so what it yields for a file must never change.
    """
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    for block in blocks:
        yield decoder.decode(block).encode(UTF8, "replace")
