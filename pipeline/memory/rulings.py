"""Apply milestones to memory, and store the judge's rulings on their changes as verdicts."""

from collections.abc import Iterable, Sequence

from pipeline.distil.deltas import Delta, Op
from pipeline.distil.replace_facts import State
from pipeline.distil.rulings import named, names_of, removed_by, repeated_by, ruling_of
from pipeline.memory.facts import CommitDraft
from pipeline.memory.withdrawals import withdrawn_among
from pipeline.models import CommitLine, Comparison, Fact


def archive(draft: CommitDraft, deltas: Iterable[Delta]) -> None:
    """Store the changes. Statements go first, so that rulings and removals find their facts."""
    flat = sorted((d for each in deltas for d in each.with_history()), key=lambda d: d.moment)
    ruled = [delta for delta in flat if ruling_of(delta)]
    others = [delta for delta in flat if not ruling_of(delta)]
    draft.apply(delta for delta in others if delta.op is not Op.REMOVE)
    _Rulings(draft, ruled).store()
    draft.apply(delta for delta in others if delta.op is Op.REMOVE)


class _Rulings:
    def __init__(self, draft: CommitDraft, deltas: Sequence[Delta]) -> None:
        self.draft, self.deltas = draft, deltas
        self.withdrawn = withdrawn_among(saying for delta in deltas for saying in delta.sayings)
        # The facts of this commit's statements, by every name that those had.
        self.by_name: dict[str, Fact] = {}
        # The facts whose present wording is new in this commit.
        self.worded: set[Fact] = set()

    def store(self) -> None:
        statements = [delta for delta in self.deltas if delta.op is not Op.REMOVE]
        for delta in sorted(statements, key=lambda each: each.by_judge):
            self.draft.apply_to(self._fact_for(delta), delta, self.withdrawn)
        for delta in statements:
            self._link(delta)
        for removal in (delta for delta in self.deltas if delta.op is Op.REMOVE):
            earlier = [fact for fact in self.draft.facts if fact.said_at <= removal.moment[0]]
            # A ruling may name a fact that was said before the removal and again after it.
            meant = self._named(removal.ruling.against) or removed_by(removal, earlier)
            for fact in meant:
                self.draft.apply_to(fact, removal, self.withdrawn)

    def _fact_for(self, delta: Delta) -> Fact:
        """Return the one fact that says the same, having joined it with its twins, or a new one."""
        twins = self._named(names_of(delta)) or repeated_by(delta, self.draft.facts)
        if twins:
            fact, *rest = sorted(twins, key=_standing, reverse=True)
            for twin in rest:
                self.draft.join(fact, twin)
                self.by_name |= {name: fact for name, each in self.by_name.items() if each == twin}
            self._word(fact, delta)
        else:
            fact = self.draft.create(delta)
            self.worded.add(fact)
        self.by_name |= dict.fromkeys(names_of(delta), fact)
        return fact

    def _word(self, fact: Fact, delta: Delta) -> None:
        """Give a fact the person's wording, or the judge's in place of that of the cues."""
        if delta.wordings:
            if delta.text not in (fact.text, *fact.wordings):
                self.draft.change(fact, CommitLine.Op.EDIT, text=delta.text)
        elif delta.by_judge and not (fact.is_curated or _is_judged(fact)):
            self.by_name |= dict.fromkeys(names_of(fact), fact)
            self.draft.reword(fact, delta)
            self.worded.add(fact)

    def _link(self, delta: Delta) -> None:
        fact = self._named(names_of(delta))[0]
        links = dict.fromkeys(self._named(delta.ruling.against), Comparison.Link.CONFLICT)
        # That a repeat names no rival does not undo what was found when its fact was new.
        if fact in self.worded:
            links = (
                dict.fromkeys(self._named(delta.ruling.compatible), Comparison.Link.COMPATIBLE)
                | links
            )
        for other, link in links.items():
            if other != fact:
                self.draft.link(fact, other, link, Comparison.By.JUDGE)

    def _named(self, keys: frozenset[str]) -> list[Fact]:
        here = (self.by_name[key] for key in sorted(keys) if key in self.by_name)
        return list(dict.fromkeys([*here, *named(keys, self.draft.facts)]))


def _standing(fact: Fact) -> tuple[bool, bool, bool]:
    """Of twins, the greatest stays."""
    return fact.is_curated, _is_judged(fact), fact.state == State.CURRENT


def _is_judged(fact: Fact) -> bool:
    return any(each.saying.by_judge for each in fact.citations.filter(forgets=False))
