"""Windsurf's Markdown export: Antigravity's layout under another title."""

from dataclasses import replace

from conversations.formats import antigravity
from conversations.formats.document import Document


def recognise(document: Document) -> bool:
    return antigravity.has_windsurf_title(document) and antigravity.has_layout(document)


FORMAT = replace(
    antigravity.FORMAT,
    name="windsurf",
    label="Windsurf Markdown",
    client="Windsurf",
    recognise=recognise,
)
