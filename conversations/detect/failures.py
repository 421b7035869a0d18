"""Find the errors in a pasted log or a tool's output, and recognise them when they recur."""

import json
import re
from functools import cache, lru_cache

from conversations.detect.lexicon import table

_HEAD, _TAIL = 3000, 3000
_LONGEST_LINE = 500
_LONGEST_EXCERPT = 300
_MOST_ERRORS = 8
# A signature with this many words also matches a longer one that contains it.
_DISTINCT = 4
# A quick filter: every line that the error patterns match contains one of these. Each begins with a
# fixed character, which lets `re` skip ahead.
_SUSPECT = re.compile(
    r"rro|xception|ERR|FA[IT]|CRIT|ail|anic|atal|ault|:\d+: |Not? |not? |Un|denied|refused"
    r"|undefined|E(?:CONN|NOENT|ACCES|ADDR|PERM)|4(?<!\w.)\d\d |5(?<!\w.)\d\d |rreur|ehler|："
    r"|:(?:(?<=[^\x00-\x7f].)|(?<=[^\x00-\x7f] .))"
)
_COLOUR = re.compile(r"\x1b(?:\[[\d;?]*[A-Za-z]|\(B)")
_LOG_PREFIX = re.compile(r"\[[^\]\n]{0,80}\]")
# What differs between two runs: paths, line numbers, times and ids.
_INCIDENTAL = re.compile(r"[/\\]\w.*[/\\.]|^[/\\]|\.\w{1,4}:\d")
_REPORT = re.compile(r'^\{".*\}$', re.M)
_LABEL = re.compile(r"^(?:Output|Stdout): ", re.M)
_NAME = re.compile(r"\w+")

Signature = frozenset[str]


@cache
def listed(section: str, name: str) -> str:
    """Return a list from `data/checks.toml` as one regular expression."""
    return f"(?:{'|'.join(table('checks')[section][name])})"


@cache
def _errors(name: str) -> re.Pattern[str]:
    return re.compile(listed("errors", name))


def ends_of(text: str) -> list[str]:
    """Return the first and last lines of a text, which is where programs report the outcome."""
    if len(text) > _HEAD + _TAIL:
        text = text[:_HEAD] + "\n" + text[-_TAIL:].partition("\n")[2]
    return [line[:_LONGEST_LINE].strip() for line in text.split("\n")]


def without_colour(line: str) -> str:
    return _COLOUR.sub("", line) if "\x1b" in line else line


def as_printed(result: str) -> str:
    """Return a command's output without the JSON or the label that a client put around it."""
    if '{"' in result:
        result = _REPORT.sub(_output_in, result)
    return (
        _LABEL.sub("", result, count=1) if "Output: " in result or "Stdout: " in result else result
    )


def _output_in(report: re.Match[str]) -> str:
    try:
        output = json.loads(report[0]).get("output")
    except (ValueError, RecursionError):
        return report[0]
    return output if isinstance(output, str) else report[0]


def errors_in(text: str) -> list[str]:
    """Return excerpts of the named errors in a text or, if there are none, of logged errors."""
    return list(_errors_among(tuple(ends_of(text))))


# Cached, because choosing a Eureka's error compares each failure with every later one.
@lru_cache(maxsize=32)
def _errors_among(ends: tuple[str, ...]) -> list[str]:
    lines = [line for line in dict.fromkeys(ends) if _SUSPECT.search(line)]
    for kind in ("named", "logged"):
        found = []
        for line in lines:
            match = _errors(kind).search(line)
            if match and not _errors("generic").search(line):
                excerpt = _excerpt(line, match)
                if signature(excerpt):
                    found.append(excerpt)
        if found:
            return found[:_MOST_ERRORS]
    return []


def names_an_error(text: str) -> bool:
    return any(map(_errors("named").search, ends_of(text)))


def opens_with_error(line: str) -> bool:
    return _errors("named").match(line) is not None


def holds_a_log(text: str) -> bool:
    """Return whether the text contains a pasted log, with or without an error in it."""
    return sum(bool(_errors("log_line").search(line[:80])) for line in ends_of(text)) >= 3


def _excerpt(line: str, match: re.Match[str]) -> str:
    # "When I save I get this error: …" begins with the person's words, not the program's.
    said = match[0].startswith("error:") and line[: match.start()].count(" ") > 1
    if said and line[match.start() - 2].isalpha():
        return line[match.end() - 1 :][:_LONGEST_EXCERPT]
    start = match.start() if match.start() > _LONGEST_EXCERPT // 2 else 0
    return line[start:][:_LONGEST_EXCERPT]


def signature(error: str) -> Signature:
    """Return an error's words, without those that differ between runs.

    The result is empty if too few words remain to identify the error.
    """
    error = without_colour(error)
    if named := _errors("named").search(error):
        error = error[named.start() :]
    parts = (part for part in _LOG_PREFIX.sub(" ", error).split() if not _INCIDENTAL.search(part))
    names = _NAME.findall(" ".join(parts).lower())
    words = frozenset(name for name in names if not any(map(str.isdigit, name))) - {"error"}
    # A log may give the message without the exception's name.
    message = frozenset(word for word in words if not word.endswith(("error", "exception")))
    if len(message) >= _DISTINCT:
        return message
    return words if len(words) > 1 else frozenset()


def same_error(one: Signature, other: Signature) -> bool:
    """Return whether two signatures are of the same error.

    People paste more or less of a line, so one may be a subset. A different name in it means a
    different error.
    """
    shorter, longer = sorted((one, other), key=len)
    if len(shorter) < _DISTINCT:
        return shorter == longer
    return len(shorter - longer) <= len(shorter) // 15
