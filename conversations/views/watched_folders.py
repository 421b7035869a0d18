"""Watched folders. This machine's folders hold its owner's chats, so nobody else sees them."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from conversations.models import WatchedFile, WatchedFolder
from conversations.projects.members import owns_this_machine
from conversations.runtime.client_folders import client_folders
from conversations.views.access import Request
from conversations.views.spans import attempt, go_back
from conversations.watcher import watched_folders


def _require_owner(request: Request) -> None:
    if not owns_this_machine(request.user):
        raise PermissionDenied


def offers(request: Request) -> list[dict[str, Any]]:
    """List the client folders on this machine that are not watched yet."""
    if not owns_this_machine(request.user):
        return []
    watched = [each.folder for each in WatchedFolder.objects.all()]
    return [
        {"client": client, "folder": folder}
        for client, folder in client_folders()
        if not any(folder.resolve().is_relative_to(other) for other in watched)
    ]


@require_safe
def folders(request: Request) -> HttpResponse:
    _require_owner(request)
    return _page(request)


def _page(request: Request) -> HttpResponse:
    transcripts = Count("files", filter=Q(files__source__isnull=False))
    watched = WatchedFolder.objects.select_related("owner").annotate(transcripts=transcripts)
    context = {
        "folders": watched.order_by("path"),
        "failures": WatchedFile.objects.exclude(problem="").select_related("folder")[:50],
        "offers": offers(request),
    }
    return render(request, "folders/folders.html", context)


@require_POST
def watch(request: Request) -> HttpResponse:
    _require_owner(request)
    done = "Watching it. Its conversations arrive in a moment."
    path = request.POST.get("path", "")
    if attempt(request, lambda: watched_folders.watch(request.user, path), done):
        # The first-run page and its offers are gone as soon as a conversation arrives.
        return redirect("folders") if offers(request) else go_back(request, "folders")
    return _page(request)


@require_POST
def unwatch(request: Request, id: int) -> HttpResponse:
    _require_owner(request)
    watched = get_object_or_404(WatchedFolder, pk=id)
    attempt(
        request,
        lambda: watched_folders.unwatch(watched),
        "No longer watched. Its conversations stay.",
    )
    return go_back(request, "folders")
