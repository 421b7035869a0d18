"""Search for an agent. Unlike a person's search, it searches history and graveyard separately."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from conversations import transcript
from conversations.cuts.injection import TAG
from conversations.graveyard.entries import contents
from conversations.index.index import messages_among, the_index
from conversations.index.query import Query, parse
from conversations.index.snippets import Snippet, snippet, speaker_of
from conversations.index.texts import searchable
from conversations.index.verbatim import Closeness
from conversations.models import Conversation, Cut, MessageRow, Span
from conversations.models.spans import OLD_WORK
from conversations.search.best import best_messages
from conversations.search.matches import blocks_by_match
from conversations.search.ranking import widened
from conversations.search.value_kinds import kinds_asked_for, values_in
from conversations.storage.messages import load_by_id
from conversations.transcript import Block, BlockKind, SpanKind

_WIDTH = 400
# Each round ranks again, without the messages that the round before could not show.
_ROUNDS = (10, 100, 1000)
_GRAVEYARD_HITS = 30
# Values are not in the index, so this many of the latest entries are read to find them.
_ENTRIES_READ = 100
# Clients pass a tool's answer on with a header before it, or inside a JSON string.
_OUR_ANSWER = re.compile(rf'{TAG} source=\\*"')
_OUR_CALL = re.compile(r"\bmcp_{1,2}aim_|^aim(?:__|[./])")

# The id of the entry that holds a block, by its message id and index.
EntryIds = dict[tuple[int, int], int]


@dataclass(frozen=True, slots=True)
class Excerpt:
    message: transcript.Message
    index: int
    snippet: Snippet
    # The id of the graveyard entry that holds it, if one does.
    entry: int | None = None
    closeness: Closeness = Closeness.SCATTERED

    @property
    def speaker(self) -> str:
        return speaker_of(self.message, self.message.blocks[self.index])


def is_echo(block: Block) -> bool:
    """Return whether the block is a call to A.I.M. or its answer, which only repeat history."""
    if block.kind is BlockKind.CALL:
        # Codex calls its tools from a script.
        return bool(_OUR_CALL.search(block.text if block.tool == "exec" else block.tool))
    return not block.typed and bool(_OUR_ANSWER.search(block.text))


def entries_in(conversations: QuerySet[Conversation]) -> QuerySet[Cut]:
    """Return the graveyard entries of these conversations."""
    cuts = Cut.objects.filter(conversation__in=conversations, restored_at=None)
    return cuts.select_related("span", "conversation__project")


def recall(conversations: QuerySet[Conversation], text: str, limit: int) -> list[Excerpt]:
    """Return excerpts of the best matching messages that are not quarantined."""
    scope = MessageRow.objects.filter(conversation__in=conversations, position__isnull=False)
    hits = _best(scope, parse(text), limit, quarantined=False)
    return _first_of_each_message(list(_with_solutions(hits)))[:limit]


def recall_entries(
    conversations: QuerySet[Conversation], question: str
) -> dict[Cut, list[Excerpt]]:
    """Return the graveyard entries that answer a question, with excerpts. The best come first."""
    cuts = entries_in(conversations)
    held = {block[0] for blocks in cuts.values_list("blocks", flat=True) for block in blocks}
    hits = _best(messages_among(held), parse(question), _GRAVEYARD_HITS, quarantined=True)
    entries = cuts.in_bulk({hit.entry for hit in hits})
    by_words: dict[Cut, list[Excerpt]] = {}
    for hit in hits:
        if hit.entry in entries:
            by_words.setdefault(entries[hit.entry], []).append(hit)
    by_values = {}
    if kinds := kinds_asked_for(question):
        # Old work is long and full of values, none of which anybody tried.
        dead_ends = cuts.exclude(span__kind__in=OLD_WORK)
        for cut in dict.fromkeys([*by_words, *dead_ends[:_ENTRIES_READ]]):
            found = [] if cut.span.kind in OLD_WORK else list(_values(cut, kinds))
            if found:
                by_values[cut] = found
    verbatim = {
        cut: exact
        for cut, excerpts in by_words.items()
        if (exact := [each for each in excerpts if each.closeness > Closeness.IN_ORDER])
    }
    ways = verbatim, by_values, by_words
    return {
        cut: _first_of_each_message([excerpt for way in ways for excerpt in way.get(cut, [])])
        for cut in verbatim | by_values | by_words
    }


def _with_solutions(hits: list[Excerpt]) -> Iterator[Excerpt]:
    """Yield the hits, and after a solved problem its solution, which seldom shares its words."""
    solved = Span.objects.believed().annotate(asked=Coalesce("problem", "first"))
    ids = [hit.message.id for hit in hits]
    eurekas = solved.filter(Q(problem__in=ids) | Q(first__in=ids), kind=SpanKind.EUREKA)
    entry_ids = _entries_by_block(eurekas.values_list("conversation", flat=True))
    solutions = {
        problem: blocks[-1]
        for problem, blocks in eurekas.values_list("asked", "solution")
        if blocks and tuple(blocks[-1]) not in entry_ids
    }
    messages = load_by_id(id for id, _ in solutions.values())
    for hit in hits:
        yield hit
        if hit.message.id in solutions:
            id, index = solutions[hit.message.id]
            shown = snippet(messages[id].blocks[index].text, [], _WIDTH)
            # It ranks as its problem does, to stay beside that.
            yield Excerpt(messages[id], index, shown, closeness=hit.closeness)


def _entries_by_block(conversations: Iterable[int]) -> EntryIds:
    cuts = Cut.objects.filter(conversation__in=set(conversations), restored_at=None)
    return {(b[0], b[1]): id for id, blocks in cuts.values_list("id", "blocks") for b in blocks}


def _best(
    scope: QuerySet[MessageRow], query: Query, limit: int, quarantined: bool
) -> list[Excerpt]:
    """Return the best excerpts, either from quarantined blocks or from all others."""
    if not query.terms:
        return []
    index = the_index()
    for extra in _ROUNDS:
        wider = widened(index, query, scope)
        messages = best_messages(index, wider, scope, limit + extra)
        ids = [message.id for message in messages]
        rows = MessageRow.objects.filter(pk__in=ids)
        entry_ids = _entries_by_block(rows.values_list("conversation", flat=True))
        found = _excerpts(messages, wider, entry_ids, quarantined)
        skipped = set(ids) - {excerpt.message.id for excerpt in found}
        # A skipped message has also raised its neighbours' scores, so rank again without it.
        if skipped.isdisjoint(ids[:limit]):
            break
        scope = scope.exclude(pk__in=skipped)
    return found[:limit]


def _excerpts(
    messages: list[transcript.Message], query: Query, entry_ids: EntryIds, quarantined: bool
) -> list[Excerpt]:
    """Return an excerpt of each message's best block. Skip messages that have none to show."""
    found = []
    for message, blocks in zip(messages, blocks_by_match(messages, query), strict=True):
        # A message can also rank with no match of its own, as the answer to one that has.
        for block in [block for block in blocks if block.matches] or blocks:
            entry = entry_ids.get((message.id or 0, block.index))
            if bool(entry) == quarantined and not is_echo(message.blocks[block.index]):
                shown = snippet(block.text, block.matches, _WIDTH)
                found.append(Excerpt(message, block.index, shown, entry, block.closeness))
                break
    return found


def _values(cut: Cut, kinds: Sequence[re.Pattern[str]]) -> Iterator[Excerpt]:
    """Yield each value in the entry once, looking at prose, then calls, then their output."""
    (passages,) = contents([(cut, cut.message_ids)])
    blocks = [
        (not is_prose, passage.message.blocks[index].kind is BlockKind.RESULT, passage, index, text)
        for passage in passages
        for index, text, is_prose in searchable(passage.message)
        if index not in passage.hidden and not is_echo(passage.message.blocks[index])
    ]
    seen: set[str] = set()
    for *_, passage, index, text in sorted(blocks, key=lambda block: block[:2]):
        new = [(a, b) for a, b in values_in(text, kinds) if text[a:b].casefold() not in seen]
        if new:
            shown = snippet(text, new, _WIDTH)
            seen.update(part.casefold() for part, is_match in shown.parts if is_match)
            yield Excerpt(passage.message, index, shown, cut.pk)


def _first_of_each_message(excerpts: list[Excerpt]) -> list[Excerpt]:
    """Keep only the first excerpt of each message."""
    first: dict[int | None, Excerpt] = {}
    for excerpt in excerpts:
        first.setdefault(excerpt.message.id, excerpt)
    return list(first.values())
