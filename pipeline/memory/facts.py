"""Store facts, and record each change to memory as a commit.

Call these with the waterfall locked. `distil.replace_facts` decides which facts are current.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from conversations.errors import Refusal
from conversations.models import Conversation
from pipeline.distil.deltas import Delta, Op, Saying
from pipeline.distil.match_facts import (
    Known,
    Statement,
    Worded,
    find_duplicate,
    named_for_removal,
    remainder,
    remainder_after_removal,
)
from pipeline.distil.replace_facts import FactStatus, State, fact_statuses
from pipeline.engrams.facts import discard_fact, keep_fact, withdraw_fact
from pipeline.harvest.subjects import subject_of
from pipeline.harvest.terms import is_only_secret
from pipeline.memory.decisions import combined, replayed, to_json, with_wordings
from pipeline.memory.evidence import evidence_for, without_agents
from pipeline.memory.files import queue_files
from pipeline.memory.verdicts import compare_changed, rivalries
from pipeline.memory.withdrawals import withdrawn_among
from pipeline.models import Citation, Commit, CommitLine, Comparison, Fact, Waterfall
from pipeline.waterfall.items import locked, pending_changes


def known_in(waterfall: Waterfall, after_stage: int) -> Known:
    """Return what a stage compares new statements with: memory, and the changes further along."""
    facts = list(waterfall.facts.all())
    further = pending_changes(waterfall).filter(item__stage__gte=after_stage)
    deltas = [change.delta for change in further]
    return Known(
        current=[fact for fact in facts if fact.state == State.CURRENT],
        rejected=[fact for fact in facts if fact.rejected],
        coming=[
            *(fact for fact in facts if fact.state in (State.WAITING, State.WITHDRAWN)),
            *(delta for delta in deltas if delta.op is not Op.REMOVE),
        ],
    )


class CommitDraft:
    """A commit in progress. `committing` creates and finishes it."""

    def __init__(self, waterfall: Waterfall, author: Commit.Author) -> None:
        self.waterfall = waterfall
        self.commit = waterfall.commits.create(author=author)
        self.facts = list(waterfall.facts.all())
        self._lines: dict[Fact, CommitLine] = {}
        self._cited: set[Fact] = set()
        self._halved: set[Fact] = set()
        # Facts that changed for agents, though the history has no line for it.
        self._touched: set[Fact] = set()

    def apply(self, deltas: Iterable[Delta]) -> None:
        """Store each delta's sayings as citations of the facts that it states or removes.

        Deltas are matched to facts afresh, as memory may have changed since they were proposed.
        """
        flat = sorted((d for each in deltas for d in each.with_history()), key=lambda d: d.moment)
        withdrawn = withdrawn_among(saying for delta in flat for saying in delta.sayings)
        for delta in flat:
            is_removal = delta.op is Op.REMOVE
            for fact in self._facts_to_remove(delta) if is_removal else [self.fact_for(delta)]:
                self.apply_to(fact, delta, withdrawn)

    def apply_to(self, fact: Fact, delta: Delta, withdrawn: set[Saying]) -> None:
        """Store a delta's sayings as citations of this fact."""
        is_removal = delta.op is Op.REMOVE
        for saying in delta.sayings:
            self.cite(fact, saying, forgets=is_removal, withdrawn=saying in withdrawn)
        if is_removal and fact.state != State.FORGOTTEN:
            self._keep_rest(fact, remainder_after_removal(fact.text, delta.text))

    def fact_for(self, said: Delta) -> Fact:
        """Return the fact that says the same as `said`, creating it if there is none."""
        fact = self.find(said) or self._edited_since(said)
        if fact is None:
            return self.create(said)
        if said.wordings and said.text not in (fact.text, *fact.wordings):
            self.change(fact, CommitLine.Op.EDIT, text=said.text)
        return fact

    def find(self, said: Worded) -> Fact | None:
        """Return the fact that says the same as `said`, preferring a current one."""
        current = [fact for fact in self.facts if fact.state == State.CURRENT]
        return find_duplicate(said, current) or find_duplicate(said, self.facts)

    def create(self, said: Delta | Fact) -> Fact:
        fact = self.waterfall.facts.create(
            kind=said.kind,
            text=said.text,
            subject=said.subject[:200],
            wordings=list(said.wordings),
            said_at=said.said_at if isinstance(said, Fact) else said.moment[0],
        )
        self.facts.append(fact)
        return fact

    def adopt(self, fact: Fact) -> None:
        """Move another waterfall's fact here."""
        fact.waterfall, fact.compared = self.waterfall, False
        fact.save(update_fields=["waterfall", "compared"])
        self.facts.append(fact)

    def join(self, fact: Fact, twin: Fact) -> None:
        """Give a fact the sources, decisions and history of its twin, and delete the twin."""
        fact, twin = self.own(fact), self.own(twin)
        decided = combined(fact, twin) | {"is_added": fact.is_added or twin.is_added}
        decided["relayed_at"] = fact.relayed_at or twin.relayed_at
        twin.citations.exclude(message__in=fact.citations.values("message")).update(fact=fact)
        CommitLine.objects.filter(fact=twin).update(fact=fact)
        CommitLine.objects.filter(replaced=twin).update(replaced=fact)
        Comparison.objects.filter(fact=twin).exclude(other=fact).update(fact=fact)
        Comparison.objects.filter(other=twin).exclude(fact=fact).update(other=fact)
        # The joined history must lead to the joined fact, or the next rollback would change it.
        history = replayed(fact)
        wanted = {name: getattr(fact, name) for name in history} | decided
        self._set(fact, history | {"compared": False})
        if missing := {name: each for name, each in wanted.items() if getattr(fact, name) != each}:
            self.change(fact, CommitLine.Op.CARRY, **missing)
        if twin.engram:
            discard_fact(twin.engram)
        self.facts.remove(twin)
        self._lines.pop(twin, None)
        self._cited.discard(twin)
        self._touched.add(fact)
        Fact.objects.filter(pk=twin.pk).delete()

    def link(self, fact: Fact, other: Fact, link: Comparison.Link, by: Comparison.By) -> None:
        """Record the judge's or the person's verdict on two facts."""
        Comparison.objects.create(fact=fact, other=other, link=link, by=by, commit=self.commit)

    def own(self, fact: Fact) -> Fact:
        """Return this commit's instance of a fact, which is up to date."""
        if fact not in self.facts:
            raise Refusal("That fact has gone with its conversations.")
        return self.facts[self.facts.index(fact)]

    def rivals_of(self, fact: Fact) -> dict[Fact, Comparison.Link]:
        compare_changed(self.facts)
        links = rivalries(self.waterfall, self.facts)[fact.pk]
        return {each: links[each.pk] for each in self.facts if each.pk in links}

    def status_of(self, fact: Fact) -> FactStatus:
        """Return the status that the fact would have if the commit ended now."""
        return fact_statuses(evidence_for(self.waterfall, self.facts))[fact.pk]

    def cite(self, fact: Fact, saying: Saying, forgets: bool = False, **state: Any) -> None:
        """Record that a message states the fact or, with `forgets`, asks to forget it."""
        first_said = {"commit": self.commit, "conversation_id": saying.conversation, **state}
        _, is_new = Citation.objects.update_or_create(
            fact=fact,
            message_id=saying.message,
            forgets=forgets,
            defaults={"data": saying.to_json(), "withdrawn": state.get("withdrawn", False)},
            create_defaults={"data": saying.to_json(), **first_said},
        )
        if is_new and not forgets:
            self._cited.add(fact)

    def change(self, fact: Fact, op: CommitLine.Op, **fields: Any) -> None:
        """Set fields that a person chose, and record them for rolling back."""
        fact = self.own(fact)
        values = with_wordings({"text": fact.text, "wordings": fact.wordings}, fields)
        line = self._lines.setdefault(fact, CommitLine(op=op, fact=fact))
        line.before = to_json({name: getattr(fact, name) for name in values}) | line.before
        line.after |= to_json(fields)
        self._set(fact, values)
        line.text = fact.text

    def reword(self, fact: Fact, said: Delta) -> None:
        """Give a fact the judge's wording. That is no decision of the person's, to be kept."""
        before = {"text": fact.text}
        self._set(fact, {"text": said.text, "kind": said.kind, "subject": said.subject[:200]})
        self._touched.add(fact)
        if fact.state == State.CURRENT and before["text"] != fact.text:
            op = CommitLine.Op.EDIT
            self._lines[fact] = CommitLine(op=op, fact=fact, text=fact.text, before=before)

    def replay(self, fact: Fact) -> None:
        """Bring a fact in line with its history, after a commit was rolled back."""
        fact = self.own(fact)
        before = {"text": fact.text}
        self._set(fact, replayed(fact))
        op = CommitLine.Op.REVERT
        self._lines[fact] = CommitLine(op=op, fact=fact, text=fact.text, before=before)

    def finish(self) -> None:
        """Update the facts' states, engrams and files, and save the commit's lines."""
        previous_states = self._update_states()
        while self._keep_unreplaced_halves(previous_states):
            previous_states = self._update_states() | previous_states
        for fact, was in previous_states.items():
            self._add_line(fact, was)
        for line in self._lines.values():
            line.commit = self.commit
        for fact in self.facts:
            if fact in self._lines or fact in self._touched:
                self._sync_engram(fact)
        if self._lines:
            CommitLine.objects.bulk_create(self.lines)
        elif not self.commit.reverts:
            self.commit.delete()
        if self._lines or self._touched:
            queue_files(self.waterfall)

    @property
    def lines(self) -> list[CommitLine]:
        """Return the commit's lines. A replaced fact gets no Remove: the Contradict covers it."""
        lines = self._lines.values()
        replaced = {line.replaced for line in lines}
        return [
            line for line in lines if line.op != CommitLine.Op.REMOVE or line.fact not in replaced
        ]

    def _sync_engram(self, fact: Fact) -> None:
        # An engram could not say that a fact is only an agent's word.
        if fact.state == State.CURRENT and not (fact.unconfirmed or is_only_secret(fact.text)):
            owner, project = self.waterfall.owner, self.waterfall.project
            tags = [fact.kind, fact.subject]
            fact.engram = keep_fact(owner, project, fact.engram, fact.text, tags)
            fact.save(update_fields=["engram"])
        elif fact.engram:
            withdraw_fact(fact.engram)

    def _set(self, fact: Fact, values: dict[str, Any]) -> None:
        if "text" in values:
            values = values | {"compared": False}
        for name, value in values.items():
            setattr(fact, name, value)
        fact.save(update_fields=values)

    def _edited_since(self, said: Delta) -> Fact | None:
        """Return the fact that was made of these very messages, and then edited beyond them."""
        edited = [fact for fact in self.facts if fact.wordings]
        messages = [saying.message for saying in said.sayings]
        for fact in edited:
            if find_duplicate(said, [Statement(text) for text in fact.wordings]):
                cited = fact.citations.filter(message__in=messages, forgets=False)
                if cited.count() == len(set(messages)):
                    return fact
        return None

    def _facts_to_remove(self, removal: Delta) -> list[Fact]:
        """Return the earlier facts that a removal names, preferring current and waiting ones."""
        earlier = [fact for fact in self.facts if self._was_said_before(fact, removal)]
        standing = [fact for fact in earlier if fact.state in (State.CURRENT, State.WAITING)]
        return named_for_removal(removal.text, standing) or named_for_removal(removal.text, earlier)

    def _was_said_before(self, fact: Fact, removal: Delta) -> bool:
        return not fact.rejected and fact.said_at <= removal.moment[0]

    def _keep_unreplaced_halves(self, previous_states: dict[Fact, str]) -> bool:
        """Keep what still holds of each fact that was just replaced. Return whether any does."""
        texts = {fact.pk: fact.text for fact in self.facts}
        replaced = [
            (fact, texts[fact.replaced_by_id])
            for fact, was in previous_states.items()
            if fact.replaced_by_id and was != State.REPLACED and fact not in self._halved
        ]
        self._halved.update(fact for fact, _ in replaced)
        kept = [self._keep_rest(fact, remainder(fact.text, later)) for fact, later in replaced]
        return any(kept)

    def _keep_rest(self, whole: Fact, text: str) -> bool:
        """Make a fact of the part of a sentence that still holds, with the sentence's sources."""
        if not text or _was_halved_by_judge(whole):
            return False
        said = Fact(kind=whole.kind, text=text, subject=subject_of(text), said_at=whole.said_at)
        rest = self.find(said) or self.create(said)
        for citation in whole.citations.counting().filter(forgets=False):
            self.cite(rest, replace(citation.saying, quote=citation.saying.quote or whole.text))
        names = ("kept", "is_added", "stated_at", "changed_at", "relayed_at")
        lacking = [name for name in names if getattr(whole, name) and not getattr(rest, name)]
        if lacking:
            self.change(rest, CommitLine.Op.ADD, **{name: getattr(whole, name) for name in lacking})
        return True

    def _update_states(self) -> dict[Fact, str]:
        """Recompute and save the derived fields. Return each fact with its previous state."""
        evidence = evidence_for(self.waterfall, self.facts)
        statuses = fact_statuses(evidence)
        unaided = fact_statuses(without_agents(evidence))
        previous_states = {fact: fact.state for fact in self.facts}
        changed = []
        for fact in self.facts:
            status = statuses[fact.pk]
            last_stated = evidence[fact.pk].last_stated
            is_confirmed = unaided[fact.pk].state is State.CURRENT or not fact.relayed_at
            derived = {
                "state": status.state.value,
                "replaced_by_id": status.replaced_by,
                "said_at": last_stated[0] if last_stated else fact.said_at,
                "unconfirmed": status.state is State.CURRENT and not is_confirmed,
            }
            if derived["unconfirmed"] != fact.unconfirmed:
                self._touched.add(fact)
            if any(getattr(fact, name) != value for name, value in derived.items()):
                fact.__dict__.update(derived)
                changed.append(fact)
        fields = ["state", "replaced_by", "said_at", "unconfirmed"]
        Fact.objects.bulk_update(changed, fields, batch_size=200)
        return previous_states

    def _add_line(self, fact: Fact, was: str) -> None:
        """Add a commit line if the fact became current, stopped being so, or was said again."""
        line = CommitLine(fact=fact, text=fact.text)
        is_current = fact.state == State.CURRENT
        was_current = was == State.CURRENT
        if is_current and not was_current:
            line.replaced = next((f for f in self.facts if f.replaced_by_id == fact.pk), None)
            line.op = CommitLine.Op.CONTRADICT if line.replaced else CommitLine.Op.ADD
        elif was_current and not is_current:
            line.op = CommitLine.Op.REMOVE
        elif is_current and fact in self._cited:
            line.op = CommitLine.Op.CONFIRM
        else:
            return
        self._lines.setdefault(fact, line)


