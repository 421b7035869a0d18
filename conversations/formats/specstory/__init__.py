"""SpecStory's Markdown history, which it writes for Cursor, Copilot and terminal agents."""

from conversations.formats.base import Format
from conversations.formats.specstory.reader import opening, read, read_record, recognise

FORMAT = Format(
    name="specstory",
    label="SpecStory Markdown",
    client="SpecStory",
    recognise=recognise,
    opening=opening,
    read=read,
    read_record=read_record,
)
