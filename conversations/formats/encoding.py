"""Tell a file's encoding, so that readers only ever meet UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator
from typing import IO

from conversations.errors import NotATranscript

UTF8 = "utf-8"
BLOCK = 1 << 20
_SMALL_BLOCK = 1 << 14
# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# With this lead of good characters over bad, or the reverse, the rest need not be read.
_DECISIVE = 10_000
_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")


def blocks_of(stream: IO[bytes], size: int = BLOCK) -> Iterator[bytes]:
    stream.seek(0)
    while block := stream.read(size):
        yield block


def detect_encoding(stream: IO[bytes]) -> str:
    stream.seek(0)
    head = stream.read(4096)
    refuse_binary(head)
    return _evident_encoding(head) or (UTF8 if _is_utf8(stream) else _eight_bit_encoding(stream))


def refuse_binary(head: bytes) -> None:
    # A crash can leave a run of zero bytes in a log that is otherwise whole.
    if _evident_encoding(head) or head.startswith(b'{"'):
        return
    if len(_CONTROL.findall(head)) > len(head) / 20:
        raise NotATranscript("It is a binary file, not a chat transcript.")


def _evident_encoding(head: bytes) -> str | None:
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) <= len(head) / 5:
        return None
    name = "utf-16-le" if odd > even else "utf-16-be"
    # Some characters, such as the line that boxes are drawn with, have a zero in their other byte.
    is_text = not _CONTROL.search(head.decode(name, "replace").encode())
    return name if min(even, odd) < (max(even, odd) / 2 if is_text else len(head) / 50) else None


def _is_utf8(stream: IO[bytes]) -> bool:
    try:
        for _ in codecs.iterdecode(blocks_of(stream, _SMALL_BLOCK), UTF8):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _eight_bit_encoding(stream: IO[bytes]) -> str:
    decoder = codecs.getincrementaldecoder(UTF8)("replace")
    valid = invalid = 0
    sample = b""
    for block in blocks_of(stream):
        text = decoder.decode(block)
        if text.isascii():
            continue
        damaged = text.count("\ufffd") - block.count("\ufffd".encode())
        invalid += damaged
        valid += len(text) - len(text.encode("ascii", "ignore")) - damaged
        if damaged and not sample:
            sample = block
        if abs(valid - invalid) > _DECISIVE:
            break
    # A few bad bytes among good UTF-8 are damage, not another encoding.
    return UTF8 if valid >= invalid else _legacy_encoding(sample)


def _legacy_encoding(sample: bytes) -> str:
    runs = [len(run) for run in _HIGH_RUN.findall(sample)]
    # Western text has lone accents among ASCII letters, too few for statistics to place.
    if sum(runs) < 2 * len(runs):
        return "cp1252"
    from charset_normalizer import from_bytes

    lines = [line for line in sample.split(b"\n")[:-1] if not line.isascii()]
    best = from_bytes(b"\n".join(lines) or sample).best()
    # Wide encodings were ruled out by the absence of zero bytes.
    return best.encoding if best and not best.encoding.startswith("utf") else "cp1252"


def to_utf8(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Stored offsets point into this output, so what it yields for a file must never change."""
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    for block in blocks:
        yield decoder.decode(block).encode(UTF8, "replace")
