"""Move, judge or delete the conversations that are ticked in the list."""

from collections.abc import Callable

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from conversations.errors import Refusal
from conversations.judge import status
from conversations.judge.requests import judgeable
from conversations.judge.tasks import queue_run
from conversations.models import Conversation
from conversations.projects.projects import move_conversation, project_named
from conversations.runtime.transactions import paced
from conversations.upkeep.delete import delete_conversation
from conversations.upkeep.scrub import queue_scrub
from conversations.views.access import Request, number
from conversations.views.confirm import ask_first, is_confirmed

Ticked = QuerySet[Conversation]


def ticked_ids(request: Request) -> list[int]:
    return [number(text, 0) for text in request.POST.getlist("conversation")]


def act_on_ticked(request: Request) -> HttpResponse:
    """Do what the list's form asks. Raise a Refusal if that cannot be done."""
    action = _ACTIONS.get(request.POST.get("action", ""))
    if action is None:
        raise Refusal("Choose Move, Judge or Delete.")
    if not ticked_ids(request):
        raise Refusal("Tick at least one conversation.")
    ticked = Conversation.objects.filter(owner=request.user, pk__in=ticked_ids(request))
    if not ticked:
        messages.warning(request, "The ticked conversations have been deleted.")
        return redirect(request.get_full_path())
    return action(request, ticked)


def _move(request: Request, ticked: Ticked) -> HttpResponse:
    project = project_named(request.POST.get("name", ""), request.user)
    shared = sum(bool(chat.shared_at) and chat.project_id != project.pk for chat in ticked)
    for chat in paced(ticked):
        move_conversation(chat, project)
    unshared = f" {shared} {pluralize(shared, 'is,are')} no longer shared." if shared else ""
    messages.success(request, f"Moved {_conversations(len(ticked))} to {project}.{unshared}")
    return redirect(request.get_full_path())


def _judge(request: Request, ticked: Ticked) -> HttpResponse:
    standing = status.standing_of(request.user)
    if not (standing.consent and standing.recipient):
        raise Refusal(standing.problem or "The judge is off. Turn it on under Judge, above.")
    backlog = status.backlog_of(ticked, standing.overhead)
    if not backlog.conversations:
        raise Refusal(
            "These conversations have been judged already."
            if judgeable(ticked).exists()
            else "These are not judged: they have no prompt, or their project's mode is off."
        )
    if standing.can_run and not is_confirmed(request):
        left_out = len(ticked) - backlog.conversations
        return ask_first(
            request,
            f"Judge {_conversations(backlog.conversations)}?",
            f"A redacted outline of each goes to {standing.recipient.description}. That takes"
            f" roughly {backlog.tokens:,} tokens, at most {standing.consent.daily_budget:,} a day."
            + (f" There is nothing to judge in the other {left_out}." if left_out else ""),
            "Judge",
            request.get_full_path(),
        )
    queue_run(request.user, chosen=sorted(chat.pk for chat in ticked))
    messages.success(request, "Judging, the newest conversation first.")
    return redirect("judge")


def _delete(request: Request, ticked: Ticked) -> HttpResponse:
    if not is_confirmed(request):
        return ask_first(
            request,
            f"Delete {_conversations(len(ticked))} for good?",
            "Unlike a cut, this cannot be undone. With each go its stored original, subagents,"
            " graveyard entries and pulse, and the facts and unshared engrams that came only from"
            " it. Forks that are not ticked stay, as do backups and the client's own files.",
            "Delete for good",
            request.get_full_path(),
            [chat.title for chat in ticked],
        )
    deleted = 0
    try:
        for chat in paced(ticked):
            delete_conversation(chat)
            deleted += 1
    except Refusal as refusal:
        raise Refusal(f"Deleted {deleted} of {len(ticked)}. {refusal}") from None
    finally:
        queue_scrub()
    messages.success(request, f"Deleted {_conversations(deleted)}.")
    return redirect(request.get_full_path())


def _conversations(count: int) -> str:
    return f"{count} conversation{pluralize(count)}"


_ACTIONS: dict[str, Callable[[Request, Ticked], HttpResponse]] = {
    "move": _move,
    "judge": _judge,
    "delete": _delete,
}
