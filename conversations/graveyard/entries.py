"""Read graveyard entries without restoring them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import QuerySet

from conversations.cuts.marker import ref_of
from conversations.index.snippets import Snippet, snippet, speaker_of
from conversations.models import Conversation, Cut
from conversations.storage.messages import live_rows, load, load_by_id
from conversations.transcript import BlockKind, Passage

_BATCH = 25
# This many messages are loaded to find an entry's first words.
_OPENING = 8
# A mask's ref is stored nowhere, so the output in this many entries is read to find it.
_MASKING_ENTRIES_READ = 100


@dataclass(frozen=True, slots=True)
class Quote:
    speaker: str
    snippet: Snippet
    # The place in the entry that a search found.
    url: str = ""


@dataclass(frozen=True, slots=True)
class Entry:
    """A graveyard entry, with the passages to show for it."""

    cut: Cut
    quotes: list[Quote]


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


def opening_of(cuts: Iterable[Cut]) -> list[Entry]:
    """Return the entries, each with its first words: those of a prompt or a reply if it can."""
    cuts = list(cuts)
    entries = []
    for start in range(0, len(cuts), _BATCH):
        batch = cuts[start : start + _BATCH]
        loaded = contents([(cut, cut.message_ids[:_OPENING]) for cut in batch])
        for cut, passages in zip(batch, loaded, strict=True):
            said = [
                Quote(speaker_of(passage.message, block), snippet(block.typed or block.words, []))
                for passage in passages
                for block in passage.blocks
                if block.text
            ]
            prose = [quote for quote in said if quote.speaker in ("You", "Agent")]
            entries.append(Entry(cut, (prose or said)[:1]))
    return entries
