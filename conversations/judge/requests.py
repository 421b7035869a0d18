"""The queue of requests to the judge: plan them, write their text, and take in their answers.

Nothing here calls a model. Every way of reaching one, by hand included, goes through these.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache, cached_property, partial
from itertools import groupby, takewhile
from operator import attrgetter
from typing import Any

from django.db import OperationalError
from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from conversations.detect.finding import Finding
from conversations.detect.judge.check import check_answer
from conversations.detect.judge.findings import episodes_in
from conversations.detect.judge.outline import Clean
from conversations.detect.judge.request import (
    has_enough_to_judge,
    parts_to_judge,
    request_text,
    suggestions_in,
)
from conversations.errors import Refusal
from conversations.graveyard.detection import Search
from conversations.judge.questions import asker_of
from conversations.models import Conversation, JudgeRequest, MessageRow, Project
from conversations.redaction import redact
from conversations.redaction.secret_filter import SecretFilter
from conversations.runtime.transactions import paced, writing_for
from conversations.search.for_agents import is_echo
from conversations.storage.messages import live_rows
from conversations.storage.secrets import deriving, filter_of
from conversations.timeline import Timeline
from conversations.transcript import estimate_tokens

logger = logging.getLogger(__name__)

State = JudgeRequest.State

# A request is given up after this many calls, until the person asks for it again.
MOST_ATTEMPTS = 3
_UNREADABLE = "A.I.M. failed to write its request. Its standard error has the cause."
# What a request is marked with when an agent is given it inside a chat.
SOURCE_IN_A_CHAT = "request to the judge"
# In tokens. An answer that grew by less since it was judged is not worth another request.
_MUCH_GROWTH = 2000
# How long a superseded request can still be answered.
_GRACE = timedelta(days=7)


class Outdated(Refusal):
    """The request can no longer be sent or answered."""


class Unwritable(Outdated):
    """Writing the request's text raised an error."""


