"""Find a query in a text as it was typed. The index cannot: it knows only the stems of words."""

import re
from enum import IntEnum
from functools import cached_property
from itertools import islice

from conversations.index.query import UNSPACED
from conversations.index.snippets import MOST_MATCHES, lower_case

_QUOTES = '"“”'
# Quotes may be the query's syntax, or part of what was pasted, which a call's JSON escapes.
_SIGNS = {" ": r"\s++", "'": "['’]"} | dict.fromkeys(_QUOTES, rf"(?>\\?[{_QUOTES}]|)")
_LETTER = rf"[^\W_{UNSPACED}]"
_LONGEST = 2000


class Closeness(IntEnum):
    """How closely a text holds the query."""

    SCATTERED = 0
    # Its words are there in order, but with other endings or signs.
    IN_ORDER = 1
    OTHER_CASE = 2
    AS_TYPED = 3


class Verbatim:
    """A query as one text. Any white space matches any other, and lower case matches capitals."""

    def __init__(self, text: str, whole_words: bool = True) -> None:
        self.text = " ".join(text.split()).strip(f"{_QUOTES} ")[:_LONGEST]
        self._whole_words = whole_words

    def find(self, text: str) -> tuple[Closeness, list[tuple[int, int]]]:
        """Return how closely the text holds it, and the start and end of its first matches."""
        matches = self._in_any_case.finditer(lower_case(text)) if self.text else iter(())
        found = [match.span() for match in islice(matches, MOST_MATCHES)]
        if not found:
            return Closeness.SCATTERED, []
        if self.text == lower_case(self.text):
            return Closeness.AS_TYPED, found
        exact = [match.span() for match in islice(self._in_its_case.finditer(text), MOST_MATCHES)]
        return (Closeness.AS_TYPED, exact) if exact else (Closeness.OTHER_CASE, found)

    @cached_property
    def _in_any_case(self) -> re.Pattern[str]:
        return self._pattern(lower_case(self.text))

    @cached_property
    def _in_its_case(self) -> re.Pattern[str]:
        return self._pattern(self.text)

    def _pattern(self, text: str) -> re.Pattern[str]:
        parts = [_SIGNS.get(sign) or re.escape(sign) for sign in text]
        if self._whole_words and re.match(_LETTER, text[-1]):
            parts.append(f"(?!{_LETTER})")
        if self._whole_words and (first := re.match(f"{_LETTER}+", text)):
            # It looks behind from the first word's end, as `re` scans quickly for plain letters.
            parts.insert(first.end(), f"(?<!{_LETTER}.{{{first.end()}}})")
        return re.compile("".join(parts))
