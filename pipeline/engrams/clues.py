"""Know an error when it is pasted again, though its paths, line numbers and ids differ.

A clue is the words of one error. The prompt hook uses this module, so it imports little.
Stored clues come from here: a change needs a migration that indexes every engram again.
"""

import re
from collections.abc import Iterable, Sequence

_HEAD, _TAIL = 8000, 8000
# From this many words on, an error is known also among other words.
_DISTINCT = 4
# Colours, the name of a Python logger, and a time or a process in brackets.
_NOISE = re.compile(
    r"\x1b\[[\d;?]*[A-Za-z]|\bERROR:[\w.]+:"
    r"|\[[^\]\n]{0,80}[\d:/][^\]\n]{0,80}\](?<![A-Z]\d{4}\])"
)
# An error begins at its name. Before that stand a logger's words, or a person's.
_NAME = re.compile(
    r"\b(?:[A-Z][A-Za-z]{0,60})?(?:Error|Exception)\b[:)]|\b(?:error|ERROR|fatal)[:\[]"
)
_ENDINGS = (
    "[cm]?[jt]sx?|py[cw]?|go|rs|rb|java|kt|cs|[ch](?:pp)?|cc|php|swift|dart|vue|svelte|s?css|html?"
    "|jsonl?|ya?ml|toml|xml|md|txt|csv|log|sh|sql|png|jpe?g|svg|lock|tmp"
)
_PLACE = re.compile(
    rf"[/\\].*[/\\]|^\W*(?:[A-Za-z]:|~|\.\.?)?[/\\]|\.(?:{_ENDINGS})\b(?!\()|\.\w{{1,5}}[:(]\d"
    r"|[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-"
)
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\W\u3040-\u30ff\u3400-\u9fff]+")
# Digits make a word an id, unless it is a code such as TS2345, or a name such as psycopg2.
_NO_ID = re.compile(r"\D+|[A-Z]{1,6}\d{3,5}|(?=\D*[g-z])[A-Z]?[a-z_]{3,}\d{1,2}")
_STATUS = re.compile(
    r"(?i:status|code|http|error)\D{0,8}\b([45]\d\d)\b|\b([45]\d\d)(?= \(?[A-Z][a-z])"
)
_QUOTED = re.compile(r"""(?<!\w)['"`‘“]([^\s'"`’”]{1,80})['"`’”]""")
_EMPTY = frozenset({"error", "line", "column", "col", "at", "uncaught"})
_EXACT = "'"


def clue_of(error: str) -> str:
    """Empty if too little is left to know it by. A name in quotes is marked: it must not differ."""
    error = _from_its_name(error)
    words = _words(error)
    # A log may give the message without the exception's name.
    words = _message(words) if _is_distinct(words) else words
    quoted = set(_words(" ".join(_QUOTED.findall(error))))
    return " ".join(_EXACT * (w in quoted) + w for w in words) if len(set(words)) > 1 else ""


class Paste:
    """A text that may hold an error."""

    def __init__(self, text: str) -> None:
        if len(text) > _HEAD + _TAIL:
            text = f"{text[:_HEAD]}\n{text[-_TAIL:]}"
        lines = list(dict.fromkeys(text.splitlines()))
        self.words = [word for line in lines for word in _words(line)]
        self.known = set(self.words)
        # A person may lead into it: "Now I get this: …".
        lines += [line.partition(": ")[2] for line in lines]
        self.lines = [clue.replace(_EXACT, "").split() for clue in map(clue_of, lines) if clue]

    def strength(self, clues: Iterable[str]) -> float:
        """0 if it holds none of them. The first is the main error, and counts double."""
        return sum(self._shared(clue) * (1 if place else 2) for place, clue in enumerate(clues))

    def _shared(self, clue: str) -> int:
        words = clue.replace(_EXACT, "").split()
        wanted = set(words)
        if len(shared := wanted & self.known) < max(2, len(wanted) / 2):
            return 0
        # Each with the word before it, as the name may well be in the stack trace too.
        quoted = (at for at, word in enumerate(clue.split()) if word.startswith(_EXACT))
        exact = [words[max(0, at - 1) : at + 1] for at in quoted]
        if _is_distinct(words):
            is_there = self._holds(words, exact) or self._holds_most_of(words)
        else:
            is_there = words in self.lines or (bool(exact) and _runs_in(words, self.words))
        return len(shared) if is_there else 0

    def _holds(self, words: Sequence[str], exact: Sequence[Sequence[str]]) -> bool:
        """Close together, on whatever lines: a terminal wraps them."""
        wanted = set(words)
        spare, width = len(wanted) // 12, len(words) + 1 + len(words) // 4
        starts = (at for at, word in enumerate(self.words) if word in words[: spare + 1])
        return any(
            len(wanted.difference(window)) <= spare and all(_runs_in(e, window) for e in exact)
            for window in (self.words[at : at + width] for at in starts)
        )

    def _holds_most_of(self, words: Sequence[str]) -> bool:
        """Less of the line was pasted this time, and nothing in its place."""
        least = max(_DISTINCT, len(words) / 2)
        return any(len(line) >= least and _runs_in(line, words) for line in self.lines)


def _message(words: Sequence[str]) -> list[str]:
    return [word for word in words if not word.endswith(("error", "exception"))]


def _is_distinct(words: Sequence[str]) -> bool:
    return len(set(_message(words))) >= _DISTINCT


def _from_its_name(line: str) -> str:
    return line[name.start() :] if (name := _NAME.search(line)) else line


def _words(line: str) -> list[str]:
    line = _NOISE.sub(" ", line)
    statuses = {status for pair in _STATUS.findall(line) for status in pair}
    parts = (part for part in line.split() if not _PLACE.search(part))
    found = (w for w in _WORD.findall(" ".join(parts)) if w in statuses or _NO_ID.fullmatch(w))
    return [word for word in map(str.lower, found) if word not in _EMPTY]


def _runs_in(part: Sequence[str], whole: Sequence[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(whole)} "
