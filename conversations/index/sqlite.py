"""The index on SQLite: an FTS5 table that stores no text."""

import json
from collections.abc import Collection, Iterable, Sequence

from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from conversations.index.fts import TOKENIZER, all_of, any_of, phrase
from conversations.index.interface import TOOL_WEIGHT, IndexEntry, Need
from conversations.index.query import QueryTerm
from conversations.models import MessageRow


class SqliteIndex:
    TABLE = "conversations_words"
    # BM25 levels off as a word repeats, so tool output is scaled after scoring, not before.
    _SCORES = {
        Need.ALL_IN_PROSE: f"-bm25({TABLE}, 1, 0)",
        Need.ALL_IN_TOOLS: f"-{TOOL_WEIGHT} * bm25({TABLE}, 0, 1)",
    }
    SCORE = " + ".join(_SCORES.values())
    _COLUMNS = {Need.ALL_IN_PROSE: "prose", Need.ALL_IN_TOOLS: "tool"}

    def create(self) -> None:
        """Create the table, exactly as the migrations do."""
        columns = f"prose, tool, content='', tokenize='{TOKENIZER}'"
        with connection.cursor() as cursor:
            cursor.execute(f"CREATE VIRTUAL TABLE {self.TABLE} USING fts5({columns})")
            cursor.execute(f"INSERT INTO {self.TABLE}({self.TABLE}, rank) VALUES ('automerge', 16)")

    def add(self, entries: Iterable[IndexEntry]) -> None:
        rows = list(entries)
        with connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {self.TABLE}(rowid, prose, tool) VALUES (%s, %s, %s)", rows
            )

    def remove(self, entries: Iterable[IndexEntry]) -> None:
        given = list(entries)
        # Deleting what it does not hold would damage the index.
        held = self.holding([id for id, *_ in given])
        rows = [row for row in given if row[0] in held]
        columns = f"{self.TABLE}({self.TABLE}, rowid, prose, tool)"
        with connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {columns} VALUES ('delete', %s, %s, %s)", rows)

    def holding(self, ids: Collection[int]) -> set[int]:
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT id FROM {self.TABLE}_docsize"
                " WHERE id IN (SELECT value FROM json_each(%s))",
                [json.dumps(list(ids))],
            )
            return {id for (id,) in cursor.fetchall()}

    def clear(self) -> None:
        with connection.cursor() as cursor:
            cursor.execute(f"INSERT INTO {self.TABLE}({self.TABLE}) VALUES ('delete-all')")

    def best(
        self,
        terms: Sequence[QueryTerm],
        scope: QuerySet[MessageRow],
        limit: int,
        need: Need = Need.ANY,
    ) -> list[int]:
        # Scoring all matches and then testing the best for the scope is faster than the reverse.
        # The LIMIT keeps SQLite from merging the two steps.
        order = f"ORDER BY {self._SCORES.get(need, self.SCORE)} DESC, rowid DESC LIMIT -1"
        return self._matching(terms, scope, need, order, limit)

    def finds(self, terms: Sequence[QueryTerm], scope: QuerySet[MessageRow]) -> bool:
        return bool(self._matching(terms, scope, Need.ANY, "", 1))

    def _matching(
        self,
        terms: Sequence[QueryTerm],
        scope: QuerySet[MessageRow],
        need: Need,
        order: str,
        limit: int,
    ) -> list[int]:
        """Return the ids of the matching messages in scope. `order` is an ORDER BY clause."""
        match = f"({any_of(terms) if need is Need.ANY else all_of(terms)})"
        if need in self._COLUMNS:
            match = f"{self._COLUMNS[need]}: {match}"
        if need is Need.ANY and (required := all_of(term for term in terms if term.required)):
            match += f" AND {required}"
        this_row = scope.filter(pk=RawSQL("matching.id", [])).values("pk")
        in_scope, parameters = this_row.query.sql_with_params()
        matching = f"SELECT rowid AS id FROM {self.TABLE} WHERE {self.TABLE} MATCH %s {order}"
        with connection.cursor() as cursor:
            cursor.execute(
                f"SELECT id FROM ({matching}) AS matching WHERE EXISTS ({in_scope}) LIMIT %s",
                [match, *parameters, limit],
            )
            return [id for (id,) in cursor.fetchall()]

    def scores(self, term: QueryTerm, ids: Collection[int]) -> dict[int, float]:
        with connection.cursor() as cursor:
            # The plus keeps SQLite from running the whole match again for each id.
            cursor.execute(
                f"SELECT rowid, {self.SCORE} FROM {self.TABLE} WHERE {self.TABLE} MATCH %s"
                " AND +rowid IN (SELECT value FROM json_each(%s))",
                [phrase(term), json.dumps(list(ids))],
            )
            return dict(cursor.fetchall())
