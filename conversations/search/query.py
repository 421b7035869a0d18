"""What a person typed, as terms. Nothing in it is syntax but quotes, so nothing can be an error."""

import re
from dataclasses import dataclass

MOST_TERMS = 24
# Scripts written without spaces, or with endings glued on: Thai, kana, Han and Hangul.
UNSPACED = "\u0e01-\u0e5b\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
_PIECE = re.compile(rf'["“”]([^"“”]+)["“”]|([{UNSPACED}]+)|([^\s"“”{UNSPACED}]+)')
_EDGES = re.compile(r"^[\W_]+|(?:'s)?[\W_]*$")
_ASKING = frozenset("how what when where which who whom whose why".split())  # noqa: SIM905
_STOP_WORDS = _ASKING | frozenset(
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
class Term:
    """Words that must stand together: `foo-bar`, a path, a quotation."""

    text: str
    required: bool = False
    # It may be the beginning of a longer word.
    prefix: bool = False


@dataclass(frozen=True, slots=True)
class Query:
    terms: tuple[Term, ...]
    # The answer to a question often repeats none of its words.
    is_question: bool


def parse(text: str) -> Query:
    text = "".join(c if c.isprintable() else " " for c in text).replace("’", "'").strip()
    terms: list[Term] = []
    for quoted, unspaced, word in _PIECE.findall(text):
        if quoted:
            terms.append(Term(quoted, required=True))
        elif unspaced:
            terms += map(Term, _pairs(unspaced))
        else:
            terms.append(Term(_EDGES.sub("", word[:200]).lower()))
    terms = [term for term in terms if any(map(str.isalnum, term.text))]
    telling = [term for term in terms if term.required or term.text not in _STOP_WORDS]
    asks = text.endswith(("?", "？")) or (bool(terms) and terms[0].text in _ASKING)
    kept = tuple(dict.fromkeys(telling or terms))[:MOST_TERMS]
    return Query(kept, is_question=asks and len(terms) > 2)


def _pairs(run: str) -> list[str]:
    """A short run is one word. In a sentence, most words are two characters long."""
    return [run] if len(run) <= 4 else [run[index : index + 2] for index in range(len(run) - 1)]
