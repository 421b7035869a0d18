"""A person's actions on memory: decide on facts and pending changes, and roll back commits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from django.utils import timezone

from conversations.errors import Refusal
from conversations.formats.files import printable
from conversations.projects.members import owns_this_machine
from conversations.redaction import without_secrets
from pipeline.distil.deltas import Delta, Op, is_established
from pipeline.distil.edits import changes_meaning
from pipeline.distil.match_facts import Statement, find_duplicate, rivals
from pipeline.distil.replace_facts import State
from pipeline.engrams.edit import mark_outdated
from pipeline.harvest.terms import is_only_secret
from pipeline.memory.decisions import PINNED
from pipeline.memory.facts import CommitDraft, committing
from pipeline.memory.files import queue_files
from pipeline.memory.removals import drop_removal
from pipeline.memory.withdrawals import withdrawn_among
from pipeline.models import Change, Commit, CommitLine, Comparison, Fact, Waterfall
from pipeline.models.memory import FACT_LENGTH
from pipeline.waterfall.items import locked, pending_changes, replace_change

Action = CommitLine.Op
MOVED_ON = "That change has moved on to the next stage. Look for it again."


@dataclass(frozen=True, slots=True)
class Pending:
    """A change that has not reached memory yet."""

    change: Change
    delta: Delta
    # The current fact that will outlast it, because it is pinned or was said later.
    resisted_by: Fact | None = None

    @property
    def is_repeat(self) -> bool:
        """Return whether the change only adds another source to a current fact."""
        return self.delta.op is Op.ADD and bool(self.delta.against)

    @property
    def is_tentative(self) -> bool:
        """Return whether more chats must state this before it becomes a fact."""
        return self.delta.op is not Op.REMOVE and not is_established(self.delta.sayings)


@dataclass(frozen=True, slots=True)
class FactOutcome:
    """Where an action has left a fact."""

    fact: Fact
    replaced: list[Fact]
    # None if nothing had to change.
    commit: Commit | None

    @classmethod
    def of(cls, draft: CommitDraft, fact: Fact) -> Self:
        """Read the outcome from a finished commit."""
        gone = [line.fact for line in draft.lines if line.op in (Action.REMOVE, Action.UNPIN)]
        replaced = [each for each in gone if each.replaced_by_id == fact.pk]
        return cls(draft.own(fact), replaced, draft.commit if draft.commit.pk else None)

    def sentence(self, done: str) -> str:
        """Return `done` with what the fact replaced or, if it is not current, the reason."""
        if winner := self.fact.replaced_by:
            return f"It waits on the Memory page, as it may conflict with “{winner.text}”"
        return " ".join([done, *(f"It replaces “{each.text}”" for each in self.replaced)])


def pending(waterfall: Waterfall) -> list[Pending]:
    """Return the pending changes, oldest first, except those from work withdrawn since."""
    current = list(waterfall.facts.current())
    deltas = ((change, change.delta) for change in pending_changes(waterfall))
    found = [Pending(change, delta, _resisting(delta, current)) for change, delta in deltas]
    withdrawn = withdrawn_among(saying for each in found for saying in each.delta.sayings)
    live = (each for each in found if not withdrawn.issuperset(each.delta.sayings))
    return sorted(live, key=lambda each: each.delta.moment)


def _resisting(delta: Delta, current: Sequence[Fact]) -> Fact | None:
    """Return the current fact that the change is aimed at but will not remove."""
    firm = [fact for fact in current if fact.pinned or fact.said_at > delta.moment[0]]
    if delta.op is Op.REMOVE:
        return find_duplicate(Statement(delta.against or delta.text), firm)
    if delta.op is Op.CONTRADICT and (aim := find_duplicate(Statement(delta.against), firm)):
        return aim
    return next(iter(rivals(delta, [fact for fact in firm if fact.pinned])), None)


def reject(change: Change) -> None:
    """Reject a pending change.

    A new fact is stored as rejected, so that it does not come back when it is said again.
    """
    with by_person(change.item.waterfall) as draft:
        delta = _still_pending(change)
        current = [fact for fact in draft.facts if fact.state == State.CURRENT]
        if delta.op is Op.REMOVE:
            drop_removal(delta)
        if delta.op is Op.REMOVE or find_duplicate(delta, current):
            replace_change(change, delta.overruled)
            return
        fact = draft.fact_for(delta)
        draft.change(fact, Action.REJECT, pinned=False, rejected=True)
        for each in pending_changes(draft.waterfall):
            other = each.delta
            if other.op is not Op.REMOVE and find_duplicate(other, [delta]):
                for saying in other.sayings:
                    draft.cite(fact, saying, commit=None)
                replace_change(each, other.overruled)


def edit_change(change: Change, text: str) -> None:
    text = validated_text(text)
    with locked(change.item.waterfall):
        delta = _still_pending(change)
        if delta.op is Op.REMOVE:
            raise Refusal("A removal has no text to edit. Reject it to keep the fact.")
        if text != delta.text:
            edited = replace(delta, text=text, wordings=(*delta.wordings, delta.text))
            replace_change(change, [edited])


def edit_fact(fact: Fact, text: str) -> None:
    """Change a fact's text. If it then says something else, it counts as said just now."""
    text = validated_text(text)
    with by_person(fact.waterfall) as draft:
        fact = draft.own(fact)
        if text == fact.text:
            return
        draft.change(fact, Action.EDIT, text=text)
        would_lose = fact.state == State.CURRENT and draft.status_of(fact).replaced_by
        if would_lose or any(changes_meaning(earlier, text) for earlier in fact.wordings):
            draft.change(fact, Action.EDIT, changed_at=latest_word(draft, fact))
        if fact.state == State.CURRENT:
            _unpin_rivals_or_refuse(draft, fact)


