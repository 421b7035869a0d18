"""A file as readers see it: UTF-8, whole or line by line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from io import SEEK_END, BytesIO
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

from conversations.formats import limits
from conversations.formats.encoding import UTF8, blocks_of, detect_encoding, to_utf8
from conversations.formats.jsontext import Json, loads, skip_separators, value_end

HEAD_SIZE = 1 << 20
SAMPLE_SIZE = 200
TORN_TAIL = "The last line is half written, and was skipped."
_JSON_OPENING = re.compile(rb'\s*(?:\{\s*["}]|\[\s*(?:[{\["\]]|(?:null|-?[\d.]+)\s*,))')


class Record(NamedTuple):
    """One JSON object of a JSON Lines file."""

    value: Json
    start: int
    end: int
    line: int


class Document:
    def __init__(self, stream: IO[bytes], name: str = "", encoding: str = UTF8) -> None:
        self._stream = stream
        # The path as given. Content decides the format; a name may only supply an id or a title.
        self.name = name
        self.encoding = encoding
        self.size = stream.seek(0, SEEK_END)
        self._bad_lines: list[int] = []
        self._torn_tail = False

    @classmethod
    def of(cls, data: bytes, name: str = "") -> "Document":
        return cls(BytesIO(data), name)

    @cached_property
    def head(self) -> bytes:
        """Enough of the beginning to recognise a format by."""
        self._stream.seek(0)
        return self._stream.read(HEAD_SIZE)

    @cached_property
    def data(self) -> bytes:
        limits.check_size("A file that is not JSON Lines", self.size, limits.WHOLE_FILE)
        self._stream.seek(0)
        return self._stream.read()

    @cached_property
    def is_json(self) -> bool:
        """Whether it opens as JSON does. A Markdown link or a bracketed note does not."""
        return _JSON_OPENING.match(self.head) is not None

    @cached_property
    def sample(self) -> list[Json]:
        """The first objects that stand at the start of a line, to recognise JSON Lines by."""
        lines = islice(self._lines(), SAMPLE_SIZE)
        return [
            record.value
            for number, offset, line in lines
            if line.lstrip(b" \t").startswith(b"{")
            for record in _records_in(line, offset, number)
        ]

    @cached_property
    def is_json_lines(self) -> bool:
        """Whether most of its first lines open an object. Prose that quotes a few does not."""
        lines = [line.lstrip() for line in self.head.split(b"\n", SAMPLE_SIZE) if line.strip()]
        return bool(self.sample) and 2 * sum(line[:1] == b"{" for line in lines) >= len(lines)

    def records(self) -> Iterator[Record]:
        """Every object of a JSON Lines file. What is unreadable shows in `warnings`."""
        self._bad_lines, self._torn_tail = [], False
        for number, offset, line in self._lines():
            found = _records_in(line, offset, number)
            yield from found
            if line[found[-1].end - offset if found else 0 :].strip():
                if line.endswith(b"\n"):
                    self._bad_lines.append(number)
                else:
                    self._torn_tail = True

    @property
    def warnings(self) -> list[str]:
        found = []
        if count := len(self._bad_lines):
            noun = "line" if count == 1 else "lines"
            found.append(f"Skipped {count} unreadable {noun}, first at line {self._bad_lines[0]}.")
        if self._torn_tail:
            found.append(TORN_TAIL)
        return found

    def _lines(self) -> Iterator[tuple[int, int, bytes]]:
        # Split on \n alone: U+2028 and its kin are legal inside JSON strings.
        offset = number = 0
        while True:
            self._stream.seek(offset)
            line = self._stream.readline(limits.LINE + 1)
            if not line:
                return
            number += 1
            if len(line) > limits.LINE:
                limits.check_size(f"Line {number}", len(line), limits.LINE)
            yield number, offset, line
            offset += len(line)


def _records_in(line: bytes, offset: int, number: int) -> list[Record]:
    start = skip_separators(line, 0)
    if isinstance(value := loads(line), dict):
        return [Record(value, offset + start, offset + len(line.rstrip()), number)]
    # Two records can share a line, when a client missed its newline.
    found = []
    while line[start : start + 1] == b"{" and (end := value_end(line, start)):
        if not isinstance(value := loads(line[start:end]), dict):
            break
        found.append(Record(value, offset + start, offset + end, number))
        start = skip_separators(line, end)
    return found


@contextmanager
def open_document(stream: IO[bytes], name: str) -> Iterator[Document]:
    """A seekable stream in any common encoding, as a Document."""
    limits.check_size("The file", stream.seek(0, SEEK_END), limits.STREAMED_FILE)
    encoding = detect_encoding(stream)
    if encoding == UTF8:
        yield Document(stream, name)
        return
    with SpooledTemporaryFile(16 * limits.MIB) as converted:
        for block in to_utf8(blocks_of(stream), encoding):
            converted.write(block)
        yield Document(converted, name, encoding)
