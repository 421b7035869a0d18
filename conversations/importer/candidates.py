"""Load the stored conversations that an incoming chat may belong to, as values for `decide`."""

from collections.abc import Iterator
from dataclasses import replace

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from conversations.importer.decide import Candidate, Incoming, WrittenCopy
from conversations.importer.read import stored_change_time
from conversations.matching.match import fingerprint
from conversations.matching.stitch import is_pruned, markers_in
from conversations.models import Conversation, Copy, MessageRow, Source
from conversations.storage.covers import plans_of
from conversations.storage.messages import load, load_all, load_by_id
from conversations.storage.rewinds import rewound_rows
from conversations.storage.sources import begins_with
from conversations.storage.tombstones import stored_session
from conversations.transcript import Transcript

# How many conversations each clue may suggest, and how many prompts are compared.
_CANDIDATES = 5
_FINGERPRINTS = 100


def likely_relatives(owner_id: int, transcript: Transcript) -> list[Conversation]:
    """Return a quick guess at the chat's stored forms: the longest with its first prompt."""
    prompt = next((message for message in transcript.messages if message.is_prompt), None)
    if prompt is None:
        return []
    # Filtering by owner here would make SQLite walk through every message of the person's.
    alike = MessageRow.objects.filter(fingerprint=fingerprint(prompt))
    pairs = alike.values_list("conversation__owner", "conversation")
    ids = [id for owner, id in pairs if owner == owner_id][-_CANDIDATES:]
    if not ids:
        return []
    return list(Conversation.objects.filter(pk__in=ids).order_by("-message_count"))


def find_written_copy(source: Source, incoming: Incoming) -> WrittenCopy | None:
    """Return the resumed copy that this file began as, if A.I.M. wrote it."""
    if not incoming.is_resumable:
        return None
    copy = Copy.objects.filter(
        session=incoming.transcript.session[:40],
        conversation__owner=source.owner_id,
        conversation__format=source.format,
    ).first()
    if copy is None:
        return None
    loaded = load_by_id(copy.message_ids)
    base = [loaded[id] for id in copy.message_ids]
    forks = _same_format(source).filter(session=copy.session).order_by("-id")
    candidates = (
        Candidate(each.pk, load_all(each), off_branch=load(each.messages.filter(position=None)))
        for each in [*forks, copy.conversation]
    )
    return WrittenCopy(copy.manifest, base, candidates)


def find_candidates(source: Source, incoming: Incoming) -> Iterator[Candidate]:
    """Yield the conversations that the chat may belong to, the likeliest first."""
    for id in dict.fromkeys(_candidate_ids(source, incoming)):
        yield _load_candidate(Conversation.objects.get(pk=id), source, incoming.transcript)


def _same_format(source: Source) -> QuerySet[Conversation]:
    return Conversation.objects.filter(owner_id=source.owner_id, format=source.format)


def _candidate_ids(source: Source, incoming: Incoming) -> Iterator[int]:
    """Yield conversation ids by one clue after another, the strongest first. Ids can repeat.

    `strangers.py` must know each of these clues.
    """
    messages = incoming.transcript.messages
    session = stored_session(incoming.transcript.session)
    prompts = [message for message in messages if message.is_prompt][:_FINGERPRINTS]
    mine = _same_format(source)
    first_rows = MessageRow.objects.filter(position=0).values_list("conversation_id", flat=True)

    # It begins at the same place in this source.
    yield from first_rows.filter(source=source, start=messages[0].start)

    # It has a cut with the chat's first marker.
    if markers := markers_in(messages):
        pruned = mine.filter(cuts__marker=markers[0]).order_by("-cuts__id")
        yield from pruned.values_list("id", flat=True)[: 4 * _CANDIDATES]

    # It has the same session.
    if session:
        yield from mine.filter(session=session).values_list("id", flat=True)[:_CANDIDATES]
    if session and not any(prompt.uid for prompt in prompts):
        # Equal words do not join two chats that their client tells apart.
        mine = mine.filter(Q(session="") | Q(session=session))

    # It begins at the same place in an earlier state of this file.
    if incoming.grown_from:
        yield from first_rows.filter(
            source__in=incoming.grown_from, start=messages[0].start, conversation__in=mine
        )

    # It shares prompts. With `conversation__in`, SQLite would walk through all the messages.
    alike = MessageRow.objects.filter(fingerprint__in=set(map(fingerprint, prompts)))
    # Most new chats share none, and this query costs far less than the ranking.
    if alike.exists():
        alike = alike.filter(Exists(mine.filter(pk=OuterRef("conversation"))))
        ranked = alike.values("conversation").annotate(shared=Count("fingerprint", distinct=True))
        for row in ranked.order_by("-shared", "-conversation_id")[:_CANDIDATES]:
            yield row["conversation"]

    # It was stored before its first prompt, and its first message has the same size.
    if not messages[0].is_prompt:
        unprompted = mine.filter(prompt_count=0, session="", parent_session="")
        same_size = first_rows.filter(conversation__in=unprompted, tokens=messages[0].tokens)
        yield from same_size.order_by("-id")[:_CANDIDATES]


def _load_candidate(
    conversation: Conversation, source: Source, transcript: Transcript
) -> Candidate:
    stored = load_all(conversation)
    session = stored_session(transcript.session)
    same_session = bool(session) and session == conversation.session
    rewound = load(rewound_rows(conversation)) if same_session else []
    candidate = Candidate(
        conversation.pk,
        stored,
        same_session=same_session,
        rewound=rewound,
        is_outdated=bool(rewound) and _is_later(transcript, stored[-1].source_id),
        cuts=plans_of(conversation.cuts.all(), stored) if is_pruned(transcript.messages) else (),
        is_from_longer_file=_is_continued_by(source, stored[0].source_id),
    )
    if not conversation.copies.exists():
        return candidate
    namesakes = Source.objects.filter(owner_id=source.owner_id, name=source.name)
    return replace(
        candidate,
        has_copies=True,
        off_branch=load(conversation.messages.filter(position=None)),
        namesakes=list(namesakes.values_list("id", flat=True)),
    )


def _is_later(transcript: Transcript, other_id: int | None) -> bool:
    """Return whether the chat says that it changed after it did in the other source."""
    if transcript.changed_at is None:
        return False
    other = stored_change_time(other_id, transcript.session)
    return other is not None and other < transcript.changed_at


def _is_continued_by(source: Source, other_id: int | None) -> bool:
    """Return whether the other source begins with this one's bytes, and has more."""
    if other_id is None or other_id == source.pk:
        return False
    longer = Source.objects.filter(pk=other_id, size__gt=source.size).first()
    return longer is not None and begins_with(longer, source)
