"""The Git sync page. Anyone may ask for a sync; only an administrator sees or sets an address."""

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from conversations.errors import Refusal
from conversations.models import Project
from conversations.projects import members
from conversations.views.access import Request, number
from conversations.views.spans import attempt
from pipeline.exchange import remotes

SCHEDULES = {0: "Only when asked", 15: "Every 15 minutes", 60: "Every hour", 1440: "Every day"}


class RemoteForm(forms.Form):
    url = forms.CharField(max_length=500)
    branch = forms.CharField(max_length=100, required=False)
    project = forms.ModelChoiceField(Project.objects.none(), required=False)
    every = forms.IntegerField(required=False)


@require_safe
def overview(request: Request) -> HttpResponse:
    return _page(request)


def _page(request: Request, problem: str = "") -> HttpResponse:
    shown = list(remotes.remotes_for(request.user))
    context = {
        "remotes": shown,
        "is_waiting": any(remote.asked_at for remote in shown),
        "left_out": remotes.projects_left_out(request.user) if shown else [],
        "projects": members.joined_projects(request.user),
        "schedules": SCHEDULES,
        "problem": problem,
    }
    return render(request, "exchange/sync.html", context)


@require_POST
def sync_now(request: Request) -> HttpResponse:
    for remote in remotes.remotes_for(request.user):
        remotes.ask_for_sync(remote)
    return redirect("git_sync")


@require_POST
def set_remote(request: Request) -> HttpResponse:
    _require_administrator(request)
    form = RemoteForm(request.POST)
    form.fields["project"] = forms.ModelChoiceField(
        members.joined_projects(request.user), required=False
    )
    if not form.is_valid():
        return _page(request, "Give the repository's address, and choose from the two lists.")
    # The form's default must not reset the schedule of a remote that is added again.
    form.cleaned_data["every"] = form.cleaned_data["every"] or None
    try:
        remotes.ask_for_sync(remotes.set_remote(request.user, **form.cleaned_data))
    except Refusal as refusal:
        return _page(request, str(refusal))
    return redirect("git_sync")


@require_POST
def schedule(request: Request, id: int) -> HttpResponse:
    _require_administrator(request)
    remote = get_object_or_404(remotes.remotes_for(request.user), pk=id)
    every = number(request.POST.get("every", ""), 0)
    attempt(request, lambda: remotes.set_schedule(request.user, remote, every), "Saved.")
    return redirect("git_sync")


@require_POST
def remove(request: Request, id: int) -> HttpResponse:
    _require_administrator(request)
    remote = get_object_or_404(remotes.remotes_for(request.user), pk=id)
    done = "Removed. The engrams that came from it stay."
    attempt(request, lambda: remotes.remove_remote(request.user, remote), done)
    return redirect("git_sync")


def _require_administrator(request: Request) -> None:
    if not request.user.is_superuser:
        raise PermissionDenied
