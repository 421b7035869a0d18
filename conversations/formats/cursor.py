"""Cursor's Markdown export: a rule, then the speaker in bold. Tool calls are not marked."""

import re
from collections.abc import Iterator

from conversations.formats import blocks, plaintext
from conversations.formats.base import Draft, Format, located
from conversations.formats.document import Document
from conversations.formats.headings import decode, sections, title_in, write_sections
from conversations.formats.written_times import time_in
from conversations.transcript import Message, Role, Transcript

# Replies hold rules too, so only a rule with a speaker below it begins a turn. A trimmed export
# may have lost the first rule.
_HEADING = re.compile(
    rb"(?:^---[ \t]*\r?\n|\A)(?:[ \t]*\r?\n|(?!))*+(\*\*(User|Cursor)\*\*)[ \t]*\r?$", re.M
)
_BYLINE = re.compile(rb"^[_*]Exported on .{0,100} from Cursor", re.M)


def recognise(document: Document) -> bool:
    return plaintext.speaks_first(document, opening(document))


def opening(document: Document) -> int | None:
    headings = list(_HEADING.finditer(document.head))
    speakers = {heading[2] for heading in headings}
    if len(speakers) == 2 or (speakers and _BYLINE.search(document.head)):
        return headings[0].start()
    return None


def read(document: Document) -> Iterator[Transcript]:
    data = document.data
    headings = list(_HEADING.finditer(data))
    messages: list[Message] = []
    turns = sections(data, (heading.start() for heading in headings))
    for heading, section in zip(headings, turns, strict=True):
        line = section.line + data.count(b"\n", section.start, heading.start(1))
        record = data[section.start : section.end]
        messages += located(read_record(record), section.start, section.end, line)
    header = data[: headings[0].start()] if headings else b""
    byline = _BYLINE.search(header)
    exported_at = time_in(decode(byline[0])) if byline else None
    yield Transcript(messages, title=title_in(header), ended_by=exported_at)


def read_record(raw: bytes) -> list[Message]:
    heading = _HEADING.match(raw)
    if heading is None:
        return []
    words = decode(raw[heading.end() :]).strip().removesuffix("\n---").strip()
    if not words:
        return []
    if heading[2] == b"User":
        return [Message(Role.USER, [blocks.prompt(words)])]
    return [Message(Role.ASSISTANT, [blocks.text(words)])]


def write(draft: Draft) -> bytes:
    # Each message is one block, so none is ever shortened.
    return write_sections(
        draft, lambda marker: f"---\n\n**User**\n\n{marker}\n\n", lambda piece: piece.record
    )


FORMAT = Format(
    name="cursor",
    label="Cursor Markdown",
    client="Cursor",
    recognise=recognise,
    opening=opening,
    read=read,
    read_record=read_record,
    write=write,
)
