"""Read a Codex chat from all of its stored files, where reverts have spread it over several."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet

from conversations.formats import codex, title_of
from conversations.formats.codex.segments import join
from conversations.matching.match import content_of
from conversations.models import Conversation, Copy, Source
from conversations.storage.segments import fullest_versions, stored_document, stored_segment
from conversations.storage.sources import begins_with
from conversations.transcript import Transcript


@dataclass(frozen=True, slots=True)
class WholeChat:
    transcript: Transcript
    # Every stored version of each of its files.
    source_ids: list[int]


def whole_chat(source: Source, transcript: Transcript) -> WholeChat | None:
    """Join a file with the others of its chat. Return None if there are none."""
    if source.format != codex.FORMAT.name or not transcript.session:
        return None
    related = conversations_of(source.owner_id, transcript.session)
    stored = Source.objects.filter(conversations__in=related).exclude(pk=source.pk)
    others = list(stored.distinct().order_by("id"))
    if not others:
        return None
    segments = {each: stored_segment(each) for each in (*others, source)}
    own = [each for each, segment in segments.items() if segment.session == transcript.session]
    files = fullest_versions(own, segments)
    if len(files) < 2:
        return None
    whole = join({each.pk: stored_document(each) for each in files})
    # Our own export has the header of the chat's first file but other rows, so it may not fit.
    if not any(source == each or begins_with(each, source) for each in files):
        live = set(map(content_of, whole.messages))
        if not live.issuperset(map(content_of, transcript.messages)):
            return None
    whole.folder = whole.folder or transcript.folder
    if transcript.is_titled and not whole.title:
        whole.title = transcript.title
    whole.is_titled = bool(whole.title)
    whole.title = title_of(whole, source.name)
    return WholeChat(whole, [each.pk for each in own])


def conversations_of(owner_id: int, session: str) -> QuerySet[Conversation]:
    """Return the conversations that have this Codex session, or a copy with it."""
    mine = Conversation.objects.filter(owner_id=owner_id, format=codex.FORMAT.name)
    copied = Copy.objects.filter(session=session).values("conversation")
    return mine.filter(Q(session=session) | Q(pk__in=copied))
