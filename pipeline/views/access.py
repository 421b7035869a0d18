"""Fetch the objects that the views work on. Anyone but the owner gets a 404."""

from typing import Any

from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import reverse

from conversations.demo_loader.load import demo_project
from conversations.models import Conversation
from conversations.views.access import Request, number
from pipeline.models import Change, Commit, Fact, Item, Waterfall
from pipeline.waterfall.items import waterfalls

_CHOSEN = "waterfall_project"


def chosen_waterfall(request: Request) -> tuple[Waterfall | None, dict[str, Any]]:
    """Return the waterfall to show, and the template context for the project switcher.

    It is that of the project in the URL, else the one last viewed, else the one last worked in.
    """
    mine = {each.project_id: each for each in waterfalls(request.user.pk)}
    if asked := number(request.GET.get("project"), 0):
        if asked not in mine:
            raise Http404
        if request.session.get(_CHOSEN) != asked:
            request.session[_CHOSEN] = asked
    # The demo's chats are dated today, and would come before all real history.
    own = Conversation.objects.filter(owner=request.user)
    latest = own.exclude(project=demo_project(request.user)).values_list("project", flat=True)
    found = mine.get(request.session.get(_CHOSEN, 0)) or mine.get(latest.first() or 0)
    found = found or next(iter(mine.values()), None)
    return found, {"waterfall": found, "waterfalls": list(mine.values())}


def page_of(name: str, waterfall: Waterfall) -> str:
    """Return the URL of the named page for this waterfall's project."""
    return f"{reverse(name)}?project={waterfall.project_id}"


def own_waterfall(request: Request, id: int) -> Waterfall:
    return get_object_or_404(Waterfall, pk=id, owner=request.user)


def own_item(request: Request, id: int) -> Item:
    return get_object_or_404(Item, pk=id, waterfall__owner=request.user)


def own_change(request: Request, id: int) -> Change | None:
    """Return the person's change, or None: it may have been purged since the page was shown."""
    return Change.objects.filter(pk=id, item__waterfall__owner=request.user).first()


def own_fact(request: Request, id: int) -> Fact:
    return get_object_or_404(Fact, pk=id, waterfall__owner=request.user)


def own_commit(request: Request, id: int) -> Commit:
    return get_object_or_404(Commit, pk=id, waterfall__owner=request.user)
