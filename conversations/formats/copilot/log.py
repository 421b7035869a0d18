"""A VS Code Copilot Chat session as a log: a snapshot, then changes to replay on it.

A request's record starts at its object, inside the line that added it, and ends with the last line
that changed it. That line names the request's index, so the record can be replayed without the rest
of the log.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from conversations.formats.base import located
from conversations.formats.copilot.request import is_request, request_messages, session
from conversations.formats.copilot.workspace import workspace_key
from conversations.formats.document import Document
from conversations.formats.json_records import Outline, Record, skipped
from conversations.formats.jsontext import (
    Json,
    as_dict,
    as_list,
    loads,
    value_end,
)
from conversations.formats.rewinds import placed_by_file_order
from conversations.transcript import Message, Transcript

SNAPSHOT, SET, APPEND, DELETE = range(4)

# Up to the line's end, or to a second record on the same line.
_REST_OF_RECORD = re.compile(
    rb'(?:[^"}\n]++|"(?:[^"\\\n]++|\\.|(?!))*+"|\}(?![ \t]*+\{)|(?!))*+\}?'
)


@dataclass(slots=True)
class _Request:
    value: Any
    start: int
    end: int
    line: int | None

    @property
    def key(self) -> str:
        """Return an identity that stays the same when the client writes the request again."""
        request = as_dict(self.value)
        return str(request.get("requestId") or request.get("message"))

    def messages(self) -> Iterator[Message]:
        return located(request_messages(self.value), self.start, self.end, self.line)


def recognise(document: Document) -> bool:
    if document.is_json_lines and any(map(_holds_requests, document.sample)):
        return True
    # The snapshot holds the whole chat, and can be too long a line for the sample.
    first = document.outline(b'"sessionId"')
    return first.get("kind") == SNAPSHOT and "requests" in first["v"] and "sessionId" in first["v"]


def _holds_requests(entry: Json) -> bool:
    value = entry.get("v")
    if entry.get("kind") == SNAPSHOT:
        return {"requests", "sessionId"} <= as_dict(value).keys()
    is_append = entry.get("kind") == APPEND and entry.get("k") == ["requests"]
    return is_append and any(map(is_request, as_list(value)))


def read(document: Document) -> Iterator[Transcript]:
    data = document.data
    metadata: Json = {}
    requests: list[_Request] = []
    removed: list[_Request] = []
    skipped_changes = 0
    for record in document.records():
        entry = record.value
        path = as_list(entry.get("k"))
        if entry.get("kind") == SNAPSHOT:
            metadata = as_dict(entry.get("v"))
            removed += requests
            requests = _requests_in(_value_in(data, record)["requests"], record)
        elif path[:1] == ["requests"]:
            if not _change_requests(requests, removed, data, record):
                skipped_changes += 1
        elif len(path) == 1:
            _apply(metadata, path, entry)
    messages = [message for each in requests for message in each.messages()]
    transcript = session(messages, metadata)
    transcript.folder_key = workspace_key(document.name)
    live = {each.key for each in requests}
    undone = {each.key: each for each in removed if each.key not in live}
    rewound = (message for each in undone.values() for message in each.messages())
    transcript.rewound = placed_by_file_order(rewound, messages)
    transcript.warnings = skipped(sum(not is_request(request.value) for request in requests))
    if skipped_changes:
        transcript.warnings.append(
            f"Skipped changes that fit nothing in the log: {skipped_changes}."
        )
    yield transcript


def _value_in(data: bytes, record: Record) -> Outline:
    return Outline(data, record.start, record.end)["v"]


def _requests_in(array: Outline, record: Record) -> list[_Request]:
    return [_Request(each.parse(), each.start, each.end, record.line) for each in array.entries()]


def _change_requests(
    requests: list[_Request], removed: list[_Request], data: bytes, record: Record
) -> bool:
    """Apply a change to the list of requests. Return False if it does not fit."""
    entry = record.value
    path = entry["k"][1:]
    if not path:
        if entry.get("kind") not in (SET, APPEND, DELETE):
            return False
        kept = _kept(entry, len(requests)) if entry["kind"] == APPEND else 0
        removed += requests[kept:]
        requests[kept:] = _requests_in(_value_in(data, record), record)
        return True
    if not _has(requests, path[0]):
        return False
    if len(path) == 1:
        new = _value_in(data, record)
        requests[path[0]] = _Request(new.parse(), new.start, new.end, record.line)
        return True
    request = requests[path[0]]
    request.end = record.end
    return _apply(request.value, path[1:], entry)


def read_record(raw: bytes) -> list[Message]:
    end = value_end(raw, 0) or 0
    request = loads(raw[:end])
    rest = _REST_OF_RECORD.match(raw, end)
    later_lines = raw[rest.end() if rest else end :]
    changes = [record.value for record in Document.of(later_lines).records()]
    own_path = as_list(changes[-1].get("k"))[:2] if changes else []
    for entry in changes:
        path = as_list(entry.get("k"))
        if len(path) > 2 and path[:2] == own_path and type(path[1]) is int:
            _apply(request, path[2:], entry)
    return request_messages(request)


def _has(parent: Any, key: Any) -> bool:
    """Return whether `key` is a valid index or key for `parent`."""
    if isinstance(parent, list):
        return type(key) is int and 0 <= key < len(parent)
    return isinstance(parent, dict) and isinstance(key, str)


def _child(parent: Any, key: Any) -> Any:
    if not _has(parent, key):
        return None
    return parent.get(key) if isinstance(parent, dict) else parent[key]


def _kept(entry: Json, length: int) -> int:
    """Return how many items of an array remain before an append."""
    index = entry.get("i")
    return index if type(index) is int and index >= 0 else length


def _apply(root: Any, path: list[Any], entry: Json) -> bool:
    """Apply one change at `path`. Return False if the path does not exist."""
    parent, key, kind = root, path[-1], entry.get("kind")
    for step in path[:-1]:
        parent = _child(parent, step)
    if not _has(parent, key) or kind not in (SET, APPEND, DELETE):
        return False
    if kind == APPEND:
        items = as_list(_child(parent, key))
        parent[key] = items
        items[_kept(entry, len(items)) :] = as_list(entry.get("v"))
    else:
        parent[key] = entry.get("v") if kind == SET else None
    return True
