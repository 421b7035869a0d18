"""Start runs, and say which conversations each covers. `steps` does their work."""

from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from conversations.errors import Refusal
from conversations.judge import budget
from conversations.judge.consent import NoConsent, consented
from conversations.judge.requests import judgeable, unplanned
from conversations.models import (
    Conversation,
    JudgeConsent,
    JudgeRequest,
    JudgeRun,
    MessageRow,
    Project,
)
from conversations.runtime.transactions import writing_for

Kind, State = JudgeRun.Kind, JudgeRun.State

# A chat is judged unasked once nothing was added to it for this long.
QUIET = timedelta(minutes=15)
# A chat that changed this long after its first import has grown since.
_ONE_IMPORT = timedelta(minutes=1)


def running() -> QuerySet[JudgeRun]:
    return JudgeRun.objects.filter(state=State.RUNNING)


def start_run(
    user: User,
    conversation: Conversation | None = None,
    project: Project | None = None,
    chosen: list[int] | None = None,
) -> JudgeRun:
    """Start judging one chat, a project, the `chosen` ids, or all history. Return the run.

    If that run is under way already, it stops waiting. Asking for one chat also retries its
    requests that were given up.
    """
    with writing_for(user.pk):
        if consented(user)[1].route is None:
            raise Refusal("Your agent does the judging. Type /aim-judge in a chat with it.")
        if conversation:
            chat = Conversation.objects.filter(owner=user, pk=conversation.pk)
            if not judgeable(chat).exists():
                raise Refusal(
                    "This conversation is not judged: it is a subagent's, has no prompt, or"
                    " belongs to a project whose mode is off."
                )
            budget.retry(chat)
        JudgeConsent.objects.filter(owner=user).update(is_halted=False)
        kind = Kind.CHAT if conversation else Kind.HISTORY
        wanted = {"owner": user, "kind": kind, "conversation": conversation, "project": project}
        # A project's run has ids only since a merge, and asking again widens it.
        same = (run for run in running().filter(**wanted) if project or run.asked_for == chosen)
        run = next(same, None) or JudgeRun(**wanted)
        run.created_at = run.due_at = timezone.now()
        run.setbacks, run.note, run.asked_for = 0, "", chosen
        run.chats_left = left_in(run).count()
        run.save()
    return run


def start_runs_for_new_chats() -> None:
    """Start a run for each person who has a new chat that went quiet, and wants those judged."""
    busy = running().filter(kind=Kind.NEW).values("owner")
    wanting = JudgeConsent.objects.filter(is_halted=False).exclude(new_since=None)
    for consent in wanting.exclude(owner__in=busy).select_related("owner"):
        run = JudgeRun(owner=consent.owner, kind=Kind.NEW)
        run.chats_left = left_in(run).count()
        if run.chats_left and _still_holds(consent):
            with writing_for(consent.owner_id):
                if wanting.filter(pk=consent.pk).exclude(owner__in=busy).exists():
                    run.save()


def _still_holds(consent: JudgeConsent) -> bool:
    try:
        consented(consent.owner)
    except NoConsent:
        return False
    return True


def scope_of(run: JudgeRun) -> QuerySet[Conversation]:
    """Return the conversations that the run may send."""
    mine = _chats_of(run)
    if run.kind == Kind.CHAT:
        return mine.filter(pk=run.conversation_id or 0)
    if run.kind == Kind.HISTORY:
        # It can last for days. What is imported meanwhile was not asked for.
        asked = mine.filter(created_at__lte=run.created_at)
        if run.asked_for is not None:
            asked = asked.filter(pk__in=run.asked_for)
        return asked.filter(project=run.project_id) if run.project_id else asked
    since = _new_since(run)
    quiet = mine.filter(active_at__lte=timezone.now() - QUIET)
    return worked_in_since(quiet, since) if since else mine.none()


def _chats_of(run: JudgeRun) -> QuerySet[Conversation]:
    return judgeable(Conversation.objects.filter(owner=run.owner_id))


def _new_since(run: JudgeRun) -> datetime | None:
    consents = JudgeConsent.objects.filter(owner=run.owner_id)
    return consents.values_list("new_since", flat=True).first()


def _covered_by(run: JudgeRun) -> Q:
    """Return a filter for the requests that the run may send.

    Questions go with the new chats, however old the conversation that they are filed under.
    """
    covered = Q(conversation__in=scope_of(run))
    if run.kind == Kind.NEW and (since := _new_since(run)):
        covered |= ~Q(asker="") & Q(created_at__gte=since)
    return covered


def sendable_in(run: JudgeRun) -> QuerySet[JudgeRequest]:
    return budget.sendable(_chats_of(run)).filter(_covered_by(run))


def worked_in_since(
    conversations: QuerySet[Conversation], since: datetime
) -> QuerySet[Conversation]:
    active = conversations.filter(active_at__gte=since)
    is_dated = Exists(MessageRow.objects.filter(conversation=OuterRef("pk"), at__gte=since))
    # Without timestamps, an old chat looks as new as its import. Only its growth tells.
    return active.filter(is_dated | Q(active_at__gt=F("created_at") + _ONE_IMPORT))


def to_plan_in(run: JudgeRun) -> QuerySet[Conversation]:
    """Return the conversations that the run has yet to plan.

    It plans each only once. Else it would follow a running chat, and pay for every line.
    """
    requests = JudgeRequest.objects.outlines().filter(conversation=OuterRef("pk"))
    touched = requests.filter(
        Q(created_at__gte=run.created_at) | Q(answered_at__gte=run.created_at)
    )
    return unplanned(scope_of(run)).filter(Q(judge_planned_to=None) | ~Exists(touched))


def left_in(run: JudgeRun) -> QuerySet[Conversation]:
    """Return the conversations that the run has yet to deal with."""
    mine = _chats_of(run)
    asked = budget.unanswered(mine).filter(_covered_by(run)).values("conversation")
    return mine.filter(Q(pk__in=to_plan_in(run).values("pk")) | Q(pk__in=asked))
