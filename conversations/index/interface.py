"""What the search index offers, whichever database engine holds it."""

from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from typing import Protocol

from django.db.models import QuerySet

from conversations.index.query import QueryTerm
from conversations.models import MessageRow

# A message's id, its prose, and its commands and tool output. Both texts come from `fts.indexed`.
IndexEntry = tuple[int, str, str]
# How much a match in commands or tool output counts, beside one in prose.
TOOL_WEIGHT = 0.3


class Need(Enum):
    """Which of the terms a message must have."""

    ANY = auto()
    ALL = auto()
    ALL_IN_PROSE = auto()
    ALL_IN_TOOLS = auto()


class Index(Protocol):
    def add(self, entries: Iterable[IndexEntry]) -> None: ...

    def remove(self, entries: Iterable[IndexEntry]) -> None:
        """Remove the entries. Each must be exactly as it was added, or not be held at all."""

    def holding(self, ids: Collection[int]) -> set[int]:
        """Return the ids of those messages that it holds."""

    def clear(self) -> None: ...

    def best(
        self,
        terms: Sequence[QueryTerm],
        scope: QuerySet[MessageRow],
        limit: int,
        need: Need = Need.ANY,
    ) -> list[int]:
        """Return the ids of the best matches, best first. Each has every required term."""

    def finds(self, terms: Sequence[QueryTerm], scope: QuerySet[MessageRow]) -> bool:
        """Return whether `best` would find anything."""

    def scores(self, term: QueryTerm, ids: Collection[int]) -> dict[int, float]:
        """Return a score for each of these messages that has the term. Higher is better."""
