"""Compare two facts by their texts: do they say the same, conflict, or neither?

SAME and CONTRADICTS act without asking, so their claims must match term for term. Where two facts
are on one subject and the wording does not settle it, the answer is UNSURE.
"""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import product

from pipeline.harvest.cues import cues_in
from pipeline.harvest.parse_claims import (
    ADDING,
    MOST_READ,
    QUALITY,
    Choice,
    Claim,
    ParsedFact,
    parse_fact,
)
from pipeline.harvest.parts import parts_of
from pipeline.harvest.terms import KINDS, PLACING, RIVALS, VAGUE, terms_in

_FORGETTING_ITSELF = cues_in("rules")("forgetting_itself")
_NEGATION = cues_in("claims")("negation")
_SLASHED = re.compile(r"(?<![\w/.-])([^\W\d_]+)/([^\W\d_]+)(?![\w/-]|\.\w)")


class Relation(StrEnum):
    SAME = "same"
    CONTRADICTS = "contradicts"
    UNSURE = "unsure"
    UNRELATED = "unrelated"


def relation(one: str, other: str) -> Relation:
    """Return how two facts relate. Their order does not matter, as chats arrive in any order."""
    one, other = _spelt_out(one, other), _spelt_out(other, one)
    if parse_fact(one).normalised == parse_fact(other).normalised:
        return Relation.SAME
    found = {_relation(a, b) for a, b in product(_parsed_parts(one), _parsed_parts(other))}
    for conflict in (Relation.CONTRADICTS, Relation.UNSURE):
        if conflict in found:
            return conflict
    a, b = parse_fact(one), parse_fact(other)
    is_same = _agree(frozenset(a.claims), frozenset(b.claims)) and not _go_other_ways(a, b)
    return Relation.SAME if is_same else Relation.UNRELATED


def can_change_a_rule(text: str) -> bool:
    """Return whether a doubtful statement must win over an earlier fact that it conflicts with.

    "Use fetch for HTTP" and "You can push to main now" do. "Don't run the tests" may be for today.
    """
    fact = parse_fact(text)
    return fact.replaces or any(each.choice and each.choice.topic for each in fact.claims)


def forgotten(about: str, facts: Sequence[str]) -> list[int]:
    """Return the indexes of the facts that a request to forget refers to."""
    if same := [i for i, fact in enumerate(facts) if relation(about, fact) is Relation.SAME]:
        return same
    named = named_by(about)
    # "The rule about tests" means one rule: the one with the fewest other terms.
    distances = {}
    for index, fact in enumerate(facts):
        terms = terms_in(_NEGATION.without(fact[:MOST_READ]))
        implied = terms.union(*(each.purpose for each in RIVALS if each.names & terms))
        has_one_extra_term = len(terms) > 1 and len(named - terms) == 1 and terms < named
        if named and (named <= implied or has_one_extra_term):
            distances[index] = not named <= terms, len(terms ^ named)
    nearest = min(distances.values(), default=None)
    return [index for index, distance in distances.items() if distance == nearest]


def named_by(request: str) -> frozenset[str]:
    """Return the terms by which a request to forget names a rule. "Forget that rule" has none."""
    terms = terms_in(_NEGATION.without(_FORGETTING_ITSELF.without(request[:MOST_READ])))
    return terms - VAGUE or terms


def names_a_rival(text: str) -> bool:
    """Return whether the text is mainly about one of a set of alternatives, such as pnpm."""
    short = [claim.terms for claim in parse_fact(text).claims if len(claim.terms) <= 2]
    return any(terms & each.names for each in RIVALS if each.purpose for terms in short)


def _spelt_out(text: str, other: str) -> str:
    """Write "a/b" as the other fact's "a and b". Without such a witness, it may be a path."""

    def as_list(pair: re.Match[str]) -> str:
        listed = re.search(rf"\b{pair[1]} (?:and|or) {pair[2]}\b", other, re.IGNORECASE)
        return listed[0] if listed else pair[0]

    return _SLASHED.sub(as_list, text) if "/" in text else text


@lru_cache(maxsize=8192)
def _parsed_parts(text: str) -> list[ParsedFact]:
    return [parse_fact(part) for part in parts_of(text[:MOST_READ])]


def _relation(one: ParsedFact, other: ParsedFact) -> Relation:
    """Return whether two single rules conflict."""
    # "Never run migrations by hand" does not contradict "Always run migrations".
    if one.by_hand != other.by_hand and not (one.permits or other.permits):
        return Relation.UNRELATED
    pairs = list(product(one.claims, other.claims))
    if not _go_other_ways(one, other) and any(_clash(a, b) for a, b in pairs):
        return Relation.CONTRADICTS
    found = {_overrules(one, other), _overrules(other, one)}
    if Relation.CONTRADICTS in found:
        return Relation.CONTRADICTS
    return Relation.UNSURE if Relation.UNSURE in found else Relation.UNRELATED


def _go_other_ways(one: ParsedFact, other: ParsedFact) -> bool:
    """Return whether they have the same terms in other roles, like "A into B" and "B into A"."""
    is_directed = bool(one.direction and other.direction) and one.direction != other.direction
    return is_directed and {a.terms for a in one.claims} == {b.terms for b in other.claims}


