"""Rank messages for a query. A match in the turn before or after adds to a message's score."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet

from conversations.index.interface import Index, Need
from conversations.index.query import Query, QueryTerm, looser
from conversations.models import MessageRow

_POOL = 300
# For a question, the turns around this many of the best matches are candidates too.
_MATCHES_WITH_NEIGHBOURS = 30
# BM25 gives a word at half weight about two thirds of its score, and adds little for a repeat.
_NEIGHBOUR = 0.65
_REPEAT = 0.15

# (conversation id, turn)
Turn = tuple[int, int]


def widened(index: Index, query: Query, scope: QuerySet[MessageRow]) -> Query:
    """Loosen each term that finds nothing. If none finds anything, match them as prefixes."""
    loosened = (each for term in query.terms for each in _loosened(index, term, scope))
    query = replace(query, terms=tuple(dict.fromkeys(loosened)))
    if index.finds(query.terms, scope):
        return query
    terms = (replace(term, prefix=len(term.text) > 2 and not term.required) for term in query.terms)
    return replace(query, terms=tuple(terms))


def _loosened(index: Index, term: QueryTerm, scope: QuerySet[MessageRow]) -> list[QueryTerm]:
    """Return the term, or else its first looser form that finds something."""
    choices = looser(term)
    if not choices:
        return [term]
    return next((terms for terms in [[term], *choices] if index.finds(terms, scope)), [term])


def ranked(index: Index, query: Query, scope: QuerySet[MessageRow], limit: int) -> list[int]:
    """Return the ids of the best messages, best first."""
    pool = max(_POOL, limit)
    # Messages with every word as typed come first, then those with the words in order, then prose,
    # however well a long log scores.
    exact = (*query.terms, *query.literals)
    wanted = [(exact, Need.ALL_IN_PROSE), (exact, Need.ALL)] if query.literals else []
    if " " in query.phrase.text:
        wanted += [(query.in_order, Need.ALL_IN_PROSE), (query.in_order, Need.ALL_IN_TOOLS)]
    wanted.append((query.terms, Need.ALL_IN_PROSE))
    tiers = [set(index.best(terms, scope, pool, need)) for terms, need in wanted]
    ids = set[int]().union(*tiers)
    # If prose fills the pool, tool output could not be shown. Skip it: it is most of the index.
    if len(tiers[-1]) < pool:
        ids.update(index.best(query.terms, scope, pool))
    rows = MessageRow.objects.filter(pk__in=ids).values_list("id", "conversation", "turn")
    turns = {id: (conversation, turn) for id, conversation, turn in rows}
    by_term = [index.scores(term, ids) for term in exact]
    if query.is_question and not any(term.required for term in query.terms):
        best = sorted(ids, key=lambda id: -sum(scores.get(id, 0) for scores in by_term))
        turns |= _main_messages(_around(turns[id] for id in best[:_MATCHES_WITH_NEIGHBOURS]), scope)
    totals: defaultdict[int, float] = defaultdict(float)
    for scores in by_term:
        for id, score in _with_neighbours(scores, turns).items():
            totals[id] += score
    order = sorted(turns, key=lambda id: ([id not in tier for tier in tiers], -totals[id], -id))
    return order[:limit]


def _with_neighbours(scores: dict[int, float], turns: dict[int, Turn]) -> dict[int, float]:
    """Add to each message's score a share of the best scores in the adjacent turns."""
    best: defaultdict[Turn, float] = defaultdict(float)
    for id, score in scores.items():
        best[turns[id]] = max(best[turns[id]], score)
    combined = {}
    for id, turn in turns.items():
        adjacent = (_NEIGHBOUR * best.get(neighbour, 0) for neighbour in _around([turn]))
        first, *others = sorted([scores.get(id, 0), *adjacent], reverse=True)
        combined[id] = first + _REPEAT * sum(others)
    return combined


def _around(turns: Iterable[Turn]) -> list[Turn]:
    return [(conversation, turn + step) for conversation, turn in turns for step in (-1, 1)]


def _main_messages(turns: Sequence[Turn], scope: QuerySet[MessageRow]) -> dict[int, Turn]:
    """Return the message that represents each turn: its prompt, or the answer's last text."""
    if not turns:
        return {}
    wanted = reduce(or_, (Q(conversation=conversation, turn=turn) for conversation, turn in turns))
    has_text = Q(fingerprint__isnull=False) | Q(role="assistant", tokens__gt=0)
    rows = scope.filter(wanted, has_text).order_by("position")
    last = {(c, turn): id for id, c, turn in rows.values_list("id", "conversation", "turn")}
    return {id: turn for turn, id in last.items()}
