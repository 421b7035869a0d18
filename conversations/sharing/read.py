"""Read and search a shared conversation. Every message is redacted as soon as it is loaded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import log
from operator import add, or_
from typing import Any

from django.db.models import Case, Count, Q, QuerySet, Value, When
from django.urls import reverse

from conversations import transcript
from conversations.cuts.plan import passage_of
from conversations.index.query import MOST_TERMS, UNSPACED, QueryTerm, parse
from conversations.index.snippets import Snippet, snippet, speaker_of
from conversations.index.verbatim import Closeness
from conversations.models import Conversation, Cut, MessageRow, SharedBlock
from conversations.redaction.messages import words_of
from conversations.search.for_agents import is_echo
from conversations.search.links import link_to
from conversations.search.matches import verbatim_of
from conversations.sharing.share import as_shared, shared_entries
from conversations.storage.messages import live_rows, load
from conversations.storage.shares import load_redacted, refresh_shares
from conversations.transcript import Passage

_ENDING = re.compile(r"(?<=[a-z]{4})(?:ing|ed|es|s)$")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_MOST_CANDIDATES = 5000
# Of the blocks with the query's words in order, this many more are read for a verbatim match.
_MORE_READ = 20
# Redaction takes about a second a megabyte, so a search does not repeat it for a longer record.
_LONGEST_REDACTED = 100_000
_NEARBY = 400


class SharedView:
    """A shared conversation as teammates see it: redacted, and with its cuts applied."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.cuts = list(shared_entries(Conversation.objects.filter(pk=conversation.pk)))
        as_shared([conversation], self.cuts)
        self._hidden: dict[int, set[int]] = {}
        self._masked: dict[int, set[int]] = {}
        self.markers: dict[int | None, list[Cut]] = {}
        for cut in reversed(self.cuts):
            self.markers.setdefault(cut.marker_before_id, []).append(cut)
            covered = self._masked if cut.masks else self._hidden
            for id, index in cut.covered:
                covered.setdefault(id, set()).add(index)

    def shown_ids(self) -> list[int]:
        """Return the ids of the live messages that are not wholly cut, or that carry a marker."""
        return [
            id
            for id, blocks in live_rows(self.conversation).values_list("id", "call_ids")
            if id in self.markers or len(self._hidden.get(id, ())) < len(blocks)
        ]

    def passages(self, ids: Sequence[int] | None = None) -> list[Passage]:
        """Load these messages, or all live ones, redacted and with the cuts applied."""
        rows = live_rows(self.conversation)
        found = []
        for message in load_redacted(rows if ids is None else rows.filter(pk__in=ids)):
            id = message.id or 0
            passage = passage_of(message, self._hidden.get(id, set()), self._masked.get(id, set()))
            # Do not show the stored marker: its topic and file names are not redacted.
            notes = [
                f"[Quarantined as entry {cut.pk}: {cut.span.topic}.]"
                for cut in self.markers.get(id, ())
            ]
            found.append(replace(passage, markers=tuple(notes)))
        return found


def is_readable(message: MessageRow) -> bool:
    """Return whether teammates may read a message.

    They may read a live message, or an earlier form of one that is in the graveyard, but never a
    message that was rewound.
    """
    if message.rewound_at is not None:
        return False
    cuts = message.conversation.cuts.filter(restored_at=None)
    return message.position is not None or any(message.pk in cut.message_ids for cut in cuts)


def entry_contents(cut: Cut, ids: Sequence[int]) -> list[Passage]:
    """Load these messages of a graveyard entry, redacted, with only the entry's blocks."""
    rows = MessageRow.objects.in_bulk(ids)
    covered = cut.covered
    passages = []
    for message in load_redacted(rows[id] for id in ids if rows[id].rewound_at is None):
        outside = (i for i in range(len(message.blocks)) if (message.id, i) not in covered)
        passages.append(Passage(message, frozenset(outside)))
    return passages


@dataclass(frozen=True, slots=True)
class SharedHit:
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
            page = reverse("shared_entry", args=[self.cut.pk])
        else:
            page = reverse("shared_conversation", args=[self.message.conversation_id])
        return link_to(page, self.message.pk, self.index, self.snippet)


