"""Gemini CLI's session: one JSON object in early versions, later a JSON Lines log of changes."""

from conversations.formats.base import Format
from conversations.formats.gemini_cli.beside import read_beside
from conversations.formats.gemini_cli.reader import read, recognise
from conversations.formats.gemini_cli.rows import read_record
from conversations.formats.gemini_cli.writer import write

FORMAT = Format(
    name="gemini_cli",
    label="Gemini CLI session",
    client="Gemini CLI",
    recognise=recognise,
    read=read,
    read_record=read_record,
    write=write,
    read_beside=read_beside,
    suffix=".jsonl",
)
