"""The words of a fact, reduced so that two tellings of it have the same."""

import re
from dataclasses import dataclass

from conversations.detect.lexicon import fold, table
from conversations.detect.prose import keywords
from pipeline.harvest.cues import file_named

_WORDS = table(file_named("claims"))["words"]
# A version, a path or an identifier is one term.
_TOKEN = re.compile(r"\d+(?:\.\d+)*|[^\W_]+(?:[_./:][^\W_]+)+|[^\W_]+(?:'[a-z]+)?[+#]*")
_DOUBLED = re.compile(r"([b-df-hj-np-tv-z])\1$")
# A search can do without these, but they tell one rule from another.
_TELLING = frozenset({"off", "out", "up", "back", "c", "r"})


def _stems(word: str) -> set[str]:
    if word in _TELLING or word[0].isdigit() or re.search(r"[_./:+#]", word):
        return {word}
    return {_DOUBLED.sub(r"\1", stem.removesuffix("e")) for stem in keywords(word)}


def _stems_in(text: str) -> list[str]:
    return [stem for word in _TOKEN.findall(fold(text)) for stem in sorted(_stems(word))]


_LIGHT = frozenset(_stems_in(_WORDS["light"]))
_SYNONYMS = {
    stem: line[0] for line in map(_stems_in, _WORDS["synonyms"].splitlines()) for stem in line
}


def terms_in(text: str) -> frozenset[str]:
    return frozenset(_SYNONYMS.get(stem, stem) for stem in _stems_in(text) if stem not in _LIGHT)


@dataclass(frozen=True, slots=True)
class Rivals:
    """Things of which a project has one, and the words for what they are for."""

    names: frozenset[str]
    purpose: frozenset[str]


RIVALS = [Rivals(*map(terms_in, line.split(":"))) for line in _WORDS["rivals"].strip().splitlines()]
