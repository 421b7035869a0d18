"""Say in a few words what a stage made."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from pipeline.distil.deltas import Batch, Delta, Op, is_established

NEW, REPLACEMENT, REMOVAL, CANDIDATE, REPEAT = _NOUNS = (
    "new fact",
    "replacement",
    "removal",
    "candidate",
    "repeat",
)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(counts: Mapping[str, int]) -> str:
    """Return counts of changes as a phrase, such as "2 new facts and 1 removal"."""
    parts = [counted(counts[noun], noun) for noun in _NOUNS if counts.get(noun)]
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def contents(batches: Sequence[Batch]) -> str:
    """Return what the batches hold: their changes, or else the work that was done."""
    chats = {each.conversation for batch in batches for each in batch.achievements}
    changes = listed(Counter(_noun(delta) for batch in batches for delta in batch.deltas))
    return changes or f"the work of {counted(len(chats), 'chat')}"


def headline(deltas: Iterable[Delta]) -> Delta | None:
    """Return the statement that tells most: a sure one, before that a replacement, the latest."""
    stated = (delta for delta in deltas if delta.op is not Op.REMOVE)
    ranks = {REPLACEMENT: 2, NEW: 1}
    return max(stated, key=lambda delta: (ranks.get(_noun(delta), 0), delta.moment), default=None)


def _noun(delta: Delta) -> str:
    if delta.op is Op.REMOVE:
        return REMOVAL
    if delta.op is Op.ADD and delta.against:
        return REPEAT
    if not is_established(delta.sayings):
        return CANDIDATE
    return REPLACEMENT if delta.op is Op.CONTRADICT else NEW
