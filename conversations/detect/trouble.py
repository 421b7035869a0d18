"""Tell whether a prompt reports a problem or its end. Functions take `prose.own_words` output."""

import re
from functools import cache, lru_cache
from itertools import pairwise

from conversations.detect.cues import is_task, opening
from conversations.detect.lexicon import Cue, table
from conversations.detect.prose import keywords, sentences

_TROUBLE = Cue("trouble", "trouble")
_NO_TROUBLE = Cue("trouble", "no_trouble")
_STILL_BROKEN = Cue("trouble", "still_broken")
_PERSISTS = Cue("trouble", "persists")
_RETURNED = Cue("trouble", "returned")
_BARE_NO = Cue("trouble", "bare_no")
_SUPPOSING = Cue("trouble", "supposing")
_SAME_ELSEWHERE = Cue("trouble", "same_elsewhere")
_CONTRAST = Cue("trouble", "contrast")
_GONE = Cue("trouble", "gone")
_SOLVED = Cue("trouble", "solved")
_HEDGE = Cue("trouble", "hedge")
_AFTERTHOUGHT = Cue("trouble", "afterthought")
_EXCEPTION = Cue("trouble", "exception")
_PRAISE = Cue("trouble", "praise")
_NEW_SUBJECT = Cue("trouble", "new_subject")
_HINT = Cue("trouble", "hint")
_SYMPTOM = Cue("trouble", "symptom")
_REJECTION = Cue("trouble", "rejection")
_JOINER = Cue("requests", "joiner")

# A verdict on the last answer comes early in a prompt.
_MOST_SENTENCES, _MOST_CHARACTERS = 6, 600
_SENTENCES_OF_SUCCESS = 3
_PAUSE = re.compile(r"[,;:，、；：،]|\s-\s")
# Without the colon, which an error has after its name.
_BREAK = re.compile(r"[,;，、；،—–()]|\s-+\s")


def reports_trouble(words: str) -> bool:
    words = words[:_MOST_CHARACTERS]
    return bool(_TROUBLE.search(words) and _TROUBLE.search(_NO_TROUBLE.without(words)))


def says_still_broken(words: str) -> bool:
    """Return whether the prompt says that the last answer did not help."""
    return denial_in(words) is not None


@lru_cache(maxsize=4096)
def denial_in(words: str) -> str | None:
    """Return the clause that says the last answer did not help: "" for a bare "no", or None."""
    return "" if _BARE_NO.match(words) else _clause_with(_STILL_BROKEN, words)


def rejects(words: str) -> bool:
    """Return whether the prompt starts with a bare verdict such as "Wrong"."""
    first = next(filter(None, map(opening, parts_of(words[:_MOST_CHARACTERS]))), "")
    return _REJECTION.fullmatch(first.partition(":")[0].rstrip(" .!…。！"))


def opens_with_symptom(words: str) -> bool:
    """Return whether it starts like "it crashes", which may be a first report or a denial."""
    return _SYMPTOM.match(opening(words[:_MOST_CHARACTERS])) is not None


def persistence_in(words: str) -> str | None:
    """Return a clause such as "it still prints one column", or None.

    That is a denial only if it describes the problem that was reported.
    """
    clause = _clause_with(_PERSISTS, words)
    return None if clause is None or clause.endswith(("?", "？", "؟")) else clause


def relapse_in(words: str) -> str | None:
    """Return a clause such as "the crash is back", or None."""
    return _clause_with(_RETURNED, words)


def success_in(words: str) -> str:
    """Return the words that say that the problem is over, or ""."""
    for clause, following in pairwise([*_clauses(words, _SENTENCES_OF_SUCCESS), ""]):
        if _EXCEPTION.match(following) and not clause.endswith((".", "!")):
            continue
        start = opening(clause)
        tries = [(_GONE, clause), (_SOLVED, clause)]
        if start != clause:
            tries.append((_SOLVED, start))
        for cue, text in tries:
            if match := cue.search(text):
                offset = max(0, clause.rfind(text))
                begin, end = offset + match.start(), offset + match.end()
                # "No more errors" has a negation of its own.
                if _is_observed(clause, begin if cue is _GONE else end, begin, end):
                    return text[match.start() : match.end()]
    return ""


