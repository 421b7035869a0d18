"""Keep the messages that a rewind took back, for their owner to read.

They are rows without a position, which nothing that reads the live branch can reach.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from django.db.models import Count, QuerySet
from django.db.models.functions import Least

from conversations.matching.match import content_of
from conversations.matching.stitch import is_pruned
from conversations.models import Conversation, MessageRow, Span
from conversations.storage.messages import add_rewound, load
from conversations.transcript import Message, Transcript


def rewound_rows(conversation: Conversation) -> QuerySet[MessageRow]:
    return _off_branch(conversation).filter(rewound_at__isnull=False)


def rewinds_of(conversation: Conversation) -> list[tuple[int, int]]:
    """Return each position at which messages left the live branch, and their number."""
    return list(_placed(conversation).order_by("place").values_list("place").annotate(Count("id")))


def rewound_before(conversation: Conversation, position: int) -> QuerySet[MessageRow]:
    return _placed(conversation).filter(place=position)


def _placed(conversation: Conversation) -> QuerySet[Any]:
    """Return the rewound rows, each with the `place` at which it is shown.

    A later rewind can have shortened the conversation, so no place is past its end.
    """
    return rewound_rows(conversation).annotate(
        place=Least("rewound_at", conversation.message_count)
    )


def _off_branch(conversation: Conversation) -> QuerySet[MessageRow]:
    return conversation.messages.filter(position=None).order_by("id")


def save_rewound(
    conversation: Conversation, transcript: Transcript, live: Sequence[Message]
) -> None:
    """Store a file's rewound messages. Call this after `live` is saved as the live branch."""
    rows = _off_branch(conversation) if transcript.rewound else rewound_rows(conversation)
    known = _by_identity(load(rows))
    # The live branch can begin with turns that a resumed copy lacks.
    shift = len(live) - len(transcript.messages)
    places: dict[int | None, int | None] = {}
    fresh = []
    for message in transcript.rewound:
        place = max(0, (message.rewound_at or 0) + shift)
        if same := known[_identity(message)]:
            stored = same.pop(0)
            if stored.rewound_at != place:
                places[stored.id] = place
        elif not is_pruned([message]):
            fresh.append(replace(message, rewound_at=place))
    if any(known.values()):
        # A message that is back on the live branch is no longer rewound.
        again = (each for message in live for each in known[_identity(message)])
        places |= {each.id: None for each in again if each.rewound_at is not None}
    changed = [MessageRow(pk=id, rewound_at=place) for id, place in places.items()]
    MessageRow.objects.bulk_update(changed, ["rewound_at"], batch_size=500)
    add_rewound(conversation, fresh)


def revive_decided(conversation: Conversation, merged: Sequence[Message]) -> None:
    """Give a message that returns to the live branch its old id, if a decided span uses that id.

    Any other message gets a new row, so that memory harvests it again.
    """
    ids = set(_off_branch(conversation).values_list("id", flat=True))
    if not ids:
        return
    named = named_by(span for span in conversation.spans.all() if span.is_decided)
    wanted = (ids & named) - {message.id for message in merged}
    known = _by_identity(load(MessageRow.objects.in_bulk(wanted).values()))
    if not known:
        return
    for message in merged:
        if message.id is None:
            same = known[_identity(message)]
            if same:
                message.id = same.pop(0).id


def named_by(spans: Iterable[Span]) -> set[int | None]:
    """Return the ids of the messages to which these spans refer."""
    named: set[int | None] = set()
    for span in spans:
        named.update(span.message_ids, (block[0] for block in span.solution))
        named.update((span.first_id, span.last_id, span.anchor_id, span.marker_before_id))
        named.add(span.problem_id)
    return named


def _by_identity(messages: Iterable[Message]) -> defaultdict[Hashable, list[Message]]:
    found = defaultdict(list)
    for message in messages:
        found[_identity(message)].append(message)
    return found


def _identity(message: Message) -> Hashable:
    """Identify a message by its id, time or line too, as people retype prompts after a rewind."""
    return message.uid or message.at or message.line, content_of(message)
