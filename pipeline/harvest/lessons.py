"""Problems that were solved: the cause that the agent gave, once something has borne it out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from conversations.detect.eurekas.stance import Stance
from conversations.detect.eurekas.tag import carries_tag
from conversations.detect.failures import errors_in
from conversations.detect.prose import is_pasted, keywords, masked, outside_code
from conversations.detect.trouble import reports_trouble
from conversations.injection import PULSE_OPENING, TAG
from conversations.timeline import Timeline
from conversations.transcript import Role, Spot, blocks_in
from pipeline.harvest.cues import PAUSE, after, cues_in
from pipeline.harvest.notes import CONTEXT, DeadEnd, Kind, Note
from pipeline.harvest.speech import ASIDE, DOUBT, INSULT, own_sentences, split, unwrapped
from pipeline.harvest.subjects import subject_of
from pipeline.harvest.wording import (
    LONGEST,
    as_sentence,
    is_passing,
    lacks_antecedent,
    plain,
    points_elsewhere,
    shortened,
    stands_alone,
)

_lessons = cues_in("lessons")
_CAUSE, _EXPLAINING, _REMEDY = map(_lessons, ("cause", "explaining", "remedy"))
_SLIP, _FLOURISH, _RECALLING = map(_lessons, ("slip", "flourish", "recalling"))
_CAUSE_IN_ENGLISH = _lessons("cause", "en")
_TAG = re.compile(r"</?EUREKA ?/?>:?")
_MARKUP = re.compile(r"^(?:[\s#>*•-]|\d+[.)]\s)+")
_LOG_PREFIX = re.compile(r"^(?:\[[^\]]*\]:?\s*|\S+:\d+:(?:\d+:)?\s*|(?:ERROR|FATAL):\S*\s*)+")
_MOST_READ, _MOST_REPLIES = 6_000, 12
_LONGEST_SYMPTOM, _FEWEST_WORDS = 110, 4


@dataclass(frozen=True, slots=True)
class _Lesson:
    cause: str
    remedy: str
    position: int


def lesson_of(timeline: Timeline, eureka: DeadEnd, since: int) -> Iterator[Note]:
    """A Eureka's note, if it was solved or first confirmed from that prompt on."""
    stated = [spot for spot in eureka.solution if 0 <= spot[0] < len(timeline.messages)]
    last = timeline.prompt_at(stated[-1][0] if stated else eureka.last)
    if last < 0:
        return
    is_tagged = any(carries_tag(timeline.block(spot).text) for spot in stated)
    confirmed = not is_tagged and _is_confirmed(timeline, last)
    if last + confirmed < since:
        return
    first = timeline.prompt_at(eureka.first)
    # What lies further back than the context may not be there when a chat is read in pieces.
    problem = first if first >= 0 and last - first < CONTEXT else None
    symptom = _symptom(timeline, problem, eureka.fix.error if eureka.fix else "")
    if is_tagged:
        lesson = _tagged(timeline, stated)
    else:
        lesson = _diagnosis(timeline, last) if confirmed or eureka.confirmed else None
        lesson = lesson or (_tagged(timeline, stated) if eureka.confirmed else None)
    files = eureka.fix.files if eureka.fix else ()
    if lesson and (note := _note(timeline, lesson, symptom, last if confirmed else None, files)):
        yield note
    elif last >= since:
        text = shortened(as_sentence(f"Solved: {symptom or eureka.topic or 'a problem'}"))
        position = stated[-1][0] if stated else timeline.exchanges[last].start
        yield Note(Kind.SOLVED, text, (position,), subject=subject_of(text, files))


def quick_fix(timeline: Timeline, prompt: int) -> Iterator[Note]:
    """A problem that the first answer solved, as this prompt confirms."""
    last = prompt - 1
    if last < 0 or not _is_confirmed(timeline, last) or not Stance(timeline, last).complains:
        return
    symptom = _symptom(timeline, last, next(iter(errors_in(timeline.typed(last))), ""))
    lesson = _diagnosis(timeline, last)
    if lesson and (note := _note(timeline, lesson, symptom, last, sorted(timeline.edited(last)))):
        yield note


def _is_confirmed(timeline: Timeline, last: int) -> bool:
    if last + 1 >= len(timeline.exchanges):
        return False
    verdict = Stance(timeline, last + 1)
    return bool(verdict.success) and verdict.insistence is None


def _note(
    timeline: Timeline, lesson: _Lesson, symptom: str, confirmed: int | None, files: Sequence[str]
) -> Note | None:
    if _is_recalled(timeline, lesson):
        return None
    parts = [lesson.cause]
    if symptom and len(symptom) + len(lesson.cause) < LONGEST - 10:
        parts = [symptom, f"Cause: {lesson.cause}" if symptom.isascii() else lesson.cause]
    if lesson.remedy and len(" ".join([*parts, lesson.remedy])) <= LONGEST:
        parts.append(lesson.remedy)
    text = " ".join(parts)
    if is_passing(text) or lacks_antecedent(text):
        return None
    verdict = () if confirmed is None else (timeline.exchanges[confirmed + 1].start,)
    cites = (lesson.position, *verdict)
    return Note(Kind.SOLVED, shortened(text), cites, needs=1, subject=subject_of(text, files))


