"""Correct a conversation's stored sayings, in the facts and in what is still on its way to them."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime
from functools import cache

from django.db.models import Q
from django.db.models.functions import Coalesce

from conversations.models import Conversation
from conversations.redaction import SECRET
from conversations.storage.messages import load
from conversations.transcript import BlockKind
from pipeline.distil.deltas import Delta, Op, Saying
from pipeline.engrams.models import Visibility
from pipeline.harvest.claims import Relation, relation
from pipeline.harvest.forget import still_meant
from pipeline.harvest.notes import IF_KEPT, NoteKind
from pipeline.harvest.own_words import own_sentences
from pipeline.harvest.rules import statements_in
from pipeline.memory.facts import committing
from pipeline.memory.files import queue_files
from pipeline.memory.removals import apply_removals
from pipeline.models import Change, Citation, Commit, CommitLine, Harvest, Waterfall
from pipeline.waterfall.items import locked, replace_change

# Takes a saying and the text that it states. That is "" for a request to forget, and for a text
# that a person has vouched for.
Correction = Callable[[Saying, str], Saying]


def redate(waterfall: Waterfall, conversation: Conversation) -> None:
    """Give each saying from the conversation its message's date, and see which facts now hold."""

    @cache
    def dates() -> dict[int, datetime | None]:
        return dict(conversation.messages.values_list("id", Coalesce("at", "estimated_at")))

    def dated(saying: Saying, _: str) -> Saying:
        return replace(saying, at=dates().get(saying.message) or saying.at)

    cited = waterfall.facts.filter(citations__conversation=conversation)
    before = dict(cited.values_list("pk", "said_at"))
    _correct(waterfall, conversation, dated)
    # A rule may now lie before a request to forget it.
    older = {
        pk
        for pk, said_at in cited.values_list("pk", "said_at")
        if said_at < before.get(pk, said_at)
    }
    if older:
        with locked(waterfall), committing(waterfall, Commit.Author.SOURCE) as draft:
            apply_removals(draft, [fact for fact in draft.facts if fact.pk in older])


def recheck(waterfall: Waterfall, conversation: Conversation) -> None:
    """Weigh the cues' sayings as today's cues would, so that junk becomes a candidate.

    A sentence that they no longer find in its message waits until the person keeps it.
    """

    def weighed(saying: Saying, text: str) -> Saying:
        if saying.conversation != conversation.pk or not (text and saying.needs):
            return saying
        # A judge's wording, and a rule that lost a secret, cannot be found in the message again.
        if saying.quote or (saying.is_rule and SECRET in text):
            return saying
        words = text.lower().rstrip(".")
        for message in load(conversation.messages.filter(pk=saying.message)):
            for note in statements_in(still_meant(own_sentences(message.typed)), 0):
                if words in note.text.lower() or relation(note.text, text) is Relation.SAME:
                    return replace(saying, needs=note.needs, passage=note.passage)
            answers = (each for each in message.blocks if each.kind is BlockKind.RESULT)
            if any(words in each.text.lower() for each in answers):
                return saying  # it was typed into a question tool
        return replace(saying, needs=IF_KEPT)

    _correct(waterfall, conversation, weighed)


def _correct(waterfall: Waterfall, conversation: Conversation, correction: Correction) -> None:
    citations = Citation.objects.filter(conversation=conversation, fact__waterfall=waterfall)
    if not (Harvest.objects.filter(conversation=conversation).exists() or citations.exists()):
        return

    def corrected(saying: Saying, text: str, is_exempt: bool) -> Saying:
        return correction(saying, "" if is_exempt else text)

    def corrected_delta(delta: Delta) -> Delta:
        is_exempt = delta.op is Op.REMOVE or bool(delta.wordings)
        sayings = tuple(corrected(each, delta.text, is_exempt) for each in delta.sayings)
        overruled = tuple(map(corrected_delta, delta.overruled))
        return replace(delta, sayings=sayings, overruled=overruled)

    with locked(waterfall):
        for report in waterfall.items.filter(conversation=conversation):
            lines = (
                replace(x, saying=corrected(x.saying, x.text, x.kind is NoteKind.FORGET))
                for x in report.report
            )
            report.lines = [line.to_json() for line in lines]
            report.save(update_fields=["lines"])
        for progress in Harvest.objects.filter(conversation=conversation).exclude(removals=[]):
            lines = (replace(x, saying=correction(x.saying, "")) for x in progress.removal_lines)
            progress.removals = [line.to_json() for line in lines]
            progress.save(update_fields=["removals"])
        for change in Change.objects.filter(item__waterfall=waterfall):
            replace_change(change, [corrected_delta(change.delta)])

        vouched, outdated = _vouched_for(waterfall), []
        for each in citations.select_related("fact"):
            saying = corrected(each.saying, each.fact.text, each.forgets or each.fact_id in vouched)
            if saying != each.saying:
                each.data = saying.to_json()
                outdated.append(each)
        # After an upgrade, the facts must also be compared with each other again.
        if outdated or waterfall.facts.filter(compared=False).exists():
            with committing(waterfall, Commit.Author.SOURCE):
                Citation.objects.bulk_update(outdated, ["data"], batch_size=200)
            queue_files(waterfall)  # MEMORY.md shows the dates


def _vouched_for(waterfall: Waterfall) -> Collection[int]:
    """Return the ids of the facts that the person edited, pinned, brought back or shared."""
    ops = CommitLine.Op
    lines = CommitLine.objects.filter(
        commit__waterfall=waterfall,
        commit__rolled_back=False,
        op__in=[ops.EDIT, ops.PIN, ops.REINSTATE],
    )
    shared = Q(engram__isnull=False) & ~Q(engram__visibility=Visibility.PRIVATE)
    chosen = Q(pk__in=lines.values("fact")) | Q(pinned=True) | ~Q(wordings=[]) | shared
    return set(waterfall.facts.filter(chosen).values_list("pk", flat=True))
