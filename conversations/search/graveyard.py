"""Search inside graveyard entries, with the queries and the order of the main search."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from conversations.graveyard.entries import Entry, Quote, contents, opening_of
from conversations.index.index import messages_among, the_index
from conversations.index.query import Query, parse
from conversations.index.snippets import snippet, speaker_of
from conversations.models import Cut, MessageRow
from conversations.search.best import best_messages
from conversations.search.links import link_to
from conversations.search.matches import blocks_by_match, matches_in
from conversations.search.ranking import widened
from conversations.storage.messages import load_by_id
from conversations.transcript import BlockKind, Message, Role

_MOST_QUOTES = 5
# This many messages are ranked with care. The other matches follow by their score alone.
_RANKED = 50

# By message id and entry id, the indexes of the blocks that the entry holds.
Held = dict[int, dict[int, set[int]]]


@dataclass(frozen=True, slots=True)
class Match:
    """An entry that a search found, of which nothing is read yet."""

    entry: int
    # Its matching messages, best first. There are none if only its topic matches.
    message_ids: list[int]
    query: Query


def search_entries(cuts: QuerySet[Cut], text: str) -> list[Match]:
    """Return the entries that match, in the order of their best messages."""
    query, index = parse(text), the_index()
    if not query.terms:
        return []
    held: Held = {}
    topics = {}
    for entry, blocks, topic in cuts.values_list("id", "blocks", "span__topic"):
        topics[entry] = topic
        for id, block, _ in blocks:
            held.setdefault(id, {}).setdefault(entry, set()).add(block)
    scope = messages_among(held)
    query = widened(index, query, scope)
    best = (message.id or 0 for message in best_messages(index, query, scope, _RANKED))
    ids = dict.fromkeys([*best, *index.best(query.terms, scope, len(held))])
    outside = _matching_outside({id: held[id] for id in ids}, query)
    found: dict[int, list[int]] = {}
    for id in ids:
        for entry in held[id]:
            if (entry, id) not in outside:
                found.setdefault(entry, []).append(id)
    for entry in _matching_topics(topics, query):
        found.setdefault(entry, [])
    return [Match(entry, message_ids, query) for entry, message_ids in found.items()]


def _matching_outside(held: Held, query: Query) -> set[tuple[int, int]]:
    """Return each entry and message id where no block that the entry holds has a match."""
    rows = messages_among(held, as_scope=False).values_list("id", "call_ids")
    # Only a message of which a part stayed must be read. `call_ids` has an item for each block.
    partly_held = [
        (entry, id)
        for id, blocks in rows
        for entry, indexes in held[id].items()
        if len(indexes) < len(blocks)
    ]
    messages = load_by_id(id for _, id in partly_held)
    matching = {
        id: {block.index for block in blocks if block.matches}
        for id, blocks in zip(messages, blocks_by_match([*messages.values()], query), strict=True)
    }
    return {(entry, id) for entry, id in partly_held if matching[id].isdisjoint(held[id][entry])}


def _matching_topics(topics: dict[int, str], query: Query) -> list[int]:
    """Return the entries whose topic has every term. A person may have written it."""
    entries = list(topics)
    for term in query.terms:
        matches = matches_in([topics[entry] for entry in entries], [term])
        entries = [entry for entry, found in zip(entries, matches, strict=True) if found]
    return entries


def quote_matches(matches: Sequence[Match]) -> list[Entry]:
    """Read the best passages of each entry. They are shown in the order of the conversation."""
    related = Cut.objects.select_related("span", "conversation__project")
    cuts = related.in_bulk([match.entry for match in matches])
    matches = [match for match in matches if match.entry in cuts]
    messages = load_by_id(id for match in matches for id in match.message_ids[:_MOST_QUOTES])
    entries = []
    for match in matches:
        cut, best = cuts[match.entry], [messages[id] for id in match.message_ids[:_MOST_QUOTES]]
        quotes = _quotes(cut, best, match.query)
        entries.append(Entry(cut, quotes) if quotes else opening_of([cut])[0])
    return entries


def _quotes(cut: Cut, messages: list[Message], query: Query) -> list[Quote]:
    """Choose the blocks to show: the best, matching prose, what came of prompts, then others."""
    covered = cut.covered
    hits = [
        (message, block)
        for message, blocks in zip(messages, blocks_by_match(messages, query), strict=True)
        for block in blocks
        if (message.id, block.index) in covered and (block.matches or block is blocks[0])
    ]
    texts = {
        (message.id or 0, block.index): (message, block.text, block.matches)
        for message, block in hits
    }
    prose = [(message.id or 0, block.index) for message, block in hits if block.is_prose]
    prompts = [message.id for message, block in hits if message.blocks[block.index].typed]
    outcomes = {(m.id or 0, index): (m, text) for m, index, text in _outcomes(cut, prompts)}
    quotes = {}
    for key in list(dict.fromkeys([*list(texts)[:1], *prose, *outcomes, *texts]))[:_MOST_QUOTES]:
        message, text, extents = texts.get(key) or (*outcomes[key], [])
        shown = snippet(text, extents)
        url = link_to(cut.get_absolute_url(), *key, shown)
        quotes[key] = Quote(speaker_of(message, message.blocks[key[1]]), shown, url)
    return [quotes[id, index] for id, index, _ in cut.blocks if (id, index) in quotes]


def _outcomes(cut: Cut, prompts: list[int | None]) -> list[tuple[Message, int, str]]:
    """Return the last edit and the last text in the answer to each prompt, with their indexes.

    Someone who searches for what they asked wants to see what came of it.
    """
    if not prompts:
        return []
    turns = dict(MessageRow.objects.filter(pk__in=prompts).values_list("id", "turn"))
    answering = MessageRow.objects.filter(conversation=cut.conversation_id, role=Role.ASSISTANT)
    found = []
    for turn in (turns[id] for id in prompts if id):
        answer = set(answering.filter(turn=turn + 1).values_list("id", flat=True))
        (passages,) = contents([(cut, [id for id in cut.message_ids if id in answer])])
        blocks = [
            (passage.message, index, block)
            for passage in passages
            for index, block in enumerate(passage.message.blocks)
            if index not in passage.hidden and block.text
        ]
        found += [(m, i, b.edits[-1].new or b.text) for m, i, b in blocks if b.edits][-1:]
        found += [(m, i, b.words) for m, i, b in blocks if b.kind is BlockKind.TEXT][-1:]
    return found
