"""Problems that were solved: what the agent said of them, once something has borne it out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from conversations.detect.cues import is_task
from conversations.detect.eurekas.stance import Stance
from conversations.detect.eurekas.tag import carries_tag
from conversations.detect.failures import errors_in
from conversations.detect.finding import Fix
from conversations.detect.prose import keywords, sentences
from conversations.detect.trouble import persistence_in, reports_trouble, success_in
from conversations.detect.trouble import subject_of as trouble_named_in
from conversations.injection import PULSE_OPENING, TAG
from conversations.timeline import Timeline
from conversations.transcript import BlockKind, Role, Spot, blocks_in
from pipeline.harvest.cues import after, cues_in
from pipeline.harvest.explanations import Explanation, diagnosis_in, is_english, solution_in
from pipeline.harvest.notes import AT_ONCE, CONTEXT, DeadEnd, Kind, Note
from pipeline.harvest.speech import ASIDE, INSULT, own_sentences
from pipeline.harvest.subjects import subject_of
from pipeline.harvest.wording import (
    LONGEST,
    as_sentence,
    is_passing,
    lacks_antecedent,
    plain,
    shortened,
    stands_alone,
)

_RECALLING = cues_in("lessons")("recalling")
_LOG_PREFIX = re.compile(r"^(?:\[[^\]]*\]:?\s*|\S+:\d+:(?:\d+:)?\s*|(?:ERROR|FATAL):\S*\s*)+")
_LONGEST_SYMPTOM, _MOST_INJECTED = 120, 24_000
# Without a symptom, a cause needs so many words to be understood.
_FEWEST_WORDS = 5
# The share of a lesson's words that a line from A.I.M. holds, if the lesson only repeats it.
_PARROTED = 0.8


@dataclass(frozen=True, slots=True)
class _Lesson:
    explanation: Explanation
    position: int


def lesson_of(timeline: Timeline, eureka: DeadEnd, since: int) -> Iterator[Note]:
    """A Eureka's note, if it was solved or first confirmed from that prompt on."""
    stated = [spot for spot in eureka.solution if 0 <= spot[0] < len(timeline.messages)]
    last = timeline.prompt_at(stated[-1][0] if stated else eureka.last)
    is_tagged = any(carries_tag(timeline.block(spot).text) for spot in stated)
    verdict = () if is_tagged or last < 0 else _verdict_on(timeline, last)
    if last < 0 or last + len(verdict) < since:
        return
    fix = eureka.fix or Fix()
    # What lies further back than the context is not there when a chat is read in pieces.
    first = timeline.prompt_at(eureka.first)
    symptoms = _symptoms(
        timeline.typed(first) if first >= max(0, last - CONTEXT + 1) else "", fix.error
    )
    if is_tagged:
        lesson = _solution(timeline, stated) or _diagnosis(timeline, last)
    elif eureka.confirmed:
        lesson = _diagnosis(timeline, last) or _solution(timeline, stated)
    else:
        lesson = _diagnosis(timeline, last) if verdict else None
        # A long search drifts, and may end far from the trouble that began it.
        answer = Stance(timeline, last).answer_subject
        symptoms = [each for each in symptoms if not lesson or trouble_named_in(each) & answer]
    symptom = "".join(symptoms[:1])
    if lesson and (text := _text(timeline, lesson, symptom)):
        cites = (lesson.position, *verdict)
        yield Note(Kind.SOLVED, text, cites, AT_ONCE, subject_of(text, fix.files))
    elif last >= since:
        label = "Solved" if is_tagged or verdict or eureka.confirmed else "Probably solved"
        text = shortened(as_sentence(f"{label}: {symptom or eureka.topic or 'a problem'}"))
        position = stated[-1][0] if stated else timeline.exchanges[last].start
        yield Note(Kind.SOLVED, text, (position,), subject=subject_of(text, fix.files))


