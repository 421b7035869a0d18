"""Decide which facts are current, and which were replaced, forgotten or retired.

A fact is replaced when one that contradicts it is stated later. States are always recomputed from
all the evidence. So the order of imports does not matter, and withdrawing or reinstating a saying
needs no record of what it once changed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from pipeline.distil.deltas import Moment, Saying, is_established


class State(StrEnum):
    CURRENT = "current"
    # A candidate: it is doubtful, and the person has not kept it.
    WAITING = "waiting"
    REPLACED = "replaced"
    FORGOTTEN = "forgotten"
    # All its sources are in withdrawn work, or were rolled back.
    WITHDRAWN = "withdrawn"
    RETIRED = "retired"
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)
class Evidence:
    """What is known about one fact: the sayings that still count, and what a person decided."""

    stated: Sequence[Saying] = ()
    forgotten: Sequence[Saying] = ()
    rivals: Sequence[int] = ()
    # Though doubtful, it counts if it follows a rival, as "We deploy to Render now" may.
    can_change_a_rule: bool = False
    kept: bool = False
    pinned: bool = False
    rejected: bool = False
    retired_at: datetime | None = None

    @property
    def last_stated(self) -> Moment | None:
        return max((saying.moment for saying in self.stated), default=None)

    @property
    def can_replace_others(self) -> bool:
        """Return whether the fact is established enough to replace its rivals.

        This stays true after it is itself replaced or forgotten, so older facts do not come back.
        """
        return not self.rejected and (self.pinned or self.kept or is_established(self.stated))


@dataclass(frozen=True, slots=True)
class FactStatus:
    state: State
    replaced_by: int | None = None


def fact_statuses(facts: Mapping[int, Evidence]) -> dict[int, FactStatus]:
    """Return the status of each fact, keyed by its id."""
    facts = {
        id: replace(fact, kept=True) if _changes_a_rule(fact, facts) else fact
        for id, fact in facts.items()
    }
    return {id: _status_of(id, facts) for id in facts}


def _changes_a_rule(fact: Evidence, facts: Mapping[int, Evidence]) -> bool:
    """Return whether a candidate is the later word on a rule, which agents must then not get."""
    said = fact.last_stated
    if said is None or not fact.can_change_a_rule:
        return False
    rivals = (facts[id] for id in fact.rivals)
    rules = (each for each in rivals if each.can_replace_others and not _is_retired(each))
    return any(saying.moment < said for rule in rules for saying in rule.stated)


def _status_of(id: int, facts: Mapping[int, Evidence]) -> FactStatus:
    fact = facts[id]
    if fact.rejected:
        return FactStatus(State.REJECTED)
    if fact.pinned:
        return _status_of_pinned(id, facts)
    if _is_retired(fact):
        return FactStatus(State.RETIRED)
    if fact.last_stated is None:
        return FactStatus(State.WITHDRAWN)
    if any(saying.moment > fact.last_stated for saying in fact.forgotten):
        return FactStatus(State.FORGOTTEN)
    if not fact.can_replace_others:
        return FactStatus(State.WAITING)
    winners = (rival for rival in fact.rivals if _replaces(rival, fact, facts))
    winner = min(winners, default=None)
    if winner is not None:
        return FactStatus(State.REPLACED, winner)
    return FactStatus(State.CURRENT)


def _status_of_pinned(id: int, facts: Mapping[int, Evidence]) -> FactStatus:
    """Return a pinned fact's status. Of pinned rivals, as a merge can leave, the later stands."""

    def recency(each: int) -> tuple[list[Moment], int]:
        stated = facts[each].last_stated
        return [stated] if stated else [], each

    latest = max([id, *(rival for rival in facts[id].rivals if facts[rival].pinned)], key=recency)
    return FactStatus(State.CURRENT) if latest == id else FactStatus(State.REPLACED, latest)


def _is_retired(fact: Evidence) -> bool:
    """Return whether the fact was retired, and the person has not stated it as a rule since."""
    retired_at = fact.retired_at
    if retired_at is None:
        return False
    return not any(saying.is_rule and saying.at > retired_at for saying in fact.stated)


def _replaces(id: int, fact: Evidence, facts: Mapping[int, Evidence]) -> bool:
    """Return whether the rival with this id replaces `fact`: it is pinned, or else the later."""
    rival = facts[id]
    if rival.pinned:
        return rival.can_replace_others
    ours, theirs = fact.last_stated, rival.last_stated
    return rival.can_replace_others and ours is not None and theirs is not None and theirs > ours
