"""The Proposer's questions to the judge: ask them, write and check them, and say what waits.

A question names its reports and statements. Its text is written from those that are still there,
so a deleted chat or a secret that was found later is never in it. Call the functions that change
questions with the waterfall locked.

Every command loads this module, so the judge's routes, which are slow to load, are imported late.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from django.db.models import QuerySet

from conversations.detect.judge.outline import Clean
from conversations.judge.requests import Outdated
from conversations.models import Conversation, JudgeRequest
from conversations.redaction.secret_filter import SecretFilter
from conversations.transcript import estimate_tokens
from pipeline.distil.deltas import Op
from pipeline.distil.propose import HarvestReport, Proposal
from pipeline.distil.question import Choices, Question, check_choices, question_text
from pipeline.distil.replace_facts import State
from pipeline.distil.rulings import names_of
from pipeline.distil.statements import Entry
from pipeline.harvest.notes import NoteKind
from pipeline.models import Change, Item, Stage, Waterfall
from pipeline.waterfall.items import input_of, pending_changes

ASKER = Stage.PROPOSER.slug


def proposal_of(waterfall: Waterfall, reports: Sequence[Item]) -> Proposal:
    return Proposal([HarvestReport(each.title, each.report) for each in reports], _known(waterfall))


def _known(waterfall: Waterfall) -> Iterator[Entry]:
    """Yield every fact and pending change, and the removals that are still on record."""
    for fact in waterfall.facts.with_sources().select_related("engram"):
        yield Entry(
            NoteKind(fact.kind),
            fact.text,
            fact.subject,
            tuple(each.saying for each in fact.__dict__["counted"]),
            names_of(fact),
            tuple(fact.wordings),
            is_past=fact.state not in (State.CURRENT, State.WAITING),
            is_pinned=fact.pinned,
            is_curated=fact.is_curated,
        )
    # History is judged newest first, so a rule can arrive after the request to forget it.
    proposed = Change.objects.filter(item__waterfall=waterfall, item__stage=Stage.PROPOSER)
    for change in (*pending_changes(waterfall), *proposed.filter(data__op=Op.REMOVE.value)):
        yield from map(Entry.of_delta, change.delta.with_history())


def open_questions(waterfall: Waterfall) -> QuerySet[JudgeRequest]:
    """Return the questions that the Proposer has asked and has not acted on yet."""
    asked = JudgeRequest.objects.filter(asker=ASKER, question__isnull=False)
    return asked.filter(conversation__in=waterfall.conversations)


def awaited(waterfall: Waterfall) -> list[int]:
    """Return the ids of the questions whose answers may still come."""
    from conversations.judge.budget import unanswered
    from conversations.judge.status import has_judge

    asked = list(open_questions(waterfall).values_list("id", flat=True))
    if not (asked and has_judge(waterfall.owner, waterfall.conversations)):
        return []
    coming = unanswered(waterfall.conversations).filter(pk__in=asked)
    return sorted(coming.values_list("id", flat=True))


def ask(waterfall: Waterfall) -> int:
    """Queue the questions about the waiting reports, if there is a judge. Return how many."""
    from conversations.judge.status import has_judge

    waiting = input_of(waterfall, Stage.PROPOSER)
    if not (waiting.exists() and has_judge(waterfall.owner, waterfall.conversations)):
        return 0
    reports = list(waiting)
    proposal = proposal_of(waterfall, reports)
    requests = [
        JudgeRequest(
            conversation=reports[-1].conversation,
            asker=ASKER,
            question={"reports": [each.pk for each in reports], **asdict(question)},
            tokens=estimate_tokens(question_text(question.numbered(proposal.entries), str)),
        )
        for question in proposal.questions()
    ]
    return len(JudgeRequest.objects.bulk_create(requests))


def reports_in(request: JudgeRequest) -> list[int]:
    return list(request.question["reports"]) if request.question else []


def answers_to(requests: Sequence[JudgeRequest]) -> list[tuple[Question, Choices]]:
    return [(_question(each), Choices.from_json(each.answer)) for each in requests if each.answer]


def close(waterfall: Waterfall) -> None:
    """Withdraw the open questions. An answered one keeps only the notes on what was dropped."""
    open_questions(waterfall).filter(answered_at=None).delete()
    open_questions(waterfall).update(question=None, answer=None)


def _question(request: JudgeRequest) -> Question:
    stored = request.question or {}
    return Question(stored.get("new", ()), stored.get("known", ()))


def _shown(waterfall: Waterfall, request: JudgeRequest) -> dict[str, Entry]:
    """Return a question's statements by their ids, or none if no new one is left."""
    reports = input_of(waterfall, Stage.PROPOSER).filter(pk__in=reports_in(request))
    shown = _question(request).numbered(proposal_of(waterfall, list(reports)).entries)
    return shown if any(id.startswith("N") for id in shown) else {}


class Proposer:
    """The asker of these questions, for the judge's queue."""

    def text_of(self, question: JudgeRequest, clean: Clean) -> str:
        shown = self._shown(question)
        return question_text(shown, clean) if shown else ""

    def check(
        self, question: JudgeRequest, text: str, clean: Clean
    ) -> tuple[dict[str, list[Any]], list[str]]:
        shown = self._shown(question)
        if not shown:
            raise Outdated(f"Request {question.pk} has nothing left to ask.")
        choices, dropped = check_choices(text, shown, clean)
        return choices.to_json(), dropped

    def _shown(self, question: JudgeRequest) -> dict[str, Entry]:
        chat = question.conversation
        waterfall = Waterfall.objects.filter(project=chat.project_id, owner=chat.owner_id).first()
        return _shown(waterfall, question) if waterfall else {}


def review_questions(waterfall: Waterfall, gone: Conversation | None = None) -> None:
    """Bring the open questions in line with statements that went, as with the chat that is `gone`.

    What was paid for is kept for the statements that are left.
    """
    filed = JudgeRequest.objects.filter(asker=ASKER, question__isnull=False, conversation=gone)
    for request in open_questions(waterfall) | filed:
        left = input_of(waterfall, Stage.PROPOSER).filter(pk__in=reports_in(request)).last()
        keys = {entry.key for entry in _shown(waterfall, request).values()}
        if not (left and keys):
            request.delete()
            continue
        request.conversation_id = left.conversation_id or request.conversation_id
        if request.answer:
            parts = request.answer.items()
            request.answer = {name: [e for e in each if e["id"] in keys] for name, each in parts}
        request.save(update_fields=["conversation", "answer"])


def clean_questions(waterfall: Waterfall, secrets: SecretFilter) -> None:
    """Remove newly found secrets from the judge's own words in the stored answers."""
    review_questions(waterfall)
    for request in open_questions(waterfall).filter(answer__isnull=False):
        choices = Choices.from_json(request.answer or {})
        cleaned = Choices(
            [replace(each, subject=secrets.remains(each.subject)) for each in choices.changes],
            [half for half in choices.halves if secrets.remains(half.keep) == half.keep],
        )
        request.answer = cleaned.to_json()
        request.save(update_fields=["answer"])
