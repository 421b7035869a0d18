"""The index on PostgreSQL: a GIN index finds messages, and BM25 scores them as SQLite does."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from heapq import nlargest
from itertools import islice
from math import log

from django.db import connection
from django.db.models import QuerySet

from conversations.index.interface import TOOL_WEIGHT, IndexEntry, Need
from conversations.index.lexemes import queries, vectors, words_of
from conversations.index.query import QueryTerm
from conversations.models import MessageRow

# A row is a piece of a message's prose or of its tool text. `length` counts the whole message.
TABLE = "conversations_words"
_BATCH = 500
# BM25's parameters, as SQLite sets them.
_K1, _B = 1.2, 0.75
# With equal weights, this rank is the number of times that the phrase occurs.
_OCCURRENCES = f"""
    SELECT message_id, is_prose, length, sum(ts_rank_cd('{{1,1,1,1}}', words, %s::tsquery))
    FROM {TABLE} WHERE words @@ %s::tsquery AND message_id IN
"""


@dataclass(slots=True)
class _Matches:
    scores: dict[int, float] = field(default_factory=dict)
    in_prose: set[int] = field(default_factory=set)
    in_tools: set[int] = field(default_factory=set)


def _occurrences(query: str, scope: QuerySet[MessageRow]) -> dict[tuple[int, bool, int], float]:
    """Count the query's matches, by (message id, whether in prose, the message's length)."""
    among, parameters = scope.values("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"{_OCCURRENCES} ({among}) GROUP BY 1, 2, 3", [query, query, *parameters])
        return {(id, is_prose, length): times for id, is_prose, length, times in cursor.fetchall()}


class PostgresIndex:
    """Use a new instance for each search, because it caches what it has read."""

    def __init__(self) -> None:
        self._rarities: dict[str, float] = {}
        self._found: dict[tuple[QueryTerm, QuerySet[MessageRow]], _Matches] = {}

    def add(self, entries: Iterable[IndexEntry]) -> None:
        remaining = iter(entries)
        while batch := list(islice(remaining, _BATCH)):
            words = words_of([text for _, *texts in batch for text in texts])
            with (
                connection.cursor() as cursor,
                connection.wrap_database_errors,
                cursor.copy(f"COPY {TABLE} FROM STDIN") as copy,
            ):
                for (id, *_), prose, tool in zip(batch, words[::2], words[1::2], strict=True):
                    pieces = [(True, vector) for vector in vectors(prose)]
                    pieces += [(False, vector) for vector in vectors(tool)]
                    for number, piece in enumerate(pieces):
                        copy.write_row((id, number, len(prose) + len(tool), *piece))

    def remove(self, entries: Iterable[IndexEntry]) -> None:
        with connection.cursor() as cursor:
            ids = [id for id, *_ in entries]
            cursor.execute(f"DELETE FROM {TABLE} WHERE message_id = ANY(%s)", [ids])

    def holding(self, ids: Collection[int]) -> set[int]:
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT message_id FROM {TABLE} WHERE message_id = ANY(%s)", [[*ids]])
            return {id for (id,) in cursor.fetchall()}

    def clear(self) -> None:
        with connection.cursor() as cursor:
            cursor.execute(f"TRUNCATE {TABLE}")

    def best(
        self,
        terms: Sequence[QueryTerm],
        scope: QuerySet[MessageRow],
        limit: int,
        need: Need = Need.ANY,
    ) -> list[int]:
        totals: dict[int, float] = {}
        needed: list[Collection[int]] = []
        for term in terms:
            if (term, scope) not in self._found:
                self._found[term, scope] = self._matches(term, scope)
            matches = self._found[term, scope]
            for id, score in matches.scores.items():
                totals[id] = totals.get(id, 0) + score
            if need is Need.ALL_IN_PROSE:
                needed.append(matches.in_prose)
            elif need is Need.ALL_IN_TOOLS:
                needed.append(matches.in_tools)
            elif need is Need.ALL or term.required:
                needed.append(matches.scores)
        ids = set(totals).intersection(*needed)
        return nlargest(limit, ids, key=lambda id: (totals[id], id))

    def finds(self, terms: Sequence[QueryTerm], scope: QuerySet[MessageRow]) -> bool:
        return bool(self.best(terms, scope, 1))

    def scores(self, term: QueryTerm, ids: Collection[int]) -> dict[int, float]:
        return self._matches(term, MessageRow.objects.filter(pk__in=ids)).scores if ids else {}

    def _matches(self, term: QueryTerm, scope: QuerySet[MessageRow]) -> _Matches:
        """Score the messages in scope that have the term."""
        matches = _Matches()
        for first, *others in queries(term):
            found = _occurrences(first, scope)
            for query in others:
                also = _occurrences(query, scope) if found else {}
                found = {
                    text: min(times, also[text]) for text, times in found.items() if text in also
                }
            rarity = self._rarity(first)
            _, average = self._size
            for (id, is_prose, length), times in found.items():
                fit = times * (_K1 + 1) / (times + _K1 * (1 - _B + _B * length / average))
                weight = 1 if is_prose else TOOL_WEIGHT
                matches.scores[id] = matches.scores.get(id, 0) + weight * rarity * fit
                (matches.in_prose if is_prose else matches.in_tools).add(id)
        return matches

    def _rarity(self, query: str) -> float:
        """Return BM25's inverse document frequency for the query."""
        if query not in self._rarities:
            with connection.cursor() as cursor:
                sql = f"SELECT count(DISTINCT message_id) FROM {TABLE} WHERE words @@ %s::tsquery"
                cursor.execute(sql, [query])
                (having,) = cursor.fetchone()
            lacking = max(0, self._size[0] - having)
            self._rarities[query] = max(1e-6, log((lacking + 0.5) / (having + 0.5)))
        return self._rarities[query]

    @cached_property
    def _size(self) -> tuple[int, float]:
        """Return the number of messages, and their average length."""
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT count(*), avg(length) FROM {TABLE} WHERE piece = 0")
            messages, average = cursor.fetchone()
        return messages, float(average or 1)
