"""Keep a conversation's one open suggestion of stale output up to date as it grows."""

from collections.abc import Iterable, Sequence

from conversations.detect.outputs import Output, outputs_of
from conversations.detect.stale import describe, is_worthwhile, sift
from conversations.models import Conversation, Span, StaleScan
from conversations.storage.bulk import insert
from conversations.storage.messages import live_rows, load_all, prompt_rows
from conversations.timeline import Timeline
from conversations.transcript import Confidence, SpanKind


def save_stale(conversation: Conversation, timeline: Timeline, offset: int = 0) -> bool:
    """Update the suggestion of stale output, and return whether it may have changed.

    Call this after `count_messages`. The timeline may be only the end of the conversation, from
    position `offset` on.
    """
    # `stale` is a long list, and most new messages add nothing to it, so load it only on use.
    scan = StaleScan.objects.filter(conversation=conversation).defer("stale").first()
    if scan and offset and _can_continue(scan, timeline, offset):
        start = scan.position + 1 - offset
    else:
        if offset:
            timeline, offset = Timeline(load_all(conversation)), 0
        scan, start = StaleScan(pk=scan.pk if scan else None, conversation=conversation), 0
    begins_again = timeline.context_start >= start
    if begins_again:
        scan.stale, scan.waiting, start = [], [], timeline.context_start
    found = _advance(scan, timeline, offset, outputs_of(timeline, start, offset))
    scan.save()
    if found or begins_again:
        _update_suggestion(conversation, scan.stale)
    return found or begins_again


def first_outputs(timeline: Timeline) -> list[Output]:
    """Classify a new conversation's results. Its messages need not be stored yet."""
    return list(outputs_of(timeline, timeline.context_start))


def first_stale(
    conversation: Conversation, timeline: Timeline, outputs: Iterable[Output]
) -> list[Span]:
    """Store a new conversation's scan of its `first_outputs`. Return any suggestion, unsaved."""
    scan = StaleScan(conversation=conversation)
    stored = (each._replace(message_id=timeline.messages[each.position].id) for each in outputs)
    _advance(scan, timeline, 0, stored)
    insert(scan)
    if not is_worthwhile(sum(block[3:]) for block in scan.stale):
        return []
    prompt = timeline.prompt_at(scan.stale[0][0])
    first = max(timeline.context_start, timeline.exchanges[prompt].start if prompt >= 0 else 0)
    span = Span(conversation=conversation)
    _set_blocks(span, scan.stale, timeline.messages[first].id or 0)
    return [span]


def offer_the_rest(conversation: Conversation) -> None:
    """Update the open suggestion after old work was cut apart from it, or a fold was restored."""
    if scan := StaleScan.objects.filter(conversation=conversation).first():
        _update_suggestion(conversation, scan.stale)


def _advance(scan: StaleScan, timeline: Timeline, offset: int, arrived: Iterable[Output]) -> bool:
    """Scan the results up to the timeline's end, and return whether any more are stale."""
    stale, waiting = sift([*(Output(*fields) for fields in scan.waiting), *arrived])
    if stale:
        found = [[o.position, o.message_id, o.block, o.tokens, o.images] for o in stale]
        scan.stale = sorted(scan.stale + found)
    scan.waiting = [list(output) for output in waiting]
    scan.position = offset + len(timeline.messages) - 1
    scan.message_id = timeline.messages[-1].id or 0
    return bool(stale)


def _can_continue(scan: StaleScan, timeline: Timeline, offset: int) -> bool:
    """Return whether the message at which the scan stopped is still in its place."""
    position = scan.position - offset
    return (
        0 <= position < len(timeline.messages) and timeline.messages[position].id == scan.message_id
    )


def _update_suggestion(conversation: Conversation, stale: Sequence[Sequence[int]]) -> None:
    """Put the stale results into the one open suggestion.

    Results that someone has cut, restored or dismissed stay in that span, and are left out. So
    are those that are folded.
    """
    spans = list(conversation.spans.filter(kind=SpanKind.STALE).order_by("id"))
    taken = {block for span in spans if span.is_decided for block in span.covered}
    folds = conversation.cuts.filter(span__kind=SpanKind.FINISHED, restored_at=None)
    taken.update(block for cut in folds for block in cut.covered)
    offered = [block for block in stale if (block[1], block[2]) not in taken]
    undecided = [span for span in spans if not span.is_decided]
    further = len(offered) < len(stale) and not undecided
    if is_worthwhile((sum(block[3:]) for block in offered), further):
        span = undecided.pop(0) if undecided else Span(conversation=conversation)
        if _set_blocks(span, offered, _first_message_id(conversation, offered[0][0])):
            span.save()
    if undecided:
        conversation.spans.filter(pk__in=[span.pk for span in undecided]).delete()


def _first_message_id(conversation: Conversation, position: int) -> int:
    """Return the id of the prompt that a position answers, or else of the context's start."""
    within = {"position__range": (conversation.context_start, position)}
    prompt = prompt_rows(conversation).filter(**within).values_list("id", flat=True).last()
    return prompt or live_rows(conversation).filter(**within).values_list("id", flat=True)[0]


def _set_blocks(span: Span, offered: Sequence[Sequence[int]], first: int) -> bool:
    """Make the span cover these results. Return False if it did so already."""
    blocks = [list(block[1:4]) for block in offered]
    if (span.blocks, span.first_id) == (blocks, first):
        return False
    span.kind, span.confidence, span.masks = SpanKind.STALE, Confidence.LIKELY, True
    span.topic, span.reason = describe(len(blocks))
    span.blocks, span.tokens = blocks, sum(tokens for _, _, tokens in blocks)
    span.first_id, span.marker_before_id, span.last_id = first, first, blocks[-1][0]
    return True