def _agree(one: frozenset[Claim], other: frozenset[Claim]) -> bool:
    """Return whether two sets of claims say the same.

    Banning an alternative adds nothing: "Use pnpm" says the same as "Use pnpm, never npm".
    """
    fewer, more = sorted((one, other), key=len)
    if not fewer or not fewer <= more:
        return False
    wanted = [claim for claim in fewer if claim.is_for]
    return all(
        not extra.is_for and any(_displaces(claim.terms, extra.terms) for claim in wanted)
        for extra in more - fewer
    )


def _displaces(wanted: frozenset[str], banned: frozenset[str]) -> bool:
    """Return whether choosing `wanted` already excludes `banned`, as in "Use bun, not node"."""
    is_its_purpose = any(wanted <= each.names and banned <= each.purpose for each in RIVALS)
    return is_its_purpose or _are_rivals(banned, wanted)


def _clash(one: Claim, other: Claim) -> bool:
    """Return whether two claims cannot both hold."""
    if one.is_for != other.is_for:
        wanted, banned = (one.terms, other.terms) if one.is_for else (other.terms, one.terms)
        # "Never squash" also contradicts "Squash before merging".
        whenever = {term for term in wanted if not term.startswith(("before ", "after "))}
        return banned in (wanted, whenever) or (len(wanted) > 1 and banned == wanted | ADDING)
    return one.is_for and (_are_rivals(one.terms, other.terms) or _differ_in_amount(one, other))


def _are_rivals(one: frozenset[str], other: frozenset[str]) -> bool:
    """Return whether two sets of terms differ only in choosing different alternatives."""
    ours = {term for term in one - other if not term.isdigit()}
    theirs = {term for term in other - one if not term.isdigit()}
    return len(ours) == len(theirs) == 1 and any(ours | theirs <= each.names for each in RIVALS)


def _differ_in_amount(one: Claim, other: Claim) -> bool:
    """Return whether two claims differ only in one number."""
    ours, theirs = one.terms - other.terms, other.terms - one.terms
    is_one_each = len(ours) == len(theirs) == 1 and bool(one.terms & other.terms)
    return is_one_each and all(term[0].isdigit() for term in ours | theirs)


def _overrules(new: ParsedFact, old: ParsedFact) -> Relation:
    """Return whether `new` ends, lifts or chooses anew what `old` says, in other words than its."""
    bans = [claim for claim in new.claims if not claim.is_for]
    banned = [(ban, claim) for ban in bans for claim in old.claims if claim.is_for]
    if any(_rules_out(ban, claim) for ban, claim in banned):
        # Without a word of change, "Use X for Y" may be the exception to "Never X".
        return Relation.CONTRADICTS if new.replaces else Relation.UNSURE
    if new.replaces and any(ban.terms <= claim.terms for ban, claim in banned):
        return Relation.UNSURE
    # "A instead of B" names what it replaces, and that was not this.
    names_another = bool(bans) and len(bans) < len(new.claims)
    for ours, theirs in product(new.claims, old.claims):
        if new.permits and ours.is_for and not theirs.is_for and _nearly_match(ours, theirs):
            return Relation.UNSURE
        if ours.choice and theirs.choice and not (names_another or new.permits or old.permits):
            was_named = any(not claim.is_for for claim in old.claims)
            if (new.replaces or not was_named) and _compete(ours.choice, theirs.choice, new):
                is_alike = ours.choice.topic == theirs.choice.topic
                is_plain = new.replaces and is_alike and ours.choice.aspect != QUALITY
                return Relation.CONTRADICTS if is_plain else Relation.UNSURE
    return Relation.UNRELATED


def _rules_out(ban: Claim, wanted: Claim) -> bool:
    """Return whether a ban covers what is wanted, as "No axios" does "Use axios for HTTP"."""
    cores = [wanted.head, wanted.choice.value & wanted.terms if wanted.choice else None]
    banned = ban.terms - PLACING or ban.terms
    return banned <= wanted.terms and any(core and core <= ban.terms for core in cores)


def _nearly_match(one: Claim, other: Claim) -> bool:
    """Return whether one claim is the other with one more term."""
    return len(one.terms & other.terms) > 1 and len(one.terms ^ other.terms) <= 1


def _compete(new: Choice, old: Choice, fact: ParsedFact) -> bool:
    """Return whether two choices pick different things for one topic. `fact` holds `new`."""
    if new.value <= old.value or old.value <= new.value:
        return False
    if not (new.topic and old.topic):
        # "We use Prisma now" names no topic, but ends whatever use its rivals had.
        are_rivals = _are_rivals(new.value, old.value)
        return fact.replaces and not new.topic and are_rivals
    aspects = {new.aspect, old.aspect} - {""}
    if len(aspects) > 1 or (QUALITY in aspects and not fact.replaces):
        return False
    if any(bool(new.value & kind) != bool(old.value & kind) for kind in KINDS):
        return False
    # With a word of change, the topic may be named more or less fully than before.
    is_near = fact.replaces and (new.topic <= old.topic or old.topic <= new.topic)
    return new.topic == old.topic or is_near
