"""Parse a fact's text into a few claims, each for or against a set of terms."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from conversations.detect.lexicon import fold
from conversations.detect.prose import masked
from pipeline.harvest.cues import cues_in
from pipeline.harvest.terms import PLACING, RIVALS, VAGUE, terms_in

MOST_READ = 600
_claims = cues_in("claims")
_NEGATION, _INSTEAD, _REASON = map(_claims, ("negation", "instead", "reason"))
_REPLACING, _USING, _UNTOUCHABLE = map(_claims, ("replacing", "using", "untouchable"))
_BY_HAND, _PERMITTING, _HOLDING = map(_claims, ("by_hand", "permitting", "holding"))
_PLACE, _MEANS, _BEING, _SCOPE = map(_claims, ("place", "means", "being", "scope"))
_DEGREE = _claims("degree")
_BREAK = re.compile(
    r"[,;.!](?:\s|$)|[，。；]|\s[-—–]+\s|—"
    r"|\s(?:and|but|so)\s(?=never|always|don|do not|stop|use|we )"
)
_FRONTED = re.compile(r"^((?:when|whenever|if|before|after|for|in|on)\b[^,]{1,80}),\s([^,.;]+)")
_ORDER = re.compile(r"\b(before|prior to|after|without)\b")
_WORDS = r"((?:[^\s,;]*[^\s,;.] ){0,2}?[^\s,;]*[^\s,;.])"
_NEW = rf"{_WORDS}(?= (?:for|in|as|now|so|and|because)\b|[,;]|\.?$|\. )"
# Ways to say "use the second instead of the first".
_SWAP = re.compile(
    r"\b(?:(?:switch|migrat|mov|chang|upgrad)\w* (?:over |away )?from|(?:replac|swapp?|dropp?)\w*)"
    rf" {_WORDS} (?:to|with|for|in favou?r of) {_NEW}"
)
_LIFTED = re.compile(r"(?:no longer|not) (?:(off[ -]limits)|forbidden|banned)")
_PREFERENCE = re.compile(r"(\bprefer\w* .{1,60}?) (?:over|to) ")
_DIRECTION = re.compile(r"\b(?:(?:in|on)?(to)|(from)) (?:the )?([^\W\d]\S*)")
_PURPOSE = re.compile(r" (?:for|as|to) ")
# A word that names one thing: code, a number, a path, an address, or a proper noun.
NAME = re.compile(r"`|\d|\w[./:_@]\w|\w/|(?<=\s)[A-Z]\w")

# Next to "before" or "without", these terms add no meaning.
_SEQUENCE = terms_in("first pass")
# Verbs that add no meaning: "Write type hints" says the same as "Use type hints".
ADDING = terms_in("write")

Terms = frozenset[str]
# The aspect of "X is Y" where Y may be one of many things that X is.
QUALITY = "quality"


@dataclass(frozen=True, slots=True)
class Choice:
    """One answer to a question that may have only one: where tests go, what formats the code."""

    topic: Terms
    value: Terms
    # "place" or "means", where the wording tells: "deploy to Fly" and "deploy with Docker" agree.
    aspect: str = ""


@dataclass(frozen=True, slots=True)
class Claim:
    is_for: bool
    terms: Terms
    # The terms before any "for", "in" or "when" narrows the claim.
    head: Terms = field(default=frozenset(), compare=False)
    choice: Choice | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class ParsedFact:
    """What is compared of a fact. `normalised` is its text without case, accents or final stop."""

    normalised: str
    claims: tuple[Claim, ...]
    # Tells "merge A into B" from "merge B into A".
    direction: Terms
    # It says that something has changed, as with "now" or "no longer".
    replaces: bool
    permits: bool
    by_hand: bool


@lru_cache(maxsize=8192)
def parse_fact(text: str) -> ParsedFact:
    normalised = " ".join(fold(text).split()).rstrip(".!。")
    said = _LIFTED.sub(_as_permission, _DEGREE.without(normalised[:MOST_READ]))
    first = _BREAK.split(said)[0]
    replaces = _REPLACING.search(said) is not None
    directed = (each for each in _DIRECTION.finditer(first) if terms_in(first[: each.start()]))
    direction = {f"{each[1] or each[2]} {term}" for each in directed for term in terms_in(each[3])}
    being = _BEING.search(text[:MOST_READ])
    is_naming = bool(being and NAME.search(text, being.end(), MOST_READ))
    return ParsedFact(
        normalised,
        tuple(_claims_in(_BY_HAND.without(said), is_naming)),
        direction=frozenset(direction if len(direction) == 1 and not replaces else ()),
        replaces=replaces,
        permits=_PERMITTING.search(said) is not None,
        by_hand=_BY_HAND.search(said) is not None,
    )


def _as_permission(lifted: re.Match[str]) -> str:
    return "ok to edit" if lifted[1] else "allowed"


def _claims_in(text: str, is_naming: bool) -> Iterator[Claim]:
    """Yield the claims of each clause, ignoring any reason that is given."""
    reason = _REASON.search(masked(text))
    if reason and terms_in(text[: reason.start()]):
        text = text[: reason.start()]
    text = _PREFERENCE.sub(r"\1 instead of ", _SWAP.sub(r"use \2 instead of \1", text))
    forbids = False
    for clause in _BREAK.split(_FRONTED.sub(r"\2 \1", text)):
        instead = _INSTEAD.search(clause)
        wanted = clause[: instead.start()] if instead else ""
        if instead and terms_in(wanted) and not re.search(r"\b(?:do|must|should|is|are) $", wanted):
            # In "X instead of Y for Z", Z goes with both.
            shared = re.search(r"(?<=\w) (?:for|in|when) .+", clause[instead.end() :])
            yield from _claim(wanted + (shared[0] if shared else ""), is_naming)
            yield from _claim(f"not {clause[instead.end() :]}", is_naming)
            continue
        # In "Never use var, eval or with", the ban covers the whole list.
        goes_on = forbids and (
            len(clause.split()) == 1 or re.match(r"(?:\S+ )?(?:n?or|and) ", clause)
        )
        forbids = bool(goes_on or _NEGATION.search(clause))
        yield from _claim(f"not {clause}" if goes_on else clause, is_naming)


def _claim(clause: str, is_naming: bool) -> Iterator[Claim]:
    """Yield one clause's claims, normalised so that different wordings compare equal."""
    is_for = _NEGATION.search(clause) is None
    choice = _choice_in(clause.strip(), is_naming) if is_for else None
    main, *rest = _ORDER.split(_NEGATION.without(clause), maxsplit=1)
    terms = terms_in(f"{main} edit" if _UNTOUCHABLE.search(clause) else main)
    if rest:
        order = rest[0]
        other = terms_in(rest[1]) - _SEQUENCE
        terms -= _SEQUENCE
        # "Never push without testing" is "Test before pushing".
        if order == "without":
            terms, other, is_for, main = other, terms, not is_for, rest[1]
        terms |= {f"{'after' if order == 'after' else 'before'} {term}" for term in other}
    for rivals in RIVALS:
        if terms & rivals.names:
            terms -= rivals.purpose
    if is_for and len(terms - ADDING) > 1:
        terms -= ADDING
    if not is_for and any(terms <= rivals.names for rivals in RIVALS):
        yield from (Claim(False, frozenset({term})) for term in terms)
    elif terms:
        scope = _SCOPE.search(main)
        head = terms & terms_in(main[: scope.start()] if scope else main)
        yield Claim(is_for, terms, head, choice)


