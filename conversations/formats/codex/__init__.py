"""Codex CLI's rollout: JSON Lines of the items that the model is sent, and of screen events."""

from conversations.formats.base import Format
from conversations.formats.codex.beside import read_beside
from conversations.formats.codex.reader import read, read_record, recognise
from conversations.formats.codex.writer import write, write_lines

FORMAT = Format(
    name="codex",
    label="Codex CLI JSONL",
    client="Codex CLI",
    recognise=recognise,
    read=read,
    read_record=read_record,
    write=write,
    write_lines=write_lines,
    read_beside=read_beside,
    suffix=".jsonl",
    reads_tail=True,
)