def judgeable(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    """Leave out subagents, whose prompts no person typed, and projects with detection off."""
    with_prompts = conversations.filter(prompt_count__gt=0, parent_session="")
    return with_prompts.exclude(project__mode=Project.Mode.OFF)


def unplanned(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    """Return the conversations that are new or have changed since `plan_requests` saw them."""
    last = MessageRow.objects.filter(
        conversation=OuterRef("pk"), position=OuterRef("message_count") - 1
    )
    ends = judgeable(conversations).alias(last_id=Subquery(last.values("id")[:1]))
    return ends.filter(Q(judge_planned_to=None) | ~Q(judge_planned_to=F("last_id")))


def waiting(conversations: QuerySet[Conversation]) -> QuerySet[JudgeRequest]:
    """Return the planned requests that have no answer, the newest conversation's first."""
    requests = JudgeRequest.objects.filter(
        state=State.WAITING, conversation__in=judgeable(conversations)
    )
    return requests.order_by("-conversation__active_at", "-conversation_id", "id")


def pending(conversations: QuerySet[Conversation]) -> QuerySet[JudgeRequest]:
    """Plan what is due in these conversations, and return all their waiting requests."""
    for conversation in paced(list(unplanned(conversations))):
        plan_requests(conversation)
    return waiting(conversations)


def plan_requests(conversation: Conversation) -> None:
    """Create the requests for the turns that no request covers. This sends nothing.

    A chat that cannot be planned gets one request that is given up, so it holds up no other.
    """
    known = list(conversation.judge_requests.outlines())
    try:
        chat = _Chat(conversation)
        stale, fresh = chat.plan(known)
        last = chat.timeline.messages[-1].id if chat.timeline.messages else None
    except (OperationalError, Conversation.DoesNotExist):
        raise
    except Exception:
        logger.exception("Conversation %s could not be planned", conversation.pk)
        stale = [each.pk for each in known if each.state == State.WAITING]
        given_up = {"attempts": MOST_ATTEMPTS, "failure": _UNREADABLE}
        fresh = [JudgeRequest(conversation=conversation, tokens=0, **given_up)]
        last = live_rows(conversation).values_list("id", flat=True).last()

    with writing_for(conversation.owner_id):
        requests = conversation.judge_requests.outlines()
        # Another process may have planned or answered meanwhile. The next look settles it.
        if list(requests.values_list("id", "state")) != [(each.pk, each.state) for each in known]:
            return
        stored = Conversation.objects.filter(pk=conversation.pk)
        if last and stored.update(judge_planned_to=last):
            requests.filter(state=State.SUPERSEDED, created_at__lt=timezone.now() - _GRACE).delete()
            requests.filter(pk__in=stale).update(state=State.SUPERSEDED)
            JudgeRequest.objects.bulk_create(fresh)


def text_of(request: JudgeRequest) -> str:
    """Return the whole, redacted text of a request. Raise Outdated if it has none."""
    return _Writer(request.conversation).text_of(request)


def texts_of(requests: Iterable[JudgeRequest]) -> Iterator[tuple[JudgeRequest, str]]:
    """Yield each request that is not outdated with its text. A conversation is read only once."""
    for conversation, its_requests in groupby(requests, key=attrgetter("conversation")):
        writer = _Writer(conversation)
        for request in its_requests:
            with suppress(Outdated):
                yield request, writer.text_of(request)


def texts_due(conversation: Conversation) -> list[str]:
    """Return the text of each request that judging the conversation would send. Store nothing."""
    writer = _Writer(conversation)
    stale, fresh = writer.chat.plan(list(conversation.judge_requests.outlines()))
    kept = conversation.judge_requests.filter(state=State.WAITING).exclude(pk__in=stale)
    texts = []
    for request in (*kept, *fresh):
        with suppress(Outdated):
            texts.append(writer.text_of(request))
    return texts


def take_answer(request: JudgeRequest, text: str, by_hand: bool = False) -> None:
    """Check and store the judge's answer, and bring the conversation's spans up to date.

    The request then has its `answer`, and notes on what was `dropped`. Raise BrokenAnswer, and
    leave it waiting, if nothing can be used.
    """
    if request.state == State.ANSWERED:
        raise Outdated(f"Request {request.pk} has been answered already.")
    if request.asker:
        with deriving(request.conversation) as secrets:
            answer, dropped = asker_of(request).check(request, text, _redactor(secrets))
            with writing_for(request.conversation.owner_id):
                _store_answer(request, answer, dropped, by_hand)
    else:
        _take_outline_answer(request, text, by_hand)
    request.refresh_from_db()


def _take_outline_answer(request: JudgeRequest, text: str, by_hand: bool) -> None:
    conversation = request.conversation
    chat = _Chat(conversation)
    # It is paid for, so it counts for the turns that a rewind has left.
    turns = chat.turns_left_of(request)
    if not turns:
        raise _moved(request)
    labels = suggestions_in(turns, chat.found)
    with deriving(conversation) as secrets:
        answer, dropped = check_answer(text, chat.timeline, turns, labels, _redactor(secrets))
        with writing_for(conversation.owner_id):
            # Read under the lock: it may have been replaced while the model was asked.
            was_replaced = JudgeRequest.objects.filter(
                pk=request.pk, state=State.SUPERSEDED
            ).exists()
            _store_answer(request, answer.as_json(), dropped, by_hand)
            if was_replaced:
                _plan_again(conversation)
            chat.search.store()


def _store_answer(
    request: JudgeRequest, answer: dict[str, Any], dropped: list[str], by_hand: bool
) -> None:
    unanswered = JudgeRequest.objects.filter(pk=request.pk, answered_at=None)
    fields = {"answer": answer, "dropped": dropped, "answered_at": timezone.now()}
    if not unanswered.update(state=State.ANSWERED, reply="", failure="", by_hand=by_hand, **fields):
        raise Outdated(f"Request {request.pk} was answered or deleted meanwhile.")


def _plan_again(conversation: Conversation) -> None:
    """Have the waiting requests replaced, since an older one has just covered much of them."""
    outlines = conversation.judge_requests.outlines()
    outlines.filter(state=State.WAITING).update(state=State.SUPERSEDED)
    Conversation.objects.filter(pk=conversation.pk).update(judge_planned_to=None)


def _moved(request: JudgeRequest) -> Outdated:
    return Outdated(
        f"Request {request.pk} is about turns that its conversation no longer has."
        " `aim judge pending` lists the requests that replace it."
    )


def _redactor(secrets: SecretFilter) -> Clean:
    return cache(partial(redact, known=secrets.known))


class _Writer:
    """Writes the texts of one conversation's requests."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation

    @cached_property
    def chat(self) -> "_Chat":
        return _Chat(self.conversation)

    @cached_property
    def clean(self) -> Clean:
        return _redactor(filter_of(self.conversation))

    def text_of(self, request: JudgeRequest) -> str:
        try:
            if not request.asker:
                return self.chat.text_of(request, self.clean)
            if text := asker_of(request).text_of(request, self.clean):
                return text
        except (OperationalError, Outdated, Conversation.DoesNotExist):
            raise
        except Exception as error:
            logger.exception("Request %s could not be written", request.pk)
            raise Unwritable(_UNREADABLE) from error
        raise Outdated(f"Request {request.pk} has nothing left to ask.")


class _Chat:
    """A conversation's messages, read once for several requests."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.search = Search(conversation)
        self.timeline = Timeline(self.search.messages)
        self.prompts = [self.timeline.messages[each.start].id for each in self.timeline.exchanges]

    @property
    def found(self) -> list[Finding]:
        """What the cues find."""
        return self.search.early.dead_ends() if self.search.early else []

    def turns_of(self, request: JudgeRequest) -> range:
        """Return the request's turns, or none if a rewind or a fuller export has moved them."""
        turns = self.turns_left_of(request)
        return turns if len(turns) == len(request.prompts) else range(0)

    def turns_left_of(self, request: JudgeRequest) -> range:
        """Return the request's turns up to the first that is no longer in its place."""
        pairs = zip(self.prompts[request.first_turn :], request.prompts, strict=False)
        in_place = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
        return range(request.first_turn, request.first_turn + len(in_place))

    def text_of(self, request: JudgeRequest, clean: Clean) -> str:
        turns = self.turns_of(request)
        if not turns:
            raise _moved(request)
        return request_text(self.timeline, turns, self.found, clean)

    def plan(self, known: Sequence[JudgeRequest]) -> tuple[list[int], list[JudgeRequest]]:
        """Return the ids of the known requests to supersede, and the unsaved ones to add."""
        current = [each for each in known if each.state != State.SUPERSEDED]
        stale = self._stale_among(current)
        return stale, list(self._new_requests([each for each in current if each.pk not in stale]))

    def _stale_among(self, requests: Sequence[JudgeRequest]) -> list[int]:
        """Return the ids of waiting requests whose turns moved, or that end a chat which grew."""
        end = max((self.turns_of(each).stop for each in requests), default=0)
        stale = []
        for request in (each for each in requests if each.state == State.WAITING):
            turns = self.turns_of(request)
            is_outgrown = turns and (end < len(self.prompts) or self._has_grown(request, turns[-1]))
            if not turns or (turns.stop == end and is_outgrown):
                stale.append(request.pk)
        return stale

    def _new_requests(self, covering: Sequence[JudgeRequest]) -> Iterator[JudgeRequest]:
        """Yield unsaved requests for the turns that the `covering` ones leave out."""
        if not has_enough_to_judge(self.timeline):
            return
        numbers = {id: turn for turn, id in enumerate(self.prompts)}
        seen: set[int] = set()
        for request in covering:
            last = numbers.get(request.prompts[-1])
            has_grown = last is not None and self._has_grown(request, last)
            ids = request.prompts[:-1] if has_grown else request.prompts
            seen.update(numbers[id] for id in ids if id in numbers)
        judgements = [each.judgement for each in covering if each.state == State.ANSWERED]
        episodes = episodes_in(self.timeline, judgements)
        unsettled = [range(each.first, each.last + 1) for each in episodes if each.kind == "loop"]
        for turns in parts_to_judge(self.timeline, seen, unsettled):
            yield JudgeRequest(
                conversation=self.conversation,
                prompts=self.prompts[turns.start : turns.stop],
                first_turn=turns.start,
                last_answer_tokens=self._answer_tokens(turns[-1]),
                tokens=estimate_tokens(request_text(self.timeline, turns, self.found, str)),
            )

    def _has_grown(self, request: JudgeRequest, turn: int) -> bool:
        before, now = request.last_answer_tokens, self._answer_tokens(turn)
        return now - before >= _MUCH_GROWTH or (before == 0 and now > 0)

    def _answer_tokens(self, turn: int) -> int:
        """A turn in which an agent judges never grows, or it would go on judging itself."""
        blocks = list(map(self.timeline.block, self.timeline.answer(turn)))
        if any(is_echo(block) and SOURCE_IN_A_CHAT in block.text for block in blocks):
            return 1
        return sum(block.tokens for block in blocks)