def _choice_in(clause: str, is_naming: bool) -> Choice | None:
    """Split a clause into what it is about and what it picks, if it picks anything.

    `is_naming` means that "X is Y" gives X's one value, rather than one of its many qualities.
    """
    words = masked(clause)
    if holder := _HOLDING.search(words):
        return _choice(clause[holder.start() :], clause[: holder.start()])
    aspect = ""
    linked = [(m, "place") for m in _PLACE.finditer(words)[:1]]
    linked += [(m, "means") for m in _MEANS.finditer(words)[:1]]
    linked = [each for each in linked if terms_in(clause[: each[0].start()])]
    if using := _USING.search(words):
        # "Use X in tests" says where X applies, and leaves room for others there.
        link, ending = using, _PURPOSE.search(words, using.end())
    else:
        if linked:
            link, aspect = min(linked, key=lambda each: each[0].start())
        elif being := _BEING.search(words):
            link, aspect = being, "" if is_naming else QUALITY
        else:
            return None
        ending = _SCOPE.search(" " * link.end() + words[link.end() :])
    end = ending.start() if ending else len(clause)
    return _choice(f"{clause[: link.start()]} {clause[end:]}", clause[link.end() : end], aspect)


def _choice(about: str, picked: str, aspect: str = "") -> Choice | None:
    topic, value = terms_in(about) - PLACING, terms_in(picked)
    return Choice(topic - VAGUE or topic, value - topic or value, aspect) if value else None
