"""Watched folders. Only an administrator sees this machine's folders, or adds one."""

from typing import Any

from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST, require_safe

from conversations.actions import watching
from conversations.client_folders import client_folders
from conversations.models import WatchedFile, WatchedFolder
from conversations.views.access import Request, require_administrator
from conversations.views.acting import attempt, go_back


def offers(request: Request) -> list[dict[str, Any]]:
    if not request.user.is_superuser:
        return []
    watched = [each.folder for each in WatchedFolder.objects.all()]
    return [
        {"client": client, "folder": folder}
        for client, folder in client_folders()
        if not any(folder.resolve().is_relative_to(other) for other in watched)
    ]


@require_safe
def folders(request: Request) -> HttpResponse:
    require_administrator(request)
    transcripts = Count("files", filter=Q(files__source__isnull=False))
    context = {
        "folders": WatchedFolder.objects.annotate(transcripts=transcripts).order_by("path"),
        "failures": WatchedFile.objects.exclude(problem="").select_related("folder")[:50],
        "offers": offers(request),
    }
    return render(request, "folders/folders.html", context)


@require_POST
def watch(request: Request) -> HttpResponse:
    require_administrator(request)
    done = "Watching it. Its conversations arrive in a moment."
    attempt(request, lambda: watching.watch(request.user, request.POST.get("path", "")), done)
    return go_back(request, "folders")


@require_POST
def unwatch(request: Request, id: int) -> HttpResponse:
    require_administrator(request)
    watched = get_object_or_404(WatchedFolder, pk=id)
    attempt(
        request, lambda: watching.unwatch(watched), "No longer watched. Its conversations stay."
    )
    return go_back(request, "folders")
