"""Keep a conversation's one open suggestion of stale output in step as it grows."""

from collections.abc import Sequence

from conversations.detect.outputs import Output, outputs_of
from conversations.detect.stale import describe, is_worthwhile, sift
from conversations.models import Conversation, Span, StaleScan
from conversations.storage.messages import live_rows, load_all, prompt_rows
from conversations.timeline import Timeline
from conversations.transcript import Confidence, SpanKind


def save_stale(conversation: Conversation, timeline: Timeline, offset: int = 0) -> None:
    """Call after `count_messages`. The timeline may be only the end, from position `offset` on."""
    scan = StaleScan.objects.filter(conversation=conversation).first()
    if scan and offset and _goes_on(scan, timeline, offset):
        start = scan.position + 1 - offset
    else:
        if offset:
            timeline, offset = Timeline(load_all(conversation)), 0
        scan, start = StaleScan(pk=scan.pk if scan else None, conversation=conversation), 0
    if timeline.context_start >= start:
        scan.stale, scan.waiting, start = [], [], timeline.context_start
    arrived = list(outputs_of(timeline, start, offset))
    stale, waiting = sift([*(Output(*fields) for fields in scan.waiting), *arrived])
    found = [[output.position, output.message_id, output.block, output.tokens] for output in stale]
    scan.stale, scan.waiting = sorted(scan.stale + found), [list(output) for output in waiting]
    scan.position = offset + len(timeline.messages) - 1
    scan.message_id = timeline.messages[-1].id or 0
    scan.save()
    _offer(conversation, scan.stale)


def _goes_on(scan: StaleScan, timeline: Timeline, offset: int) -> bool:
    position = scan.position - offset
    return (
        0 <= position < len(timeline.messages) and timeline.messages[position].id == scan.message_id
    )


def _offer(conversation: Conversation, stale: Sequence[Sequence[int]]) -> None:
    """What someone has cut, restored or dismissed belongs to that span for good."""
    spans = list(conversation.spans.filter(kind=SpanKind.STALE).order_by("id"))
    taken = {block for span in spans if span.is_decided for block in span.covered}
    offered = [block for block in stale if (block[1], block[2]) not in taken]
    undecided = [span for span in spans if not span.is_decided]
    further = len(offered) < len(stale) and not undecided
    if is_worthwhile((block[3] for block in offered), further):
        span = undecided.pop(0) if undecided else Span(conversation=conversation)
        _cover(span, offered)
    if undecided:
        conversation.spans.filter(pk__in=[span.pk for span in undecided]).delete()


def _cover(span: Span, offered: Sequence[Sequence[int]]) -> None:
    blocks = [list(block[1:]) for block in offered]
    conversation = span.conversation
    within = {"position__range": (conversation.context_start, offered[0][0])}
    prompt = prompt_rows(conversation).filter(**within).values_list("id", flat=True).last()
    first = prompt or live_rows(conversation).filter(**within).values_list("id", flat=True)[0]
    if (span.blocks, span.first_id) == (blocks, first):
        return
    span.kind, span.confidence, span.masks = SpanKind.STALE, Confidence.LIKELY, True
    span.topic, span.reason = describe(len(blocks))
    span.blocks, span.tokens = blocks, sum(tokens for _, _, tokens in blocks)
    span.first_id, span.marker_before_id, span.last_id = first, first, blocks[-1][0]
    span.save()
