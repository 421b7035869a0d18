"""How two facts stand to each other, told from their texts.

A fact is read as a few claims, each for or against a set of terms. A wrong SAME or CONTRADICTS
loses a true fact, so claims must match term for term.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from conversations.detect.lexicon import fold
from conversations.detect.prose import masked
from pipeline.harvest.cues import cues_in
from pipeline.harvest.terms import RIVALS, terms_in
from pipeline.harvest.wording import ARROW

_claims = cues_in("claims")
_NEGATION, _INSTEAD, _REASON, _REPLACING = map(
    _claims, ("negation", "instead", "reason", "replacing")
)
_FORGETTING_ITSELF = cues_in("rules")("forgetting_itself")
_MOST_READ = 600
_BREAK = re.compile(
    r"[,;.!](?:\s|$)|[，。；]|\s[-—–]+\s|—|\s(?:and|but)\s(?=never|always|don|do not|stop|use)"
)
_FRONTED = re.compile(r"^((?:when|whenever|if|before|after|for|in|on)\b[^,]{1,80}),\s([^,.;]+)")
_ORDER = re.compile(r"\b(before|prior to|after|without)\b")
_SWAP = re.compile(r"\b(?:from|replace) (\S+) (?:to|with) (\S+)")
_PREFERENCE = re.compile(r"(\bprefer\w* .{1,60}?) over ")
_PURPOSE = re.compile(r"\b(?:for|as) (.+)")
_USING = re.compile(r"\b(?:us(?:e|es|ing)|go with|going with|switch\w* to|prefer)\b")
_COMMAND = re.compile(r"[A-Z][\w -]+ with `([^`]+)`( in `[^`]+`)?\.")
_IDIOMS = {
    "pull request": "pr",
    "by hand": "",
    "check in ": "commit ",
    "auto-generated": "generated",
}


class Relation(StrEnum):
    SAME = "same"
    CONTRADICTS = "contradicts"
    UNRELATED = "unrelated"


@dataclass(frozen=True, slots=True)
class _Claim:
    is_for: bool
    terms: frozenset[str]


@dataclass(frozen=True, slots=True)
class _Reading:
    letters: str
    claims: frozenset[_Claim] = frozenset()
    # Of a decision that answers a question.
    question: frozenset[str] = frozenset()
    # Of "Use X for Y": the terms of X, and those of Y.
    tool: frozenset[str] = frozenset()
    purpose: frozenset[str] = frozenset()
    replaces: bool = False
    # Of a command that worked: its words without the options.
    command: tuple[str, ...] = ()


def relation(later: str, earlier: str) -> Relation:
    new, old = _read(later), _read(earlier)
    if new.letters == old.letters:
        return Relation.SAME
    if new.command or old.command:
        if new.command and old.command:
            return Relation.SAME if new.command == old.command else Relation.UNRELATED
        ran = frozenset(_tools_of(old))
        bans = any(not claim.is_for and claim.terms and claim.terms <= ran for claim in new.claims)
        return Relation.CONTRADICTS if bans else Relation.UNRELATED
    if new.question and old.question:
        if new.question != old.question:
            return Relation.UNRELATED
        return Relation.SAME if new.claims == old.claims else Relation.CONTRADICTS
    if _overrules(new, old) or any(_clash(a, b) for a in new.claims for b in old.claims):
        return Relation.CONTRADICTS
    return Relation.SAME if _agree(new.claims, old.claims) else Relation.UNRELATED


def forgotten(about: str, facts: Sequence[str]) -> list[int]:
    """The indexes of the facts that a request to forget names."""
    if same := [i for i, fact in enumerate(facts) if relation(about, fact) is Relation.SAME]:
        return same
    named = named_by(about)
    holding = {i: terms for i, fact in enumerate(facts) if named <= (terms := _all_terms(fact))}
    if not named or not holding:
        return []
    # "The rule about tests" is one rule: the one that says the least besides.
    rules = {i: terms for i, terms in holding.items() if not _read(facts[i]).command} or holding
    fewest = min(map(len, rules.values()))
    return [index for index, terms in rules.items() if len(terms) == fewest]


def named_by(request: str) -> frozenset[str]:
    """The terms by which a request to forget names a rule. "Forget that rule" has none."""
    return _all_terms(_FORGETTING_ITSELF.without(request[:_MOST_READ]))


def names_a_rival(text: str) -> bool:
    """Whether it is about one of the things that a project chooses between, and little else."""
    claims = _read(text).claims
    names = (rivals.names for rivals in RIVALS if rivals.purpose)
    return any(claim.terms & each and len(claim.terms) <= 2 for each in names for claim in claims)


def _all_terms(text: str) -> frozenset[str]:
    return terms_in(_NEGATION.without(text[:_MOST_READ]))


def _tools_of(reading: _Reading) -> frozenset[str]:
    return terms_in(reading.command[0]) if reading.command else frozenset()


def _agree(one: frozenset[_Claim], other: frozenset[_Claim]) -> bool:
    """ "Use pnpm" says what "Use pnpm, never npm" does."""
    fewer, more = sorted((one, other), key=len)
    if not fewer or not fewer <= more:
        return False
    wanted = [claim for claim in fewer if claim.is_for]
    return all(
        not extra.is_for and any(_are_rivals(extra.terms, claim.terms) for claim in wanted)
        for extra in more - fewer
    )


def _clash(new: _Claim, old: _Claim) -> bool:
    if new.is_for != old.is_for:
        return new.terms == old.terms
    return new.is_for and (_are_rivals(new.terms, old.terms) or _differ_in_amount(new, old))


def _are_rivals(one: frozenset[str], other: frozenset[str]) -> bool:
    ours, theirs = (
        {term for term in each if not term.isdigit()} for each in (one - other, other - one)
    )
    return len(ours) == len(theirs) == 1 and any(ours | theirs <= each.names for each in RIVALS)


def _differ_in_amount(new: _Claim, old: _Claim) -> bool:
    ours, theirs = new.terms - old.terms, old.terms - new.terms
    is_one_each = len(ours) == len(theirs) == 1 and bool(new.terms & old.terms)
    return is_one_each and all(term[0].isdigit() for term in ours | theirs)


def _overrules(new: _Reading, old: _Reading) -> bool:
    """ "Stop using X" and "Switch to Z for Y" both end "Use X for Y"."""
    if not old.tool:
        return False
    if _Claim(False, old.tool) in new.claims:
        return True
    same_purpose = bool(new.purpose) and new.purpose == old.purpose
    return new.replaces and same_purpose and bool(new.tool) and not new.tool & old.tool


@lru_cache(maxsize=8192)
def _read(text: str) -> _Reading:
    letters = " ".join(fold(text).split()).rstrip(".!。")
    if command := _COMMAND.fullmatch(text):
        words = [word for word in command[1].split() if word != "run" and word[:2] != "--"]
        return _Reading(letters, command=(*words, command[2] or ""))
    question, _, answer = letters[:_MOST_READ].rpartition(ARROW)
    if question or answer.startswith("chosen: "):
        name = re.split(r": | \(", answer.removeprefix("chosen: "))[0]
        claims = frozenset(_claims_in(name))
        # Alone, an answer such as "Only new" claims nothing that a rule could be compared with.
        keeps = not question or any(terms_in(name) & each.names for each in RIVALS)
        claims = claims if keeps else frozenset({_Claim(True, terms_in(name) | {"?"})})
        return _Reading(letters, claims, terms_in(question))
    claims = frozenset(_claims_in(answer))
    first = _BREAK.split(answer)[0]
    using = None if _NEGATION.search(first) else _USING.search(first)
    tool, *purpose = _PURPOSE.split(first[using.end() :], maxsplit=1) if using else [""]
    replaces = _REPLACING.search(answer) is not None
    return _Reading(
        letters, claims, frozenset(), terms_in(tool), terms_in("".join(purpose)), replaces
    )


def _claims_in(text: str) -> Iterator[_Claim]:
    for idiom, meaning in _IDIOMS.items():
        text = text.replace(idiom, meaning)
    reason = _REASON.search(masked(text))
    if reason and terms_in(text[: reason.start()]) and "cause: " not in text:
        text = text[: reason.start()]
    text = (
        _SWAP.sub(r"\2 instead of \1", text)
        if re.search(r"switch|migrat|mov|replac", text)
        else text
    )
    text = _FRONTED.sub(r"\2 \1", _PREFERENCE.sub(r"\1 instead of ", text))
    for clause in _BREAK.split(text):
        if instead := _INSTEAD.search(clause):
            wanted, unwanted = clause[: instead.start()], clause[instead.end() :]
            if terms_in(wanted) and not re.search(r"\b(?:do|must|should|is|are) $", wanted):
                # In "X instead of Y for Z", Z goes with both.
                shared = re.search(r" (?:for|in|when) .+", unwanted)
                yield from _claim(wanted + (shared[0] if shared else ""))
                yield from _claim(f"not {unwanted}")
                continue
        yield from _claim(clause)


def _claim(clause: str) -> Iterator[_Claim]:
    is_for = _NEGATION.search(clause) is None
    plain = _NEGATION.without(clause) + (
        " edit" if re.search(r"alone|untouched|limits|hands off", clause) else ""
    )
    main, *rest = _ORDER.split(plain, maxsplit=1)
    terms = terms_in(main)
    if rest:
        order, other = rest[0], terms_in(rest[1])
        # "Never push without testing" is "Test before pushing".
        if order == "without":
            terms, other, is_for = other, terms, not is_for
        terms |= {f"{'after' if order == 'after' else 'before'} {term}" for term in other}
    for rivals in RIVALS:
        if terms & rivals.names and (left := terms - rivals.purpose) & rivals.names:
            terms = left
    if terms:
        yield _Claim(is_for, terms)