def pin(fact: Fact) -> None:
    """Keep a fact current whatever is said later, and put it first within the token budget."""
    with by_person(fact.waterfall) as draft:
        fact = draft.own(fact)
        if not (fact.pinned and fact.state == State.CURRENT):
            draft.change(fact, Action.PIN, **PINNED)
            _unpin_rivals_or_refuse(draft, fact)


def unpin(fact: Fact) -> None:
    with by_person(fact.waterfall) as draft:
        if draft.own(fact).pinned:
            draft.change(fact, Action.UNPIN, pinned=False)


def retire(fact: Fact) -> None:
    with by_person(fact.waterfall) as draft:
        fact = draft.own(fact)
        if fact.state != State.RETIRED:
            draft.change(fact, Action.RETIRE, pinned=False, retired_at=latest_word(draft, fact))


def keep(fact: Fact) -> FactOutcome:
    """Make a candidate a fact, or confirm one that an agent passed on."""
    with by_person(fact.waterfall) as draft:
        fact = draft.own(fact)
        if fact.unconfirmed:
            draft.change(fact, Action.KEEP, stated_at=fact.relayed_at)
        else:
            _make_current(draft, fact, Action.KEEP)
    return FactOutcome.of(draft, fact)


def drop(fact: Fact) -> FactOutcome:
    """Reject a candidate, or a fact that an agent passed on, so that it does not come back."""
    with by_person(fact.waterfall) as draft:
        if not draft.own(fact).rejected:
            draft.change(fact, Action.REJECT, pinned=False, rejected=True)
    return FactOutcome.of(draft, fact)


def reinstate(fact: Fact) -> FactOutcome:
    """Make a fact current again, in place of whatever has replaced it."""
    with by_person(fact.waterfall) as draft:
        fact = draft.own(fact)
        for rival, link in draft.rivals_of(fact).items():
            if rival.pinned and link is Comparison.Link.UNSURE:  # So the person wants both.
                draft.link(fact, rival, Comparison.Link.COMPATIBLE, Comparison.By.PERSON)
        _make_current(draft, fact, Action.REINSTATE)
    return FactOutcome.of(draft, fact)


def answer(fact: Fact, rival: Fact, both_hold: bool) -> FactOutcome:
    """Settle whether a fact that a rival has displaced still holds beside it."""
    with by_person(fact.waterfall) as draft:
        if draft.rivals_of(draft.own(fact)).get(rival) is Comparison.Link.UNSURE:
            link = Comparison.Link.COMPATIBLE if both_hold else Comparison.Link.CONFLICT
            draft.link(fact, rival, link, Comparison.By.PERSON)
            draft.change(fact, Action.BOTH_HOLD if both_hold else Action.REPLACED)
    return FactOutcome.of(draft, fact)


