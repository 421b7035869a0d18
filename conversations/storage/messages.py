"""Message rows from transcripts, and transcripts' messages back from rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from django.db.models import QuerySet

from conversations import transcript
from conversations.formats import FORMATS
from conversations.matching import fingerprint
from conversations.models import Conversation, Message
from conversations.search.texts import index_messages
from conversations.storage.sources import read_stretches
from conversations.timeline import Timeline

_RECORD = ["source", "start", "end", "part", "line", "tokens", "call_ids"]
_PLACE = ["position", "turn", "compacts", *_RECORD]


def live_rows(conversation: Conversation) -> QuerySet[Message]:
    return conversation.messages.filter(position__isnull=False).order_by("position")


def prompt_rows(conversation: Conversation) -> QuerySet[Message]:
    return live_rows(conversation).filter(fingerprint__isnull=False)


def load_all(conversation: Conversation) -> list[transcript.Message]:
    return load(live_rows(conversation))


def load_around(conversation: Conversation, first: int, last: int) -> tuple[Timeline, int]:
    """The exchanges that hold these positions and their neighbours, and where they begin.

    The neighbours are there because a prompt can arrive between a call and its result.
    """
    prompts = prompt_rows(conversation).values_list("position", flat=True)
    start = next(iter(prompts.filter(position__lte=first).reverse()[1:2]), 0) or 0
    end = next(iter(prompts.filter(position__gt=last)[1:2]), None) or conversation.message_count
    rows = live_rows(conversation).filter(position__gte=start, position__lt=end)
    return Timeline(load(rows)), start


def load(rows: Iterable[Message]) -> list[transcript.Message]:
    """The messages that the rows point at, in the same order."""
    rows = list(rows)
    stretches = list(dict.fromkeys((row.source_id, row.start, row.end) for row in rows))
    records = {
        stretch: FORMATS[source.format].read_record(raw)
        for stretch, (source, raw) in zip(stretches, read_stretches(stretches), strict=True)
    }
    return [_message(row, records[row.source_id, row.start, row.end][row.part]) for row in rows]


def _message(row: Message, read: transcript.Message) -> transcript.Message:
    # The row knows what only the rest of the file could tell.
    for block, call_id in zip(read.blocks, row.call_ids, strict=False):
        block.call_id = call_id
        block.typed = block.typed if row.fingerprint is not None else ""
    return replace(
        read,
        role=transcript.Role(row.role),
        at=row.at,
        compacts=row.compacts,
        start=row.start,
        end=row.end,
        part=row.part,
        line=row.line,
        id=row.pk,
        source_id=row.source_id,
    )


def load_by_id(ids: Iterable[int]) -> dict[int, transcript.Message]:
    rows = Message.objects.in_bulk(set(ids))
    return dict(zip(rows, load(rows.values()), strict=True))


def save_branch(
    conversation: Conversation, messages: Sequence[transcript.Message], start: int = 0
) -> None:
    """Make these the live messages from position `start` on. The new ones are given ids."""
    before = {row.pk: row for row in live_rows(conversation).filter(position__gte=start)}
    fresh, moved = [], []
    prompts = prompt_rows(conversation).filter(position__lt=start).count() if start else 0
    for position, message in enumerate(messages, start):
        row = _row(conversation, position, message)
        prompts += row.fingerprint is not None
        row.turn = 2 * prompts - (row.fingerprint is not None)
        if message.id is None:
            fresh.append((message, row))
        elif _place(before.pop(message.id)) != _place(row):
            moved.append(row)
    for row in before.values():
        row.position = None
    Message.objects.bulk_create(
        [*moved, *before.values()],
        update_conflicts=True,
        unique_fields=["pk"],
        update_fields=_PLACE,
    )
    Message.objects.bulk_create(row for _, row in fresh)
    for message, row in fresh:
        message.id = row.pk
    index_messages(message for message, _ in fresh)


def _place(row: Message) -> list[object]:
    return [row.serializable_value(name) for name in _PLACE]


def _row(conversation: Conversation, position: int, message: transcript.Message) -> Message:
    assert message.source_id is not None
    return Message(
        id=message.id,
        conversation_id=conversation.pk,
        position=position,
        source_id=message.source_id,
        start=message.start,
        end=message.end,
        part=message.part,
        line=message.line,
        role=message.role,
        fingerprint=fingerprint(message) if message.is_prompt else None,
        compacts=message.compacts,
        at=message.at,
        tokens=message.tokens,
        call_ids=[block.call_id.replace("\0", "") for block in message.blocks],
    )
