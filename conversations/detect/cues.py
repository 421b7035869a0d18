"""Classify a prompt by its wording. Each function takes the output of `prose.own_words`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from conversations.detect.lexicon import Cue
from conversations.detect.prose import keywords, sentences


def pattern(source: str) -> re.Pattern[str]:
    """Compile a verbose, case-insensitive pattern in which `~` stands for white space."""
    return re.compile(source.replace("~", r"\s+"), re.VERBOSE | re.IGNORECASE)


_LEAD_IN, _NUDGE, _APPROVAL, _TASK, _REFINEMENT, _LASTING, _ONLY_LOOKS = (
    Cue("requests", name)
    for name in ("lead_in", "nudge", "approval", "task", "refinement", "lasting", "only_looks")
)
_QUESTION = Cue("requests", "question")
ONE_OFF = Cue("requests", "one_off")
BUILDING = Cue("requests", "building")
BUILDING_INSIDE = Cue("requests", "building_inside")
_PAUSE = " \t\n*_(,.!:;-…，。！、،¡"
LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
_PUNCTUATION = re.compile(r"[,;:—–，；：،]|\s-+\s|\.{2,}")
_JOINER = Cue("requests", "joiner")
_PART_BREAK = pattern(r"[,;]?~(?:and|plus|then|also|&)~")
_ANOTHER_THING = pattern(r"(?:an?|fix(?!~(?:it|that|this)))~")
_PRONOUN = pattern(r"\b(?:it|its|it's|them)\b|^(?:\w+~)?(?:that|this|those)\b")
# "Bigger", "in green", "a bit darker".
_FRAGMENT = pattern(
    r"(?:(?:a~(?:bit|little)|even|much|more|less|too|in|on~the)~\w+|[a-z]+)(?:,?~please)?[.!]*"
)


@lru_cache(maxsize=4096)
def opening(sentence: str) -> str:
    """Return a sentence without its lead-in words, such as "ok" or "please"."""
    sentence = sentence.strip(" \t*_(¿¡")
    while lead := _LEAD_IN.match(sentence):
        sentence = sentence[lead.end() :].lstrip(_PAUSE).lstrip()
    return sentence


def clause_bounds(sentence: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each clause in a sentence."""
    breaks = [*_PUNCTUATION.finditer(sentence), *_JOINER.finditer(sentence)]
    item = LIST_ITEM.match(sentence)
    start = item.end() if item else 0
    for end, after in [*sorted(each.span() for each in breaks), (len(sentence), 0)]:
        if sentence[start:end].strip():
            yield start, end
        start = max(start, after)


def clauses(words: str) -> list[str]:
    """Return the clauses of a text, each without its lead-in."""
    found = (each[a:b] for each in sentences(words) for a, b in clause_bounds(each))
    return list(filter(None, map(opening, found)))


def _holds_only(words: str, *cues: Cue) -> bool:
    """Return whether the text consists only of these cues, lead-ins and punctuation."""
    while words := words.lstrip(_PAUSE + "?"):
        matches = (cue.match(words) for cue in (*cues, _LEAD_IN))
        found = next(filter(None, matches), None)
        if found is None:
            return False
        words = words[found.end() :]
    return True


def is_nudge(words: str) -> bool:
    """Return whether the prompt is only "continue", "ok", a slash command or pasted output."""
    return words.startswith(("/", "!")) or _holds_only(words, _NUDGE, _APPROVAL)


def only_continues(words: str) -> bool:
    """Return whether the prompt only says "continue".

    Unlike "go ahead" or a pasted error, that starts no new work.
    """
    return _holds_only(words, _NUDGE) and _NUDGE.search(words) is not None


def only_looks(words: str) -> bool:
    """Return whether the prompt only asks questions or asks to have something looked at."""
    return all(_ONLY_LOOKS.match(opening(sentence)) for sentence in sentences(words) or [""])


def only_asks(words: str) -> bool:
    """Return whether the prompt only asks questions, as opposed to "can you undo that?"."""
    return all(_QUESTION.match(opening(sentence)) for sentence in sentences(words) or [""])


def is_task(words: str) -> bool:
    """Return whether the prompt asks for work to be done."""
    first = opening(next(iter(sentences(words)), ""))
    return bool(_TASK.match(opening(words)) or BUILDING_INSIDE.search(first))


def refers_back(words: str) -> bool:
    """Return whether the subject was named in an earlier prompt, as in "Make it blue"."""
    first = opening(next(iter(sentences(words)), ""))
    if _REFINEMENT.search(first):
        return True
    pronoun = _PRONOUN.search(first)
    if pronoun is None:
        return _FRAGMENT.fullmatch(first) is not None and not is_task(words)
    # In "Add a footer and centre it", the prompt names the subject itself.
    return len(keywords(first[: pronoun.start()])) <= 1


def gives_lasting_instruction(words: str) -> bool:
    """Return whether the prompt states a rule that applies beyond the current task."""
    return any(_LASTING.search(each) or _LASTING.search(opening(each)) for each in sentences(words))


def gives_english_order(sentence: str) -> bool:
    """Return whether a sentence states a lasting rule in English, which marks it as an order."""
    return Cue("requests", "lasting", "en").search(opening(sentence)) is not None


def requests_in(words: str) -> list[str]:
    """Return the parts of a prompt that each ask for something and name it."""
    parts = (opening(part) for sentence in sentences(words) for part in _PART_BREAK.split(sentence))
    return [
        part
        for part in parts
        if (is_task(part) and not refers_back(part)) or _ANOTHER_THING.match(part)
    ]
