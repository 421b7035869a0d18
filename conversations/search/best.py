"""Find the best messages for a query. Those that hold it verbatim come first."""

from collections.abc import Iterator, Sequence

from django.db.models import QuerySet

from conversations.index.interface import Index, Need
from conversations.index.query import Query
from conversations.index.texts import searchable
from conversations.index.verbatim import Closeness
from conversations.models import MessageRow
from conversations.search.matches import verbatim_of
from conversations.search.ranking import ranked
from conversations.storage.messages import load_by_id
from conversations.transcript import Message

# This many matches in prose are read to compare them with the query, and as many others. For one
# word they are few: its other forms are nearly as good, and can be most of the history.
_MOST_READ, _MOST_READ_FOR_A_WORD = 500, 60
_LEAST_BATCH = 20


def best_messages(
    index: Index, query: Query, scope: QuerySet[MessageRow], limit: int
) -> list[Message]:
    """Load the best messages, best first."""
    found = _verbatim(index, query, scope, limit)
    if len(found) == limit:
        return found
    taken = {message.id for message in found}
    ids = [id for id in ranked(index, query, scope, limit) if id not in taken][: limit - len(found)]
    return found + _in_order(ids)


def _verbatim(index: Index, query: Query, scope: QuerySet[MessageRow], limit: int) -> list[Message]:
    """Load the best messages that hold the query verbatim: in its case first, then in another."""
    verbatim = verbatim_of(query)
    exact: list[Message] = []
    others: list[Message] = []
    for message in _candidates(index, query, scope, max(limit, _LEAST_BATCH)):
        texts = (text for _, text, _ in searchable(message))
        closeness = max((verbatim.find(text)[0] for text in texts), default=Closeness.SCATTERED)
        if closeness is Closeness.AS_TYPED:
            exact.append(message)
            if len(exact) == limit:
                break
        elif closeness is Closeness.OTHER_CASE and len(others) < limit:
            others.append(message)
    return [*exact, *others][:limit]


def _candidates(
    index: Index, query: Query, scope: QuerySet[MessageRow], batch: int
) -> Iterator[Message]:
    """Yield the messages that have the query's words in its order, prose first."""
    most = _MOST_READ_FOR_A_WORD if query.text.isalpha() else _MOST_READ
    seen: set[int] = set()
    for need in (Need.ALL_IN_PROSE, Need.ALL_IN_TOOLS):
        ids = [id for id in index.best(query.in_order, scope, most, need) if id not in seen]
        seen.update(ids)
        for start in range(0, len(ids), batch):
            yield from _in_order(ids[start : start + batch])


def _in_order(ids: Sequence[int]) -> list[Message]:
    messages = load_by_id(ids)
    return [messages[id] for id in ids if id in messages]
