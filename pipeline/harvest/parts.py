"""Split a fact into the rules that it joins, so that one can go and the others stay."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from conversations.detect.prose import masked
from pipeline.harvest.cues import cues_in
from pipeline.harvest.terms import terms_in
from pipeline.harvest.wording import as_sentence, stands_alone

_claims = cues_in("claims")
_OPENING, _LISTING, _SCOPE, _DEGREE = map(_claims, ("opening", "listing", "scope", "degree"))
_CONDITION = re.compile(r"(?:when(?:ever)?|if|before|after|for|in|on)\b[^,]{1,80}, ", re.I)
_JOINT = re.compile(r"[.;] (?:and |but )?(?:also )?|,? (?:and|but) (?:also )?|, ")
_ITEM = r"[^\s,;]*[^\s,;.]"
_LIST = re.compile(rf" ({_ITEM}(?:, {_ITEM}){{0,5}},? (and|or) {_ITEM})")
# Means little without the choice that it followed, as in "Use pnpm, never npm".
_BARE_BAN = re.compile(r"(?:never|no) \S+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Series:
    """Clauses or listed things, with the words that they share before and after."""

    before: str
    items: list[str]
    after: str = ""
    conjunction: str = "and"

    def worded(self, items: list[str]) -> str:
        *others, last = items
        listed = f"{', '.join(others)} {self.conjunction} {last}" if others else last
        return self.before + listed + self.after


def parts_of(text: str) -> Iterator[str]:
    """Yield each rule in the text: two for "We use pnpm and Jest", one for most."""
    series = _clauses(text) or _listed(text)
    if series is None:
        yield text
        return
    for item in series.items:
        part = series.worded([item])
        things = _listed(part)
        yield from (things.worded([thing]) for thing in things.items) if things else [part]


def without_parts(text: str, is_gone: Callable[[str], bool]) -> str:
    """Return the text without the rules that are gone, or "" if no clear rule is left."""
    clauses = _clauses(text) or _Series("", [text.rstrip(".")])
    kept = []
    for clause in clauses.items:
        things = _listed(clause) or _Series("", [clause])
        left = [x for x in things.items if not is_gone(clauses.worded([things.worded([x])]))]
        if left and _is_a_rule(things.worded(left)):
            kept.append(things.worded(left))
    rest = as_sentence(clauses.worded(kept)) if kept else ""
    is_whole = len(list(parts_of(rest))) == len(list(parts_of(text)))
    return "" if is_whole or _BARE_BAN.fullmatch(rest) else rest


def _is_a_rule(clause: str) -> bool:
    """Return whether a clause says something alone, unlike a lead-in such as "By the way"."""
    fewest_terms = 1 if _OPENING.match(clause) else 2
    return len(terms_in(clause)) >= fewest_terms and stands_alone(clause)


def _clauses(text: str) -> _Series | None:
    condition = _CONDITION.match(text)
    start = condition.end() if condition else 0
    before, clauses = text[:start], []
    for joint in _JOINT.finditer(masked(text), start):
        if _OPENING.match(text[joint.end() :]) and len(text[start : joint.start()].split()) > 1:
            clauses.append(text[start : joint.start()])
            start = joint.end()
    return _Series(before, [*clauses, text[start:].rstrip(".")]) if clauses else None


def _listed(text: str) -> _Series | None:
    for verb in _LISTING.finditer(text):
        found = _LIST.match(text, verb.end())
        after = text[found.end() :] if found else ""
        if found and (not _DEGREE.without(after).strip(" .") or _SCOPE.match(after.lstrip())):
            things = re.split(r",? (?:and|or) |, ", found[1])
            return _Series(text[: found.start(1)], things, after, found[2])
    return None
