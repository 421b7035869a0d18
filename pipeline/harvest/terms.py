"""Reduce a fact's words to terms, so that two wordings of one fact have the same terms."""

import re
from dataclasses import dataclass

from conversations.detect.lexicon import fold, table
from conversations.detect.prose import keywords
from conversations.redaction import SECRET
from pipeline.harvest.cues import file_named

_DATA = table(file_named("claims"))
# A version, a path or an identifier is one term.
_TOKEN = re.compile(r"\d+(?:\.\d+)*|[^\W_]+(?:[_./:][^\W_]+)+|[^\W_]+(?:'[a-z]+)?[+#]*")
_DOUBLED = re.compile(r"([b-df-hj-np-tv-z])\1$")
_IDIOM = re.compile("|".join(rf"\b{idiom}s?\b" for idiom in _DATA["idioms"]))
_SIGNIFICANT = frozenset(_DATA["words"]["significant"].split())


def _stems(word: str) -> set[str]:
    if word in _SIGNIFICANT or word[0].isdigit() or re.search(r"[_./:+#]", word):
        return {word}
    word = re.sub(r"(?<=\w\w)ies$", "y", word)
    return {_DOUBLED.sub(r"\1", stem.removesuffix("e")) for stem in keywords(word)}


def _stems_in(text: str) -> list[str]:
    text = _IDIOM.sub(lambda idiom: _DATA["idioms"][idiom[0].removesuffix("s")], fold(text))
    return [stem for word in _TOKEN.findall(text) for stem in sorted(_stems(word))]


_LIGHT, VAGUE = (frozenset(_stems_in(_DATA["words"][name])) for name in ("light", "vague"))
_MEANINGS = map(_stems_in, _DATA["words"]["synonyms"].splitlines())
_SYNONYMS = {stem: meaning[0] for meaning in _MEANINGS for stem in meaning}


def terms_in(text: str) -> frozenset[str]:
    terms = frozenset(_SYNONYMS.get(stem, stem) for stem in _stems_in(text) if stem not in _LIGHT)
    return terms - VAGUE if len(terms - VAGUE) > 1 else terms


PLACING = terms_in(_DATA["words"]["placing"])
_ABOUT_SECRETS = terms_in(
    "password passphrase passcode pin token key secret credential login api access admin"
    " database db set remember note"
)


def is_only_secret(text: str) -> bool:
    """Return whether a fact says nothing once its secret is hidden, like "The password is …"."""
    return SECRET in text and terms_in(text.replace(SECRET, " ")) <= _ABOUT_SECRETS | VAGUE


@dataclass(frozen=True, slots=True)
class Rivals:
    """Alternatives of which a project uses one (npm, pnpm), and words for their purpose."""

    names: frozenset[str]
    purpose: frozenset[str]


KINDS = [terms_in(line) for line in _DATA["words"]["kinds"].strip().splitlines()]
RIVALS = [
    Rivals(*map(terms_in, line.split(":")))
    for line in _DATA["words"]["rivals"].strip().splitlines()
]