def _was_halved_by_judge(whole: Fact) -> bool:
    """Return whether the judge has set a fact from the same message apart from this one."""
    apart = Comparison.objects.filter(
        other=whole, by=Comparison.By.JUDGE, link=Comparison.Link.COMPATIBLE
    )
    return apart.filter(fact__citations__message__in=whole.citations.values("message")).exists()


@contextmanager
def committing(waterfall: Waterfall, author: Commit.Author) -> Iterator[CommitDraft]:
    """Yield a CommitDraft and finish it afterwards. A commit that changes nothing is dropped."""
    draft = CommitDraft(waterfall, author)
    yield draft
    draft.finish()


def review_citations(conversation: Conversation) -> None:
    """Withdraw citations that now lie in a dead end, and reinstate those that no longer do.

    This takes the waterfall's lock itself, and only if there is something to change.
    """
    outdated = _outdated_citations(conversation)
    if not outdated:
        return
    waterfall = outdated[0].fact.waterfall
    with locked(waterfall), committing(waterfall, Commit.Author.SOURCE):
        # Look again, as a cut may have been made or restored while we waited for the lock.
        outdated = _outdated_citations(conversation)
        for citation in outdated:
            citation.withdrawn = not citation.withdrawn
        Citation.objects.bulk_update(outdated, ["withdrawn"])


def _outdated_citations(conversation: Conversation) -> list[Citation]:
    citations = list(Citation.objects.filter(conversation=conversation))
    withdrawn = withdrawn_among(citation.saying for citation in citations)
    return [each for each in citations if each.withdrawn != (each.saying in withdrawn)]
