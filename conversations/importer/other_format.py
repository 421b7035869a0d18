"""Continue a conversation that was stored from another format.

Cursor writes one chat in several formats, under one id. And a file that has grown can be
recognised as a more specific format than before, above all after an upgrade.
"""

from collections.abc import Iterator
from dataclasses import replace

from django.db.models import Q

from conversations.formats import formats_sharing_ids, rank_of
from conversations.formats.document import open_document
from conversations.importer.dates import save_dates
from conversations.importer.decide import Candidate, Decision, Incoming, Kinship
from conversations.importer.read import Chat
from conversations.index.texts import reindex
from conversations.matching.match import fingerprint, words_typed
from conversations.matching.other_format import Merger
from conversations.models import Conversation, Source
from conversations.storage.messages import load, load_all, save_branch
from conversations.storage.rewinds import named_by, rewound_rows
from conversations.storage.tombstones import stored_session
from conversations.transcript import Finder, Message, Transcript


def decide_across_formats(source: Source, incoming: Incoming) -> tuple[Decision, Transcript] | None:
    """Return the decision and the transcript to save it with, or None if one format is involved.

    The conversation's format, and the rows of the prompts that change theirs, are saved here.
    """
    conversation = _conversation_of(source, incoming)
    if conversation is None:
        return None
    stored, transcript = load_all(conversation), incoming.transcript
    read_from = {message.source_id for message in stored}
    formats = dict(Source.objects.filter(pk__in=read_from).values_list("id", "format"))
    if set(formats.values()) == {source.format}:
        return None

    # What the judge found was paid for.
    spans = (s for s in conversation.spans.all() if s.is_decided or s.found_by == Finder.JUDGE)
    merger = Merger(
        {id: rank_of(format) - rank_of(source.format) for id, format in formats.items()},
        named_by(spans),
        has_grown=read_from <= set(incoming.grown_from),
        written_at=transcript.written_at,
    )
    is_poorer = rank_of(source.format) < rank_of(conversation.format)
    own = _before_rewind(conversation, stored, transcript) if is_poorer else transcript.messages
    merged = merger.merge(stored, own)
    if merged.rewound and stored_session(transcript.session) != conversation.session:
        return None  # without an id, another continuation is another chat

    formats[source.pk] = source.format
    best = max((formats[message.source_id or 0] for message in merged.messages), key=rank_of)
    Conversation.objects.filter(pk=conversation.pk).update(format=best)
    candidate = Candidate(conversation.pk, _reformat(conversation, stored, merged.reformatted))
    decision = Decision(Kinship.RE_EXPORTED, merged.messages, transcript.messages, candidate)
    # The turns that only changed their format were not rewound.
    return decision, replace(
        transcript,
        rewound=[*transcript.rewound, *merged.rewound],
        forgets_rewinds=False,
        is_titled=transcript.is_titled and not is_poorer,
    )


def former_readings(chat: Chat) -> Iterator[Transcript]:
    """Yield the chat as an earlier version read it, if that was as another format."""
    if former := chat.format.formerly:
        with open_document(chat.stream, chat.path) as document:
            yield from (each for each in former.read(document) if each.messages)


def _reformat(
    conversation: Conversation, stored: list[Message], prompts: list[Message]
) -> list[Message]:
    """Point the rows of these prompts at their new source, and return the stored messages."""
    if not prompts:
        return stored
    by_id = {prompt.id: prompt for prompt in prompts}
    for old in stored:
        if new := by_id.get(old.id):
            reindex(old, new)
            new.estimated_at = None if new.at else new.estimated_at
            conversation.messages.filter(pk=old.id or 0).update(fingerprint=fingerprint(new))
    stored = [by_id.get(message.id, message) for message in stored]
    save_branch(conversation, stored)
    save_dates(conversation, prompts)
    return stored


def _conversation_of(source: Source, incoming: Incoming) -> Conversation | None:
    """Return the conversation with this chat's id or file, if it has a source in another format."""
    formats = formats_sharing_ids(source.format)
    session = stored_session(incoming.transcript.session)
    links = Conversation.sources.through.objects
    clues = Q()
    if incoming.grown_from:
        clues |= Q(pk__in=links.filter(source__in=incoming.grown_from).values("conversation"))
    if session and len(formats) > 1:
        clues |= Q(owner=source.owner_id, session=session, format__in=formats)
    found = Conversation.objects.filter(clues) if clues else ()
    best = max(found, key=lambda each: (rank_of(each.format), each.pk), default=None)
    return best if best and best.sources.exclude(format=source.format).exists() else None


def _before_rewind(
    conversation: Conversation, stored: list[Message], transcript: Transcript
) -> list[Message]:
    """Return a file's messages without the last turns, if another file has rewound those."""
    rewound = {words_typed(m) for m in load(rewound_rows(conversation).exclude(fingerprint=None))}
    rewound -= {words_typed(message) for message in stored if message.is_prompt}
    end = len(transcript.messages)
    for position, message in reversed(list(enumerate(transcript.messages))):
        if message.is_prompt:
            if words_typed(message) not in rewound:
                break
            end = position
    return transcript.messages[:end]
