"""Find the records inside a JSON document without parsing all of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from conversations.formats import limits
from conversations.formats.document import Document
from conversations.formats.jsontext import Extent, elements, loads, skip_separators, value_end

BREAKS_OFF = "The JSON breaks off; the messages before that were read."

Fields = dict[str, Extent]


class Entry(NamedTuple):
    start: int
    end: int
    # False for the place where the JSON breaks off. Such an entry is the last.
    whole: bool = True


def opening(document: Document) -> bytes:
    """The bytes that hold a file's first JSON value. JSON Lines are not loaded for it."""
    head = document.head
    start = skip_separators(head, 0)
    bracket = head[start : start + 1]
    if bracket not in (b"[", b"{"):
        return b""
    if document.size > limits.WHOLE_FILE or value_end(head, start):
        return head
    return document.data


def is_array(data: bytes, start: int = 0) -> bool:
    return data.startswith(b"[", skip_separators(data, start))


def entries(data: bytes, start: int = 0) -> Iterator[Entry]:
    """The elements of the array at `start`; nothing if it is no array."""
    if not is_array(data, start):
        return
    offset = skip_separators(data, start) + 1
    for element in elements(data, start):
        yield Entry(*element)
        offset = element.end
    offset = skip_separators(data, offset)
    if not data.startswith(b"]", offset):
        yield Entry(offset, len(data), whole=False)


def top_level(data: bytes) -> Iterator[Entry]:
    """The values that follow one another in a file: usually one."""
    offset = 0
    while (offset := skip_separators(data, offset)) < len(data):
        end = value_end(data, offset)
        yield Entry(offset, end or len(data), whole=end is not None)
        offset = end or len(data)


def value_of(data: bytes, fields: Fields, key: str) -> Any:
    """One member of an object, parsed; None if it is missing or unreadable."""
    return loads(data[slice(*fields[key])]) if key in fields else None


def skipped(count: int) -> list[str]:
    return [f"Skipped entries that are not messages: {count}."] if count else []
