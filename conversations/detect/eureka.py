"""Eurekas: trial and error that ended in a fix which the agent tagged, and which stood."""

from collections.abc import Collection, Iterator
from itertools import count, takewhile

from conversations.cuts import Plan, plan_cut
from conversations.detect import cues, trouble
from conversations.detect.finding import LOOKBACK, Finding
from conversations.detect.phrases import Phrases
from conversations.detect.problem import other_work, problem_prompt, subject_of
from conversations.detect.prose import own_words
from conversations.detect.tag import carries_tag, is_only_tag
from conversations.detect.topics import topic_of
from conversations.timeline import Timeline
from conversations.transcript import Confidence, SpanKind, Spot

_TURNS_ELSEWHERE = cues.pattern(r"\b(?:next|also|as~well|too)\b")


def find_eurekas(timeline: Timeline, phrases: Phrases) -> Iterator[Finding]:
    floor = 0
    for last in range(len(timeline.exchanges)):
        if not any(carries_tag(block.text) for _, block in timeline.replies(last)):
            continue
        words = {
            prompt: own_words(timeline.typed(prompt))
            for prompt in range(max(floor, last - LOOKBACK), last + 1)
        }
        stated = solution(timeline, last)
        fix = " ".join(timeline.block(spot).text for spot in stated)[-2000:]
        first = problem_prompt(words, last, fix)
        if _is_withdrawn(timeline, first, last):
            continue
        topic = topic_of(words[first], fallback="a solved problem")
        live = other_work(words, first, last)
        yield Finding(
            SpanKind.EUREKA,
            Confidence.SURE,
            first,
            last,
            topic,
            _reason(last - first - len(live)),
            plan_eureka(timeline, first, last, topic, live),
            stated,
        )
        floor = last + 1


def solution(timeline: Timeline, prompt: int) -> tuple[Spot, ...]:
    """The tagged words of an answer; without a tag, its last words."""
    replies = list(timeline.replies(prompt))
    tagged = [index for index, (_, block) in enumerate(replies) if carries_tag(block.text)]
    start = tagged[-1] if tagged else len(replies) - 1
    # A tag on its own points at the words that follow it or, at the end, at those before.
    if tagged and start == len(replies) - 1 and is_only_tag(replies[start][1].text):
        start -= 1
    chosen = [spot for spot, _ in replies[max(start, 0) :]]
    # Later work in the same answer is not the solution, but the closing summary is.
    ends = set(chosen[:1] + chosen[-1:])
    spoken = {spot for spot, _ in replies}
    # An API can split one paragraph into several blocks.
    for position, index in list(ends):
        for step in (-1, 1):
            run = takewhile(spoken.__contains__, ((position, i) for i in count(index, step)))
            ends.update(run)
    return tuple(sorted(ends))


def plan_eureka(
    timeline: Timeline, first: int, last: int, topic: str, live: Collection[int] = ()
) -> Plan:
    leaving: set[Spot] = set()
    for prompt in range(first, last + 1):
        if prompt in live:
            continue
        leaving |= timeline.answer(prompt)
        if prompt != first and not _outlives_the_fix(own_words(timeline.typed(prompt))):
            leaving |= timeline.request(prompt)
    if stated := solution(timeline, last):
        leaving = {spot for spot in leaving if spot < stated[0]}
    return plan_cut(timeline, leaving, topic)


def _outlives_the_fix(words: str) -> bool:
    return cues.gives_lasting_instruction(words) or any(
        not trouble.is_hint(request) for request in cues.requests_in(words)
    )


def _is_withdrawn(timeline: Timeline, first: int, last: int) -> bool:
    following = map(timeline.typed, range(last + 1, min(last + 4, len(timeline.exchanges))))
    # A slash command or shell escape says nothing about the fix.
    typed = next((text for text in following if not text.startswith(("/", "!"))), "")
    words, problem = own_words(typed), subject_of(timeline.typed(first)[:4000])
    moves_on = trouble.confirms_success(words) or _TURNS_ELSEWHERE.search(words)
    if (blamed := trouble.denial_in(words)) is not None:
        # "Works now, but the export is still broken" is about something else.
        named = subject_of(blamed)
        return not (moves_on and named) or bool(named & problem)
    if moves_on or cues.is_task(words) or not trouble.reports_trouble(typed[:4000]):
        return False
    # The same trouble in other words, or the same error pasted again.
    again = subject_of(typed[:4000])
    shared = len(again & problem)
    return shared >= max(1, 0.8 * len(again)) or shared >= max(3, 0.8 * len(problem))


def _reason(retries: int) -> str:
    if not retries:
        return "The agent tagged its fix <EUREKA>, and nothing denies it"
    noun = "prompt" if retries == 1 else "prompts"
    return f"The agent tagged its fix <EUREKA> after {retries} more {noun}, and nothing denies it"
