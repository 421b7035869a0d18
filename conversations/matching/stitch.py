"""Rebuild a whole chat from a pruned copy, by putting back what its markers and masks replace."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import replace

from conversations.cuts.marker import is_marker, is_mask, mask_key
from conversations.cuts.plan import Plan, mask_of
from conversations.matching.match import content_of, substance_of
from conversations.transcript import Block, BlockKind, Message, Role, Spot


def markers_in(messages: Sequence[Message]) -> list[str]:
    return [text for text in map(_marker, messages) if text]


def masks_in(blocks: Iterable[Block]) -> list[str]:
    return [mask_key(block.text) for block in blocks if _is_mask(block)]


def is_pruned(messages: Sequence[Message]) -> bool:
    return any(_marker(message) or masks_in(message.blocks) for message in messages)


def _is_mask(block: Block) -> bool:
    return block.kind is BlockKind.RESULT and is_mask(block.text)


def _marker(message: Message) -> str:
    alone = message.role is Role.USER and len(message.blocks) == 1
    return message.blocks[0].text.strip() if alone and is_marker(message.blocks[0].text) else ""


def stitch(
    incoming: Sequence[Message], stored: Sequence[Message], plans: Sequence[Plan]
) -> list[Message] | None:
    """Put the cut turns and output back into a pruned copy. Return None if it is another chat's.

    `plans` are the cuts that the stored conversation has ever had, latest first.
    """
    incoming = _unmasked(incoming, stored)
    has_own_masks = any(message.id for message in incoming)
    seam = _Seam(stored, [plan for plan in plans if not plan.masks])
    for index, message in enumerate(incoming):
        before = incoming[max(0, index - 1) : index]
        after = incoming[index + 1 : index + 2]
        if not (_marker(message) and seam.open(_marker(message), before, after)):
            seam.add(message)
    whole = seam.finish()
    if seam.broken:
        return [replace(message, id=None) for message in incoming] if has_own_masks else None
    return whole if seam.hidden or has_own_masks else None


def _unmasked(incoming: Sequence[Message], stored: Sequence[Message]) -> list[Message]:
    """Replace each masked message with the stored one, which has the output and an id."""
    if not any(masks_in(message.blocks) for message in incoming):
        return list(incoming)
    holders: defaultdict[str, list[Message]] = defaultdict(list)
    for message in stored:
        for block in message.blocks:
            if block.kind is BlockKind.RESULT:
                holders[mask_key(mask_of(block).text)].append(message)
    found = []
    for message in incoming:
        candidates = (held for line in masks_in(message.blocks) for held in holders[line])
        originals = (_original(message, held) for held in candidates)
        found.append(next(filter(None, originals), message))
    return found


def _original(copy: Message, stored: Message) -> Message | None:
    """Return the stored message if the copy could be a pruned version of it, or else None."""
    blocks = list(stored.blocks)
    remaining = iter(enumerate(stored.blocks))
    for block in copy.blocks:
        index = next((index for index, whole in remaining if _stands_for(block, whole)), None)
        if index is None:
            return None
        blocks[index] = replace(blocks[index], call_id=block.call_id)
    return replace(stored, blocks=blocks)


def _stands_for(block: Block, whole: Block) -> bool:
    # Ids that start with "@" are made up from a place in the file, so they differ in every copy.
    if block.call_id != whole.call_id and not block.call_id.startswith("@"):
        return False
    return block.text == whole.text or masks_in([block]) == [mask_key(mask_of(whole).text)]


class _Seam:
    """Walks a pruned copy and the stored conversation side by side."""

    def __init__(self, stored: Sequence[Message], plans: Sequence[Plan]) -> None:
        self.stored, self.plans = stored, plans
        self.whole: list[Message] = []
        self.hidden: set[Spot] = set()
        # The position of the next stored message. `in_step` says that the copy matches up to there.
        self.position = next((p for p, m in enumerate(stored) if m.role is not Role.SYSTEM), 0)
        self.in_step, self.broken = True, False
        self.thinking: list[Message] = []

    def open(self, marker: str, before: Sequence[Message], after: Sequence[Message]) -> bool:
        """Match a marker to a stored cut that belongs at this place. Return whether one does."""
        for plan in self.plans:
            if plan.marker != marker or plan.marker_at < self.position or plan.spots <= self.hidden:
                continue
            if not (self.in_step and plan.marker_at <= self._next_visible(self.position)):
                # An agent loop may have dropped or shortened earlier messages.
                if self._has_pending() or not self._has_neighbour(plan, before, after):
                    continue
                self.position, self.in_step = plan.marker_at, True
            self.hidden |= plan.spots
            return True
        return False

    def add(self, message: Message) -> None:
        """Take the copy's next message, after any stored ones that were cut before it."""
        seen, here = _visible(message, -1, set()), self._next_visible(self.position)
        if self.in_step and not seen:
            self.thinking.append(message)
        elif (
            self.in_step
            and here < len(self.stored)
            and (seen == self._shown(here) or (message.id and message.id == self.stored[here].id))
        ):
            # Prefer the copy's record, which has the caller's latest cache marks.
            is_whole = not message.uid and content_of(message) == content_of(self.stored[here])
            own = replace(message, id=self.stored[here].id) if is_whole else self.stored[here]
            self.whole += [*self.stored[self.position : here], own]
            self.position, self.thinking = here + 1, []
        else:
            # An agent loop may rewrite its system prompt between calls.
            if message.role is not Role.SYSTEM or self.hidden:
                self._leave_step()
            self.whole.append(replace(message, id=None))

    def finish(self) -> list[Message]:
        self._leave_step()
        return self.whole

    def _leave_step(self) -> None:
        """Stop following the stored messages, after putting back the cut ones still pending."""
        if self._has_pending():
            end = max(self.hidden)[0] + 1
            # If a message that the cut kept is missing or changed, the cut turns cannot be placed.
            self.broken |= end > self._next_visible(self.position)
            self.whole += self.stored[self.position : end]
            self.position = end
        self.whole += self.thinking
        self.in_step, self.thinking = False, []

    def _has_pending(self) -> bool:
        """Return whether a matched marker stands for messages that are not put back yet."""
        return self.in_step and bool(self.hidden) and max(self.hidden)[0] >= self.position

    def _has_neighbour(
        self, plan: Plan, before: Sequence[Message], after: Sequence[Message]
    ) -> bool:
        """Return whether a message next to the marker is the one stored next to the cut."""
        shown = [_visible(m, p, plan.spots) for p, m in enumerate(self.stored)]
        earlier = [blocks for blocks in shown[: plan.marker_at] if blocks][-1:]
        later = [blocks for blocks in shown[plan.marker_at :] if blocks][:1]
        sides = ((before, earlier), (after, later))
        return any(side and [_visible(side[0], -1, set())] == known for side, known in sides)

    def _shown(self, position: int) -> list[Hashable]:
        return _visible(self.stored[position], position, self.hidden)

    def _next_visible(self, position: int) -> int:
        while position < len(self.stored) and not self._shown(position):
            position += 1
        return position


def _visible(message: Message, position: int, hidden: Set[Spot]) -> list[Hashable]:
    return [
        substance_of(block)
        for index, block in enumerate(message.blocks)
        if block.kind is not BlockKind.THINKING and (position, index) not in hidden
    ]
