"""Add a fact that a person typed, or that their agent passed on. It takes effect at once."""

from django.contrib.auth.models import User
from django.utils import timezone

from conversations.errors import Refusal
from conversations.models import Project
from pipeline.distil.match_facts import Statement
from pipeline.distil.replace_facts import State
from pipeline.harvest.notes import NoteKind
from pipeline.harvest.subjects import subject_of
from pipeline.memory.edit import (
    Action,
    FactOutcome,
    by_person,
    clear_outdated,
    latest_word,
    refuse_if_pinned_against,
    validated_text,
)
from pipeline.memory.facts import CommitDraft, committing
from pipeline.models import Commit, Fact
from pipeline.waterfall.items import locked, waterfall_for


def remember(owner: User, project: Project, text: str) -> FactOutcome:
    """Add a fact in the person's own words, as their latest word on its subject."""
    text = validated_text(text)
    with by_person(waterfall_for(project.pk, owner.pk)) as draft:
        fact = draft.find(Statement(text)) or _create(draft, text)
        is_settled = fact.is_added and fact.state == State.CURRENT and not fact.unconfirmed
        if not (is_settled and fact.text == text):
            wording = {} if fact.text == text else {"text": text}
            draft.change(fact, Action.ADD, is_added=True, rejected=False, **wording)
            refuse_if_pinned_against(draft, fact)
            draft.change(fact, Action.ADD, stated_at=latest_word(draft, fact), retired_at=None)
        clear_outdated(fact)
    return FactOutcome.of(draft, fact)


def relay(owner: User, project: Project, text: str) -> FactOutcome:
    """Add a fact on an agent's word. It is marked as such until the person confirms it."""
    text = validated_text(text)
    waterfall = waterfall_for(project.pk, owner.pk)
    with locked(waterfall), committing(waterfall, Commit.Author.AGENT) as draft:
        fact = draft.find(Statement(text)) or _create(draft, text)
        if fact.rejected or (fact.engram and fact.engram.outdated):
            raise Refusal("The person has turned that down. Only they can bring it back.")
        if fact.state != State.CURRENT:
            refuse_if_pinned_against(draft, fact)
            draft.change(fact, Action.ADD, relayed_at=latest_word(draft, fact))
    return FactOutcome.of(draft, fact)


def _create(draft: CommitDraft, text: str) -> Fact:
    typed = Fact(kind=NoteKind.RULE, text=text, subject=subject_of(text), said_at=timezone.now())
    fact = draft.create(typed)
    fact.is_added = True
    fact.save(update_fields=["is_added"])
    return fact
