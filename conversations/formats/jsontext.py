"""JSON as clients really write it, and where each value lies in the bytes."""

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


class Extent(NamedTuple):
    start: int
    end: int


def loads(raw: bytes | str) -> Any:
    """The value, or None where it is not JSON."""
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
    """Where the value that begins at `start` ends, or None if it is cut off."""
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
    """Whether a value in the line is nested beyond the limit."""
    if line.count(b"[") + line.count(b"{") <= limits.NESTING:
        return False
    offset = 0
    try:
        while end := value_end(line, skip_separators(line, offset)):
            offset = end
    except Refusal:
        return True
    return False


def elements(data: bytes, start: int = 0) -> Iterator[Extent]:
    """The complete elements of the array at `start`; nothing if it is no array."""
    offset = skip_separators(data, start)
    if data[offset : offset + 1] != b"[":
        return
    offset += 1
    while end := value_end(data, offset := skip_separators(data, offset)):
        yield Extent(offset, end)
        offset = end


def members(data: bytes, start: int = 0) -> dict[str, Extent]:
    """The values of the object at `start`. One that is cut off runs to the end of the data."""
    found: dict[str, Extent] = {}
    offset = skip_separators(data, start)
    if data[offset : offset + 1] != b"{":
        return found
    offset += 1
    while key := _KEY.match(data, skip_separators(data, offset)):
        offset = value_end(data, key.end()) or len(data)
        found[as_str(loads(key[1]))] = Extent(key.end(), offset)
    return found


def as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_str(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_time(value: Any) -> datetime | None:
    """An ISO time, or seconds or milliseconds since the epoch. A missing zone means UTC."""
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
