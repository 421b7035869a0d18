"""Rank engrams for keywords, a question or a pasted error. Weak matches are left out.

Every figure comes from the engrams that are searched, so others cannot be guessed from a ranking.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import log

from django.db.models import Avg, Count

from conversations.detect.failures import errors_in, names_an_error
from conversations.search.query import Term as Wanted
from conversations.search.query import parse
from conversations.snippets import Snippet, snippet
from pipeline.engrams.clues import Paste
from pipeline.engrams.content import one_line
from pipeline.engrams.models import Engram, EngramQuerySet, Term
from pipeline.engrams.terms import places_of, terms_in

LONGEST_QUERY = 20_000
_LONGEST_PHRASE = 20
# BM25's usual constants.
_K, _B = 1.2, 0.75
# A match has this share of the query's words, and this share of their rarity.
_WORDS, _RARITY = 0.66, 0.5
# Every engram is about these, whether or not it says so.
_ABOUT_ANY = frozenset(
    {"bug", "error", "fix", "fixed", "get", "issue", "problem", "solution", "solve", "solved"}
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
        found += _by_words(engrams, text[:LONGEST_QUERY], needs_all=bool(errors_in(text)))
    standing = set(engrams.standing().values_list("id", flat=True))
    return sorted(dict.fromkeys(found), key=lambda id: id not in standing)


def in_order(ids: Sequence[int]) -> list[Engram]:
    rows = Engram.objects.select_related("project").in_bulk(ids)
    return [rows[id] for id in ids if id in rows]


def excerpt(text: str, query: str, width: int = 220) -> Snippet:
    terms = {term for wanted in _wanted(query) for term in terms_in(wanted.text)}
    places = list(places_of(text[:LONGEST_QUERY], terms)) if terms else []
    return snippet(text, places, width)


def _wanted(text: str) -> list[Wanted]:
    every = [wanted for wanted in parse(text[:LONGEST_QUERY]).terms if terms_in(wanted.text)]
    return [each for each in every if each.required or each.text.lower() not in _ABOUT_ANY] or every


def _by_words(engrams: EngramQuerySet, text: str, needs_all: bool) -> list[int]:
    words = {each: terms_in(each.text)[:_LONGEST_PHRASE] for each in _wanted(text)}
    postings = _postings(engrams, {term for terms in words.values() for term in terms})
    if not postings:
        return []
    totals = engrams.aggregate(count=Count("id"), length=Avg("length", default=1))
    holders = {
        word: set.intersection(*(set(postings.get(term, ())) for term in terms))
        for word, terms in words.items()
    }
    rarity = {
        word: 1 + log((totals["count"] + 1) / (len(ids) + 1)) for word, ids in holders.items()
    }
    least = len(words) if needs_all else len(words) * _WORDS
    scores = {}
    for id, length in engrams.values_list("id", "length"):
        had = [word for word, ids in holders.items() if id in ids]
        if len(had) >= least and sum(map(rarity.__getitem__, had)) >= _RARITY * sum(
            rarity.values()
        ):
            damping = _K * (1 - _B + _B * length / max(1, totals["length"]))
            weights = ((rarity[w], min(postings[term][id] for term in words[w])) for w in had)
            scores[id] = (
                len(had),
                sum(rare * weight / (weight + damping) for rare, weight in weights),
            )
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return _quoting(ranked, [word.text for word in words if word.required])


def _postings(engrams: EngramQuerySet, terms: set[str]) -> Postings:
    found: Postings = defaultdict(dict)
    rows = Term.objects.filter(text__in=terms, engram__in=engrams.values("id"))
    for term, id, weight in rows.values_list("text", "engram", "weight"):
        found[term][id] = weight
    return found


def _quoting(ids: list[int], phrases: Sequence[str]) -> list[int]:
    if not phrases:
        return ids
    wanted = [one_line(phrase).casefold() for phrase in phrases]
    texts = {e.pk: one_line(f"{e.title} {e.text}").casefold() for e in in_order(ids)}
    return [id for id, text in texts.items() if all(phrase in text for phrase in wanted)]
