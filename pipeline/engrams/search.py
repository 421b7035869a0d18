"""Find engrams by keywords, a question or a pasted error, and find near duplicates.

Weak matches are left out. Every statistic comes from the engrams being searched, so a ranking
reveals nothing about those that the person cannot see.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from math import log

from django.contrib.auth.models import User
from django.db.models.functions import Length

from conversations.detect.failures import errors_in, names_an_error
from conversations.detect.prose import sentences
from conversations.index.query import QueryTerm, parse
from conversations.index.snippets import Snippet, snippet
from conversations.text import one_line
from pipeline.engrams.clues import REDACTED, Paste, both_ends
from pipeline.engrams.content import Content
from pipeline.engrams.index_terms import places_of, terms_in
from pipeline.engrams.models import Engram, EngramQuerySet, Term

_LONGEST_MARKED = 20_000
_LONGEST_PHRASE = 20
_MOST_READ = 200
# BM25's average_length constants.
_K, _B = 1.2, 0.75
# A match needs this share of the query's words, and this share of their total rarity.
_WORDS, _RARITY = 0.66, 0.5
# Every engram is about these, whether or not it says so.
_GENERIC_WORDS = frozenset(
    {"bug", "error", "fix", "fixed", "get", "issue", "problem", "solution", "solve", "solved"}
)
# How programs say that something went wrong, where they do not call it an error.
_FAILURE = re.compile(
    r"\b(?:no|not|cannot|unable|failed|invalid|unexpected|undefined|denied|refused|exceeded"
    r"|is locked|out of|timed out)\b",
    re.I,
)
_ERROR = re.compile(r"\berror\b", re.I)
# How many extra terms may come between those of an error message.
_MOST_BETWEEN = 2

_MOST_COMPARED = 10
_MOST_OFFERED = 3
_MOST_TERMS = 20
# The share of terms that near duplicates have in common. It is lower if they have the same error.
_ALIKE, _ALIKE_IN_ERROR = 0.6, 0.3

# Maps each term to the ids of the engrams that have it, and to its weight in each.
Postings = dict[str, dict[int, int]]


def recall(engrams: EngramQuerySet, text: str) -> list[int]:
    """Return the ids of the engrams about an error that the text contains, best first."""
    paste = Paste(text)
    rows = engrams.exclude(clues="").values_list("id", "clues")
    strengths = {id: paste.strength(clues.split("\n")) for id, clues in rows}
    return sorted(filter(strengths.get, strengths), key=strengths.__getitem__, reverse=True)


def search(engrams: EngramQuerySet, text: str) -> list[int]:
    """Return the ids of matching engrams, best first. Outdated and withdrawn ones come last."""
    text = both_ends(text)
    found = recall(engrams, text)
    # For a pasted error, skip the keyword search: engrams about other errors share its words.
    if not names_an_error(text):
        found += _by_words(engrams, text)
    if not found:
        return []
    standing = set(engrams.standing().values_list("id", flat=True))
    return sorted(dict.fromkeys(found), key=lambda id: id not in standing)


def matches_among(texts: Sequence[str], query: str) -> list[int]:
    """Search a few short texts without an index. Return the matches' positions, best first."""
    words = {each: set(terms_in(each.text)) for each in _query_terms(query)}
    phrases = [one_line(word.text).casefold() for word in words if word.required]
    least = max(1, len(words) * (1 if errors_in(query) else _WORDS))
    counts = {}
    for place, text in enumerate(texts):
        if all(phrase in one_line(text).casefold() for phrase in phrases):
            counts[place] = sum(map(set(terms_in(text)).issuperset, words.values()))
    return sorted((p for p in counts if counts[p] >= least), key=lambda place: -counts[place])


def in_order(ids: Sequence[int]) -> list[Engram]:
    """Load the engrams with these ids, in the same order."""
    rows = Engram.objects.select_related("project").in_bulk(ids)
    return [rows[id] for id in ids if id in rows]


def excerpt(text: str, query: str, width: int = 220) -> Snippet:
    """Return the part of a text that best matches the query, with the matches marked."""
    terms = {term for wanted in _query_terms(query) for term in terms_in(wanted.text)}
    places = list(places_of(text[:_LONGEST_MARKED], terms)) if terms else []
    return snippet(text, places, width)


def _query_terms(text: str) -> list[QueryTerm]:
    """Return the query's words and phrases, without generic ones such as "bug" and "fix"."""
    every = [
        wanted
        for wanted in parse(REDACTED.sub(" ", both_ends(text))).terms
        if terms_in(wanted.text)
    ]
    if errors_in(text):
        return every
    return [
        each for each in every if each.required or each.text.lower() not in _GENERIC_WORDS
    ] or every


