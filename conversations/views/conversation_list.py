"""The Conversations page: the list, uploads and the demo."""

from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import trigger_client_event

from conversations.demo_loader.load import load_demo
from conversations.display.listing import list_rows, sorted_ids
from conversations.errors import Refusal
from conversations.formats.jsontext import as_time
from conversations.forms import ConversationFilter
from conversations.importer.uploads import receive
from conversations.models import Conversation, Upload, WatchedFolder
from conversations.projects.members import owns_this_machine
from conversations.projects.projects import projects_of
from conversations.views.access import Request
from conversations.views.ticked import act_on_ticked, ticked_ids
from conversations.views.watched_folders import offers

PAGE_SIZE = 50


@require_http_methods(["GET", "HEAD", "POST"])
def conversations(request: Request) -> HttpResponse:
    """Show the list. Its form posts here, so that a refusal keeps the filters and the ticks."""
    if request.method == "POST":
        try:
            return act_on_ticked(request)
        except Refusal as refusal:
            messages.error(request, str(refusal))
    mine = Conversation.objects.filter(owner=request.user)
    missing = WatchedFolder.objects.filter(owner=request.user).exclude(problem="")
    # An open list polls this view. The stamp tells whether anything has changed since.
    totals = mine.aggregate(count=Count("id"), changes=Sum("revision"))
    stamp = f"{totals['count']}-{totals['changes']}-{len(missing)}"
    if request.htmx and request.headers.get("X-Stamp") == stamp:
        return HttpResponse(status=204)
    form = ConversationFilter(request.user, request.GET)
    ids = sorted_ids(form.conversations(), form.order)
    page = Paginator(ids, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "form": form,
        "page": page,
        "rows": list_rows(list(page)),
        "ticked": ticked_ids(request),
        "projects": projects_of(request.user),
        "first_run": not totals["count"],
        "may_watch": owns_this_machine(request.user),
        "offers": [] if totals["count"] else offers(request),
        "missing": missing,
        "stamp": stamp,
        "uploads": Upload.objects.filter(owner=request.user),
    }
    return render(request, "conversations/list.html", context)


@require_POST
def upload(request: Request) -> HttpResponse:
    files, form = request.FILES.getlist("files"), request.POST
    times = [as_time(time) for time in form.getlist("modified")]
    uploads = receive(request.user, files, form.get("project", ""), times, form.get("zone", ""))
    if request.htmx:
        return _results(request, uploads)
    if not uploads:
        messages.error(request, "Choose at least one file.")
    return redirect("conversations")


@require_safe
def upload_progress(request: Request, id: UUID) -> HttpResponse:
    # Another tab may have shown its result. Then this is empty, which removes the progress bar.
    return _results(request, list(Upload.objects.filter(pk=id, owner=request.user)))


@require_POST
def uploads_seen(request: Request) -> HttpResponse:
    """Forget the results that a page has shown. Until then, each visit shows them."""
    seen = set(request.POST.getlist("upload"))
    done = Upload.objects.filter(owner=request.user, state=Upload.State.DONE)
    done.filter(pk__in=[id for id in done.values_list("id", flat=True) if str(id) in seen]).delete()
    return HttpResponse() if request.htmx else redirect("conversations")


def _results(request: Request, uploads: list[Upload]) -> HttpResponse:
    response = render(request, "conversations/_uploads.html", {"uploads": uploads})
    if any(upload.state == Upload.State.DONE for upload in uploads):
        trigger_client_event(response, "imported")
    return response


@require_POST
def demo(request: Request) -> HttpResponse:
    return redirect(load_demo(request.user)[0])
