"""Date a chat's messages from its file. `matching/dates.py` has the rules for one message."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, tzinfo
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils import timezone

from conversations.formats.written_times import in_utc, time_in_name
from conversations.importer.decide import Decision, Kinship
from conversations.matching.dates import FileDates, backdate, estimate_dates
from conversations.models import Conversation, MessageRow, Source
from conversations.signals import conversation_redated
from conversations.storage.messages import live_rows
from conversations.transcript import Message, Transcript

# Archives and build tools give files a time such as 1980, long before any coding agent.
_EARLIEST_YEAR = 2020
_ZONES_APART = timedelta(days=1)
_BATCH = 500
_SYSTEM_ZONE = Path("/etc/localtime")


def zone_named(name: str = "") -> tzinfo | None:
    """Return the zone of this name, or else the machine's. None stands for that of the process."""
    for key in filter(None, (name, settings.AIM_LOCAL_ZONE.removeprefix(":"))):
        try:
            return ZoneInfo(key)
        except (KeyError, ValueError, OSError):
            continue
    try:
        with _SYSTEM_ZONE.open("rb") as file:
            return ZoneInfo.from_file(file)
    except (ValueError, OSError):
        return None


def file_time(modified_at: datetime | None, zone: str = "") -> datetime:
    """Return when a file was last written, in UTC. If that is unknown or absurd, return now."""
    now = timezone.now()
    if modified_at is None or not _EARLIEST_YEAR <= modified_at.year <= now.year + 1:
        return now
    return min(now, in_utc(modified_at, None if modified_at.tzinfo else zone_named(zone)))


def note_file(transcript: Transcript, path: str, written_at: datetime, zone: str = "") -> None:
    """Convert a transcript's local times to UTC, and add the dates that its file has."""

    def utc(time: datetime) -> datetime:
        return in_utc(time, None if time.tzinfo else zone_named(zone))

    def believable(time: datetime | None) -> datetime | None:
        now = timezone.now()
        if time is None or time.year < _EARLIEST_YEAR or utc(time) > now + _ZONES_APART:
            return None
        return min(utc(time), now)

    for message in transcript.messages:
        if message.at and message.at.utcoffset() != timedelta(0):
            message.at = utc(message.at)
    transcript.written_at = written_at
    transcript.ended_by = believable(transcript.ended_by)
    transcript.named_at = believable(time_in_name(path))


def dates_of(transcript: Transcript, is_known_file: bool = False) -> FileDates:
    """Return what a file tells. What it states counts before its time, which a copy resets.

    A file that is known, and has changed, still states when the chat began. That says nothing of
    the messages that were added since.
    """
    written_at, ended_by = transcript.written_at or timezone.now(), transcript.ended_by
    began_at = next((message.date for message in transcript.messages if message.date), None)
    if began_at and is_known_file:
        return FileDates(min(written_at, ended_by or written_at))
    if began_at:
        return FileDates(began_at)
    if stated := ended_by or (None if is_known_file else transcript.named_at):
        return FileDates(stated, stated)
    return FileDates(written_at, None if transcript.named_at else written_at)


def date_decision(decision: Decision, source: Source, transcript: Transcript) -> None:
    """Date the messages that are about to be stored, and backdate those that the file proves old.

    Call this before the source joins the conversation.
    """
    candidate = decision.candidate
    if candidate is None:
        estimate_dates(decision.messages, (), dates_of(transcript).new)
        return
    earlier = Source.objects.filter(conversations=candidate.id).values_list("name", flat=True)
    is_known_file = _is_among(source.name, earlier)
    dates = dates_of(transcript, is_known_file)
    if is_known_file and transcript.ended_by and transcript.ended_by <= _latest(candidate.messages):
        # It has changed since the export that it tells of.
        dates = FileDates(transcript.written_at or dates.new)
    estimate_dates(decision.messages, candidate.messages, dates.new)
    if dates.said_by is None:
        return
    in_file = {message.id for message in decision.unpruned if message.id}
    last = max((i for i, m in enumerate(decision.messages) if m.id in in_file), default=-1)
    moved = backdate(decision.messages[: last + 1], dates.said_by)
    if moved and decision.kinship is not Kinship.FORK:
        save_dates(Conversation.objects.get(pk=candidate.id), moved)


def _latest(messages: Sequence[Message]) -> datetime:
    return max((message.date for message in messages if message.date), default=timezone.now())


def _is_among(name: str, earlier: Iterable[str]) -> bool:
    """Return whether a file's name is a known one. A client may rename it, but keeps its date."""
    named_at = time_in_name(name)
    return any(name == each or (named_at and named_at == time_in_name(each)) for each in earlier)


def save_dates(conversation: Conversation, messages: Sequence[Message]) -> None:
    """Store the corrected dates of these messages, and announce the change."""
    # Neighbours mostly share a date, so this is many times quicker than `bulk_update`.
    for (at, estimated_at), alike in groupby(messages, attrgetter("at", "estimated_at")):
        ids = [message.id for message in alike]
        for start in range(0, len(ids), _BATCH):
            rows = MessageRow.objects.filter(pk__in=ids[start : start + _BATCH])
            rows.update(at=at, estimated_at=estimated_at)
    last = live_rows(conversation).last()
    conversation.active_at = (last and last.date) or conversation.active_at
    Conversation.objects.filter(pk=conversation.pk).update(active_at=conversation.active_at)
    conversation_redated.send(Conversation, conversation=conversation)
