"""Take facts along when a conversation is moved or deleted, or projects are merged.

Call these with the waterfalls locked.
"""

from collections.abc import Sequence
from dataclasses import replace

from django.db.models import QuerySet

from conversations.models import Conversation
from pipeline.distil.deltas import Delta
from pipeline.distil.match_facts import Worded, find_duplicate
from pipeline.engrams.facts import discard_fact
from pipeline.memory.decisions import combined
from pipeline.memory.facts import committing
from pipeline.memory.files import queue_files
from pipeline.models import Change, Citation, Commit, CommitLine, Comparison, Fact, Waterfall
from pipeline.waterfall.items import drop_conversation, replace_change
from pipeline.waterfall.questions import review_questions


def remove_conversation(waterfall: Waterfall, conversation: Conversation) -> None:
    """Remove a conversation's items and citations, and the facts that nothing else states."""
    drop_conversation(waterfall, conversation.pk)
    Citation.objects.filter(conversation=conversation, fact__waterfall=waterfall).delete()
    stated = Citation.objects.filter(fact__waterfall=waterfall, forgets=False).values("fact")
    _delete(waterfall.facts.filter(is_added=False).exclude(pk__in=stated))
    review_questions(waterfall, conversation)
    _unquote_gone(waterfall)
    waterfall.commits.filter(lines=None, reverts=None).delete()
    with committing(waterfall, Commit.Author.SOURCE):
        queue_files(waterfall)


def _unquote_gone(waterfall: Waterfall) -> None:
    """Take the statements that no longer exist out of the changes that were about them."""
    changes = list(Change.objects.filter(item__waterfall=waterfall).select_related("item"))
    deltas = (delta for change in changes for delta in change.delta.with_history())
    statements: list[Worded] = [*waterfall.facts.all(), *deltas]
    left = {text for each in statements for text in (each.text, *each.wordings)}

    def unquoted(delta: Delta) -> Delta:
        against = delta.against if delta.against in left else ""
        return replace(delta, against=against, overruled=tuple(map(unquoted, delta.overruled)))

    for change in changes:
        replace_change(change, [unquoted(change.delta)])


def copy_facts(conversation: Conversation, old: Waterfall, new: Waterfall) -> None:
    """Copy a conversation's facts to another waterfall, with what was decided about them."""
    citations = Citation.objects.filter(conversation=conversation, fact__waterfall=old)
    copies: dict[int, Fact] = {}
    with committing(new, Commit.Author.SOURCE) as draft:
        # Facts that were apart stay apart, even if an edit has made them alike.
        unmatched = list(draft.facts)
        for citation in citations.select_related("fact"):
            fact = citation.fact
            if fact.pk not in copies:
                copies[fact.pk] = _take_twin(fact, unmatched) or draft.create(fact)
            copy = copies[fact.pk]
            if not citation.forgets and (decided := combined(copy, fact)):
                draft.change(copy, CommitLine.Op.CARRY, **decided)
            state = {"withdrawn": citation.withdrawn, "rolled_back": citation.rolled_back}
            draft.cite(copy, citation.saying, citation.forgets, **state)
        among = Comparison.objects.filter(fact__in=copies, other__in=copies)
        for each in among.exclude(by=Comparison.By.CUES).exclude(commit__rolled_back=True):
            fact, other = copies[each.fact_id], copies[each.other_id]
            Comparison.objects.create(
                fact=fact, other=other, link=each.link, by=each.by, at=each.at
            )


def merge_facts(old: Waterfall, new: Waterfall) -> None:
    """Move all facts to another waterfall, joining those that it has already."""
    with committing(new, Commit.Author.SOURCE) as draft:
        unmatched = list(draft.facts)
        for fact in old.facts.all():
            draft.adopt(fact)
            if twin := _take_twin(fact, unmatched):
                draft.join(twin, fact)


def _take_twin(fact: Fact, others: list[Fact]) -> Fact | None:
    """Remove and return the one of `others` that can be joined with the fact."""
    twin = find_duplicate(fact, _joinable(fact, others))
    if twin:
        others.remove(twin)
    return twin


def _joinable(fact: Fact, others: Sequence[Fact]) -> list[Fact]:
    """Leave out the facts that were edited in another way, as one wording would be lost."""
    return [
        other
        for other in others
        if not (fact.wordings and other.wordings)
        or fact.text in (other.text, *other.wordings)
        or other.text in fact.wordings
    ]


def _delete(facts: QuerySet[Fact]) -> None:
    for fact in facts.select_related("engram"):
        if fact.engram:
            discard_fact(fact.engram)
    facts.delete()
