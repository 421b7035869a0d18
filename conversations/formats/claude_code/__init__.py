"""Claude Code's session log: JSON Lines, linked into a tree by `parentUuid`."""

from conversations.formats.base import Format
from conversations.formats.claude_code.beside import read_beside
from conversations.formats.claude_code.reader import read, recognise
from conversations.formats.claude_code.rows import read_record
from conversations.formats.claude_code.writer import write, write_lines

FORMAT = Format(
    name="claude_code",
    label="Claude Code JSONL",
    client="Claude Code",
    recognise=recognise,
    read=read,
    read_record=read_record,
    write=write,
    write_lines=write_lines,
    read_beside=read_beside,
    suffix=".jsonl",
    reads_tail=True,
)
