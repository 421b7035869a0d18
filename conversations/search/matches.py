"""Find where a query's terms occur in texts, for the snippets.

FTS5's `highlight()` takes time in proportion to a text's length times its matches, so it only ever
gets short texts. In a long one, a pattern finds what may be a match, and FTS5 checks those bits.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from conversations.index.fts import (
    STOP_TOKEN,
    Offsets,
    highlighted,
    merge_overlaps,
    non_ascii,
    spellings,
)
from conversations.index.lexemes import words_of
from conversations.index.query import Query, QueryTerm
from conversations.index.snippets import MOST_MATCHES, lower_case
from conversations.index.spelling import PLAIN_LETTERS
from conversations.index.texts import searchable
from conversations.index.verbatim import Closeness, Verbatim
from conversations.transcript import Message

_SHORT = 8000
_BATCH = 2000
# As far as a snippet reaches from its match.
_NEARBY = 400
# Combining accents, which the tokenizer drops.
_MARKS = "\u0300-\u036f"
_LETTER, _SEPARATOR = rf"(?:[^\W_]|[{_MARKS}])", r"[\W_]"
# From one word's root to the next: across a separator, or within a camel-case name.
_GAPS = (rf"{_LETTER}{{0,40}}+{_SEPARATOR}++", rf"{_LETTER}{{0,20}}?{_SEPARATOR}*+")
# A word starts with its stem, except for a last letter that the stemmer changed: try, tri.
_STEM_ENDING = re.compile("(?<=.)[eil\ufffd]$")


@dataclass(slots=True)
class MatchedBlock:
    """A searchable block of a message, and where a query occurs in it."""

    index: int
    text: str
    is_prose: bool
    closeness: Closeness = Closeness.SCATTERED
    matches: list[Offsets] = field(default_factory=list)

    @property
    def rank(self) -> tuple[Closeness, int, bool, int]:
        """The closest match is best, then the most distinct ones, then prose, then the last."""
        distinct = {self.text[start:end].casefold() for start, end in self.matches}
        return self.closeness, len(distinct), self.is_prose, self.index


def verbatim_of(query: Query) -> Verbatim:
    return Verbatim(query.text, whole_words=not query.is_paste)


def blocks_by_match(messages: Sequence[Message], query: Query) -> list[list[MatchedBlock]]:
    """Return each message's searchable blocks, best first, each with its closest matches only."""
    found = [[MatchedBlock(*block) for block in searchable(message)] for message in messages]
    blocks = [block for each in found for block in each]
    verbatim = verbatim_of(query)
    for block in blocks:
        block.closeness, block.matches = verbatim.find(block.text)
    attempts = [(Closeness.IN_ORDER, [query.phrase])] if " " in query.phrase.text else []
    for closeness, terms in [*attempts, (Closeness.SCATTERED, list(query.terms))]:
        blocks = [block for block in blocks if not block.matches]
        texts = [block.text for block in blocks]
        for block, matches in zip(blocks, matches_in(texts, terms), strict=True):
            if matches:
                block.closeness, block.matches = closeness, matches
    return [sorted(each, key=lambda block: block.rank, reverse=True) for each in found]


def matches_in(texts: Sequence[str], terms: Sequence[QueryTerm]) -> list[list[Offsets]]:
    """Return where the terms occur in each text. A long text gives each term's first matches."""
    found = highlighted([text if len(text) <= _SHORT else "" for text in texts], terms)
    long = [index for index, text in enumerate(texts) if len(text) > _SHORT]
    if long:
        roots = {term: _roots(term) for term in terms}
        for index in long:
            found[index] = _matches_in_long(texts[index], roots)
    return found


def _roots(term: QueryTerm) -> list[list[str]]:
    """For each spelling of the term, return how each of its words must begin."""
    phrases = (
        [_plain(_STEM_ENDING.sub("", stem)) for stem in stems if stem != STOP_TOKEN]
        for stems in words_of(spellings(term))
    )
    return [roots for roots in phrases if roots]


def _matches_in_long(text: str, roots: dict[QueryTerm, list[list[str]]]) -> list[Offsets]:
    lower = lower_case(text)
    variants = _variants_in(lower)
    found: list[Offsets] = []
    for term, phrases in roots.items():
        for phrase in phrases:
            candidates = _pattern(phrase, variants).finditer(lower)
            found += _confirmed(text, candidates, term, list(roots))
    return merge_overlaps(found)


def _confirmed(
    text: str, candidates: Iterator[re.Match[str]], term: QueryTerm, terms: Sequence[QueryTerm]
) -> list[Offsets]:
    """Return the first candidates that are matches, and all terms' matches around the first."""
    found: list[Offsets] = []
    # A log repeats itself, so each distinct bit of text is checked only once.
    checked: dict[str, list[Offsets]] = {}
    while len(found) < MOST_MATCHES:
        batch = list(islice(candidates, _BATCH))
        if not batch:
            break
        bits = {}
        for candidate in batch:
            # The character before a candidate shows whether a word begins there.
            start = max(0, candidate.start() - 1)
            bits[start] = text[start : candidate.end(1)]
        new = list(set(bits.values()).difference(checked))
        checked.update(zip(new, highlighted(new, [term]), strict=True))
        for start, bit in bits.items():
            found += [(start + a, start + b) for a, b in checked[bit] if a or not start]
    if not found:
        return []
    return found[:MOST_MATCHES] + _matches_near(text, found[0], terms)


def _matches_near(text: str, match: Offsets, terms: Sequence[QueryTerm]) -> list[Offsets]:
    start = max(0, match[0] - _NEARBY)
    nearby = text[start : match[0] + _NEARBY]
    (extents,) = highlighted([nearby], terms)
    # A word at either edge may be only a part of one.
    return [(start + a, start + b) for a, b in extents if a > 0 and b < len(nearby)]


def _pattern(roots: Sequence[str], variants: dict[str, str]) -> re.Pattern[str]:
    """Return a pattern for a phrase's first root, whose group 1 ends with its last word.

    The groups are atomic, so that no gap between words is tried twice.
    """
    first, *others = (_spelled(root, variants) for root in roots)
    tails = "|".join("".join(f"(?>{gap}{root})" for root in others) for gap in _GAPS)
    return re.compile(f"{first}(?=((?:{tails}){_LETTER}{{0,70}}))")


def _spelled(root: str, variants: dict[str, str]) -> str:
    """Return a pattern for the root, with each letter in every form that the text has of it."""
    marks = f"[{_MARKS}]*+" if "" in variants else ""
    letters: list[str] = []
    for letter in root:
        forms = variants.get(letter, "")
        pattern = f"[{re.escape(letter + forms)}]"
        # One character can stand for this letter and the one before, as ß does for ss.
        doubles = "".join(form for form in forms if len(_plain(form)) > 1)
        if letters and doubles:
            pattern = f"(?:{pattern}|(?<=[{doubles}]))"
        letters.append(pattern + marks)
    return "".join(letters)


def _variants_in(text: str) -> dict[str, str]:
    """Map each plain letter to the text's other forms of it, and "" to its combining accents."""
    variants: defaultdict[str, str] = defaultdict(str)
    for character in set(non_ascii(text)):
        plain = _plain(character)
        if plain != character:
            for letter in set(plain) or [""]:
                variants[letter] += character
    return variants


def _plain(text: str) -> str:
    """Drop case and accents, at least wherever the index does."""
    letters = "".join(PLAIN_LETTERS.get(letter, letter) for letter in text).casefold()
    bare = re.sub(f"[{_MARKS}]", "", unicodedata.normalize("NFD", letters))
    return unicodedata.normalize("NFC", bare)
