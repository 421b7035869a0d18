"""Merge a stored conversation with the same chat in another format.

The two have no message in common, only the words of their prompts and answers. Each turn is taken
from the better format. A turn on which a decision rests stays as it is stored, so no cut moves.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, pairwise

from conversations.matching.answers import Turn, prose_of
from conversations.matching.match import (
    adopt_ids,
    align,
    ends_earlier,
    merge_turn,
    size_of,
    turns,
    words_typed,
)
from conversations.transcript import BlockKind, Message

# So many letters of an answer tell it from others.
_TELLING = 80
# The indexes of each stored and incoming turn that are the same.
Shared = list[tuple[int, int]]


@dataclass(slots=True)
class Merged:
    # The live branch. A message that is already stored carries its id.
    messages: list[Message]
    # The stored messages that an edited prompt replaced. `rewound_at` counts the file's messages.
    rewound: list[Message] = field(default_factory=list)
    # The prompts that took over the id of their version in another format.
    reformatted: list[Message] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Merger:
    # By source id: above 0 if its format is better than the incoming one, and 0 if it is the same.
    ranks: Mapping[int | None, int]
    # The ids of the messages on which a decision rests.
    decided: Set[int | None]
    # The incoming file begins with all that the stored messages were read from.
    has_grown: bool
    written_at: datetime | None

    def merge(self, stored: Sequence[Message], incoming: Sequence[Message]) -> Merged:
        old, new = turns(stored), turns([replace(message) for message in incoming])
        shared = _shared_turns(old, new)
        self._date(old, new, shared)
        merged = self._merge_turns(old, new, shared)
        # Memory cites prompts, so one that only changes its format keeps its id.
        ids, taken = {message.id for message in merged.messages}, set(map(id, merged.messages))
        for was, now in ((old[i][0], new[j][0]) for i, j in shared[1:]):
            is_replaced = id(now) in taken and now.id is None and was.id not in ids
            if is_replaced and words_typed(was) == words_typed(now):
                now.id = was.id
                merged.reformatted.append(now)
        return merged

    def _merge_turns(self, old: list[Turn], new: list[Turn], shared: Shared) -> Merged:
        first = _joined(old)[0]
        messages: list[Message] = []
        for (i, j), (next_i, next_j) in pairwise(shared):
            before = _joined(old[i:next_i])
            # A poorer file can begin with turns that the better one has taken back.
            if before or self.ranks[first.source_id] <= 0:
                messages += self._finished(before, _joined(new[j:next_j]))
        i, j = shared[-1]
        if self.has_grown:
            return Merged([*messages, *self._latest(_joined(old[i:]), _joined(new[j:]))])

        messages += self._latest(old[i], new[j])
        old_end, new_end = _joined(old[i + 1 :]), _joined(new[j + 1 :])
        if not new_end or (old_end and not self._replaces(old_end, new_end)):
            return Merged(messages + old_end)
        place = len(_joined(new[: j + 1]))
        return Merged(messages + new_end, [replace(m, rewound_at=place) for m in old_end])

    def _date(self, old: list[Turn], new: list[Turn], shared: Shared) -> None:
        """Let a turn keep its date when it changes its format, and date the added ones."""
        for i, j in shared:
            if old[i] and new[j]:
                new[j][0].estimated_at = old[i][0].date
        dates = filter(None, (self.written_at, *(message.date for message in old[-1])))
        latest = max(dates, default=None)
        for turn in new[shared[-1][1] + 1 :]:
            turn[0].estimated_at = latest

    def _finished(self, old: Turn, new: Turn) -> Turn:
        """Choose between two versions of what lies before a prompt that both have."""
        if self._is_same_format(old):
            return merge_turn(old, new, is_last=False, is_text=False)
        lacks_beginning = _has_prompt(old) and not _has_prompt(new)
        if self._staying(old) or (lacks_beginning and not self.has_grown):
            return old
        return self._with_ids(old, new)

    def _latest(self, old: Turn, new: Turn) -> Turn:
        """Merge two versions of a turn, of which either may have got further."""
        if self._is_same_format(old):
            return merge_turn(old, new, is_last=True, is_text=False)
        if kept := self._staying(old):
            had = old[len(kept) :]
            if self.has_grown:
                rest: Turn = [message for message in new if message.start >= kept[-1].end]
            else:
                rest = max(_beyond(kept, new), had, key=size_of)
            return [*kept, *self._with_ids(had, rest)]
        ids = {message.id for message in self._with_ids(old, new)}
        return new if self.has_grown else [*new, *(m for m in _beyond(new, old) if m.id not in ids)]

    def _replaces(self, old: Turn, new: Turn) -> bool:
        """Return whether the incoming of two different endings is the chat's present one."""
        if any(self.ranks[message.source_id] > 0 for message in old):
            return ends_earlier(old, new)
        return not ends_earlier(new, old)

    def _is_same_format(self, old: Turn) -> bool:
        return not any(self.ranks[message.source_id] for message in old)

    def _staying(self, old: Turn) -> Turn:
        """Return the beginning of a stored turn that the incoming format may not replace."""
        is_decided = any(message.id in self.decided for message in old)
        ranks = enumerate((self.ranks[message.source_id] for message in old), 1)
        return old[: max((n for n, rank in ranks if rank > 0 or (rank and is_decided)), default=0)]

    def _with_ids(self, old: Turn, new: Turn) -> Turn:
        adopt_ids([message for message in old if not self.ranks[message.source_id]], new)
        return new


def _shared_turns(old: list[Turn], new: list[Turn]) -> Shared:
    """Return the indexes of the turns that both have, beginning with what precedes any prompt."""
    pairs, _ = align(old, new, words_typed)
    shared = [(i, j) for i, j in pairs if i is not None and j is not None]
    # Formats can spell a prompt differently, as where it mentions a file.
    i, j = shared[-1]
    while i + 1 < len(old) and j + 1 < len(new) and _same_answer(old[i + 1], new[j + 1]):
        i, j = i + 1, j + 1
        shared.append((i, j))
    return shared


def _same_answer(one: Turn, other: Turn) -> bool:
    shorter, longer = sorted((prose_of(one), prose_of(other)), key=len)
    return len(shorter) >= _TELLING and shorter[-_TELLING:] in longer


def _beyond(known: Turn, other: Turn) -> Turn:
    """Return the messages with which another version of a turn goes on, if it says any more."""
    said = next(filter(None, (prose_of([m]) for m in reversed(known))), "")[-_TELLING:]
    if said:
        places = [n for n, message in enumerate(other, 1) if said in prose_of([message])]
        start = max(places, default=len(other))
    else:
        start = int(bool(known) and _has_prompt(other))
    calls = _count_calls(known) - _count_calls(other[:start])
    while calls > 0 and start < len(other):
        calls -= _count_calls([other[start]])
        start += 1
    return other[start:] if prose_of(other[start:]) else []


def _count_calls(turn: Turn) -> int:
    return sum(block.kind is BlockKind.CALL for message in turn for block in message.blocks)


def _has_prompt(turn: Turn) -> bool:
    return any(message.is_prompt for message in turn)


def _joined(some: Sequence[Turn]) -> list[Message]:
    return list(chain.from_iterable(some))
