"""Search a person's messages, those in the graveyard included."""

from dataclasses import dataclass
from datetime import date
from typing import TypedDict, Unpack

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.urls import reverse

from conversations.index.index import the_index
from conversations.index.query import Query, parse
from conversations.index.snippets import Snippet, snippet, speaker_of
from conversations.index.verbatim import Closeness
from conversations.models import Conversation, Cut, MessageRow, Project
from conversations.search.best import best_messages
from conversations.search.links import link_to
from conversations.search.matches import blocks_by_match
from conversations.search.ranking import widened
from conversations.transcript import Message

HITS_IN_A_GROUP = 3
# Groups are made from this many hits at a time.
_GROUPED = 100


class Filters(TypedDict, total=False):
    """What narrows a search. A message without a time is dated by its conversation."""

    project: Project | None
    conversation: Conversation | None
    formats: list[str] | None
    since: date | None
    until: date | None


_LOOKUPS = {
    "project": "conversation__project",
    "conversation": "conversation",
    "formats": "conversation__format__in",
    "since": "when__date__gte",
    "until": "when__date__lte",
}


@dataclass(frozen=True, slots=True)
class Hit:
    message: MessageRow
    # The block that the snippet is from.
    index: int
    speaker: str
    snippet: Snippet
    closeness: Closeness
    # The graveyard entry that holds it, if one does.
    cut: Cut | None

    @property
    def url(self) -> str:
        if self.cut:
            page = self.cut.get_absolute_url()
        else:
            page = reverse("conversation", args=[self.message.conversation_id])
        return link_to(page, self.message.pk, self.index, self.snippet)


@dataclass(frozen=True, slots=True)
class Group:
    """The best hits in one conversation."""

    conversation: Conversation
    hits: list[Hit]


def search(owner: User, text: str, limit: int = 20, **filters: Unpack[Filters]) -> list[Hit]:
    """Return the best matches first."""
    query, index, scope = parse(text), the_index(), _scope(owner, filters)
    if not query.terms:
        return []
    query = widened(index, query, scope)
    return _hits(best_messages(index, query, scope, limit), query)


def search_by_conversation(
    owner: User, text: str, limit: int = 20, **filters: Unpack[Filters]
) -> list[Group]:
    """Return the best matches in each of `limit` conversations, ordered by their best one."""
    query, index, scope = parse(text), the_index(), _scope(owner, filters)
    if not query.terms:
        return []
    query = widened(index, query, scope)
    found: dict[int, list[Message]] = {}
    while len(found) < limit:
        # One conversation can have all of the best hits, so rank again without those that are in.
        best = best_messages(index, query, scope.exclude(conversation__in=list(found)), _GROUPED)
        rows = MessageRow.objects.filter(pk__in=[message.id for message in best])
        conversations = dict(rows.values_list("id", "conversation"))
        for message in best:
            if message.id in conversations:
                found.setdefault(conversations[message.id], []).append(message)
        if len(best) < _GROUPED:
            break
    groups = list(found.values())[:limit]
    hits: dict[Conversation, list[Hit]] = {}
    for hit in _hits([message for each in groups for message in each[:HITS_IN_A_GROUP]], query):
        hits.setdefault(hit.message.conversation, []).append(hit)
    return [Group(chat, each) for chat, each in hits.items()]


def _scope(owner: User, filters: Filters) -> QuerySet[MessageRow]:
    lookups = {_LOOKUPS[name]: value for name, value in filters.items() if value}
    dated = MessageRow.objects.alias(when=Coalesce("at", "estimated_at", "conversation__active_at"))
    return dated.filter(conversation__owner=owner, position__isnull=False, **lookups)


def _hits(messages: list[Message], query: Query) -> list[Hit]:
    """Return a hit for each message, with a snippet of its best block."""
    related = MessageRow.objects.select_related("conversation__project")
    rows = related.in_bulk([message.id for message in messages])
    cuts = Cut.objects.filter(
        conversation__in={row.conversation_id for row in rows.values()}, restored_at=None
    )
    held = cuts.values_list("id", "blocks")
    entry_ids = {(id, i): entry for entry, blocks in held for id, i, _ in blocks if id in rows}
    entries = Cut.objects.defer("blocks").in_bulk(entry_ids.values())
    hits = []
    for message, blocks in zip(messages, blocks_by_match(messages, query), strict=True):
        if blocks and message.id in rows:
            best = blocks[0]
            speaker = speaker_of(message, message.blocks[best.index])
            shown = snippet(best.text, best.matches)
            cut = entries.get(entry_ids.get((message.id, best.index)))
            hits.append(Hit(rows[message.id], best.index, speaker, shown, best.closeness, cut))
    return hits
