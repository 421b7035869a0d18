"""Recognise an error when it is pasted again, even if its paths, line numbers and ids differ.

A clue is the significant words of one error. The prompt hook uses this module, so it imports
little. Clues are stored, so a change here needs a migration that indexes every engram again.
"""

import re
from collections.abc import Iterable, Sequence

# Only this many characters are read at the start and at the end of a long text.
_HEAD, _TAIL = 8000, 8000
# An error with this many different words is recognised even in the middle of other text.
_DISTINCT = 4
# Terminal colours, the name of a Python logger, and a time or a process in brackets.
_NOISE = re.compile(
    r"\x1b\[[\d;?]*[A-Za-z]|\bERROR:[\w.]+:"
    r"|\[[^\]\n]{0,80}[\d:/][^\]\n]{0,80}\](?<![A-Z]\d{4}\])"
)
# An error begins at its name. Anything before that was written by a logger or a person.
_NAME = re.compile(
    r"\b(?:[A-Z][A-Za-z]{0,60})?(?:Error|Exception)\b[:)]|\b(?:error|ERROR|fatal)[:\[]"
)
_FILE_EXTENSIONS = (
    "[cm]?[jt]sx?|py[cw]?|go|rs|rb|java|kt|cs|[ch](?:pp)?|cc|php|swift|dart|vue|svelte|s?css|html?"
    "|jsonl?|ya?ml|toml|xml|md|txt|csv|log|sh|sql|png|jpe?g|svg|lock|tmp"
)
_LOCATION = re.compile(
    rf"[/\\].*[/\\]|^\W*(?:[A-Za-z]:|~|\.\.?)?[/\\]|\.(?:{_FILE_EXTENSIONS})\b(?!\()|\.\w{{1,5}}[:(]\d"
    r"|[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-"
)
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W\u3040-\u30ff\u3400-\u9fff]+")
# Digits make a word an id, unless it is a code such as TS2345, or a name such as psycopg2.
_NOT_AN_ID = re.compile(r"\D+|[A-Z]{1,6}\d{3,5}|(?=\D*[g-z])[A-Z]?[a-z_]{3,}\d{1,2}")
_STATUS = re.compile(
    r"(?i:status|code|http|error)\D{0,8}\b([45]\d\d)\b|\b([45]\d\d)(?= \(?[A-Z][a-z])"
)
_QUOTED = re.compile(r"""(?<!\w)['"`‘“]([^\s'"`’”]{1,80})['"`’”]""")
_FILLER = frozenset({"error", "line", "column", "col", "at", "uncaught"})
_EXACT = "'"
# What redaction leaves of a key or an address. In a clue it is a gap, which a few words may fill.
REDACTED = re.compile(r"\[(?:secret|e-mail)\]")
_GAP, _MOST_IN_GAP = "*", 8


def clue_of(error: str) -> str:
    """Return an error's clue, or "" if it has too few words to be recognised by.

    A name in quotes gets the prefix `_EXACT`, which means that it must match exactly.
    """
    error = _from_its_name(error)
    words = [word for part in REDACTED.split(error) for word in (_GAP, *_words(part))][1:]
    known = [word for word in words if word != _GAP]
    # A log may give the message without the exception's name.
    words = _message(words) if _is_distinct(known) else words
    quoted = set(_words(" ".join(_QUOTED.findall(error))))
    if len(set(known)) < 2:
        return ""
    return " ".join(_EXACT + word if word in quoted else word for word in words)


def words_in(clue: str) -> list[str]:
    return [word for word in clue.replace(_EXACT, "").split() if word != _GAP]


def both_ends(text: str) -> str:
    """Return a long paste without its middle. A stack trace has its error at one end."""
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}\n{text[-_TAIL:]}"


