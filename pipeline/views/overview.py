"""The Overview, and the lists of what its figures count."""

from datetime import date, timedelta
from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from conversations.ledger.requests import WASTE, Measure
from conversations.models import Conversation
from conversations.projects.members import may_manage
from conversations.upkeep.tallies import behind, catch_up
from conversations.views.access import Request
from pipeline.overview.active import active_chats, still_going
from pipeline.overview.amounts import Amount, Use
from pipeline.overview.chart import HEIGHT, Chart, chart_of
from pipeline.overview.forms import PERIODS, ScopeForm
from pipeline.overview.labels import EXPLANATIONS, LABELS, UNKNOWN_MODEL
from pipeline.overview.report import (
    Report,
    new_facts,
    new_fixes,
    spent_by_conversation,
    tallied_by_conversation,
)
from pipeline.overview.scope import Scope

_MOST_LISTED = 5
_PAGE_SIZE = 50
# How long one request of an open page tallies, before the page shows what there is.
_COUNTING_SECONDS = 1.5
_COUNTED = "overview_counted"


@require_safe
def overview(request: Request) -> HttpResponse:
    if not Conversation.objects.filter(owner=request.user).exists():
        return render(request, "overview/first_run.html")
    scope, context = _chosen(request)
    report = Report(scope)
    of_cost = bool(report.total.cost) and request.GET.get("show") != "tokens"
    by_client = request.GET.get("by") == "client"
    offers = list(report.lean_offers.items())
    context |= {
        "report": report,
        "of_cost": of_cost,
        "by_client": by_client,
        "chart": _chart(report, by_client, of_cost) if report.uses else None,
        "height": HEIGHT,
        "models": list(report.models.items()),
        "clients": list(report.clients.items()),
        "unknown_model": UNKNOWN_MODEL,
        "waste": [(m, LABELS[m], EXPLANATIONS[m], each) for m, each in report.waste.items()],
        "offers": [(p, each, may_manage(request.user, p)) for p, each in offers[:_MOST_LISTED]],
        "active": active_chats(scope, _MOST_LISTED),
        "active_count": still_going(scope).count(),
        "dead_ends": report.dead_ends(_MOST_LISTED),
        "facts": Paginator(new_facts(scope), _MOST_LISTED).page(1),
        "fixes": Paginator(new_fixes(scope), _MOST_LISTED).page(1),
    }
    return render(request, "overview/overview.html", context)


@require_safe
def counted(request: Request, figure: str) -> HttpResponse:
    """List the chats that a figure counts, each with its part."""
    scope, context = _chosen(request)
    explanation = ""
    if figure == "spent":
        model, client = request.GET.get("model"), request.GET.get("client")
        parts = spent_by_conversation(scope, model, client)
        title = " ".join(filter(None, ["Spent", client and f"in {client}", _on(model)]))
    elif figure == "waste":
        title, parts = "Waste", tallied_by_conversation(scope, *WASTE)
    elif figure in LABELS:
        measure = Measure(figure)
        title, explanation = LABELS[measure], EXPLANATIONS[measure]
        parts = tallied_by_conversation(scope, measure)
    else:
        raise Http404
    page = Paginator(list(parts), _PAGE_SIZE).get_page(request.GET.get("page"))
    chats = scope.conversations().select_related("project").in_bulk(list(page))
    context |= {
        "title": title,
        "explanation": explanation,
        "total": sum(parts.values(), Amount()),
        "page": page,
        "rows": [(chats[id], parts[id]) for id in page if id in chats],
    }
    return render(request, "overview/counted.html", context)


@require_safe
def learned(request: Request, what: str) -> HttpResponse:
    """List all the facts or fixes of the period."""
    scope, context = _chosen(request)
    if what not in ("facts", "fixes"):
        raise Http404
    found: QuerySet[Any] = new_facts(scope) if what == "facts" else new_fixes(scope)
    page = Paginator(found, _PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "overview/learned.html", context | {"what": what, "page": page})


@require_POST
def count(request: Request) -> HttpResponse:
    """Tally some of the chats that are behind, so that a page need not wait for the worker."""
    scope, _ = ScopeForm(request.user, request.GET).chosen()
    # A running chat may be behind again at once, which must not keep the page counting for ever.
    request.session[_COUNTED] = catch_up(scope.conversations(), _COUNTING_SECONDS)
    return redirect(f"{reverse('overview')}?{request.GET.urlencode()}")


def _chosen(request: Request) -> tuple[Scope, dict[str, Any]]:
    form = ScopeForm(request.user, request.GET)
    scope, period = form.chosen()
    days = {"period": period} if period else form.lookups(since="since", until="until")
    project = {"project": scope.project.pk} if scope.project else {}
    return scope, {
        "form": form,
        "scope": scope,
        "period": period,
        "periods": PERIODS,
        # For links to what a figure counts.
        "in_days": urlencode(days),
        "in_project": urlencode(project),
        "in_scope": urlencode(days | project),
        "behind": 0
        if request.session.pop(_COUNTED, False)
        else behind(scope.conversations()).count(),
    }


def _chart(report: Report, by_client: bool, of_cost: bool) -> Chart:
    """Chart the period from its first day with something to draw, but at least its last week."""
    scope, uses = report.scope, [u for u in report.uses if u.amount.cost or not of_cost]
    days = sorted({use.day for use in uses})
    last = max(days[-1], timezone.localdate()) if scope.since and not scope.until else days[-1]
    first = max(scope.since or date.min, min(days[0], last - timedelta(6)))

    def series(use: Use) -> str:
        return use.client if by_client else use.model or UNKNOWN_MODEL

    return chart_of(uses, first, last, series, of_cost)


def _on(model: str | None) -> str:
    return "" if model is None else f"on {model or UNKNOWN_MODEL.lower()}"
