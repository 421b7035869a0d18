"""Aider's chat history: one file for each repository, one conversation for each session."""

from conversations.formats.aider.reader import opening, read, read_record, recognise
from conversations.formats.base import Format

FORMAT = Format(
    name="aider",
    label="Aider chat history",
    client="Aider",
    recognise=recognise,
    opening=opening,
    read=read,
    read_record=read_record,
)
