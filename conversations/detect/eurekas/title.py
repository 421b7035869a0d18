"""Say on one line what was wrong, in a whole error, sentence or clause of the chat."""

import re
from collections.abc import Iterator, Sequence

from conversations.detect import cues, trouble
from conversations.detect.failures import errors_in, without_colour
from conversations.detect.lexicon import Cue
from conversations.detect.prose import keywords, sentences, without_pasted
from conversations.text import one_line

CAUSE = Cue("fixes", "cause")
_BROKEN = Cue("trouble", "broken")
_AGREES = Cue("fixes", "agrees")
_NEXT_LOOK = Cue("fixes", "next_look")

_LONGEST_TITLE = 130
_FEWEST_WORDS = 3
_MOST_READ = 4000
# A log line's source, level, time and location, and pytest's "E", say nothing about the error.
_LOG_PREFIX = re.compile(
    r"^(?:E |\[[^\]]*\]:?|ERROR:[\w.]+:|\S+\.\w+(?::\d+)+:"
    r"|[\d/T-]*\d:\d\d[\d:.,Z]*|\d{4}-\d\d-\d\d|[^\w(\['\"`]|(?!))*+"
)
_ERROR_NAME = re.compile(r"\(?\b(?:\w+\.)*[A-Z][A-Za-z]{1,60}(?:Error|Exception)\b[:)]")
# Where an error's message ends and its details begin.
_DETAILS = re.compile(r"[:;,.] | - | \(| \[| \{")
# A terminal or a stored excerpt cut the line short.
_BREAKS_OFF = re.compile(r"(?:[…:]| (?:an?|the|of|to|in|at|with|for|from|and))$")
# A terminal breaks a long line in the middle of a sentence.
_WRAP = re.compile(r"(?<=[^\n]{60})([\w,]) *\n *(?=[a-z])")
_CLAUSE_END = re.compile(r"[,;] | - | — |, ?(?=but\b)")
_MARKUP = re.compile(r"^[^\w`'\"(@/]+|\*\*| ?</?EUREKA ?/?>")
_PAIRS = {"(": ")", "[": "]", "{": "}"}


def title_of(problem: str, error: str, solution: str, check: str, files: Sequence[str] = ()) -> str:
    """Return the first of these that is short enough, whole, and says what was wrong.

    If the chat never says so, the title names the files, as any other sentence would mislead.
    """
    said = telling_sentences(problem)
    complaints = [cues.opening(each) for each in said if _describes_fault(each)]
    causes = [
        each
        for each in telling_sentences(solution)
        if CAUSE.search(each) and _is_specific(CAUSE.without(each))
    ]
    # In a solution, something short such as "failOnError: false" is code.
    quoted = [each for each in errors_in(solution[:_MOST_READ]) if each.count(" ") >= _FEWEST_WORDS]
    candidates = [
        *_error_lines(error),
        *_whole_parts(complaints, must_describe=True),
        *(line for each in quoted[:1] for line in _error_lines(each)),
        *_whole_parts(causes),
        *([f"`{one_line(check)}` failed"] if error and check else []),
        *filter(_is_specific, complaints),
        *_whole_parts([each for each in said if trouble.reports_trouble(each)]),
        *(each for each in _whole_parts(said) if len(trouble.subject_of(each)) > _FEWEST_WORDS),
        *(f"A fix in {', '.join(files[:count])}" for count in (3, 1) if files),
    ]
    fitting = (each for each in candidates if len(each) <= _LONGEST_TITLE and _is_closed(each))
    return next(fitting, "A solved problem")


def telling_sentences(text: str) -> list[str]:
    """Return the sentences that say more than "still broken" or "now let me run the tests"."""
    unwrapped = _WRAP.sub(r"\1 ", without_pasted(text[:_MOST_READ]))
    plain = (_MARKUP.sub("", each) for each in sentences(unwrapped))
    return [
        one_line(each).rstrip(" :")
        for each in plain
        if len(keywords(_AGREES.without(each))) >= _FEWEST_WORDS and not _NEXT_LOOK.search(each)
    ]


def is_telling(text: str) -> bool:
    """Return whether an agent's words say something, or show code."""
    return "```" in text or bool(telling_sentences(text))


def _error_lines(error: str) -> Iterator[str]:
    """Yield the error without its log prefix, then with less and less of its details."""
    line = one_line(without_colour(error))
    line = _LOG_PREFIX.sub("", line)
    if len(line) > _LONGEST_TITLE // 2 and (name := _ERROR_NAME.search(line)):
        line = line[name.start() :]
    if line and not _BREAKS_OFF.search(line):
        yield line
    for end in reversed(list(_DETAILS.finditer(line))):
        head = line[: end.start()]
        if len(head.split()) > _FEWEST_WORDS and not _BREAKS_OFF.search(head):
            yield head


def _whole_parts(said: list[str], must_describe: bool = False) -> Iterator[str]:
    """Yield each sentence, then its clauses, if they can be understood alone."""
    for sentence in said:
        for part in (sentence, *_CLAUSE_END.split(sentence)):
            if _is_specific(part) and (not must_describe or _describes_fault(part)):
                yield part.strip()


def _describes_fault(words: str) -> bool:
    """Return whether the words say what goes wrong, unlike "let's debug this"."""
    if _BROKEN.search(words):
        return trouble.reports_trouble(words)
    return trouble.persistence_in(words) is not None


def _is_specific(words: str) -> bool:
    return len(trouble.subject_of(cues.opening(words))) >= 2


def _is_closed(text: str) -> bool:
    """Return whether every bracket and quotation that the text opens also ends in it."""
    is_even = all(text.count(mark) % 2 == 0 for mark in '`"')
    return is_even and all(text.count(left) <= text.count(right) for left, right in _PAIRS.items())
