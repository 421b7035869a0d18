"""List what waits for the person: what agents added, doubtful pairs, and candidates."""

from dataclasses import dataclass

from pipeline.distil.replace_facts import State
from pipeline.memory.verdicts import rivalries
from pipeline.models import Comparison, Fact, Waterfall


@dataclass(frozen=True, slots=True)
class Undecided:
    """A fact that waits for a decision."""

    fact: Fact
    # The facts that it has replaced, or would if it were kept.
    displaces: list[Fact]
    # The current fact that it gave way to, if we cannot tell whether it had to.
    rival: Fact | None = None


def undecided(waterfall: Waterfall) -> list[Undecided]:
    """Return what waits. What already affects agents comes first, and then the newest."""
    facts = list(waterfall.facts.with_sources().order_by("-said_at", "-id"))
    links = rivalries(waterfall, facts)
    current = {fact.pk: fact for fact in facts if fact.state == State.CURRENT}
    relayed, questions, candidates = [], [], []
    for fact in facts:
        rival = current.get(fact.replaced_by_id or 0)
        if fact.unconfirmed:
            replaced = [each for each in facts if each.replaced_by_id == fact.pk]
            relayed.append(Undecided(fact, replaced))
        elif fact.state == State.WAITING:
            standing = [current[id] for id in links[fact.pk] if id in current]
            candidates.append(Undecided(fact, standing))
        elif rival and links[fact.pk].get(rival.pk) is Comparison.Link.UNSURE:
            questions.append(Undecided(fact, [], rival))
    return [*relayed, *questions, *candidates]
