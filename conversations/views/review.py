"""The Review page, and the decisions that are made on it, singly or in bulk."""

from collections.abc import Sequence

from django.contrib import messages
from django.db.models import Count, Max
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

from conversations.display.review_cards import cards_for
from conversations.errors import Refusal
from conversations.forms import ReviewFilter
from conversations.graveyard.mirror import leaving_much_to_the_worker
from conversations.graveyard.review_queue import following, with_worth
from conversations.models import Span
from conversations.runtime.transactions import paced
from conversations.transcript import SpanKind
from conversations.views.access import Request, number
from conversations.views.spans import ACTIONS, tell

PAGE_SIZE = 30
_DONE = {
    "quarantine": "Quarantined",
    "accept": "Accepted",
    "dismiss": "Dismissed",
    "undo": "Took back the decisions on",
}


@require_safe
def review(request: Request) -> HttpResponse:
    form = ReviewFilter(request.user, request.GET)
    queue = form.spans()
    own = with_worth(Span.objects.filter(conversation__owner=request.user))
    after = own.filter(pk=number(request.GET.get("after"), 0)).first()
    spans = list((following(queue, after) if after else queue)[: PAGE_SIZE + 1])
    context = {
        "form": form,
        **queue.aggregate(count=Count("pk"), newest=Max("pk")),
        "cards": cards_for(spans[:PAGE_SIZE]),
        "is_first": after is None,
        "next_after": spans[PAGE_SIZE - 1].pk if len(spans) > PAGE_SIZE else None,
    }
    return render(request, "review/review.html", context)


@require_POST
def decide(request: Request) -> HttpResponse:
    """Decide on the posted spans. The query string holds the page's filters.

    With `every`, the spans are all that match the filters, up to the newest that the page knew of.
    htmx gets back the changed cards among those that the page says are `shown`.
    """
    action = request.POST.get("action", "")
    if action not in _DONE:
        raise Http404
    form = ReviewFilter(request.user, request.GET)
    own = with_worth(Span.objects.filter(conversation__owner=request.user))
    ids = _posted_ids(request, "span")
    newest = number(request.POST.get("every"), 0)
    spans = list(form.spans().filter(pk__lte=newest) if newest else own.filter(pk__in=ids))
    if ids and not spans and not newest:
        raise Http404
    if action == "accept" and len(spans) > 1:
        spans = [span for span in spans if span.kind == SpanKind.EUREKA]
    done = _decide_on(request, spans, action)
    if not request.htmx:
        return redirect(f"{reverse('review')}?{request.GET.urlencode()}".removesuffix("?"))
    context = {
        "cards": cards_for(list(own.filter(pk__in=_posted_ids(request, "shown") & set(done)))),
        "count": form.spans().count(),
        "form": form,
    }
    response = render(request, "review/_decided.html", context)
    return trigger_client_event(response, "decided", {"action": action, "spans": done})


def _posted_ids(request: Request, name: str) -> set[int]:
    return {number(text, 0) for each in request.POST.getlist(name) for text in each.split(",")}


def _decide_on(request: Request, spans: Sequence[Span], action: str) -> list[int]:
    """Act on each span, tell the person how it went, and return the ids of those that changed."""
    done, outcomes, refusals = [], [], []
    for span in paced(spans):
        try:
            with leaving_much_to_the_worker():
                outcomes.append(ACTIONS[_undoing(span) if action == "undo" else action](span))
            done.append(span.pk)
        except Refusal as refusal:
            refusals.append(str(refusal))
    if len(done) == 1:
        tell(request, outcomes[0])
    elif done:
        messages.success(request, f"{_DONE[action]} {len(done):,} spans.")
    if refusals:
        some = f"{len(refusals):,} could not be changed. " if len(spans) > 1 else ""
        messages.error(request, some + refusals[0])
    elif not spans:
        messages.error(request, f"Tick the {'Eurekas' if action == 'accept' else 'spans'} first.")
    return done


def _undoing(span: Span) -> str:
    return "restore" if span.state == Span.State.QUARANTINED else "reopen"