def _by_words(engrams: EngramQuerySet, text: str) -> list[int]:
    """Return the ids that match the query's words. An error message must match more strictly."""
    words = {each: terms_in(each.text)[:_LONGEST_PHRASE] for each in _query_terms(text)}
    terms = {term for each in words.values() for term in each}
    phrases = [one_line(word.text).casefold() for word in words if word.required]
    tests: list[Callable[[Engram], bool]] = []
    is_statement = not parse(text).is_question
    if errors_in(text) or (is_statement and _FAILURE.search(text)):
        tests.append(lambda engram: _has_together(engram, terms))
        # "Out of memory" has only one term, a common one, so require the whole phrase.
        if len(terms) == 1:
            phrases.append(one_line(text).casefold())
    elif is_statement and _ERROR.search(text):  # It may be an error message or just keywords.
        message = terms.union(terms_in("error"))
        tests.append(lambda each: _is_about(each, terms) or _has_together(each, message))
    ranked = _ranked(engrams, words, 1 if tests else _WORDS)
    if phrases:
        tests.append(lambda engram: _has_phrases(engram, phrases))
    if not tests:
        return ranked
    return [each.pk for each in in_order(ranked[:_MOST_READ]) if all(test(each) for test in tests)]


def _ranked(engrams: EngramQuerySet, words: dict[QueryTerm, list[str]], share: float) -> list[int]:
    """Return the ids with at least this share of the words, ranked by how many, then by BM25."""
    postings = _postings(engrams, {term for terms in words.values() for term in terms})
    if not postings:
        return []
    lengths = dict(engrams.values_list("id", "length"))
    average_length = max(1, sum(lengths.values()) / max(1, len(lengths)))
    holders = {
        word: set.intersection(*(set(postings[term]) for term in terms))
        for word, terms in words.items()
    }
    rarity = {word: 1 + log((len(lengths) + 1) / (len(ids) + 1)) for word, ids in holders.items()}
    least = _RARITY * sum(rarity.values())
    scores = {}
    for id, length in lengths.items():
        matched = [word for word, ids in holders.items() if id in ids]
        if len(matched) >= share * len(words) and sum(rarity[word] for word in matched) >= least:
            damping = _K * (1 - _B + _B * length / average_length)
            weights = {word: min(postings[term][id] for term in words[word]) for word in matched}
            bm25 = sum(rarity[word] * w / (w + damping) for word, w in weights.items())
            scores[id] = len(matched), bm25
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _postings(engrams: EngramQuerySet, terms: set[str]) -> Postings:
    found: Postings = defaultdict(dict)
    rows = Term.objects.filter(text__in=terms, engram__in=engrams.values("id"))
    for term, id, weight in rows.values_list("text", "engram", "weight"):
        found[term][id] = weight
    return found


def _has_phrases(engram: Engram, phrases: Sequence[str]) -> bool:
    text = one_line(f"{engram.title} {engram.text}").casefold()
    return all(phrase in text for phrase in phrases)


def _has_together(engram: Engram, terms: set[str]) -> bool:
    """Return whether the terms occur close together in one sentence or in the title.

    An error's few common words can be found scattered over almost any long text.
    """
    content = engram.content
    missing = terms.difference(terms_in(" ".join(content.tags)))
    width = 2 * len(missing) + _MOST_BETWEEN
    for said in map(terms_in, (content.title, *sentences(content.text))):
        starts = (at for at, term in enumerate(said) if term in missing)
        if any(missing.issubset(said[at : at + width]) for at in starts):
            return True
    return not missing


def _is_about(engram: Engram, terms: set[str]) -> bool:
    """Return whether the title or the tags have any of the terms."""
    return not terms.isdisjoint(terms_in(" ".join((engram.title, *engram.content.tags))))


def near_duplicates(user: User, engram: Engram) -> list[Engram]:
    """Return a few engrams, visible to the person, that say nearly the same as this one."""
    others = Engram.objects.visible_to(user).filter(kind=engram.kind).exclude(pk=engram.pk)
    content = engram.content
    same_error = recall(others, f"{content.error}\n{content.problem}")[:_MOST_COMPARED]
    ids = dict.fromkeys([*same_error, *_closest(engram, others)])
    terms = _terms(content)
    found = []
    for other in in_order(list(ids)):
        theirs = _terms(other.content)
        alike = len(terms & theirs) / max(1, len(terms | theirs))
        if alike >= (_ALIKE_IN_ERROR if other.pk in same_error else _ALIKE):
            found.append(other)
    return sorted(found, key=lambda other: other.outdated or other.withdrawn)[:_MOST_OFFERED]


def _closest(engram: Engram, others: EngramQuerySet) -> list[int]:
    """Return the ids of the engrams that share the most long terms with this one."""
    # Long words are rare, so few rows have them, yet a duplicate will have most of them.
    longest = engram.terms.order_by(Length("text").desc(), "text")[:_MOST_TERMS]
    rows = Term.objects.filter(text__in=list(longest.values_list("text", flat=True)))
    # A long text has many words in common with any other.
    short = set(others.filter(length__lte=3 * engram.length).values_list("id", flat=True))
    # Given both lists, SQLite would look up every pair of a term and an engram.
    counts = Counter(id for id in rows.values_list("engram", flat=True) if id in short)
    return sorted(counts, key=lambda id: (-counts[id], id))[:_MOST_COMPARED]


def _terms(content: Content) -> set[str]:
    return set(terms_in(f"{content.problem[:5000]} {content.solution[:5000]}"))