def search_shared(
    conversations: QuerySet[Conversation], text: str, limit: int, quarantined: bool | None = None
) -> list[SharedHit]:
    """Search shared conversations, and return the best block of each matching message.

    `quarantined` keeps only the blocks in the graveyard if True, and only the others if False.
    """
    query = parse(text)
    terms = [term for term in query.terms if words_of(term.text)]
    if not terms or not conversations.exists():
        return []
    refresh_shares(conversations)
    phrase = query.phrase if len(words_of(query.phrase.text)) > 1 else None
    ranked = list(_ranked(conversations, terms, phrase)[:_MOST_CANDIDATES])
    cuts = shared_entries(conversations.filter(pk__in={id for id, *_ in ranked}))
    cut_by_block = {block: cut for cut in cuts for block in cut.covered}
    best: dict[int, int] = {}
    for _, id, index, is_in_order in ranked:
        wanted = limit + _MORE_READ if is_in_order else limit
        if len(best) < wanted and quarantined in (None, (id, index) in cut_by_block):
            best.setdefault(id, index)
    related = MessageRow.objects.select_related("conversation__project", "conversation__owner")
    by_id = related.in_bulk(best)
    rows = [by_id[id] for id in best]
    hits = []
    verbatim = verbatim_of(query)
    short = [row for row in rows if row.end - row.start <= _LONGEST_REDACTED]
    redacted = dict(zip(short, load_redacted(short), strict=True))
    for row in rows:
        index = best[row.pk]
        message = redacted.get(row) or _in_stored_words(row, index, terms, phrase)
        block = message.blocks[index]
        said = block.typed or block.words
        if said and not is_echo(block):
            speaker = row.conversation.owner.username if block.typed else speaker_of(message, block)
            closeness, matches = verbatim.find(said)
            if not matches and phrase and (matches := _matches(said, [phrase])):
                closeness = Closeness.IN_ORDER
            shown = snippet(said, matches or _matches(said, terms))
            cut = cut_by_block.get((row.pk, index))
            hits.append(SharedHit(row, index, speaker, shown, closeness, cut))
    as_shared([row.conversation for row in rows], {hit.cut for hit in hits if hit.cut})
    return sorted(hits, key=lambda hit: -hit.closeness)[:limit]


def _in_stored_words(
    row: MessageRow, index: int, terms: list[QueryTerm], phrase: QueryTerm | None
) -> transcript.Message:
    """Return a stand-in for a long message, built from the stored redacted words near a match.

    It has no text if the block only echoes what A.I.M. itself gave the agent.
    """
    (message,) = load([row])
    block = message.blocks[index]
    said = ""
    if not is_echo(block):
        stored = SharedBlock.objects.filter(message=row, index=index)
        words = stored.values_list("words", flat=True).first() or ""
        at = words.find(_sought(phrase)) if phrase else -1
        if at < 0:
            # The term that turns up last is likely the rarest.
            at = max(words.find(_sought(term)) for term in terms)
        said = words[max(0, at - _NEARBY) : at + _NEARBY]
    bare = transcript.Block(block.kind, said, typed=said if block.typed else "")
    return transcript.Message(message.role, [bare] * len(message.blocks))


def _words(term: QueryTerm) -> list[str]:
    """Return a term's words. Unless the term was quoted, the last is cut down to a prefix."""
    *first, last = words_of(term.text)
    return [*first, last if term.required else _ENDING.sub("", last)]


def _sought(term: QueryTerm) -> str:
    """Return what a block's stored words must contain."""
    words = " ".join(_words(term))
    if _UNSPACED.search(words):
        return words
    is_whole_word = term.required or len(words) < 3
    return f" {words} " if is_whole_word else f" {words}"


def _has(term: QueryTerm) -> Q:
    return Q(words__contains=_sought(term))


def _ranked(
    conversations: QuerySet[Conversation], terms: list[QueryTerm], phrase: QueryTerm | None
) -> QuerySet[Any, Any]:
    """Return matching blocks as (conversation, message, index, whether it has the phrase).

    Those with the phrase come first. Then rare words count for more than common ones, and prose for
    more than tool output.
    """
    blocks = SharedBlock.objects.filter(
        share__conversation__in=conversations, message__position__isnull=False
    )
    # SQLite limits the length of a sum. Drop quoted terms first, since every hit has those.
    scored = sorted(terms, key=lambda term: term.required)[:MOST_TERMS]
    tests = list(map(_has, scored))
    counts = blocks.aggregate(
        every=Count("id"), **{f"n{n}": Count("id", filter=has) for n, has in enumerate(tests)}
    )
    weights = [log(2 + counts["every"] / (1 + counts[f"n{n}"])) for n in range(len(tests))]
    parts: list[Any] = [
        Case(When(has, then=weight), default=0.0)
        for has, weight in zip(tests, weights, strict=True)
    ]
    score = reduce(add, parts) * Case(When(is_prose=True, then=1.5), default=1.0)
    found = blocks.filter(reduce(or_, tests), *(_has(term) for term in terms if term.required))
    in_order = Case(When(_has(phrase), then=1), default=0) if phrase else Value(0)
    ordered = found.annotate(in_order=in_order).order_by(
        "-in_order", score.desc(), "-message", "index"
    )
    return ordered.values_list("share", "message", "index", "in_order")


def _matches(text: str, terms: list[QueryTerm]) -> list[tuple[int, int]]:
    """Return the start and end of each place in the text where a term matches."""
    phrases = (r"[\W_]+".join(map(re.escape, _words(term))) for term in terms)
    pattern = re.compile(f"(?<![a-z0-9])(?:{'|'.join(phrases)})[a-z]*", re.I)
    return [found.span() for found in pattern.finditer(text)]