def _symptom(timeline: Timeline, problem: int | None, error: str) -> str:
    """The person's report of the trouble, or else the error."""
    for sentence in () if problem is None else own_sentences(timeline.typed(problem))[:2]:
        text = as_sentence(after(ASIDE, sentence.text))
        is_clear = len(keywords(text)) >= 3 and stands_alone(text) and not INSULT.search(text)
        if is_clear and len(text) <= _LONGEST_SYMPTOM and reports_trouble(text):
            return text
    error = plain(_LOG_PREFIX.sub("", error.strip()))
    return as_sentence(error) if len(error) <= _LONGEST_SYMPTOM and not is_passing(error) else ""


def _tagged(timeline: Timeline, stated: Sequence[Spot]) -> _Lesson | None:
    """The words that an agent gave as its solution, whether or not they name a cause."""
    for spot in stated:
        text = timeline.block(spot).text
        # What follows the tag is the solution, unless the tag closes it.
        before, _, rest = text.partition("<EUREKA")
        for part in (f"<EUREKA{rest}"[:_MOST_READ] if rest else "", before[-_MOST_READ:]):
            said = _said(part)
            if cause := _cause_in(said):
                return _Lesson(
                    cause[1], _remedy_in(said[cause[0] + 1 :], any_will_do=True), spot[0]
                )
            if told := [each for each in said if len(keywords(each)) >= 3 and "?" not in each]:
                remedy = _remedy_in(told[1:], any_will_do=True)
                return _Lesson(as_sentence(told[0]), remedy, spot[0])
    return None


def _diagnosis(timeline: Timeline, prompt: int) -> _Lesson | None:
    """The last cause that an answer gives. Earlier ones were guesses."""
    later: list[str] = []
    for spot, block in reversed(list(timeline.replies(prompt))[-_MOST_REPLIES:]):
        said = _said(block.text[:_MOST_READ])
        if cause := _cause_in(said):
            index, text = cause
            if _SLIP.search(said[index]) or DOUBT.search(text) or points_elsewhere(text):
                return None
            return _Lesson(text, _remedy_in([*said[index + 1 :], *later]), spot[0])
        later = said + later
    return None


def _said(reply: str) -> list[str]:
    """Its sentences. A label on a line of its own is joined to the one after it."""
    found: list[str] = []
    for line in unwrapped(outside_code(_TAG.sub("\n", reply))):
        line = _MARKUP.sub("", plain(line))
        for sentence in () if is_pasted(line) or line.startswith("|") else split(line):
            if sentence := after(_FLOURISH, sentence) if _is_exclaimed(sentence) else sentence:
                if found and (_CAUSE.fullmatch(label := found[-1].rstrip(":")) or _is_label(label)):
                    sentence = f"{found.pop().rstrip(':')}: {sentence}"
                found.append(sentence)
    return found


def _is_label(text: str) -> bool:
    return any(cue.match(f"{text}:") for cue in (_CAUSE, _REMEDY)) and len(text.split()) <= 3


def _is_exclaimed(sentence: str) -> bool:
    found = _FLOURISH.match(sentence)
    return found is not None and sentence[found.end() :].lstrip()[:1] in PAUSE


def _cause_in(said: Sequence[str]) -> tuple[int, str] | None:
    for index, sentence in enumerate(said):
        words = masked(sentence)
        if found := _CAUSE.search(words):
            rest = sentence[found.end() :].lstrip(" :,-—–")
            text = rest if sentence.isascii() or _CAUSE_IN_ENGLISH.search(words) else sentence
        elif _EXPLAINING.search(words):
            text = sentence
        else:
            continue
        if len(keywords(text)) >= _FEWEST_WORDS - 1 and not text.endswith((":", "?")):
            return index, as_sentence(text)
    return None


def _remedy_in(said: Sequence[str], any_will_do: bool = False) -> str:
    told = [each for each in said if len(keywords(each)) >= 2 and not each.endswith((":", "?"))]
    remedies = [each for each in told if _REMEDY.search(masked(each))]
    return next(map(as_sentence, remedies or (told if any_will_do else ())), "")


def _is_recalled(timeline: Timeline, lesson: _Lesson) -> bool:
    """Whether the agent only repeats what A.I.M. told it."""
    if _RECALLING.search(lesson.cause):
        return True
    words = keywords(lesson.cause)
    lines = _injected_lines(timeline, lesson.position)
    return any(len(words & keywords(line)) >= 0.8 * len(words) for line in lines)


def _injected_lines(timeline: Timeline, end: int) -> Iterable[str]:
    start = timeline.exchanges[max(0, timeline.prompt_at(end) - CONTEXT)].start
    positions = {*range(min(end, timeline.exchanges[0].answer.start + 1)), *range(start, end)}
    for position in positions:
        is_agent = timeline.messages[position].role is Role.ASSISTANT
        for _, block in blocks_in(timeline.messages, range(position, position + 1)):
            if (block.call_id or not is_agent) and (
                TAG in block.text or PULSE_OPENING in block.text
            ):
                text = block.text[: 4 * _MOST_READ]
                yield from (line for line in text.split("\n") if line not in block.typed)
