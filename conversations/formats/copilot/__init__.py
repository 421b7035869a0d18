"""Copilot Chat in VS Code: a session as one object, as a log of changes, and as copied text."""

from conversations.formats.base import Format
from conversations.formats.copilot import chat, log, text

CHAT = Format(
    name="copilot_chat",
    label="a Copilot Chat session",
    client="Copilot Chat",
    recognise=chat.recognise,
    read=chat.read,
    read_record=chat.read_record,
)

LOG = Format(
    name="copilot_log",
    label="a Copilot Chat session log",
    client="Copilot Chat",
    recognise=log.recognise,
    read=log.read,
    read_record=log.read_record,
)

TEXT = Format(
    name="copilot_text",
    label="Copilot chat text",
    client="GitHub Copilot",
    recognise=text.recognise,
    opening=text.opening,
    read=text.read,
    read_record=text.read_record,
)