def quick_fix(timeline: Timeline, prompt: int) -> Iterator[Note]:
    """A problem that the first answer solved, as this prompt confirms."""
    last = prompt - 1
    if last < 0 or not (verdict := _verdict_on(timeline, last)):
        return
    if Stance(timeline, last).complains and (lesson := _diagnosis(timeline, last)):
        report = timeline.typed(last)
        symptoms = _symptoms(report, "".join(errors_in(report)[:1]))
        if text := _text(timeline, lesson, "".join(symptoms[:1])):
            subject = subject_of(text, sorted(timeline.edited(last)))
            yield Note(Kind.SOLVED, text, (lesson.position, *verdict), AT_ONCE, subject)


def _verdict_on(timeline: Timeline, prompt: int) -> tuple[int, ...]:
    """The position of the next prompt, if it says that the trouble has ended."""
    if prompt + 1 >= len(timeline.exchanges):
        return ()
    verdict = Stance(timeline, prompt + 1)
    # A verdict comes first, after "Great." at most. Further on, "works" is said of other things.
    told = (each for each in sentences(verdict.words) if len(each.split()) > 2 or success_in(each))
    first = next(told, "")
    confirms = success_in(first) and verdict.denial is None and persistence_in(first) is None
    return (timeline.exchanges[prompt + 1].start,) if confirms else ()


def _solution(timeline: Timeline, stated: Sequence[Spot]) -> _Lesson | None:
    found = ((solution_in(timeline.block(spot).text), spot[0]) for spot in stated)
    return next((_Lesson(each, position) for each, position in found if each), None)


def _diagnosis(timeline: Timeline, prompt: int) -> _Lesson | None:
    replies = list(timeline.replies(prompt))
    found = diagnosis_in([block.text for _, block in replies])
    return found and _Lesson(found[1], replies[found[0]][0][0])


def _symptoms(report: str, error: str) -> list[str]:
    """The person's own words for the trouble, and the error."""
    said = (as_sentence(after(ASIDE, each.text)) for each in own_sentences(report)[:2])
    told = [text for text in said if len(trouble_named_in(text)) > 1 and reports_trouble(text)]
    own = [
        text for text in told if stands_alone(text) and not (is_task(text) or INSULT.search(text))
    ]
    logged = as_sentence(_LOG_PREFIX.sub("", plain(error)))
    return [t for t in [*own, logged] if 0 < len(t) <= _LONGEST_SYMPTOM and not is_passing(t)]


def _text(timeline: Timeline, lesson: _Lesson, symptom: str) -> str:
    """Empty where it would not be understood, or is not the agent's own finding."""
    cause, remedy = lesson.explanation.cause, lesson.explanation.remedy
    main = cause or remedy
    if not symptom and (
        len(keywords(f"{cause} {remedy}")) < _FEWEST_WORDS or lacks_antecedent(main)
    ):
        return ""
    if is_passing(main) or _RECALLING.search(main) or _is_parroted(timeline, main, lesson.position):
        return ""
    text = f"{'Cause' if cause else 'Solution'}: {main}" if is_english(main) else main
    if len(symptom) + len(text) < LONGEST:
        text = f"{symptom} {text}".lstrip()
    if remedy not in text and len(text) + len(remedy) < LONGEST and not is_passing(remedy):
        text = f"{text} {remedy}"
    return shortened(text)


def _is_parroted(timeline: Timeline, text: str, position: int) -> bool:
    words = keywords(text)
    start = timeline.exchanges[max(0, timeline.prompt_at(position) - CONTEXT)].start
    opening = range(min(start, timeline.exchanges[0].end))
    for spot, block in (
        each
        for part in (opening, range(start, position))
        for each in blocks_in(timeline.messages, part)
    ):
        is_given = (
            block.kind is BlockKind.RESULT or timeline.messages[spot[0]].role is not Role.ASSISTANT
        )
        if is_given and (TAG in block.text or PULSE_OPENING in block.text):
            lines = block.text[:_MOST_INJECTED].split("\n")
            if any(len(words & keywords(line)) >= _PARROTED * len(words) > 0 for line in lines):
                return True
    return False
