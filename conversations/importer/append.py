"""Import only the lines that were appended to a JSON Lines file.

This is the quick way for a chat that is going on. It gives up, and the caller reads the whole
file, whenever the new lines do more than continue the stored conversation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import IO

from conversations.detect.finding import AFTERMATH, LOOKBACK
from conversations.formats import FORMATS, TITLE_PROMPTS, limits, title_of
from conversations.formats.document import TORN_TAIL, Document
from conversations.formats.encoding import UTF8, blocks_of
from conversations.graveyard.decisions import extend_decisions
from conversations.graveyard.detection import EarlyFindings, Scope, find_early
from conversations.importer.finish import finish_import
from conversations.importer.save import ImportedChat, ImportStatus
from conversations.matching.dates import estimate_dates
from conversations.matching.match import adopt_ids
from conversations.models import Conversation, Source
from conversations.runtime.transactions import writing_for
from conversations.storage import sources
from conversations.storage.messages import live_rows, load, prompt_rows, save_branch
from conversations.storage.usage import places_of, save_usage
from conversations.timeline import Timeline
from conversations.transcript import Message, Transcript

LONGEST_TAIL = 64 * limits.MIB


@dataclass(frozen=True, slots=True)
class _Growth:
    """The end of a conversation, as far back as the detectors look, before and after it grew."""

    before: list[Message]
    after: list[Message]
    # The positions of the prompts in `before`, the latest first.
    prompts: list[int]
    # The file from its last stored prompt on.
    tail: Transcript

    @property
    def has_new_messages(self) -> bool:
        return len(self.after) > len(self.before)


def append_to(
    source: Source, stream: IO[bytes], written_at: datetime, location: Path | None
) -> ImportedChat | None:
    """Store what the stream holds beyond the source. Return None if all of it has to be read."""
    if not FORMATS[source.format].reads_tail or source.encoding != UTF8:
        return None
    added = _added_bytes(source, stream)
    if not added:
        return None

    # Read and search before the lock.
    before_lock = _only_conversation(source)
    growth = _read_growth(before_lock, source, added, location) if before_lock else None
    if before_lock is None or growth is None:
        return None
    early = find_early(before_lock.project, growth.after) if growth.has_new_messages else None

    with writing_for(source.owner_id):
        conversation = _only_conversation(source)
        if conversation is None:
            return None
        if (conversation.pk, conversation.revision) != (before_lock.pk, before_lock.revision):
            growth = _read_growth(conversation, source, added, location)
        if growth is None or not _extend_source(source, added):
            return None
        estimate_dates(growth.after, growth.before, written_at)
        return _save_growth(conversation, source, growth, early)


def _only_conversation(source: Source) -> Conversation | None:
    """Return the source's conversation, unless it has several or another import extended it."""
    readers = Conversation.objects.filter(sources=source, sources__digest=source.digest)
    found = list(readers[:2])
    return found[0] if len(found) == 1 else None


def _added_bytes(source: Source, stream: IO[bytes]) -> bytes:
    """Return what follows the stored bytes, if their first and last blocks are unchanged."""
    if not 0 < stream.seek(0, SEEK_END) - source.size <= LONGEST_TAIL:
        return b""
    for start in (0, max(0, source.size - sources.BLOCK)):
        known = sources.stored_bytes(source, start, min(source.size, start + sources.BLOCK))
        stream.seek(start)
        if stream.read(len(known)) != known:
            return b""
    return stream.read(LONGEST_TAIL)