def roll_back(commit: Commit) -> None:
    """Undo this one commit. The undo is a new commit, which can itself be rolled back."""
    with by_person(commit.waterfall) as draft:
        commit.refresh_from_db()
        if commit.author == Commit.Author.SOURCE:
            raise Refusal("That followed from a change in a conversation. Undo it there.")
        if commit.rolled_back:
            return
        draft.commit.reverts = commit
        draft.commit.save(update_fields=["reverts"])
        # If this commit undid another, that one may apply again, and so on down the chain.
        undone: Commit | None = commit
        while undone:
            undoing = Commit.objects.filter(reverts=undone, rolled_back=False)
            undone.rolled_back = undoing.exists()
            undone.save(update_fields=["rolled_back"])
            undone.citations.update(rolled_back=undone.rolled_back)
            for line in undone.lines.exclude(after={}).select_related("fact"):
                draft.replay(line.fact)
            undone = undone.reverts


def want_knowledge_items(waterfall: Waterfall, wanted: bool) -> None:
    """Turn on or off the copy of memory that is written for Antigravity."""
    if wanted and not owns_this_machine(waterfall.owner):
        raise Refusal("Knowledge Items are written on the server, so only its owner can have them.")
    with locked(waterfall):
        waterfall.knowledge_items = wanted
        waterfall.save(update_fields=["knowledge_items"])
        queue_files(waterfall)


@contextmanager
def by_person(waterfall: Waterfall) -> Iterator[CommitDraft]:
    with locked(waterfall), committing(waterfall, Commit.Author.PERSON) as draft:
        yield draft


def latest_word(draft: CommitDraft, fact: Fact) -> datetime:
    """Return the present time, or a later one if a chat's clock ran ahead of ours."""
    times = [each.said_at for each in (fact, *draft.rivals_of(fact))]
    return max(timezone.now(), max(*times, fact.retired_at or fact.said_at) + datetime.resolution)


def refuse_if_pinned_against(draft: CommitDraft, fact: Fact) -> None:
    for rival, link in draft.rivals_of(fact).items():
        if rival.pinned and rival.state == State.CURRENT and link is not Comparison.Link.UNSURE:
            raise Refusal(f"That goes against a pinned fact. First unpin “{rival.text}”")


def clear_outdated(fact: Fact) -> None:
    """Lift the mark on a fact's engram that would keep it from agents."""
    if fact.engram and fact.engram.outdated:
        mark_outdated(fact.waterfall.owner, fact.engram, outdated=False)


def _unpin_rivals_or_refuse(draft: CommitDraft, fact: Fact) -> None:
    """Let a pinned fact take the place of pinned rivals. One that is not pinned cannot."""
    if not fact.pinned:
        refuse_if_pinned_against(draft, fact)
    for rival in draft.rivals_of(fact):
        if fact.pinned and rival.pinned:
            draft.change(rival, Action.UNPIN, pinned=False)


def _make_current(draft: CommitDraft, fact: Fact, action: CommitLine.Op) -> None:
    """Make a fact current. It keeps its own date, unless something later stands against it."""
    if fact.state == State.CURRENT:
        return
    if is_only_secret(fact.text):
        raise Refusal("Nothing is left of that fact without its secret.")
    refuse_if_pinned_against(draft, fact)
    draft.change(fact, action, kept=True, retired_at=None, rejected=False)
    clear_outdated(fact)
    if draft.status_of(fact).state is not State.CURRENT:
        draft.change(fact, action, stated_at=latest_word(draft, fact))


def _still_pending(change: Change) -> Delta:
    """Reload a change and return its delta. Refuse if a stage has consumed it meanwhile."""
    if fresh := pending_changes(change.item.waterfall).filter(pk=change.pk).first():
        return fresh.delta
    raise Refusal(MOVED_ON)


def validated_text(text: str) -> str:
    text = printable(" ".join(text.split()))
    if not 0 < len(text) <= FACT_LENGTH:
        raise Refusal(f"A fact has 1 to {FACT_LENGTH} characters.")
    if without_secrets(text) != text:
        raise Refusal("That seems to hold a secret, and memory is given to agents. Leave it out.")
    return text
