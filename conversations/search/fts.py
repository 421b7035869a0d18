"""Text and terms in the form that SQLite's FTS5 takes them."""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing

from conversations.search.query import UNSPACED, Term

# The index was created with this, so changing it needs a migration.
TOKENIZER = "porter unicode61 remove_diacritics 2"
_GAP, _OPEN, _CLOSE = "\x1f", "\x02", "\x03"
_UNSPACED = re.compile(f"[{UNSPACED}]+")
_RESERVED = re.compile(f"[\0{_GAP}{_OPEN}{_CLOSE}]")


def prepared(text: str) -> str:
    """Each character of an unspaced script becomes a token, so its words are found as phrases."""
    if text.isascii():
        return text
    return _UNSPACED.sub(lambda run: _GAP + _GAP.join(run[0]) + _GAP, text)


def phrase(term: Term) -> str:
    quoted = prepared(term.text).replace('"', '""')
    return f'"{quoted}"*' if term.prefix else f'"{quoted}"'


def any_of(terms: Iterable[Term]) -> str:
    return " OR ".join(map(phrase, terms))


def all_of(terms: Iterable[Term]) -> str:
    return " AND ".join(map(phrase, terms))


def matches_in(texts: Sequence[str], terms: Sequence[Term]) -> list[list[tuple[int, int]]]:
    """Where the terms occur in each text.

    The real index keeps no text to highlight, so these few go through a scratch one, which
    stems words and drops accents in the same way.
    """
    found: list[list[tuple[int, int]]] = [[] for _ in texts]
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute(f"CREATE VIRTUAL TABLE t USING fts5(body, tokenize='{TOKENIZER}')")
        rows = enumerate(prepared(_RESERVED.sub(" ", text)) for text in texts)
        scratch.executemany("INSERT INTO t(rowid, body) VALUES (?, ?)", rows)
        sql = "SELECT rowid, highlight(t, 0, ?, ?) FROM t WHERE t MATCH ?"
        for index, marked in scratch.execute(sql, [_OPEN, _CLOSE, any_of(terms)]):
            pairs = re.finditer(f"{_OPEN}[^{_CLOSE}]*{_CLOSE}", marked.replace(_GAP, ""))
            found[index] = [(m.start() - 2 * n, m.end() - 2 * n - 2) for n, m in enumerate(pairs)]
    return found
