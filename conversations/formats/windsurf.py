"""Windsurf's Markdown export: Antigravity's layout under another title."""

from dataclasses import replace

from conversations.formats import antigravity, plaintext
from conversations.formats.document import Document


def recognise(document: Document) -> bool:
    return plaintext.speaks_first(document, opening(document))


def opening(document: Document) -> int | None:
    return antigravity.first_turn(document) if antigravity.has_windsurf_title(document) else None


FORMAT = replace(
    antigravity.FORMAT,
    name="windsurf",
    label="Windsurf Markdown",
    client="Windsurf",
    recognise=recognise,
    opening=opening,
)
