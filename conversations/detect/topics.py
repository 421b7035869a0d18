"""Name what a span is about, in a few words that fit "turns regarding …"."""

import re
from dataclasses import replace

from conversations.detect.cues import BUILDING, BUILDING_INSIDE, clauses, opening, pattern
from conversations.detect.prose import keywords, sentences

_VERB = pattern(r"""
    (?:fix|debug|update|change|refactor|rename|remove|delete|move|rewrite|investigate
      |(?:switch|migrate|convert)(?:~(?:over~)?to)?|replace|why~(?:is|are|does|do))~
""")
# The marker is English, so a topic in another language is quoted whole.
_ENGLISH_BUILDING = replace(BUILDING, language="en")
_PLACE = pattern(r"(?:in|on|to|for|at|under|below|above)~")
_WANTING = pattern(r"(?:switch|migrate|move)~(?:over~)?to~|(?:\w+~){0,3}?(?:needs?|have)~(?=an?~)")
# "In the header, add…": so many characters may say where, before the verb.
_LONGEST_PLACE = 40
_ARTICLE = pattern(r"(?:an?|the|my|our|some|this|that|those|these|your)~")
_PHRASE_END = pattern(r"""
    [,;:!?()]|\.(?:\s|$)|(?:^|\s)(?:-|to|for|in|on|at|of|with|from|into|that|which|so|and|but|when|because|if
      |it|them|i|we|you|is|are|was|were|has|have|keeps?|instead|please|completely|entirely|altogether|now|again
      |still|too|as|by|using|like|under|above|below|after|before|(?:do|does|is|are|did|wo|ca)n'?t|does|will
      |fails?|crashes|returns?|throws?|shows?|hangs?|gives?|times|raises|breaks|stops|never)(?:\s|$)
""")
# Details of one attempt, which the marker is there to leave out.
_DETAIL = pattern(r"""
    (?:(?:new|big|small|little|simple|basic|nice|quick|whole|entire|red|green|blue|yellow|orange|purple|pink
         |black|white|gr[ae]y)~)+
""")
_MOST_WORDS = 5
_LONGEST_WORD = 32


def noun_phrase(text: str) -> str:
    """The thing that a text begins by naming, without its article."""
    if article := _ARTICLE.match(text):
        text = text[article.end() :]
    end = _PHRASE_END.search(text)
    return text[: end.start() if end else None].strip()


def is_english_name(text: str) -> bool:
    return _ARTICLE.match(text) is not None


def is_place(clause: str) -> bool:
    """Such as "In the header", which only says where."""
    return _PLACE.match(clause) is not None and len(clause.split()) <= _MOST_WORDS


def introduced(words: str) -> str:
    """What a request asks to bring into being: "red button" for "Add a red button"."""
    for sentence in map(opening, sentences(words)[:3]):
        placed = _PLACE.match(sentence) and BUILDING.search(sentence[:_LONGEST_PLACE])
        if verb := BUILDING.match(sentence) or placed or _WANTING.match(sentence):
            return noun_phrase("".join(clauses(sentence[verb.end() :])[:1]))
        if clause := next(filter(BUILDING_INSIDE.search, clauses(sentence)), ""):
            return BUILDING_INSIDE.without(clause).strip()
    return ""


def without_details(phrase: str) -> str:
    detail = _DETAIL.match(phrase)
    return phrase[detail.end() :] if detail else phrase


def as_topic(phrase: str) -> str:
    phrase = without_details(phrase)
    words = _plain_words(phrase)
    return f"the {' '.join(words)}" if keywords(phrase) and 0 < len(words) <= _MOST_WORDS else ""


def topic_of(words: str, fallback: str) -> str:
    first = next(filter(None, map(opening, sentences(words))), "")
    if verb := _ENGLISH_BUILDING.match(first) or _VERB.match(first):
        topic = as_topic(noun_phrase(first[verb.end() :].lstrip()))
    else:
        topic = as_topic(noun_phrase(first)) if _ARTICLE.match(first) else ""
    if topic or len(keywords(first)) < 3:
        return topic or fallback
    quoted = _plain_words(first)
    more = "…" if len(quoted) > _MOST_WORDS + 1 else ""
    return f"“{' '.join(quoted[: _MOST_WORDS + 1])}{more}”" if quoted else fallback


def _plain_words(text: str) -> list[str]:
    # A marker is one line inside brackets, and a very long word may be a key.
    words = (word.strip("_.,;:!?") for word in re.sub(r"[^\w./#+'@-]", " ", text).split())
    return [word for word in words if 0 < len(word) <= _LONGEST_WORD]
