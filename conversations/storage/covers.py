"""Convert between the core's plans, which use positions, and stored covers, which use ids."""

from collections.abc import Iterable, Sequence
from typing import Any

from conversations.cuts.plan import Plan, apply_cuts
from conversations.models import Conversation, Cover
from conversations.timeline import Timeline
from conversations.transcript import Message, Passage, Spot


def cover_fields(timeline: Timeline, plan: Plan) -> dict[str, Any]:
    """Return a plan as the field values of a `Span` or a `Cut`."""
    messages = timeline.messages
    blocks = [(messages[p].id, i, timeline.block((p, i)).tokens) for p, i in sorted(plan.spots)]
    return {
        "blocks": [list(block) for block in blocks],
        "tokens": sum(tokens for _, _, tokens in blocks),
        "marker": plan.marker,
        "marker_before_id": messages[plan.marker_at].id if blocks else None,
        "files": [path.replace("\0", "") for path in plan.files],
    }


def end_fields(timeline: Timeline, plan: Plan) -> dict[str, Any]:
    """Return the ends of a `Span` that covers just this plan."""
    messages = timeline.messages
    return {"first_id": messages[plan.marker_at].id, "last_id": messages[max(plan.spots)[0]].id}


def stored_spots(timeline: Timeline, spots: Iterable[Spot]) -> list[list[int | None]]:
    """Convert (position, block index) pairs to [message id, block index]."""
    return [[timeline.messages[position].id, index] for position, index in spots]


def positions_of(messages: Sequence[Message]) -> dict[int | None, int]:
    """Map each stored message's id to its position."""
    return {m.id: position for position, m in enumerate(messages) if m.id is not None}


def spots_of(blocks: Iterable[Sequence[int]], positions: dict[int | None, int]) -> list[Spot]:
    """Convert stored blocks to (position, block index), skipping messages that are not there."""
    return [(positions[block[0]], block[1]) for block in blocks if block[0] in positions]


def plans_of(covers: Iterable[Cover], messages: Sequence[Message]) -> list[Plan]:
    """Return a plan for each cover that has blocks in these messages."""
    positions = positions_of(messages)
    plans = []
    for cover in covers:
        spots = frozenset(spots_of(cover.blocks, positions))
        if spots:
            marker_at = positions.get(cover.marker_before_id, min(spots)[0])
            plans.append(Plan(spots, cover.marker, marker_at, masks=cover.masks))
    return plans


def active_passages(conversation: Conversation, messages: Sequence[Message]) -> list[Passage]:
    """Return the messages with the conversation's current cuts applied."""
    return apply_cuts(messages, plans_of(conversation.cuts.filter(restored_at=None), messages))
