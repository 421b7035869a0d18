"""Carry decisions over when a conversation's messages change, or when it forks."""

from collections.abc import Sequence, Set

from django.utils import timezone

from conversations.cuts import Plan
from conversations.matching import turns
from conversations.models import Conversation, Cover, Cut, Span
from conversations.storage.covers import cover_fields, positions_of, spots_of
from conversations.storage.graveyard_file import mark_for_rebuild
from conversations.storage.workspaces import workspace_of
from conversations.timeline import Timeline
from conversations.transcript import Message


def refit_decisions(
    conversation: Conversation, before: Sequence[Message], timeline: Timeline
) -> None:
    """Mend decided spans and cuts after the messages `before` became those of the timeline.

    A cut takes in a result that arrived for a call which it hides, and the fuller telling of an
    answer which it hid whole. It takes in nothing else.
    """
    positions = positions_of(timeline.messages)
    stored = {message.id for message in before}
    retold = _retold_answers(before, timeline, stored)
    spans = [span for span in conversation.spans.all() if span.is_decided]
    for cover in (*spans, *conversation.cuts.filter(restored_at=None)):
        if any(block[0] in stored for block in cover.blocks):
            changed = _refit(cover, timeline, positions, stored, retold)
            if changed and not isinstance(cover, Span):
                mark_for_rebuild(workspace_of(conversation))
    was = positions_of(before)
    for span in spans:
        if span.anchor_id in was and span.anchor_id not in positions:
            _restore_what_is_live_again(span, positions)
        _refit_ends(span, was, timeline, positions)


Retold = list[tuple[set[tuple[int | None, int]], list[Message]]]


def _retold_answers(
    before: Sequence[Message], timeline: Timeline, stored: Set[int | None]
) -> Retold:
    """For each answer that lost messages: the blocks that it lost, and the messages it gained."""
    now = {turn[0].id: turn for turn in turns(timeline.messages) if turn}
    retold = []
    for turn in turns(before):
        if turn and (later := now.get(turn[0].id)):
            live = {message.id for message in later}
            lost = {(m.id, i) for m in turn if m.id not in live for i in range(len(m.blocks))}
            if lost:
                retold.append((lost, [m for m in later if m.id not in stored]))
    return retold


def _refit(
    cover: Cover,
    timeline: Timeline,
    positions: dict[int | None, int],
    stored: Set[int | None],
    retold: Retold,
) -> bool:
    had = set(spots_of(cover.blocks, positions))
    spots, covered = set(had), cover.covered
    for lost, gained in retold:
        if lost <= covered:
            spots.update((positions[m.id], i) for m in gained for i in range(len(m.blocks)))
    spots.update(half for spot in list(spots) for half in timeline.pairs.get(spot, ()))
    gone = [block for block in cover.blocks if block[0] in stored and block[0] not in positions]
    if spots == had and not any(tokens for _, _, tokens in gone):
        return False
    # Blocks that left the live branch stay in the entry, and count for nothing.
    for block in gone:
        block[2] = 0
    added = cover_fields(timeline, Plan(frozenset(spots - had), "", 0))
    cover.blocks += added["blocks"]
    cover.tokens = sum(tokens for _, _, tokens in cover.blocks)
    if spots and cover.marker_before_id in stored and cover.marker_before_id not in positions:
        cover.marker_before_id = timeline.messages[timeline.pause_at_or_before(min(spots)[0])].id
    cover.save(update_fields=["blocks", "tokens", "marker_before"])
    return bool(added["blocks"])


def _restore_what_is_live_again(span: Span, positions: dict[int | None, int]) -> None:
    """A rewind took back the reversal or the fix, but not all the work that it had closed."""
    if spots_of(span.blocks, positions) and span.cuts.filter(restored_at=None).update(
        restored_at=timezone.now()
    ):
        Span.objects.filter(pk=span.pk).update(state=Span.State.RESTORED)


def _refit_ends(
    span: Span, was: dict[int | None, int], timeline: Timeline, positions: dict[int | None, int]
) -> None:
    if span.last_id not in was:
        return
    reach = [position for position, _ in spots_of(span.blocks + span.solution, positions)]
    reach += [
        positions[id] for id in (span.first_id, span.anchor_id, span.last_id) if id in positions
    ]
    if not reach:
        return
    ends = {"last_id": timeline.messages[max(reach)].id}
    if span.first_id in was and span.first_id not in positions:
        ends["first_id"] = timeline.messages[min(reach)].id
    if any(getattr(span, name) != value for name, value in ends.items()):
        Span.objects.filter(pk=span.pk).update(**ends)


def inherit_decisions(fork: Conversation, parent: Conversation, ids: dict[int, int]) -> None:
    """Copy the decided spans and cuts that lie wholly in what a fork shares with its parent.

    `ids` maps the parent's message ids to the fork's.
    """
    for span in parent.spans.all():
        named = [span.first_id, span.last_id, *(block[0] for block in span.blocks + span.solution)]
        if not span.is_decided or not all(id in ids for id in named):
            continue
        cuts = list(span.cuts.filter(restored_at=None))
        span.first_id, span.last_id = ids[span.first_id], ids[span.last_id]
        span.anchor_id = ids.get(span.anchor_id or 0)
        span.solution = [[ids[id], index] for id, index in span.solution]
        _copy(span, fork, ids)
        for cut in cuts:
            cut.span_id, cut.events_written = span.pk, 0
            _copy(cut, fork, ids)


def _copy(cover: Span | Cut, fork: Conversation, ids: dict[int, int]) -> None:
    cover.pk, cover._state.adding, cover.conversation = None, True, fork
    cover.blocks = [[ids[id], index, tokens] for id, index, tokens in cover.blocks if id in ids]
    cover.marker_before_id = ids.get(cover.marker_before_id or 0)
    cover.save()
