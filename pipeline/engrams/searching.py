"""Rank engrams for keywords, a question or a pasted error. Weak matches are left out.

Every figure comes from the engrams that are searched, so others cannot be guessed from a ranking.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from math import log

from conversations.detect.failures import errors_in, names_an_error
from conversations.detect.prose import sentences
from conversations.search.query import Term as Wanted
from conversations.search.query import parse
from conversations.snippets import Snippet, snippet
from pipeline.engrams.clues import Paste
from pipeline.engrams.content import one_line
from pipeline.engrams.models import Engram, EngramQuerySet, Term
from pipeline.engrams.terms import places_of, terms_in

LONGEST_QUERY = 20_000
_LONGEST_PHRASE = 20
_MOST_READ = 200
# BM25's usual constants.
_K, _B = 1.2, 0.75
# A match has this share of the query's words, and this share of their rarity.
_WORDS, _RARITY = 0.66, 0.5
# Every engram is about these, whether or not it says so.
_ABOUT_ANY = frozenset(
    {"bug", "error", "fix", "fixed", "get", "issue", "problem", "solution", "solve", "solved"}
)
# How programs say that something went wrong, where they do not call it an error.
_FAILURE = re.compile(
    r"\b(?:no|not|cannot|unable|failed|invalid|unexpected|undefined|denied|refused)\b", re.I
)

# By term, the engrams that have it, and its weight in each.
Postings = dict[str, dict[int, int]]


def recall(engrams: EngramQuerySet, text: str) -> list[int]:
    """The ids of those about an error that the text holds, best first."""
    paste = Paste(text)
    rows = engrams.exclude(clues="").values_list("id", "clues")
    strengths = {id: paste.strength(clues.split("\n")) for id, clues in rows}
    return sorted(filter(strengths.get, strengths), key=strengths.__getitem__, reverse=True)


def search(engrams: EngramQuerySet, text: str) -> list[int]:
    """Ids, best first. Those that agents no longer get come last."""
    found = recall(engrams, text)
    # The words of one error are all over the engrams about others.
    if not names_an_error(text):
        found += _by_words(engrams, text[:LONGEST_QUERY])
    standing = set(engrams.standing().values_list("id", flat=True))
    return sorted(dict.fromkeys(found), key=lambda id: id not in standing)


def matches_among(texts: Sequence[str], query: str) -> list[int]:
    """For a few short texts that have no index: the places of those that match, best first."""
    words = {each: set(terms_in(each.text)) for each in _wanted(query)}
    phrases = [one_line(word.text).casefold() for word in words if word.required]
    least = max(1, len(words) * (1 if errors_in(query) else _WORDS))
    counts = {}
    for place, text in enumerate(texts):
        if all(phrase in one_line(text).casefold() for phrase in phrases):
            counts[place] = sum(map(set(terms_in(text)).issuperset, words.values()))
    return sorted((p for p in counts if counts[p] >= least), key=lambda place: -counts[place])


def in_order(ids: Sequence[int]) -> list[Engram]:
    rows = Engram.objects.select_related("project").in_bulk(ids)
    return [rows[id] for id in ids if id in rows]


def excerpt(text: str, query: str, width: int = 220) -> Snippet:
    terms = {term for wanted in _wanted(query) for term in terms_in(wanted.text)}
    places = list(places_of(text[:LONGEST_QUERY], terms)) if terms else []
    return snippet(text, places, width)


def _wanted(text: str) -> list[Wanted]:
    every = [wanted for wanted in parse(text[:LONGEST_QUERY]).terms if terms_in(wanted.text)]
    if errors_in(text):
        return every
    return [each for each in every if each.required or each.text.lower() not in _ABOUT_ANY] or every


def _by_words(engrams: EngramQuerySet, text: str) -> list[int]:
    words = {each: terms_in(each.text)[:_LONGEST_PHRASE] for each in _wanted(text)}
    is_error = bool(errors_in(text)) or bool(_FAILURE.search(text) and not parse(text).is_question)
    ranked = _ranked(engrams, words, 1 if is_error else _WORDS)
    phrases = [one_line(word.text).casefold() for word in words if word.required]
    if not (is_error or phrases):
        return ranked
    terms = {term for each in words.values() for term in each}
    return [
        engram.pk
        for engram in in_order(ranked[:_MOST_READ])
        if _quotes(engram, phrases) and (not is_error or _says_in_one_breath(engram, terms))
    ]


def _ranked(engrams: EngramQuerySet, words: dict[Wanted, list[str]], share: float) -> list[int]:
    """Those with this share of the words: by how many they have, then by BM25."""
    postings = _postings(engrams, {term for terms in words.values() for term in terms})
    if not postings:
        return []
    lengths = dict(engrams.values_list("id", "length"))
    usual = max(1, sum(lengths.values()) / max(1, len(lengths)))
    holders = {
        word: set.intersection(*(set(postings[term]) for term in terms))
        for word, terms in words.items()
    }
    rarity = {word: 1 + log((len(lengths) + 1) / (len(ids) + 1)) for word, ids in holders.items()}
    least, scores = _RARITY * sum(rarity.values()), {}
    for id, length in lengths.items():
        had = [word for word, ids in holders.items() if id in ids]
        if len(had) >= share * len(words) and sum(rarity[word] for word in had) >= least:
            damping = _K * (1 - _B + _B * length / usual)
            weights = ((rarity[w], min(postings[term][id] for term in words[w])) for w in had)
            scores[id] = len(had), sum(rare * w / (w + damping) for rare, w in weights)
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _postings(engrams: EngramQuerySet, terms: set[str]) -> Postings:
    found: Postings = defaultdict(dict)
    rows = Term.objects.filter(text__in=terms, engram__in=engrams.values("id"))
    for term, id, weight in rows.values_list("text", "engram", "weight"):
        found[term][id] = weight
    return found


def _quotes(engram: Engram, phrases: Sequence[str]) -> bool:
    text = one_line(f"{engram.title} {engram.text}").casefold()
    return all(phrase in text for phrase in phrases)


def _says_in_one_breath(engram: Engram, terms: set[str]) -> bool:
    """The few plain words of an error are scattered over any long text."""
    content = engram.content
    missing = terms.difference(terms_in(" ".join((content.title, *content.tags))))
    return any(missing.issubset(terms_in(each)) for each in sentences(content.text))
