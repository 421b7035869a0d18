"""What has flowed through a waterfall, and what each stage last learned.

The sentences are made from the items when they are shown. So nothing of a chat that was deleted,
and no secret that was found late, stays behind in them.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from django.db.models import Count, QuerySet

from pipeline.distil import summary
from pipeline.distil.deltas import is_established
from pipeline.distil.replace_facts import State
from pipeline.distil.summary import contents, counted, headline, listed
from pipeline.harvest.notes import NoteKind
from pipeline.models import Commit, CommitLine, Item, Stage, Waterfall
from pipeline.waterfall.items import pending_changes

# How many of a run's reports are searched for a line to quote.
_REPORTS_SEARCHED = 40
_NOUNS = {
    CommitLine.Op.ADD.value: summary.NEW,
    CommitLine.Op.CONTRADICT.value: summary.REPLACEMENT,
    CommitLine.Op.REMOVE.value: summary.REMOVAL,
    CommitLine.Op.CONFIRM.value: summary.REPEAT,
}


@dataclass(frozen=True, slots=True)
class Flow:
    """How much has come how far. Reports and changes are totals, so purging does not lower them."""

    chats: int
    chats_read: int
    reports: int
    changes: int
    pending: int
    facts: int
    candidates: int


def flow_of(waterfall: Waterfall) -> Flow:
    clocks = {clock.stage: clock for clock in waterfall.clocks.all()}
    return Flow(
        **waterfall.conversations.aggregate(chats=Count("id"), chats_read=Count("harvest")),
        reports=clocks[Stage.HARVESTER].produced,
        changes=clocks[Stage.PROPOSER].changes,
        pending=pending_changes(waterfall).count(),
        facts=waterfall.facts.current().count(),
        candidates=waterfall.facts.candidates().count(),
    )


@dataclass(frozen=True, slots=True)
class Learned:
    """What a stage's last fruitful run did, with a statement from it and where to read on."""

    sentence: str
    quote: str = ""
    address: str = ""


def last_learned(waterfall: Waterfall) -> dict[Stage, Learned]:
    """Return what each stage last made, if it has had input. No two quote the same statement."""
    learned: dict[Stage, Learned] = {}
    for stage in reversed(Stage):
        if found := _learned(waterfall, stage, [each.quote for each in learned.values()]):
            learned[stage] = found
    return learned


def _learned(waterfall: Waterfall, stage: Stage, quoted: Collection[str]) -> Learned | None:
    if stage is Stage.ARCHIVIST and (commit := archived_commits(waterfall).first()):
        return _committed(commit)
    runs = waterfall.runs.filter(stage=stage, consumed__gt=0)
    run = runs.filter(produced__gt=0).first() or runs.first()
    if run is None:
        return None
    read = f"Read {counted(run.consumed, stage.takes)}"
    if not run.produced:
        return Learned(f"{read} and found nothing sure enough to keep.")
    made = waterfall.items.filter(stage=stage, created_at__gte=run.started_at).order_by("-id")
    if stage is Stage.HARVESTER:
        return _reported(f"{read} and wrote {counted(run.produced, 'report')}.", made, quoted)
    items = list(made.prefetch_related("changes"))
    if not items:
        return Learned(f"{read} and made {counted(run.produced, stage.makes)}, no longer kept.")
    verbs = {
        Stage.PROPOSER: "proposed",
        Stage.REFINER: "passed on",
        Stage.CONSOLIDATOR: f"made {counted(len(items), 'milestone')}, with",
    }
    return _passed_on(f"{read} and {verbs[stage]}", items, quoted)


def archived_commits(waterfall: Waterfall) -> QuerySet[Commit]:
    """Return the Archivist's commits, the latest first, with their lines."""
    return waterfall.commits.filter(author=Commit.Author.ARCHIVIST).prefetch_related("lines")


def changes_in(commit: Commit) -> str:
    """Return what a commit changed, as a phrase."""
    lines = commit.lines.all()
    nouns = Counter(_NOUNS[line.op] for line in lines if line.op in _NOUNS)
    return listed(nouns) or counted(len(lines), "change")


def _reported(sentence: str, reports: QuerySet[Item], quoted: Collection[str]) -> Learned:
    found = [
        (is_established([line.saying]), line.saying.moment, line.text, report.get_absolute_url())
        for report in reports[:_REPORTS_SEARCHED]
        for line in report.report
        if line.is_lasting and line.kind is not NoteKind.FORGET and line.text not in quoted
    ]
    return Learned(sentence, *max(found)[2:]) if found else Learned(sentence)


def _passed_on(opening: str, items: Sequence[Item], quoted: Collection[str]) -> Learned:
    batches = {item: item.batch for item in items}
    sentence = f"{opening} {contents(list(batches.values()))}."
    deltas = (delta for batch in batches.values() for delta in batch.deltas)
    best = headline(delta for delta in deltas if delta.text not in quoted)
    for item, batch in batches.items():
        if best and best in batch.deltas:
            return Learned(sentence, best.text, item.get_absolute_url())
    return Learned(sentence)


def _committed(commit: Commit) -> Learned:
    sentence = f"Wrote {changes_in(commit)} to memory."
    if commit.rolled_back:
        return Learned(f"{sentence} You rolled that back.")
    added = commit.lines.filter(fact__state=State.CURRENT).select_related("fact__waterfall")
    line = added.order_by("-fact__said_at").first()
    if line is None:
        return Learned(sentence)
    return Learned(sentence, line.fact.text, line.fact.get_absolute_url())
