"""Store messages as rows that point into their sources, and load them back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from django.db import connection
from django.db.models import QuerySet

from conversations import transcript
from conversations.formats import FORMATS
from conversations.formats.jsontext import dumps
from conversations.index.texts import Words, index_messages
from conversations.matching.match import fingerprint
from conversations.models import Conversation, MessageRow
from conversations.storage.bulk import insert_rows, select_rows
from conversations.storage.saved_outputs import restore_outputs, store_outputs
from conversations.storage.sources import read_stretches
from conversations.timeline import Timeline

_PAGE = 2000


def live_rows(conversation: Conversation) -> QuerySet[MessageRow]:
    return conversation.messages.filter(position__isnull=False).order_by("position")


def prompt_rows(conversation: Conversation) -> QuerySet[MessageRow]:
    return live_rows(conversation).filter(fingerprint__isnull=False)


def load_all(conversation: Conversation) -> list[transcript.Message]:
    if conversation.message_count <= _PAGE:
        return load(live_rows(conversation))
    # In pages, because the rows and their records take as much memory as the messages.
    rows, messages = live_rows(conversation).iterator(_PAGE), []
    while page := load(islice(rows, _PAGE)):
        messages += page
    return messages


def load_around(conversation: Conversation, first: int, last: int) -> tuple[Timeline, int]:
    """Return the exchanges at these positions with their neighbours, and their first position.

    The neighbours are there because a prompt can arrive between a call and its result.
    """
    prompts = prompt_rows(conversation).values_list("position", flat=True)
    prompt_before = list(prompts.filter(position__lte=first).reverse()[1:2])
    second_prompt_after = list(prompts.filter(position__gt=last)[1:2])
    start = (prompt_before[0] or 0) if prompt_before else 0
    end = second_prompt_after[0] if second_prompt_after else conversation.message_count
    rows = live_rows(conversation).filter(position__gte=start, position__lt=end)
    return Timeline(load(rows)), start


def load(rows: Iterable[MessageRow]) -> list[transcript.Message]:
    """Return the messages that the rows point at, in the same order."""
    rows = list(rows)
    stretches = list(dict.fromkeys((row.source_id, row.start, row.end) for row in rows))
    records = {
        stretch: FORMATS[source.format].read_record(raw)
        for stretch, (source, raw) in zip(stretches, read_stretches(stretches), strict=True)
    }
    return [_message(row, records[row.source_id, row.start, row.end][row.part]) for row in rows]


def _message(row: MessageRow, read: transcript.Message) -> transcript.Message:
    # A record that is read alone lacks what came from the rest of the file. The row has that.
    for block, call_id in zip(read.blocks, row.call_ids, strict=False):
        block.call_id = call_id
        block.typed = block.typed if row.fingerprint is not None else ""
    restore_outputs(row, read)
    return replace(
        read,
        role=transcript.Role(row.role),
        at=row.at,
        estimated_at=row.estimated_at,
        compacts=row.compacts,
        start=row.start,
        end=row.end,
        part=row.part,
        line=row.line,
        rewound_at=row.rewound_at,
        id=row.pk,
        source_id=row.source_id,
    )


def load_by_id(ids: Iterable[int]) -> dict[int, transcript.Message]:
    rows = MessageRow.objects.in_bulk(set(ids))
    return dict(zip(rows, load(rows.values()), strict=True))


def save_branch(
    conversation: Conversation, messages: Sequence[transcript.Message], start: int = 0
) -> None:
    """Make these the live messages from position `start` on. The new ones are given ids."""
    live = live_rows(conversation)
    before = {row.pk: row for row in live.filter(position__gte=start)}
    returning = {message.id for message in messages if message.id and message.id not in before}
    before |= MessageRow.objects.in_bulk(returning)
    turn = live.filter(position=start - 1).values_list("turn", flat=True)[0] if start else 0
    fresh, moved = [], []
    for message, place in zip(messages, _places(messages, start, turn), strict=True):
        if message.id is None:
            fresh.append((message, place))
            continue
        row = before.pop(message.id)
        if _Place.of(row) != place:
            vars(row).update(place._asdict())
            moved.append(row)
    for row in before.values():
        row.position = None
    MessageRow.objects.bulk_create(
        [*moved, *before.values()],
        update_conflicts=True,
        unique_fields=["pk"],
        update_fields=_Place._fields,
    )
    if returning:
        conversation.messages.exclude(position=None).exclude(rewound_at=None).update(
            rewound_at=None
        )
    _insert(conversation, fresh)
    index_messages(message for message, _ in fresh)


def save_first_branch(
    conversation: Conversation,
    messages: Sequence[transcript.Message],
    words: Sequence[Words | None] = (),
) -> None:
    """Store and index the messages of a conversation that has none yet, and give them new ids.

    It lacks the queries of `save_branch`, which add about 6% to an import of short chats. `words`
    has `words_in` of each message, if that was worked out before the write lock.
    """
    _insert(conversation, list(zip(messages, _places(messages, 0, 0), strict=True)))
    index_messages(messages, words)


def add_rewound(conversation: Conversation, messages: Sequence[transcript.Message]) -> None:
    """Store messages that were rewound before they were first read. They are given ids."""
    rows = [
        MessageRow(
            conversation=conversation,
            role=message.role.value,
            fingerprint=fingerprint(message) if message.is_prompt else None,
            at=message.at,
            rewound_at=message.rewound_at,
            **place._asdict() | {"position": None},
        )
        for message, place in zip(messages, _places(messages, 0, 0), strict=True)
    ]
    for message, row in zip(messages, MessageRow.objects.bulk_create(rows), strict=True):
        message.id = row.pk
    # Search leaves them out, but deleting a conversation takes all its rows from the index.
    index_messages(messages)


class _Place(NamedTuple):
    """The columns of a message that can change."""

    position: int
    turn: int
    compacts: bool
    source_id: int | None
    start: int
    end: int
    part: int
    line: int | None
    tokens: int
    extra_tokens: int
    call_ids: list[str]

    @classmethod
    def of(cls, row: MessageRow) -> "_Place":
        return cls._make(getattr(row, name) for name in cls._fields)


def _places(messages: Iterable[transcript.Message], start: int, turn: int) -> Iterator[_Place]:
    """Yield each message's columns. `turn` is that of the message before them."""
    for position, m in enumerate(messages, start):
        # Prompts have odd turns, and all that answers one shares the next even turn.
        if turn % 2:
            turn += 1
        if m.is_prompt:
            turn += 1
        call_ids = [block.call_id.replace("\0", "") for block in m.blocks]
        record = m.source_id, m.start, m.end, m.part, m.line, m.tokens, m.extra_tokens, call_ids
        yield _Place(position, turn, m.compacts, *record)


def _insert(conversation: Conversation, fresh: Sequence[tuple[transcript.Message, _Place]]) -> None:
    if not fresh:
        return
    id, as_time = conversation.pk, connection.ops.adapt_datetimefield_value
    rows = (
        (
            *place[:-1],
            dumps(place.call_ids).decode(),
            id,
            message.role.value,
            fingerprint(message) if place.turn % 2 else None,
            as_time(message.at),
            as_time(message.estimated_at),
        )
        for message, place in fresh
    )
    fixed = "conversation_id", "role", "fingerprint", "at", "estimated_at"
    insert_rows(MessageRow, [*_Place._fields, *fixed], rows)
    positions = (place.position for _, place in fresh)
    ids = dict(
        select_rows(MessageRow, ["position", "id"], "position", positions, conversation_id=id)
    )
    for message, place in fresh:
        message.id = ids[place.position]
    store_outputs(message for message, _ in fresh)
