"""Remember which conversations were deleted, and tell when a file holds one of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from conversations.errors import WasDeleted
from conversations.formats import FORMATS, formats_sharing_ids
from conversations.formats.files import printable
from conversations.matching.traces import Trace, found_in, keys_in, of_session, traces_of
from conversations.models import Conversation, Deletion, DeletionTrace, MessageRow
from conversations.storage.messages import load_all
from conversations.transcript import Transcript

_BATCH = 900


def record_deletion(conversation: Conversation, leaving: Iterable[Conversation]) -> Deletion:
    """Store the checksums by which the conversation is recognised. Call this before deleting it.

    `leaving` is every conversation that is deleted with it.
    """
    relatives = _relatives(conversation).exclude(pk__in=[each.pk for each in leaving])
    survivors = [_transcript(relative) for relative in relatives]
    traces = traces_of(_transcript(conversation), survivors)
    # Leave out a session id that a surviving fork uses too, or its files would be refused.
    sessions = {conversation.session, *conversation.copies.values_list("session", flat=True)}
    sessions -= {"", *relatives.values_list("session", flat=True)}
    traces += [_trace_of(conversation.format, session) for session in sessions]
    deletion = Deletion.objects.create(owner_id=conversation.owner_id)
    DeletionTrace.objects.bulk_create(
        DeletionTrace(deletion=deletion, **trace._asdict()) for trace in traces
    )
    return deletion


@dataclass(frozen=True, slots=True)
class DeletionCheck:
    """The result of checking an incoming chat against its owner's deletions."""

    owner_id: int
    latest: int | None
    # The ids of the deletions of this chat, which importing it undoes.
    undone: set[int]

    def is_outdated(self) -> bool:
        """Return whether the owner has deleted something since the check."""
        return _latest(self.owner_id) != self.latest

    def undo(self) -> None:
        """Forget that the chat was deleted. Call this in the transaction that stores it."""
        if self.undone:
            Deletion.objects.filter(pk__in=self.undone).delete()


def check_deletions(
    owner_id: int,
    format: str,
    transcript: Transcript,
    asked_at: datetime | None,
    former_readings: Iterable[Transcript],
) -> DeletionCheck:
    """Raise WasDeleted for a deleted chat, unless its owner asked for it after deleting it.

    `former_readings` yields the chat as earlier versions read it.
    """
    latest = _latest(owner_id)
    if latest is None:
        return DeletionCheck(owner_id, None, set())

    own = _deletions_of_chat(owner_id, format, transcript)
    for reading in former_readings:
        own |= _deletions_of_chat(owner_id, format, reading)
    # A deleted chat that goes on can start more subagents.
    of_parent = _deletions_of_session(owner_id, format, transcript.parent_session)
    binding = Deletion.objects.filter(pk__in=own | of_parent)
    if asked_at:
        binding = binding.filter(deleted_at__gt=asked_at)
    if binding.exists():
        raise WasDeleted(
            "This chat was deleted from A.I.M. `aim import` on its file brings it back."
        )
    return DeletionCheck(owner_id, latest, own)


def may_be_deleted(owner_id: int, chats: Sequence[tuple[str, Transcript]]) -> list[bool]:
    """Return for each format and chat whether `check_deletions` could find anything of it."""
    if _latest(owner_id) is None:
        return [False] * len(chats)
    keys = [
        keys_in(chat) | {_trace_of(format, s).key for s in (chat.session, chat.parent_session)}
        for format, chat in chats
    ]
    stored = {trace.key for trace, _ in _traces_with_keys(owner_id, list(set().union(*keys)))}
    return [
        not stored.isdisjoint(each) or FORMATS[format].formerly is not None
        for each, (format, _) in zip(keys, chats, strict=True)
    ]


def _latest(owner_id: int) -> int | None:
    return Deletion.objects.filter(owner_id=owner_id).values_list("id", flat=True).last()


def _deletions_of_chat(owner_id: int, format: str, chat: Transcript) -> set[int]:
    rows = _traces_with_keys(owner_id, list(keys_in(chat)))
    found = set()
    if rows:
        as_stored = Transcript(chat.messages, session=stored_session(chat.session))
        found = set(found_in(as_stored, (trace for trace, _ in rows)))
    by_content = {id for trace, id in rows if trace in found}
    return by_content | _deletions_of_session(owner_id, format, chat.session)


def _deletions_of_session(owner_id: int, format: str, session: str) -> set[int]:
    if not session:
        return set()
    wanted = _trace_of(format, session)
    return {id for trace, id in _traces_with_keys(owner_id, [wanted.key]) if trace == wanted}


def _trace_of(format: str, session: str) -> Trace:
    return of_session(formats_sharing_ids(format)[0], stored_session(session))


def _traces_with_keys(owner_id: int, keys: Sequence[int]) -> list[tuple[Trace, int]]:
    """Return the owner's traces that have these keys, each with the id of its deletion."""
    mine = DeletionTrace.objects.filter(deletion__owner_id=owner_id)
    return [
        (Trace(row.key, row.length, row.digest), row.deletion_id)
        for start in range(0, len(keys), _BATCH)
        for row in mine.filter(key__in=keys[start : start + _BATCH])
    ]


def stored_session(session: str) -> str:
    """Return a client's session id in the form that `Conversation.session` holds."""
    return printable(session)[-200:]


def _transcript(conversation: Conversation) -> Transcript:
    return Transcript(load_all(conversation), session=conversation.session)


def _relatives(conversation: Conversation) -> QuerySet[Conversation]:
    """Return the conversations that may have some of the same messages."""
    first = conversation.messages.filter(fingerprint__isnull=False).order_by("id").first()
    related = Q(forked_from=conversation) | Q(pk=conversation.forked_from_id or 0)
    if conversation.session:
        related |= Q(session=conversation.session)
    mine = Conversation.objects.filter(owner_id=conversation.owner_id, format=conversation.format)
    if first:
        alike = MessageRow.objects.filter(fingerprint=first.fingerprint, position=first.position)
        related |= Q(pk__in=alike.values("conversation"), session="")
        related |= Q(pk__in=alike.filter(source=first.source_id).values("conversation"))
    return mine.filter(related)
