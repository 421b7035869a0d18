"""Parse JSON as leniently as clients write it, and find each value's offsets in the bytes."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from conversations.errors import Refusal
from conversations.formats import limits

Json = dict[str, Any]

_STRING = rb'"(?:[^"\\]++|\\.|(?!))*+"'
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|' + _STRING + rb"|(?!))*+([\[\]{}])", re.DOTALL)
_SCALAR = re.compile(_STRING + rb'|[^\s,"\[\]{}]+', re.DOTALL)
_KEY = re.compile(rb"(" + _STRING + rb")\s*:\s*", re.DOTALL)
_SEPARATOR = re.compile(rb"[\s,]*")


class ByteRange(NamedTuple):
    start: int
    end: int


def loads(raw: bytes | str) -> Any:
    """Parse JSON. Return None if it is invalid."""
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        pass
    # Clients cut strings inside a surrogate pair and write NaN; strict parsers refuse both.
    try:
        text = raw if isinstance(raw, str) else raw.decode(errors="replace")
        lenient = json.dumps(json.loads(text, strict=False), ensure_ascii=False)
        return json.loads(lenient.encode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        pass
    try:
        return json.dumps(value, separators=(",", ":")).encode()
    except RecursionError:
        raise too_deep() from None


def too_deep() -> Refusal:
    return Refusal(f"Its JSON is nested deeper than the limit of {limits.NESTING} levels.")


def skip_separators(data: bytes, offset: int) -> int:
    match = _SEPARATOR.match(data, offset)
    return match.end() if match else offset


def value_end(data: bytes, start: int) -> int | None:
    """Return the offset after the value that begins at `start`, or None if it is cut off."""
    if data[start : start + 1] not in (b"[", b"{"):
        scalar = _SCALAR.match(data, start)
        return scalar.end() if scalar else None
    depth, offset = 0, start
    while match := _TO_BRACKET.match(data, offset):
        offset = match.end()
        depth += 1 if match[1] in b"[{" else -1
        if depth == 0:
            return offset
        if depth > limits.NESTING:
            raise too_deep()
    return None


def is_too_deep(line: bytes) -> bool:
    """Return whether a value in the line is nested beyond the limit."""
    # Removing the brackets counts them several times faster than `count` does.
    if len(line) - len(line.replace(b"[", b"").replace(b"{", b"")) <= limits.NESTING:
        return False
    offset = 0
    try:
        while end := value_end(line, skip_separators(line, offset)):
            offset = end
    except Refusal:
        return True
    return False


def elements(data: bytes, start: int = 0) -> Iterator[ByteRange]:
    """Yield the extent of each complete element of the array at `start`, if it is an array."""
    offset = skip_separators(data, start)
    if data[offset : offset + 1] != b"[":
        return
    offset += 1
    while True:
        offset = skip_separators(data, offset)
        end = value_end(data, offset)
        if not end:
            return
        yield ByteRange(offset, end)
        offset = end


def members(data: bytes, start: int = 0) -> dict[str, ByteRange]:
    """Map each key of the object at `start` to its value's extent.

    A value that is cut off extends to the end of the data.
    """
    found: dict[str, ByteRange] = {}
    offset = skip_separators(data, start)
    if data[offset : offset + 1] != b"{":
        return found
    offset += 1
    while key := _KEY.match(data, skip_separators(data, offset)):
        offset = value_end(data, key.end()) or len(data)
        found[as_str(loads(key[1]))] = ByteRange(key.end(), offset)
    return found


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def object_in(value: Any) -> Json:
    """Return an object that may be written as JSON text, or an empty one."""
    return as_dict(loads(value) if isinstance(value, str | bytes) else value)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_str(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_time(value: Any) -> datetime | None:
    """Parse an ISO time, or seconds or milliseconds since the epoch. No zone means UTC."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        elif isinstance(value, int | float):
            moment = datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        else:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    # Clients write zero, or the year 1, for "unknown".
    return moment if 1990 < moment.year < 3000 else None
