from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from conversations.errors import Refusal
from conversations.graveyard.detection import queue_rerun
from conversations.models import Conversation, Project
from conversations.projects import projects as actions
from conversations.projects.projects import set_mode
from conversations.views.access import Request, number, own_conversation
from conversations.views.confirm import ask_first, is_confirmed
from conversations.views.once import once
from conversations.views.spans import attempt, go_back


@require_safe
def projects(request: Request) -> HttpResponse:
    return _page(request)


@require_POST
@once
def create(request: Request) -> HttpResponse:
    name = request.POST.get("name", "")
    try:
        project = actions.create_project(request.user, name)
    except Refusal as refusal:
        return _page(request, new_name=name, problem=str(refusal))
    messages.success(request, f"Created {project}. Add your teammates under Members.")
    return redirect("projects")


def _page(request: Request, **extra_context: object) -> HttpResponse:
    mine = Conversation.objects.filter(owner=request.user).order_by("folder")
    folders: dict[int, list[dict[str, object]]] = {}
    for row in mine.values("project", "folder").annotate(count=Count("id")):
        folders.setdefault(row["project"], []).append(dict(row))
    roles = dict(request.user.memberships.values_list("project", "role"))
    shown = actions.projects_of(request.user).annotate(members=Count("memberships"))
    rows = [(each, folders.get(each.pk, []), roles.get(each.pk)) for each in shown.order_by("name")]
    waiting = request.user.memberships.filter(accepted=False).select_related("project")
    context = {"rows": rows, "waiting": waiting, "modes": Project.Mode.choices, **extra_context}
    return render(request, "projects/projects.html", context)


@require_POST
def merge(request: Request) -> HttpResponse:
    ids = [number(text, 0) for text in request.POST.getlist("project")]
    chosen = list(actions.projects_of(request.user).filter(pk__in=ids))
    name = request.POST.get("name", "")
    try:
        if not chosen:
            raise Refusal("Tick the projects to merge.")
        merging = actions.would_merge(request.user, chosen, name)
        if len(merging) > 1 and not is_confirmed(request):
            return ask_first(
                request,
                f"Merge {' and '.join(sorted(map(str, merging)))} into one project, {name}?",
                "Their conversations, memory, engrams and members are joined for good.",
                "Merge",
                reverse("projects"),
            )
        actions.merge_projects(request.user, chosen, name)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return _page(request, merged_name=name, ticked=chosen)
    messages.success(request, "Merged." if len(merging) > 1 else "Renamed.")
    return redirect("projects")


@require_POST
def move(request: Request, id: int) -> HttpResponse:
    conversation, name = own_conversation(request, id), request.POST.get("name", "")

    def move_it() -> None:
        actions.move_conversation(conversation, actions.project_named(name, request.user))

    if attempt(request, move_it, "Moved."):
        return redirect(conversation)
    context = {"conversation": conversation, "projects": actions.projects_of(request.user)}
    return render(request, "conversations/move.html", context)


@require_POST
def mode(request: Request, id: int) -> HttpResponse:
    project = get_object_or_404(actions.projects_of(request.user), pk=id)
    chosen = request.POST.get("mode", "")

    def change() -> None:
        if set_mode(request.user, project, chosen):
            queue_rerun(project)

    attempt(request, change, f"{project} is in {chosen} mode.")
    return go_back(request, reverse("projects"))


@require_POST
def detect(request: Request, id: int) -> HttpResponse:
    project = get_object_or_404(actions.projects_of(request.user), pk=id)
    queue_rerun(project, request.user.pk)
    messages.success(request, "Detecting again in the background. Your decisions stay.")
    return redirect("projects")
