"""Date the messages that were stored before every message had a date."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from django.db.models import Max

from conversations.formats.jsontext import as_time
from conversations.importer.dates import dates_of, file_time, save_dates
from conversations.importer.read import stored_transcript
from conversations.matching.dates import estimate_dates
from conversations.models import Conversation, MessageRow, Source
from conversations.storage.messages import live_rows, load_all
from conversations.transcript import Message, Transcript


def date_undated(conversation: Conversation) -> None:
    """Date a conversation's messages as its imports would have, as far as that can be told."""
    if not live_rows(conversation).filter(at=None, estimated_at=None).exists():
        return
    messages = load_all(conversation)
    undated = [message for message in messages if message.date is None]
    ids = {message.source_id for message in messages}
    sources = list(conversation.sources.order_by("id"))
    files = {each.pk: _file(each) for each in sources if each.pk in ids or each == sources[0]}
    _take_times(messages, files)

    seen: list[Message] = []
    for last_id, seen_at in _arrivals(conversation, messages):
        arrived = [message for message in messages if (message.id or 0) <= last_id]
        file = files.get(arrived[-1].source_id or 0) if seen else files[sources[0].pk]
        file = file or Transcript([])
        file = replace(file, written_at=min(file.written_at or seen_at, seen_at))
        estimate_dates(arrived, seen, dates_of(file, is_known_file=bool(seen)).new)
        seen = arrived
    save_dates(conversation, undated)


def _file(source: Source) -> Transcript:
    """Read a source, with its file's time if the file is still there and has not changed."""
    written_at = file_time(_modified_at(source))
    return stored_transcript(source, written_at) or Transcript([], written_at=written_at)


def _modified_at(source: Source) -> datetime | None:
    path = Path(source.path)
    try:
        # An upload's path is only a name.
        stat = path.stat() if path.is_absolute() else None
    except OSError:
        return None
    return as_time(stat.st_mtime) if stat and stat.st_size == source.size else None


def _take_times(messages: Sequence[Message], files: Mapping[int, Transcript]) -> None:
    """Give the messages the times that the readers now find in their sources."""
    read = {(id, m.start, m.part): m for id, file in files.items() for m in file.messages}
    for message in messages:
        again = read.get((message.source_id or 0, message.start, message.part))
        if again and message.date is None:
            message.at, message.estimated_at = again.at, again.estimated_at


def _arrivals(
    conversation: Conversation, messages: Sequence[Message]
) -> Iterator[tuple[int, datetime]]:
    """Yield the last message id of each import that can be told apart, and its earliest time.

    Ids only grow. So the messages after a gap came later than the conversations that fill it.
    """
    ids = sorted(message.id for message in messages if message.id)
    seen_at = conversation.created_at
    for id, following in pairwise(ids):
        if following == id + 1:
            continue
        between = MessageRow.objects.filter(pk__gt=id, pk__lt=following)
        latest = between.aggregate(at=Max("conversation__created_at"))["at"]
        if latest and latest > seen_at:
            yield id, seen_at
            seen_at = latest
    yield ids[-1], seen_at
