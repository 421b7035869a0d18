"""Shared conversations, as members see them. For its owner, the same page is the preview."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.text import slugify
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from conversations.display.rows import rows_of
from conversations.export.render import as_markdown
from conversations.forms import Filter, SharedSearchFilter
from conversations.models import Conversation, MessageRow
from conversations.projects.members import may_edit
from conversations.redaction import Choices
from conversations.search.sections import Result, ResultGroup
from conversations.sharing import share as sharing
from conversations.sharing.read import (
    SharedHit,
    SharedView,
    entry_contents,
    is_readable,
    search_shared,
)
from conversations.storage.shares import choices_of, load_redacted, refresh_shares, values_hidden_in
from conversations.views.access import Request, number, own_conversation, readable_conversations
from conversations.views.conversation import attachment, block_response
from conversations.views.spans import attempt

PAGE_SIZE = 50
MESSAGES_A_PAGE = 60
_MOST_HITS = 100


@require_POST
def share(request: Request, id: int) -> HttpResponse:
    shown = own_conversation(request, id)
    readers = ", ".join(_readers(shown))
    done = (
        f"Shared with {readers}."
        if readers
        else f"Nobody else is in {shown.project} to read it yet."
    )
    attempt(request, lambda: sharing.share(shown), done)
    return redirect("shared_conversation", id)


def _readers(shown: Conversation) -> list[str]:
    others = shown.project.memberships.filter(user__is_active=True).exclude(user=shown.owner_id)
    return sorted(others.values_list("user__username", flat=True))


@require_POST
def unshare(request: Request, id: int) -> HttpResponse:
    shown = own_conversation(request, id)
    attempt(request, lambda: sharing.unshare(shown), "It is private again.")
    return redirect(shown)


@require_http_methods(["GET", "HEAD", "POST"])
def choices(request: Request, id: int) -> HttpResponse:
    shown = own_conversation(request, id)
    values = values_hidden_in(shown)
    chosen = choices_of(shown)
    if request.method == "POST":
        ticked, typed = request.POST.getlist("show"), request.POST.get("hide", "")
        chosen = Choices.from_form(values, ticked, typed)
        if attempt(request, lambda: sharing.choose(shown, chosen), "Saved. This is the result."):
            return redirect("shared_conversation", id)
    context = {"conversation": shown, "values": values, "choices": chosen}
    return render(request, "sharing/choices.html", context)


def _filtered(form: Filter) -> QuerySet[Conversation]:
    return sharing.shared_with(form.user).filter(**form.lookups(project="project"))


@require_safe
def conversations(request: Request) -> HttpResponse:
    form = Filter(request.user, request.GET)
    found = _filtered(form)
    refresh_shares(found)
    found = found.filter(**form.lookups(q="share__title__icontains"))
    page = Paginator(found.select_related("project", "owner"), PAGE_SIZE).get_page(
        request.GET.get("page")
    )
    sharing.as_shared(page)
    return render(request, "sharing/list.html", {"form": form, "page": page})


@require_safe
def conversation(request: Request, id: int) -> HttpResponse:
    shown = get_object_or_404(readable_conversations(request), pk=id)
    view = SharedView(shown)
    target = number(request.GET.get("at"), 0)
    page = _page_holding(request, view.shown_ids(), target)
    rows = rows_of(view.passages(list(page)), shown.folder)
    context = {
        "conversation": shown,
        "page": page,
        "target": target,
        "items": [(view.markers.get(row.message.id, ()), row) for row in rows],
    }
    if request.htmx:
        return render(request, "sharing/_messages.html", context)
    if shown.owner == request.user:
        context |= {"may_share": may_edit(request.user, shown.project), "readers": _readers(shown)}
    return render(request, "sharing/conversation.html", context | {"cuts": view.cuts})


def _page_holding(request: Request, ids: list[int], target: int) -> "Page[int]":
    """Return the requested page, or else the one that holds the target message."""
    holding = ids.index(target) // MESSAGES_A_PAGE + 1 if target in ids else 1
    return Paginator(ids, MESSAGES_A_PAGE).get_page(request.GET.get("page", holding))


@require_safe
def block(request: Request, id: int, index: int) -> HttpResponse:
    row = get_object_or_404(MessageRow, pk=id, conversation__in=readable_conversations(request))
    if not is_readable(row):
        raise Http404
    (message,) = load_redacted([row])
    return block_response(request, message, index)


@require_safe
def download(request: Request, id: int) -> HttpResponse:
    shown = get_object_or_404(readable_conversations(request), pk=id)
    passages = SharedView(shown).passages()
    name = f"{slugify(shown.title)[:60] or 'conversation'}-shared.md"
    return attachment(as_markdown(shown.title, passages).encode(), name)


@require_safe
def search(request: Request) -> HttpResponse:
    form = SharedSearchFilter(request.user, request.GET)
    context = {"form": form, "sections": shared_sections(form, _MOST_HITS)}
    return render(request, "search/search.html", context)


def shared_sections(form: SharedSearchFilter, limit: int, more_url: str = "") -> list[ResultGroup]:
    """Search teammates' conversations for the Search page.

    Date filters apply to the day on which a conversation was last active.
    """
    lookups = form.lookups(
        client="format__in", since="active_at__date__gte", until="active_at__date__lte"
    )
    hits = search_shared(_filtered(form).filter(**lookups), form.query, limit + 1)
    if not hits:
        return []
    results = [_result(hit) for hit in hits[:limit]]
    return [ResultGroup("Shared with you", results, more_url if len(hits) > limit else "")]


def _result(hit: SharedHit) -> Result:
    shown = hit.message.conversation
    labels = [hit.speaker, f"Shared by {shown.owner}", shown.project.name]
    return Result(
        shown.title,
        hit.url,
        hit.snippet,
        [*labels, "In the graveyard"] if hit.cut else labels,
        hit.message.date or shown.active_at,
    )


@require_safe
def graveyard(request: Request) -> HttpResponse:
    form = Filter(request.user, request.GET)
    among = _filtered(form)
    cuts = sharing.shared_entries(among)
    hits = search_shared(among, form.query, _MOST_HITS, quarantined=True)
    matching = dict.fromkeys(hit.cut.pk for hit in hits if hit.cut)
    found = cuts.in_bulk(matching)
    listed: Any = [found[id] for id in matching if id in found] if form.query else cuts
    page = Paginator(listed, PAGE_SIZE).get_page(request.GET.get("page"))
    sharing.as_shared(cuts=page)
    entries = [(cut, [hit for hit in hits if hit.cut == cut][:5]) for cut in page]
    context = {"form": form, "page": page, "entries": entries}
    return render(request, "sharing/graveyard.html", context)


@require_safe
def entry(request: Request, id: int) -> HttpResponse:
    cut = get_object_or_404(sharing.shared_entries(readable_conversations(request)), pk=id)
    sharing.as_shared(cuts=[cut])
    target = number(request.GET.get("at"), 0)
    page = _page_holding(request, cut.message_ids, target)
    rows = rows_of(entry_contents(cut, list(page)), cut.conversation.folder)
    context = {
        "cut": cut,
        "conversation": cut.conversation,
        "page": page,
        "target": target,
        "items": [((), row) for row in rows],
    }
    template = "sharing/_messages.html" if request.htmx else "sharing/entry.html"
    return render(request, template, context)