class Paste:
    """A prompt or a query that may contain an error, prepared for matching against clues."""

    def __init__(self, text: str) -> None:
        lines = list(dict.fromkeys(both_ends(text).splitlines()))
        self.words = [word for line in lines for word in _words(line)]
        self.known = set(self.words)
        # A person may introduce the error: "Now I get this: …".
        lines += [line.partition(": ")[2] for line in lines]
        self.lines = [words_in(clue) for clue in map(clue_of, lines) if clue]

    def strength(self, clues: Iterable[str]) -> float:
        """Score how well the text matches an engram's clues, or return 0 if it matches none.

        The first clue is the main error, and counts double.
        """
        return sum(
            self._words_matched(clue) * (1 if place else 2) for place, clue in enumerate(clues)
        )

    def _words_matched(self, clue: str) -> int:
        """Return how many of the clue's words the text has, or 0 if it is not that error."""
        words = words_in(clue)
        wanted = set(words)
        shared = wanted & self.known
        if len(shared) < max(2, len(wanted) / 2):
            return 0
        if _GAP in clue:
            return len(shared) if self._fills_gaps(clue) else 0
        # Match a quoted name with the word before it, as the name alone may be in a stack trace.
        quoted = (at for at, word in enumerate(clue.split()) if word.startswith(_EXACT))
        exact = [words[max(0, at - 1) : at + 1] for at in quoted]
        if _is_distinct(words):
            is_there = self._contains(words, exact) or self._contains_most_of(words)
        else:
            is_there = words in self.lines or (bool(exact) and _occurs_in(words, self.words))
        return len(shared) if is_there else 0

    def _fills_gaps(self, clue: str) -> bool:
        """Return whether the text has the clue's words in order, whatever stands in its gaps."""
        said = _message(self.words) if _is_distinct(words_in(clue)) else self.words
        starts: Iterable[int] = range(len(said))
        for part in filter(None, map(words_in, clue.split(_GAP))):
            ends = [at + len(part) for at in starts if said[at : at + len(part)] == part]
            starts = {end + filled for end in ends for filled in range(_MOST_IN_GAP + 1)}
        return bool(starts)

    def _contains(self, words: Sequence[str], exact: Sequence[Sequence[str]]) -> bool:
        """Return whether the words occur close together. Terminals wrap, so ignore lines."""
        wanted = set(words)
        spare = len(wanted) // 12  # How many words may be missing.
        width = len(words) + 1 + len(words) // 4
        starts = (at for at, word in enumerate(self.words) if word in words[: spare + 1])
        return any(
            len(wanted.difference(window)) <= spare and all(_occurs_in(e, window) for e in exact)
            for window in (self.words[at : at + width] for at in starts)
        )

    def _contains_most_of(self, words: Sequence[str]) -> bool:
        """Return whether some line is a shortened form of the error, with nothing added."""
        least = max(_DISTINCT, len(words) / 2)
        return any(len(line) >= least and _occurs_in(line, words) for line in self.lines)


def _message(words: Sequence[str]) -> list[str]:
    """Return the words without the names of exceptions."""
    return [word for word in words if not word.endswith(("error", "exception"))]


def _is_distinct(words: Sequence[str]) -> bool:
    return len(set(_message(words))) >= _DISTINCT


def _from_its_name(line: str) -> str:
    name = _NAME.search(line)
    return line[name.start() :] if name else line


def _words(line: str) -> list[str]:
    """Return a line's significant words in lower case, without paths, ids and numbers."""
    line = _NOISE.sub(" ", REDACTED.sub(" ", line))
    statuses = {status for pair in _STATUS.findall(line) for status in pair}
    parts = (part for part in line.split() if not _LOCATION.search(part))
    found = (w for w in _WORD.findall(" ".join(parts)) if w in statuses or _NOT_AN_ID.fullmatch(w))
    return [word for word in map(str.lower, found) if word not in _FILLER]


def _occurs_in(part: Sequence[str], whole: Sequence[str]) -> bool:
    """Return whether the words of `part` occur in `whole`, in order and side by side."""
    return f" {' '.join(part)} " in f" {' '.join(whole)} "
