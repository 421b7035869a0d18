"""Whether a prompt reports trouble, or its end. Each function takes a prompt's own words."""

from collections.abc import Iterator

from conversations.detect.cues import opening
from conversations.detect.lexicon import Cue
from conversations.detect.prose import sentences

_TROUBLE = Cue("trouble", "trouble")
_NO_TROUBLE = Cue("trouble", "no_trouble")
_STILL_BROKEN = Cue("trouble", "still_broken")
_BARE_NO = Cue("trouble", "bare_no")
_SUPPOSING = Cue("trouble", "supposing")
_SAME_ELSEWHERE = Cue("trouble", "same_elsewhere")
_CONTRAST = Cue("trouble", "contrast")
_SUCCESS = Cue("trouble", "success")
_NEW_SUBJECT = Cue("trouble", "new_subject")
_HINT = Cue("trouble", "hint")


def reports_trouble(words: str) -> bool:
    return _TROUBLE.search(_NO_TROUBLE.without(words)) is not None


def says_still_broken(words: str) -> bool:
    """Whether it denies that the last answer helped."""
    return denial_in(words) is not None


def denial_in(words: str) -> str | None:
    """What is said to be still broken, which is nothing in "still broken"; None for no denial."""
    if _BARE_NO.match(words):
        return ""
    for sentence in sentences(words)[:6]:
        for clause in map(opening, _clauses(sentence)):
            match = _STILL_BROKEN.search(_NO_TROUBLE.without(clause))
            if match and not (
                _SUPPOSING.search(clause[: match.end()]) or _SAME_ELSEWHERE.match(clause)
            ):
                return clause[: match.start()]
    return None


def confirms_success(words: str) -> bool:
    return _SUCCESS.match(opening(words)) is not None


def changes_subject(words: str) -> bool:
    if says_still_broken(words):
        return False
    return confirms_success(words) or _NEW_SUBJECT.match(opening(words)) is not None


def is_hint(words: str) -> bool:
    """A step in a search for a cause, which makes no sense without the problem before it."""
    return _HINT.match(opening(words)) is not None


def _clauses(sentence: str) -> Iterator[str]:
    start = 0
    for contrast in _CONTRAST.finditer(sentence):
        yield sentence[start : contrast.start()].strip(" ,")
        start = contrast.end()
    yield sentence[start:].strip(" ,")