def _is_observed(clause: str, hedged_until: int, begin: int, end: int) -> bool:
    """Return whether the success at `begin:end` is a fact, not a hope, condition or request."""
    lead = _PAUSE.split(clause[:begin])[-1]
    rest = _PAUSE.split(clause[end:])[0].strip()
    return not (
        _HEDGE.search(lead + clause[begin:hedged_until])
        or _SUPPOSING.search(clause[:begin])
        or _AFTERTHOUGHT.search(" ".join(rest.split()[:3]))
        or is_task(lead + clause[begin:])
    )


def praise_in(words: str) -> str:
    """Return an opening such as "Perfect", or "" if there is none or "but" and a problem follow."""
    start = opening(words[:_MOST_CHARACTERS])
    match = _PRAISE.match(start)
    if match is None:
        return ""
    contrast = _CONTRAST.search(start)
    return "" if contrast and reports_trouble(start[contrast.end() :]) else start[: match.end()]


def confirms_success(words: str) -> bool:
    return bool(praise_in(words) or success_in(words))


def names_new_subject(words: str) -> bool:
    return _NEW_SUBJECT.match(opening(words[:_MOST_CHARACTERS])) is not None


def is_hint(words: str) -> bool:
    """Return whether the prompt is a debugging hint, which only makes sense after a problem."""
    return _HINT.match(opening(words[:_MOST_CHARACTERS])) is not None


def subject_of(words: str) -> frozenset[str]:
    """Return the keywords that distinguish one problem from another."""
    return keywords(words) - _common()


def subject_of_denial(clause: str) -> frozenset[str]:
    """Return the keywords of what is still broken, without the words that say so."""
    words = clause.rstrip(".!").split()
    shorter = (" ".join(words[:index] + words[index + 1 :]) for index in range(len(words)))
    is_idiom = len(words) > 1 and _STILL_BROKEN.fullmatch(" ".join(words))
    # If the cue needs every word, none of them is a name.
    if is_idiom and not any(map(_STILL_BROKEN.search, shorter)):
        return frozenset()
    # The order matters: otherwise a cue such as "still … broken" would also remove the name in its
    # middle.
    for cue in (_TROUBLE, _STILL_BROKEN, _PERSISTS, _BARE_NO):
        clause = cue.without(clause)
    return subject_of(clause)


def parts_of(words: str) -> list[str]:
    """Split a prompt into every phrase that could say something of its own."""
    parts = []
    for sentence in sentences(words):
        for joiner in reversed(_JOINER.finditer(sentence)):
            sentence = f"{sentence[: joiner.start()]},{sentence[joiner.end() :]}"
        parts += [part.strip() for each in _BREAK.split(sentence) for part in _split(each)]
    return list(filter(None, parts))


@cache
def _common() -> frozenset[str]:
    return keywords(" ".join(" ".join(each) for each in table("trouble")["common"].values()))


def _clause_with(cue: Cue, words: str) -> str | None:
    """Return the first clause that states this cue as a fact, or None."""
    for clause in _clauses(words, _MOST_SENTENCES):
        start = opening(clause)
        # Some cues hold only at a clause's start, which may lie behind "ok, so".
        if not (cue.search(clause) or (start != clause and cue.match(start))):
            continue
        plain = _NO_TROUBLE.without(clause)
        match = cue.search(plain) or cue.match(opening(plain))
        if match is None or _SAME_ELSEWHERE.match(start):
            continue
        if not _SUPPOSING.search(_PAUSE.split(match.string[: match.start()])[-1] + match[0]):
            return clause
    return None


@lru_cache(maxsize=4096)
def _clauses(words: str, most: int) -> tuple[str, ...]:
    found = sentences(words[:_MOST_CHARACTERS])[:most]
    return tuple(filter(None, (each.strip(" ,") for text in found for each in _split(text))))


@lru_cache(maxsize=1024)
def _split(sentence: str) -> tuple[str, ...]:
    parts, start = [], 0
    for contrast in _CONTRAST.finditer(sentence):
        parts.append(sentence[start : contrast.start()])
        start = contrast.end()
    return *parts, sentence[start:]
