"""The Memory page and its actions."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Prefetch
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import reswap, trigger_client_event

from conversations.errors import Refusal
from conversations.projects.members import owns_this_machine
from conversations.views.access import Request, number
from conversations.views.spans import attempt
from pipeline.distil.replace_facts import State
from pipeline.engrams.content import EngramKind
from pipeline.engrams.models import Engram
from pipeline.memory import edit
from pipeline.memory.for_agents import current_facts, team_facts
from pipeline.memory.remember import remember
from pipeline.memory.undecided import undecided
from pipeline.models import CommitLine, Fact, Waterfall
from pipeline.views import access

_COMMITS_A_PAGE = 10
_MOST_SHOWN = 100
_FACT_ACTIONS: dict[str, tuple[Callable[[Fact], None], str]] = {
    "pin": (edit.pin, "Pinned. It stays, whatever is said later."),
    "unpin": (edit.unpin, "Unpinned."),
    "retire": (edit.retire, "Retired. Agents are no longer told."),
}
_DECISIONS = {
    "keep": "Kept.",
    "drop": "Dropped.",
    "both-hold": "Both hold.",
    "replaced": "It stays out.",
    "reinstate": "It counts again.",
}


@require_safe
def memory(request: Request) -> HttpResponse:
    found, context = access.chosen_waterfall(request)
    if found:
        facts = current_facts(request.user).filter(waterfall=found).select_related("engram")
        engrams = Engram.objects.visible_to(request.user).filter(project=found.project)
        context |= {
            "unapproved": engrams.filter(kind=EngramKind.FACT).waiting_for(request.user).count(),
            "facts": facts.order_by("subject", "-pinned", "-said_at"),
            "team": team_facts(request.user, found.project),
            "undecided": undecided(found),
            "is_local": owns_this_machine(request.user),
            **_pending(found),
            **_history(found, request.GET.get("page")),
        }
    return render(request, "memory/memory.html", context)


def _pending(waterfall: Waterfall) -> dict[str, Any]:
    """Split the pending changes into main ones and minor ones (repeats and tentative facts)."""
    main: list[edit.Pending] = []
    minor: list[edit.Pending] = []
    for each in edit.pending(waterfall):
        if each.is_repeat or each.is_tentative:
            minor.append(each)
        else:
            main.append(each)
    return {"pending": main, "minor": minor[-_MOST_SHOWN:], "minor_count": len(minor)}


def _history(waterfall: Waterfall, page: str | None) -> dict[str, Any]:
    lines = Prefetch("lines", CommitLine.objects.select_related("replaced"))
    past = waterfall.facts.exclude(state__in=[State.CURRENT, State.WAITING]).with_sources()
    # A statement that came only from withdrawn work was never current, so it is not history.
    past = past.exclude(state=State.WITHDRAWN, engram=None)
    commits = Paginator(waterfall.commits.prefetch_related(lines), _COMMITS_A_PAGE)
    return {
        "page": commits.get_page(page),
        "past": past.select_related("replaced_by").order_by("-said_at"),
    }


@require_POST
def add_fact(request: Request, id: int) -> HttpResponse:
    waterfall = access.own_waterfall(request, id)

    def add(text: str) -> str:
        return remember(request.user, waterfall.project, text).sentence("Remembered.")

    return _save_text(request, waterfall, add)


@require_POST
def act_on_fact(request: Request, id: int, action: str) -> HttpResponse:
    fact = access.own_fact(request, id)
    if action == "edit":
        return _save_text(request, fact.waterfall, lambda text: edit.edit_fact(fact, text))
    if action in _DECISIONS:
        return _decide(request, fact, action)
    if action not in _FACT_ACTIONS:
        raise Http404
    act, done = _FACT_ACTIONS[action]
    attempt(request, lambda: act(fact), done)
    return _back(fact.waterfall)


def _decide(request: Request, fact: Fact, action: str) -> HttpResponse:
    try:
        if action in ("both-hold", "replaced"):
            rival = access.own_fact(request, number(request.POST.get("rival"), 0))
            outcome = edit.answer(fact, rival, both_hold=action == "both-hold")
        else:
            act = {"keep": edit.keep, "drop": edit.drop, "reinstate": edit.reinstate}[action]
            outcome = act(fact)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return _toast_alone(request) if request.htmx else _back(fact.waterfall)
    done = _DECISIONS[action]
    done = done if action == "replaced" else outcome.sentence(done)
    if _is_for_a_row(request):
        return _row(request, "memory/_decided.html", {"outcome": outcome, "done": done})
    messages.success(request, done)
    return _back(fact.waterfall)


@require_POST
def act_on_change(request: Request, id: int, action: str) -> HttpResponse:
    if action not in ("edit", "reject"):
        raise Http404
    change = access.own_change(request, id)
    if change is None:
        messages.error(request, edit.MOVED_ON)
        return _refused_text(request, None) if action == "edit" else redirect("memory")
    waterfall = change.item.waterfall
    if action == "edit":
        return _save_text(request, waterfall, lambda text: edit.edit_change(change, text))
    attempt(request, lambda: edit.reject(change), "Rejected.")
    return _back(waterfall)


@require_POST
def roll_back(request: Request, id: int) -> HttpResponse:
    commit = access.own_commit(request, id)
    waterfall = commit.waterfall
    if not _is_for_a_row(request):
        attempt(request, lambda: edit.roll_back(commit), "Rolled back. Later changes still apply.")
        return _back(waterfall)
    if not attempt(request, lambda: edit.roll_back(commit), "Undone."):
        return _toast_alone(request)
    fact = number(request.POST["row"], 0)
    rows = [each for each in undecided(waterfall) if each.fact.pk == fact]
    return _row(request, "memory/_undecided.html", {"rows": rows})


@require_POST
def knowledge_items(request: Request, id: int) -> HttpResponse:
    waterfall = access.own_waterfall(request, id)
    wanted = request.POST.get("wanted") == "yes"
    done = "Antigravity is given this memory." if wanted else "Its Knowledge Item is removed."
    attempt(request, lambda: edit.want_knowledge_items(waterfall, wanted), done)
    return _back(waterfall)


def _save_text(
    request: Request, waterfall: Waterfall, save: Callable[[str], str | None]
) -> HttpResponse:
    """Pass the form's text to `save`, which may return what to tell the person."""
    try:
        messages.success(request, save(request.POST.get("text", "")) or "Saved.")
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return _refused_text(request, waterfall)
    return _back(waterfall)


def _refused_text(request: Request, waterfall: Waterfall | None) -> HttpResponse:
    """Answer so that the text stays in its form. It may hold a secret, so it is not stored."""
    if request.htmx:
        return _toast_alone(request)
    context = {"text": request.POST.get("text", ""), "waterfall": waterfall}
    return render(request, "memory/refused.html", context)


def _toast_alone(request: Request) -> HttpResponse:
    return reswap(render(request, "parts/new_toasts.html"), "none")


def _is_for_a_row(request: Request) -> bool:
    """Return whether the answer is to replace one row of the list to decide."""
    return bool(request.htmx) and "row" in request.POST


def _row(request: Request, template: str, context: dict[str, Any]) -> HttpResponse:
    return trigger_client_event(render(request, template, context), "memory-changed")


def _back(waterfall: Waterfall) -> HttpResponse:
    return redirect(access.page_of("memory", waterfall))