def _read_growth(
    conversation: Conversation, source: Source, added: bytes, location: Path | None
) -> _Growth | None:
    """Read the added bytes. Return None if they do more than continue the conversation."""
    latest = prompt_rows(conversation).reverse().values_list("position", flat=True)
    prompts = [position or 0 for position in latest[: LOOKBACK + AFTERMATH + 1]]
    if not prompts:
        return None
    before = load(live_rows(conversation).filter(position__gte=prompts[-1]))
    last_turn = before[prompts[0] - prompts[-1] :]
    tail = _read_tail(conversation, source, last_turn, added) if last_turn else None
    if tail is None:
        return None
    if location and (read_beside := FORMATS[source.format].read_beside):
        tail.session = conversation.session
        read_beside(tail, location)
    if tail.title and title_of(tail, "") != conversation.title:
        return None
    # The stored messages are kept as they are, since they were read with the rest of the file.
    after = [*before, *tail.messages[len(last_turn) :]]
    if _may_retitle(conversation, before, after):
        return None
    return _Growth(before, after, prompts, tail)


def _save_growth(
    conversation: Conversation, source: Source, growth: _Growth, early: EarlyFindings | None
) -> ImportedChat:
    conversation.warnings = [text for text in conversation.warnings if text != TORN_TAIL]
    # A count of tokens can come in a line of its own.
    places = places_of(growth.tail.messages, growth.prompts[0])
    save_usage(conversation, growth.tail, places, is_tail=True)
    if not growth.has_new_messages:
        return ImportedChat(conversation, source, ImportStatus.UNCHANGED)

    offset, last_prompt = growth.prompts[-1], growth.prompts[0]
    save_branch(conversation, growth.after[last_prompt - offset :], start=last_prompt)
    timeline = Timeline(growth.after)
    decisions_changed = extend_decisions(conversation, growth.before, timeline, offset)
    # A new prompt can still change a span that closed up to AFTERMATH prompts before it.
    since = growth.prompts[: AFTERMATH + 1][-1]
    scope = Scope(timeline, growth.before, offset, since)
    finish_import(conversation, scope, early, decisions_changed)
    return ImportedChat(conversation, source, ImportStatus.UPDATED)


def _may_retitle(conversation: Conversation, stored: list[Message], grown: list[Message]) -> bool:
    """Return whether the new messages could change a title made from the first prompts."""
    return conversation.prompt_count < TITLE_PROMPTS and (
        title_of(Transcript(stored), "") != title_of(Transcript(grown), "")
    )


def _read_tail(
    conversation: Conversation, source: Source, last_turn: Sequence[Message], added: bytes
) -> Transcript | None:
    """Read the last stored turn with the new lines. Return None unless they simply continue it."""
    first = last_turn[0]
    if any(message.source_id != source.pk for message in last_turn):
        return None
    if source.size - first.start > LONGEST_TAIL:
        return None

    data = sources.stored_bytes(source, first.start, source.size) + added
    document = Document.of(data, source.path)
    found = list(FORMATS[source.format].read(document))
    # A half-written line is read again, and whole, with the next bytes.
    if len(found) != 1 or found[0].has_gaps or set(document.warnings) - {TORN_TAIL}:
        return None
    (transcript,) = found
    if transcript.rewound:
        return None
    if transcript.folder and not conversation.folder:
        return None

    tail = transcript.messages
    for message in tail:
        message.start += first.start
        message.end += first.start
        message.line = (message.line or 1) + (first.line or 1) - 1
        message.source_id = source.pk
    adopt_ids(last_turn, tail)
    if [(m.id, m.start) for m in tail[: len(last_turn)]] != [(m.id, m.start) for m in last_turn]:
        return None
    return transcript


def _extend_source(source: Source, added: bytes) -> bool:
    """Append the bytes to the source. Return False if the grown file is stored already."""
    chained = source.size - source.size % sources.BLOCK
    rest = BytesIO(sources.stored_bytes(source, chained, source.size) + added)
    digest = sources.digest_of(blocks_of(rest, sources.BLOCK), source.chain, chained)
    if Source.objects.filter(owner_id=source.owner_id, digest=digest.value).exists():
        return False
    blocks = sources.aligned_blocks(rest, source.size - chained, digest.size - chained)
    sources.save_source(source, digest, sources.store_blobs(source.owner_id, blocks, source.size))
    return True
