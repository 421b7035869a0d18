"""A VS Code Copilot Chat session as one JSON object: exported, or as older versions store it."""

from collections.abc import Iterator

from conversations.formats.base import messages_in
from conversations.formats.copilot.request import is_request, request_messages, session
from conversations.formats.copilot.workspace import workspace_key
from conversations.formats.document import Document
from conversations.formats.json_records import only_messages
from conversations.formats.jsontext import loads
from conversations.transcript import Message, Transcript


def recognise(document: Document) -> bool:
    chat = document.outline(b'"responderUsername"', b'"requesterUsername"', b'"variableData"')
    if "requests" not in chat:
        return False
    if "responderUsername" in chat or "requesterUsername" in chat:
        return True
    first = chat["requests"].first(5)
    return any(is_request(each) and {"variableData", "response"} <= each.keys() for each in first)


def read(document: Document) -> Iterator[Transcript]:
    for chat in document.outlines():
        warnings: list[str] = []
        requests = only_messages(chat["requests"].records(warnings), is_request, warnings)
        transcript = session(messages_in(requests, request_messages), chat.without("requests"))
        transcript.warnings = warnings
        transcript.folder_key = workspace_key(document.name)
        transcript.extent = chat.start, chat.end
        yield transcript


def read_record(raw: bytes) -> list[Message]:
    return request_messages(loads(raw))
