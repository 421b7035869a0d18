"""Search a person's messages, those in the graveyard included."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from conversations.index.index import the_index
from conversations.index.query import Query, parse
from conversations.index.snippets import Snippet, snippet, speaker_of
from conversations.index.texts import index_messages, searchable
from conversations.models import Conversation, Cut, MessageRow, Project
from conversations.search.matches import matches_in
from conversations.search.ranking import ranked, widened
from conversations.storage.messages import load


@dataclass(frozen=True, slots=True)
class Hit:
    message: MessageRow
    speaker: str
    snippet: Snippet
    # The graveyard entry that holds it, if one does.
    cut: Cut | None

    @property
    def url(self) -> str:
        if self.cut:
            return f"{self.cut.get_absolute_url()}?at={self.message.pk}#m{self.message.pk}"
        return self.message.get_absolute_url()


def search(
    owner: User,
    text: str,
    limit: int = 20,
    *,
    project: Project | None = None,
    formats: list[str] | None = None,
    since: date | None = None,
    until: date | None = None,
) -> list[Hit]:
    """Return the best matches first. A message without a time is dated by its conversation."""
    query = parse(text)
    index = the_index()
    if not query.terms:
        return []
    filters: dict[str, Any] = {
        "conversation__project": project,
        "conversation__format__in": formats,
        "when__date__gte": since,
        "when__date__lte": until,
    }
    scope: QuerySet[MessageRow] = MessageRow.objects.alias(
        when=Coalesce("at", "estimated_at", "conversation__active_at")
    ).filter(
        conversation__owner=owner,
        position__isnull=False,
        **{lookup: value for lookup, value in filters.items() if value},
    )
    query = widened(index, query, scope)
    ids = ranked(index, query, scope, limit)
    rows = MessageRow.objects.select_related("conversation__project").in_bulk(ids)
    return _hits([rows[id] for id in ids], query)


def _hits(rows: list[MessageRow], query: Query) -> list[Hit]:
    """Return a hit for each message, with a snippet of its best block."""
    messages = load(rows)
    blocks = [list(searchable(message)) for message in messages]
    found = iter(matches_in([text for each in blocks for _, text, _ in each], query.terms))
    cuts = Cut.objects.filter(
        conversation__in={row.conversation_id for row in rows}, restored_at=None
    )
    cut_by_block = {block: cut for cut in cuts for block in cut.covered}
    hits = []
    for row, message, candidates in zip(rows, messages, blocks, strict=True):
        options = [(*candidate, next(found)) for candidate in candidates]
        if options:
            index, text, _, matches = max(options, key=_block_rank)
            speaker = speaker_of(message, message.blocks[index])
            hits.append(
                Hit(row, speaker, snippet(text, matches), cut_by_block.get((row.pk, index)))
            )
    return hits


def _block_rank(option: tuple[int, str, bool, list[tuple[int, int]]]) -> tuple[int, bool, int]:
    """Rank a block: most distinct matches first, then prose, then the later block."""
    index, text, is_prose, matches = option
    return len({text[start:end].casefold() for start, end in matches}), is_prose, index


def rebuild_index() -> None:
    with transaction.atomic():
        the_index().clear()
        for conversation in Conversation.objects.all():
            index_messages(load(conversation.messages.order_by("id")))
