"""Keep track of which facts conflict, by what the cues, the judge and the person said of them."""

from collections.abc import Iterator, Sequence

from django.db.models import Q

from pipeline.distil.edits import keeps_subject
from pipeline.distil.match_facts import Statement, find_duplicate, is_unsure, rivals
from pipeline.models import Comparison, Fact, Waterfall

# For each fact's id, the ids of the facts that cannot be current beside it, and why.
Rivalries = dict[int, dict[int, Comparison.Link]]


def compare_changed(facts: Sequence[Fact]) -> None:
    """Renew the cues' verdicts on those of a waterfall's facts whose text is new."""
    others = [fact for fact in facts if fact.compared]
    for fact in [fact for fact in facts if not fact.compared]:
        Comparison.objects.filter(Q(fact=fact) | Q(other=fact), by=Comparison.By.CUES).delete()
        Comparison.objects.bulk_create(
            Comparison(fact=fact, other=other, link=link, by=Comparison.By.CUES)
            for other, link in _links_by_wording(fact, others)
        )
        fact.compared = True
        fact.save(update_fields=["compared"])
        others.append(fact)


def _links_by_wording(fact: Fact, others: Sequence[Fact]) -> Iterator[tuple[Fact, Comparison.Link]]:
    opposed = set(rivals(fact, others))
    for other in others:
        if other in opposed:
            is_doubtful = is_unsure(fact.text, other.text)
            yield other, Comparison.Link.UNSURE if is_doubtful else Comparison.Link.CONFLICT
        elif find_duplicate(Statement(fact.text), [Statement(other.text)]):
            yield other, Comparison.Link.SAME
        elif (fact.wordings or other.wordings) and _once_said_the_same(fact, other):
            yield other, Comparison.Link.UNSURE


def _once_said_the_same(fact: Fact, other: Fact) -> bool:
    theirs = _statements_on_its_subject(other)
    return any(find_duplicate(each, theirs) for each in _statements_on_its_subject(fact))


def _statements_on_its_subject(fact: Fact) -> list[Statement]:
    earlier = (text for text in fact.wordings if keeps_subject(text, fact.text))
    return [Statement(text) for text in (fact.text, *earlier)]


def rivalries(waterfall: Waterfall, facts: Sequence[Fact]) -> Rivalries:
    """Return the rivals of each of the waterfall's facts, by the weightiest verdict on a pair."""
    by_id = {fact.pk: fact for fact in facts}
    found: Rivalries = {id: {} for id in by_id}
    verdicts = Comparison.objects.filter(fact__waterfall=waterfall, other__waterfall=waterfall)
    for verdict in verdicts.exclude(commit__rolled_back=True).order_by("by", "at", "id"):
        one, other = by_id[verdict.fact_id], by_id[verdict.other_id]
        if _is_outdated(verdict, one) or _is_outdated(verdict, other):
            continue
        # Pinning both answers the question.
        both_pinned = verdict.link == Comparison.Link.UNSURE and one.pinned and other.pinned
        if verdict.link == Comparison.Link.COMPATIBLE or both_pinned:
            found[one.pk].pop(other.pk, None)
            found[other.pk].pop(one.pk, None)
        else:
            found[one.pk][other.pk] = found[other.pk][one.pk] = Comparison.Link(verdict.link)
    return found


def _is_outdated(verdict: Comparison, fact: Fact) -> bool:
    """Return whether the fact was edited to say something else after the verdict was given."""
    return verdict.by != Comparison.By.CUES and bool(
        fact.changed_at and fact.changed_at > verdict.at
    )
