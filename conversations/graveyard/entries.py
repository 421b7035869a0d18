"""Read and search graveyard entries without restoring them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from django.contrib.auth.models import User
from django.db.models import QuerySet

from conversations.cuts.marker import ref_of
from conversations.index.snippets import MOST_MATCHES, Snippet, lower_case, snippet, speaker_of
from conversations.models import Conversation, Cut
from conversations.storage.messages import live_rows, load, load_by_id
from conversations.transcript import Block, BlockKind, Passage

_MOST_SNIPPETS = 5
_BATCH = 25
# Without a query, an entry shows its first words. This many messages are loaded to find them.
_OPENING = 8
# A mask's ref is stored nowhere, so the output in this many entries is read to find it.
_MASKING_ENTRIES_READ = 100


@dataclass(frozen=True, slots=True)
class Entry:
    """A graveyard entry that a search found, with the snippets to show for it."""

    cut: Cut
    # Pairs of a speaker and a snippet.
    snippets: list[tuple[str, Snippet]]


def graveyard(owner: User) -> QuerySet[Cut]:
    """Return the person's cuts that have not been restored."""
    cuts = Cut.objects.filter(conversation__owner=owner, restored_at=None)
    return cuts.select_related("span", "conversation__project")


def contents(wanted: Sequence[tuple[Cut, Sequence[int]]]) -> list[list[Passage]]:
    """For each cut and list of message ids, load those messages with only the cut's blocks."""
    messages = load_by_id(id for _, ids in wanted for id in ids)
    found = []
    for cut, ids in wanted:
        covered = cut.covered
        outside = {
            id: {i for i in range(len(messages[id].blocks)) if (id, i) not in covered} for id in ids
        }
        found.append([Passage(messages[id], frozenset(outside[id])) for id in ids])
    return found


def find_by_ref(owner: User, ref: str, likely: Conversation | None) -> tuple[Cut, str] | None:
    """Return the entry whose marker or mask has this ref and, for a mask, the output.

    The `likely` conversation is searched first. Restored entries count, as a running chat may
    still show their markers.
    """
    cuts = Cut.objects.filter(conversation__owner=owner)
    cuts = cuts.select_related("span", "conversation__project")
    for scope in (cuts.filter(conversation=likely), cuts.exclude(conversation=likely)):
        if cut := scope.filter(marker__contains=f": ref {ref}.").first():
            return cut, ""
        for cut in scope.filter(masks=True)[:_MASKING_ENTRIES_READ]:
            (passages,) = contents([(cut, cut.message_ids)])
            for block in (block for passage in passages for block in passage.blocks):
                if ref_of(block.text) == ref:
                    return cut, block.text
    return None


def with_calls(cut: Cut, results: Sequence[Passage]) -> list[Passage]:
    """Return masked tool results with their calls. A call was not cut, but explains its output."""
    results_by_id = {passage.message.id: passage for passage in results}
    rows = live_rows(cut.conversation)
    last = rows.filter(pk__in=results_by_id).values_list("position", flat=True).last()
    waiting: set[str] = set()
    callers: dict[int | None, set[str]] = {}
    earlier = rows.filter(position__lte=last or 0).reverse().values_list("id", "role", "call_ids")
    unseen = set(results_by_id)
    for id, role, call_ids in earlier.iterator():
        if id in results_by_id:
            unseen.remove(id)
            waiting.update(block.call_id for block in results_by_id[id].blocks if block.call_id)
        made = waiting.intersection(call_ids)
        if role == "assistant" and made:
            callers[id] = made
            waiting -= made
        if not (unseen or waiting):
            break
    passages = []
    for message in load(rows.filter(pk__in=[*results_by_id, *callers])):
        everything = frozenset(range(len(message.blocks)))
        hidden = results_by_id[message.id].hidden if message.id in results_by_id else everything
        calls = {
            index
            for index, block in enumerate(message.blocks)
            if block.kind is BlockKind.CALL and block.call_id in callers.get(message.id, ())
        }
        passages.append(Passage(message, hidden - calls))
    # Results that a rewind took off the live branch are returned without their calls.
    return passages + [passage for id, passage in results_by_id.items() if id in unseen]


def find_entries(cuts: Iterable[Cut], query: str = "") -> Iterator[Entry]:
    """Yield the entries that contain every word of the query.

    Case is ignored, and a word also matches inside a longer one.
    """
    words = [word.strip("\"'?,“”") or word for word in query.split()]
    patterns = [re.compile(re.escape(lower_case(word))) for word in words]
    cuts = list(cuts)
    for start in range(0, len(cuts), _BATCH):
        batch = cuts[start : start + _BATCH]
        wanted = [(cut, cut.message_ids[: None if words else _OPENING]) for cut in batch]
        for cut, passages in zip(batch, contents(wanted), strict=True):
            said = [
                (speaker_of(passage.message, block), block)
                for passage in passages
                for block in passage.blocks
                if block.text
            ]
            texts = [lower_case(block.text) for _, block in said]
            searched = [lower_case(cut.span.topic), *texts]
            if all(any(map(pattern.search, searched)) for pattern in patterns):
                hits = [i for i, text in enumerate(texts) if any(p.search(text) for p in patterns)]
                yield Entry(cut, _snippets(said, hits, patterns))


def _snippets(
    said: list[tuple[str, Block]], hits: list[int], patterns: list[re.Pattern[str]]
) -> list[tuple[str, Snippet]]:
    """Choose the blocks to show for an entry: matching prose, then outcomes, then other hits."""
    # Someone who searches for what they asked wants to see what came of it.
    outcomes = [index for hit in hits if said[hit][1].typed for index in _outcome(said, hit)]
    prose = [i for i, (speaker, _) in enumerate(said) if speaker in ("You", "Agent")]
    prose_hits = [index for index in hits if index in prose]
    ranked = list(dict.fromkeys([*prose_hits, *outcomes, *hits]))
    if not ranked and said:
        ranked = prose[:1] or [0]
    shown = []
    for index in sorted(ranked[:_MOST_SNIPPETS]):
        speaker, block = said[index]
        text = block.typed or block.text
        if index not in hits and block.edits and block.edits[-1].new:
            text = block.edits[-1].new
        lower = lower_case(text)
        found = (islice(pattern.finditer(lower), MOST_MATCHES) for pattern in patterns)
        matches = sorted(match.span() for each in found for match in each)
        shown.append((speaker, snippet(text, matches)))
    return shown


def _outcome(said: list[tuple[str, Block]], prompt: int) -> list[int]:
    """Return the indexes of the last edit and the last text in the answer to a prompt."""
    end = next((i for i in range(prompt + 1, len(said)) if said[i][1].typed), len(said))
    answer = range(prompt + 1, end)
    edits = [index for index in answer if said[index][1].edits]
    replies = [index for index in answer if said[index][0] == "Agent"]
    return edits[-1:] + replies[-1:]
