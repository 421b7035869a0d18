"""Cline and Roo Code: a task as the extension saves it, and as it exports it."""

from conversations.formats.base import Format
from conversations.formats.cline import history, markdown

HISTORY = Format(
    name="cline",
    label="a Cline or Roo Code task",
    client="Cline or Roo Code",
    recognise=history.recognise,
    read=history.read,
    read_record=history.read_record,
)

MARKDOWN = Format(
    name="cline_markdown",
    label="Cline or Roo Code Markdown",
    client="Cline or Roo Code",
    recognise=markdown.recognise,
    read=markdown.read,
    read_record=markdown.read_record,
)
