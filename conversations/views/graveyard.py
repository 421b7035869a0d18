from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from conversations.display.rows import rows_of
from conversations.display.window import MOST_MESSAGES
from conversations.forms import GraveyardFilter
from conversations.graveyard import entries
from conversations.models.spans import prefetch_real_tokens
from conversations.search.graveyard import quote_matches, search_entries
from conversations.sharing.share import shared_entries, shared_with
from conversations.views.access import Request, number, own_cut

PAGE_SIZE = 20


@require_safe
def graveyard(request: Request) -> HttpResponse:
    form = GraveyardFilter(request.user, request.GET)
    cuts = form.narrow(entries.graveyard(request.user))
    number_of_page = request.GET.get("page")
    page: Page[Any]
    if form.query:
        page = Paginator(search_entries(cuts, form.query), PAGE_SIZE).get_page(number_of_page)
        shown = quote_matches(page)
    else:
        page = Paginator(cuts, PAGE_SIZE).get_page(number_of_page)
        shown = entries.opening_of(page)
    prefetch_real_tokens([entry.cut for entry in shown])
    context = {"form": form, "page": page, "entries": shown, "unindexed": form.unindexed()}
    return render(request, "graveyard/graveyard.html", context)


@require_safe
def entry(request: Request, id: int) -> HttpResponse:
    if shared_entries(shared_with(request.user)).filter(pk=id).exists():
        return redirect("shared_entry", id)
    cut = own_cut(request, id)
    ids, target = cut.message_ids, number(request.GET.get("at"), 0)
    holding = ids.index(target) // MOST_MESSAGES + 1 if target in ids else 1
    page = Paginator(ids, MOST_MESSAGES).get_page(request.GET.get("page", holding))
    (passages,) = entries.contents([(cut, list(page))])
    if cut.masks:
        passages = entries.with_calls(cut, passages)
    rows = rows_of(passages, cut.conversation.folder)
    context = {"cut": cut, "page": page, "rows": rows, "target": target}
    template = "graveyard/_contents.html" if request.htmx else "graveyard/entry.html"
    return render(request, template, context)
