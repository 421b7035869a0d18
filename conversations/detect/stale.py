"""Stale output: tool results that the conversation has moved past."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from conversations.cuts.plan import Plan, mask_tokens
from conversations.detect.finding import Finding
from conversations.detect.outputs import Output, outputs_of
from conversations.timeline import Timeline
from conversations.transcript import BlockKind, Confidence, Message, SpanKind, Spot, blocks_in

RECENT = 10
# The tokens that a first cut must save, and a further one. Each costs the prompt cache once.
_FIRST, _FURTHER = 500, 2000


def find_stale(timeline: Timeline) -> list[Finding]:
    """Return one finding that masks all stale results, or none if it would save too little."""
    stale, _ = sift(list(outputs_of(timeline, timeline.context_start)))
    if not is_worthwhile(output.tokens + output.images for output in stale):
        return []
    spots = frozenset((output.position, output.block) for output in stale)
    first = max(0, timeline.prompt_at(stale[0].position))
    last = max(0, timeline.prompt_at(stale[-1].position))
    plan = Plan(spots, "", stale[0].position, masks=True)
    return [Finding(SpanKind.STALE, Confidence.LIKELY, first, last, *describe(len(stale)), plan)]


def sift(outputs: Sequence[Output], recent: int = RECENT) -> tuple[list[Output], list[Output]]:
    """Return the results that are stale, and those that may still become stale.

    A stale result stays stale. So when a chat grows, it is enough to call this with the second list
    and the new results.
    """
    stale, waiting = [], []
    settled: set[int] = set()
    for age, output in enumerate(reversed(outputs)):
        if not settled.isdisjoint(output.needs):
            output = output._replace(needs=())
        if age < recent or (output.tokens and output.needs):
            waiting.append(output)
        elif output.tokens:
            stale.append(output)
        settled.update(output.settles)
    return stale[::-1], waiting[::-1]


def recent_results(messages: Sequence[Message]) -> set[Spot]:
    """Return the latest results, which are never stale."""
    found = blocks_in(messages, range(len(messages)))
    return set([spot for spot, block in found if block.kind is BlockKind.RESULT][-RECENT:])


def is_worthwhile(sizes: Iterable[int], further: bool = False) -> bool:
    """Return whether masking results of these sizes saves enough for a first or further cut."""
    saved = accumulate(tokens - mask_tokens(tokens) for tokens in sizes)
    return any(total >= (_FURTHER if further else _FIRST) for total in saved)


def describe(count: int) -> tuple[str, str]:
    """Return the topic and the reason for a span of this many results."""
    results = "result" if count == 1 else "results"
    topic = f"{count:,} old tool {results}"
    reason = f"The conversation has moved past {count:,} long or superseded tool {results}"
    return topic, reason
