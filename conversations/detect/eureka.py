"""Eurekas: trial and error that ended in a fix which the agent tagged, and which stood."""

from collections.abc import Collection, Iterator

from conversations.cuts import Plan, plan_cut
from conversations.detect import cues
from conversations.detect.finding import LOOKBACK, Finding
from conversations.detect.problem import other_work, problem_prompt, subject_of
from conversations.detect.prose import own_words
from conversations.detect.tag import carries_tag, is_only_tag
from conversations.detect.topics import topic_of
from conversations.timeline import Timeline
from conversations.transcript import Confidence, SpanKind, Spot


def find_eurekas(timeline: Timeline) -> Iterator[Finding]:
    floor = 0
    for last in range(len(timeline.exchanges)):
        if not any(carries_tag(block.text) for _, block in timeline.replies(last)):
            continue
        words = {
            prompt: own_words(timeline.typed(prompt))
            for prompt in range(max(floor, last - LOOKBACK), last + 1)
        }
        first = problem_prompt(words, last)
        if _is_withdrawn(timeline, last, words[first]):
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
            solution(timeline, last),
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
    chosen = replies[max(start, 0) :]
    # Later work in the same answer is not the solution, but the closing summary is.
    return tuple(sorted({spot for spot, _ in chosen[:1] + chosen[-1:]}))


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
    return cues.gives_lasting_instruction(words) or cues.adds_a_request(words)


def _is_withdrawn(timeline: Timeline, last: int, problem: str) -> bool:
    following = range(last + 1, min(last + 4, len(timeline.exchanges)))
    typed = (own_words(timeline.typed(prompt)) for prompt in following)
    # A slash command or shell escape says nothing about the fix.
    words = next((text for text in typed if not text.startswith(("/", "!"))), "")
    if not cues.says_still_broken(words):
        return False
    # "Works now, but the export is still broken" is about something else.
    return not cues.confirms_success(words) or bool(subject_of(words) & subject_of(problem))


def _reason(retries: int) -> str:
    if not retries:
        return "The agent tagged its fix <EUREKA>, and nothing denies it"
    noun = "prompt" if retries == 1 else "prompts"
    return f"The agent tagged its fix <EUREKA> after {retries} more {noun}, and nothing denies it"
