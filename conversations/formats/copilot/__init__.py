"""Copilot Chat in VS Code, as one object, a log of changes or copied text; and Copilot CLI."""

from conversations.formats.base import Format
from conversations.formats.copilot import chat, cli, log, text, workspace

CHAT = Format(
    name="copilot_chat",
    label="a Copilot Chat session",
    client="Copilot Chat",
    recognise=chat.recognise,
    read=chat.read,
    read_record=chat.read_record,
    read_beside=workspace.read_beside,
)

LOG = Format(
    name="copilot_log",
    label="a Copilot Chat session log",
    client="Copilot Chat",
    recognise=log.recognise,
    read=log.read,
    read_record=log.read_record,
    read_beside=workspace.read_beside,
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

CLI = Format(
    name="copilot_cli",
    label="a Copilot CLI log",
    client="Copilot CLI",
    recognise=cli.recognise,
    read=cli.read,
    read_record=cli.read_record,
    read_beside=cli.read_beside,
)
