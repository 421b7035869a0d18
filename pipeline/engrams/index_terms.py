"""Split text into the terms of the engram index. Plain Python.

Terms are stored, so a change here needs a migration that indexes every engram again.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from conversations.detect.failures import errors_in
from conversations.index.query import UNSPACED
from conversations.index.spelling import PLAIN_LETTERS, parts_of
from pipeline.engrams.clues import REDACTED, clue_of
from pipeline.engrams.content import Content, EngramKind

LONGEST_TERM = 60
_MOST_TERMS = 4000
_WORD = re.compile(rf"[{UNSPACED}]+|[^\W{UNSPACED}]+(?:\+\+|#(?!\w))?")
_IS_UNSPACED = re.compile(f"[{UNSPACED}]")
_PLAIN = str.maketrans(PLAIN_LETTERS)


def weights_of(content: Content) -> dict[str, int]:
    """Count each term in the content. Words of the title, tags and error count extra."""
    fields = (
        (3, content.title),
        (3, " ".join(content.tags)),
        (2, content.error),
        (1, " ".join((content.check, *content.files))),
        (1, content.solution),
        (1, content.problem),
    )
    weights: Counter[str] = Counter()
    for weight, text in fields:
        for word, count in Counter(_WORD.findall(REDACTED.sub(" ", text))).items():
            for term in _terms_of(word):
                if term in weights or len(weights) < _MOST_TERMS:
                    weights[term] += weight * count
    return weights


def clues_of(content: Content) -> list[str]:
    """Return a clue for each error that the content is about, the main one first."""
    stated = errors_in(content.error) or content.error.strip().splitlines()[:1]
    mentioned = errors_in(content.problem if content.kind is EngramKind.FIX else content.solution)
    return list(
        dict.fromkeys(filter(None, (clue_of(error[:1000]) for error in stated + mentioned)))
    )


def terms_in(text: str) -> list[str]:
    return [term for word in _WORD.findall(text) for term in _terms_of(word)]


def places_of(text: str, terms: set[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each word in the text that has one of the terms."""
    for word in _WORD.finditer(text):
        if _IS_UNSPACED.match(word[0]):
            pairs = enumerate(_terms_of(word[0]), word.start())
            yield from ((at, at + len(pair)) for at, pair in pairs if pair in terms)
        elif not terms.isdisjoint(_terms_of(word[0])):
            yield word.span()


@lru_cache(maxsize=20_000)
def _terms_of(word: str) -> tuple[str, ...]:
    """Return a word's stemmed terms. `getUserById` gives the whole name and each of its parts.

    Text in a script without spaces gives overlapping pairs of characters.
    """
    if _IS_UNSPACED.match(word):
        return tuple(word[at : at + 2] for at in range(max(1, len(word) - 1)))
    if len(word) > LONGEST_TERM:
        return ()
    parts = parts_of(word.replace("_", " ")).split()
    forms = ["".join(parts), *parts] if len(parts) > 1 else parts
    return tuple(dict.fromkeys(filter(None, map(_stem, forms))))


def _stem(word: str) -> str:
    from snowballstemmer.english_stemmer import EnglishStemmer

    letters = unicodedata.normalize("NFKD", word.translate(_PLAIN).lower())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    # A stemmer keeps state, so threads cannot share one.
    return str(EnglishStemmer().stemWord(plain))[:LONGEST_TERM]
