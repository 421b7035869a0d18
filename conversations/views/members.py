"""A project's members page."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from conversations.models import Membership, Project
from conversations.projects import members as actions
from conversations.views.access import Request
from conversations.views.confirm import ask_first, is_confirmed
from conversations.views.spans import attempt


def _project(request: Request, id: int) -> Project:
    user = request.user
    visible = Project.objects.all() if user.is_superuser else actions.joined_projects(user)
    return get_object_or_404(visible, pk=id)


def _member(request: Request, id: int, person: int) -> Membership:
    return get_object_or_404(_project(request, id).memberships, user=person)


@require_safe
def members(request: Request, id: int) -> HttpResponse:
    return _page(request, _project(request, id))


def _page(request: Request, project: Project) -> HttpResponse:
    context = {
        "project": project,
        "members": project.memberships.select_related("user").order_by("user__username"),
        "manages": actions.may_manage(request.user, project),
        "roles": actions.Role.choices,
    }
    return render(request, "projects/members.html", context)


@require_POST
def add(request: Request, id: int) -> HttpResponse:
    project = _project(request, id)
    name, role = request.POST.get("name", ""), request.POST.get("role", "")
    if attempt(request, lambda: actions.add_member(request.user, project, name, role), "Added."):
        return redirect("members", id)
    return _page(request, project)


@require_POST
def accept(request: Request, id: int) -> HttpResponse:
    member = get_object_or_404(request.user.memberships, project=id)
    done = f"Your agents now get what {member.project} shares."
    attempt(request, lambda: actions.accept_membership(member), done)
    return redirect("projects")


@require_POST
def role(request: Request, id: int, person: int) -> HttpResponse:
    member, chosen = _member(request, id, person), request.POST.get("role", "")
    done = f"{member.user} is now {chosen}."
    attempt(request, lambda: actions.set_role(request.user, member, chosen), done)
    return redirect("members", id)


@require_POST
def remove(request: Request, id: int, person: int) -> HttpResponse:
    member = _member(request, id, person)
    if not is_confirmed(request):
        is_own = member.user == request.user
        return ask_first(
            request,
            f"Leave {member.project}?"
            if is_own
            else f"Remove {member.user} from {member.project}?",
            f"{member.user} will no longer see what is shared there, and only an owner can add them"
            " again.",
            "Leave" if is_own else "Remove",
            reverse("members", args=[id]),
        )
    done = f"{member.user} is no longer a member of {member.project}."
    attempt(request, lambda: actions.remove_member(request.user, member), done)
    stays = actions.role_of(request.user, member.project) or request.user.is_superuser
    return redirect("members", id) if stays else redirect("projects")
