"""The offers to fold a conversation's finished work, and to put a project in lean mode.

Each reads whole chats, so a page loads it only when the person asks.
"""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from conversations.errors import Refusal
from conversations.graveyard import lean
from conversations.projects.projects import projects_of
from conversations.upkeep.books import offer_for
from conversations.views.access import Request, own_conversation
from conversations.views.spans import attempt, changed


@require_http_methods(["GET", "HEAD", "POST"])
def fold(request: Request, id: int) -> HttpResponse:
    shown = own_conversation(request, id)
    if request.method != "POST":
        context = {"conversation": shown, "foldable": lean.foldable(shown)}
        return _offer(request, "conversations/_fold.html", "Finished work", context)

    def fold_all() -> None:
        if not lean.fold(shown):
            raise Refusal("There is no finished work to fold.")

    attempt(request, fold_all, "Folded. It waits in the graveyard.")
    return changed(request, shown) if request.htmx else redirect(shown)


@require_safe
def offer(request: Request, id: int) -> HttpResponse:
    project = get_object_or_404(projects_of(request.user), pk=id)
    count, savings = offer_for(project, request.user)
    context = {"count": count, "savings": savings}
    return _offer(request, "projects/_lean.html", f"Lean mode in {project}", context)


def _offer(request: Request, part: str, title: str, context: dict[str, Any]) -> HttpResponse:
    template = part if request.htmx else "parts/offer.html"
    return render(request, template, context | {"part": part, "title": title})
