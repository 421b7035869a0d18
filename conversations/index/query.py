"""Parse a search into terms. Quotes are the only syntax, so no input is an error."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from conversations.index.spelling import parts_of, symbolic_in
from conversations.marks import without_escapes

# Each term costs a lookup, so a long paste keeps only this many, and all its quotations.
MOST_TERMS = 24
_LONG_WORD = 12
# From this many words on, a query is taken for a paste, which may begin or end inside a word.
_PASTE = 10
# The index is asked for no more of a query's words in their order.
_LONGEST_PHRASE = 30
# Scripts written without spaces, or with endings glued on: Thai, kana, Han and Hangul.
UNSPACED = "\u0e01-\u0e5b\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_PIECE = re.compile(rf'["“”]([^"“”]+)["“”]|([{UNSPACED}]+)|([^\s"“”{UNSPACED}]+)')
_EDGES = re.compile(r"^[\W_]+|(?:'s)?[\W_]*$")
_PLACE_IN_FILE = re.compile(r"(?<=[^\W\d])(?::\d+(?:[:-]\d+)?|#L\d+(?:-L?\d+)?|\(\d+(?:,\d+)?)$")
_QUESTION_WORDS = frozenset("how what when where which who whom whose why".split())  # noqa: SIM905
_STOP_WORDS = _QUESTION_WORDS | frozenset(
    """
    a about after again all also am an and any are as at be been before being both but by can could
    did didn't do does doesn't doing don't during each for from had has have having he her here
    hers him his i i'd i'm i've if in into is isn't it its just many me more most much my no nor
    not of on once only or other our ours own she should so some such than that the their theirs
    them then there these they this those through to too until us very was wasn't we were while
    will with would you your yours
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class QueryTerm:
    """A word, or words that must be adjacent: `foo-bar`, a path, a quotation."""

    text: str
    required: bool = False
    # It may be the beginning of a longer word.
    prefix: bool = False
    # Its symbols must match too, and it is not split into parts.
    literal: bool = False


@dataclass(frozen=True, slots=True)
class Query:
    terms: tuple[QueryTerm, ...]
    # The answer to a question often repeats none of its words.
    is_question: bool
    # Stricter forms of some terms. They find nothing more, but rank their matches first.
    literals: tuple[QueryTerm, ...] = ()
    # All of it, with single spaces.
    text: str = ""

    @property
    def is_paste(self) -> bool:
        return self.text.count(" ") + 1 >= _PASTE

    @property
    def phrase(self) -> QueryTerm:
        """Its words in their order, stop words included."""
        words = self.text.split()
        whole = words[1:-1] if self.is_paste and any(map(_has_word, words[1:-1])) else words
        kept = list(filter(_has_word, whole))[:_LONGEST_PHRASE]
        return QueryTerm(" ".join(kept), required=True)

    @property
    def in_order(self) -> tuple[QueryTerm, ...]:
        """The terms that each message has which holds the query verbatim."""
        literals = () if " " in self.text else self.literals
        quotations = (term for term in self.terms if term.required)
        return tuple(dict.fromkeys((self.phrase, *literals, *quotations)))


def parse(text: str) -> Query:
    """Split the text into terms, without stop words unless nothing else is left."""
    text = without_escapes(text)
    text = "".join(c if c.isprintable() else " " for c in text).replace("’", "'").strip()
    terms: list[QueryTerm] = []
    literals = symbolic_in(text)
    for quoted, unspaced, word in _PIECE.findall(text):
        if quoted:
            terms.append(QueryTerm(quoted, required=True))
        elif unspaced:
            # In a sentence, most words are two characters long.
            terms += map(QueryTerm, _pairs(unspaced) if len(unspaced) > 3 else [unspaced])
            if len(unspaced) == 4:
                literals.append(unspaced)
        else:
            word = _EDGES.sub("", word[:200])
            bare = _PLACE_IN_FILE.sub("", word)
            terms.append(QueryTerm(bare))
            if word != parts_of(bare):
                literals.append(word)
    terms = [term for term in terms if _has_word(term.text)]
    symbolic = {_EDGES.sub("", word) for word in literals}
    useful = [
        term
        for term in terms
        if term.required or term.text in symbolic or term.text.lower() not in _STOP_WORDS
    ]
    asks = text.endswith(("?", "？")) or (bool(terms) and terms[0].text.lower() in _QUESTION_WORDS)
    kept = _most_useful(useful or terms)
    strict = _most_useful(QueryTerm(word, literal=True) for word in literals)
    return Query(kept, asks and len(terms) > 2, strict, " ".join(text.split()))


def _has_word(text: str) -> bool:
    return any(map(str.isalnum, text))


def _most_useful(terms: Iterable[QueryTerm]) -> tuple[QueryTerm, ...]:
    """Return every quotation and the best of the other terms, in the order typed."""
    distinct = dict.fromkeys(terms)
    optional = sorted(
        (term for term in distinct if not term.required), key=_usefulness, reverse=True
    )
    best = set(optional[:MOST_TERMS])
    return tuple(term for term in distinct if term.required or term in best)


def _usefulness(term: QueryTerm) -> tuple[bool, bool, int]:
    """Rank names from code first, then longer words. Times and ids rarely recur, so come last."""
    letters = sum(map(str.isalpha, term.text))
    is_serial = sum(map(str.isdigit, term.text)) > max(letters, 5)
    is_name = "_" in term.text or term.text != parts_of(term.text)
    return not is_serial, is_name, min(len(term.text), _LONG_WORD)


def looser(term: QueryTerm) -> list[list[QueryTerm]]:
    """Return the alternatives to try, in order, for a term that finds nothing."""
    if term.required:
        return []
    if re.fullmatch(f"[{UNSPACED}]{{3}}", term.text):
        return [[*map(QueryTerm, _pairs(term.text))]]
    # A chat often names a file from inside its project. A plain last word says too little.
    ends = [term.text[slash.end() :] for slash in re.finditer(r"[/\\]+", term.text)]
    return [[QueryTerm(end)] for end in ends if not end.isalnum()]


def _pairs(run: str) -> list[str]:
    return [run[index : index + 2] for index in range(len(run) - 1)]
