"""A VS Code Copilot Chat session as one JSON object: exported, or as older versions store it."""

from collections.abc import Iterator
from itertools import islice

from conversations.formats.base import located
from conversations.formats.copilot.request import is_request, request_messages, session
from conversations.formats.document import Document
from conversations.formats.jsontext import elements, loads, members
from conversations.formats.layout import BREAKS_OFF, entries, opening, skipped, value_of
from conversations.transcript import Message, Transcript


def recognise(document: Document) -> bool:
    data = opening(document)
    fields = members(data)
    if "requests" not in fields:
        return False
    if "responderUsername" in fields or "requesterUsername" in fields:
        return True
    first = (loads(data[s:e]) for s, e in islice(elements(data, fields["requests"].start), 5))
    return any(
        is_request(value) and {"variableData", "response"} <= value.keys() for value in first
    )


def read(document: Document) -> Iterator[Transcript]:
    data = document.data
    fields = members(data)
    messages: list[Message] = []
    others, broken = 0, False
    for start, end, whole in entries(data, fields["requests"].start):
        if not whole:
            broken = True
        elif is_request(request := loads(data[start:end])):
            messages += located(request_messages(request), start, end)
        else:
            others += 1
    about = {key: value_of(data, fields, key) for key in fields if key != "requests"}
    transcript = session(messages, about)
    transcript.warnings = skipped(others) + ([BREAKS_OFF] if broken else [])
    yield transcript


def read_record(raw: bytes) -> list[Message]:
    return request_messages(loads(raw))
