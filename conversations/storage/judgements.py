"""Load a conversation's stored answers from the judge, and keep them fit for use."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.db.models import QuerySet

from conversations.detect.judge.answer import Answer
from conversations.detect.judge.findings import Judgement
from conversations.models import Conversation, JudgeRequest
from conversations.redaction.secret_filter import SecretFilter
from conversations.storage.messages import live_rows
from conversations.transcript import Role


def answered(conversation: Conversation) -> QuerySet[JudgeRequest]:
    return conversation.judge_requests.outlines().filter(state=JudgeRequest.State.ANSWERED)


def judgements_of(conversation: Conversation) -> list[Judgement]:
    """Return the conversation's answers, in the order in which they were asked for."""
    return [request.judgement for request in answered(conversation)]


def inherit_judgements(fork: Conversation, parent: Conversation, ids: dict[int, int]) -> None:
    """Copy the answers about turns that a fork shares, so that they are not paid for again.

    `ids` maps the parent's message ids to the fork's.
    """
    requests = list(answered(parent))
    differing = _answered_otherwise(parent, ids) if requests else set()
    for request in requests:
        request.prompts = [None if id in differing else ids.get(id) for id in request.prompts]
        if any(request.prompts):
            request.pk, request._state.adding, request.conversation = None, True, fork
            request.answer = _shared_part(request).as_json()
            request.save()


def _answered_otherwise(parent: Conversation, ids: dict[int, int]) -> set[int]:
    """Return the ids of the parent's prompts to which the fork lacks some of the agent's answer."""
    differing, prompt = set(), 0
    for id, role, fingerprint in live_rows(parent).values_list("id", "role", "fingerprint"):
        if fingerprint is not None:
            prompt = id
        elif role == Role.ASSISTANT.value and id not in ids:
            differing.add(prompt)
    return differing


def _shared_part(request: JudgeRequest) -> Answer:
    """Return the answer without what it says about turns that the fork does not have."""
    judgement = request.judgement
    answer, prompts = judgement.answer, judgement.prompts
    if all(prompts.values()):
        return answer
    return Answer(
        [each for each in answer.episodes if prompts[each.first] and prompts[each.last]],
        answer.verdicts,
        [each for each in answer.facts if prompts[each.turn]],
    )


def clean_judgements(conversation: Conversation, secrets: SecretFilter, **_: Any) -> None:
    """Remove newly found secrets from the stored answers."""
    for request in answered(conversation):
        answer = request.judgement.answer
        cleaned = _mapped(answer, secrets.remains)
        if cleaned != answer:
            answered(conversation).filter(pk=request.pk).update(answer=cleaned.as_json())


def _mapped(answer: Answer, clean: Callable[[str], str]) -> Answer:
    episodes = [
        replace(each, topic=clean(each.topic), reason=clean(each.reason), error=clean(each.error))
        for each in answer.episodes
    ]
    facts = [replace(each, quote=clean(each.quote), fact=clean(each.fact)) for each in answer.facts]
    open_problems = [clean(each) for each in answer.open]
    return Answer(episodes, answer.verdicts, facts, clean(answer.goal), open_problems)
