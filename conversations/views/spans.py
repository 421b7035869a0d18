"""Buttons on a span. Each is a plain POST; htmx gets back only what changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST

from conversations.display.adjust_choices import adjust_choices
from conversations.display.window import marks_of
from conversations.errors import Refusal
from conversations.forms import AdjustForm
from conversations.graveyard import quarantine, review
from conversations.graveyard.effects import covering, loss_note
from conversations.graveyard.mirror import leaving_much_to_the_worker
from conversations.models import Conversation, Cut, Span
from conversations.storage.messages import live_rows
from conversations.transcript import SpanKind
from conversations.views.access import Request, number, own_conversation, own_cut, own_span
from conversations.views.conversation import END, announce, overview


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the person is told after an action."""

    text: str
    is_as_expected: bool = True
    # An entry that they are offered to restore next.
    offer: Cut | None = None


def _quarantined(cuts: Sequence[Cut], text: str) -> Outcome:
    loss = loss_note(cuts)
    return Outcome(f"Quarantined. {loss}", is_as_expected=False) if loss else Outcome(text)


def _restore(conversation: Conversation, cuts: Sequence[Cut]) -> Outcome:
    if not cuts:
        return Outcome("That is restored already.", is_as_expected=False)
    quarantine.restore_all(conversation, cuts)
    if cover := covering(cuts):
        return Outcome(f"Out of the graveyard. {cover}", is_as_expected=False, offer=cover.cut)
    return Outcome("Restored to where it was.")


def _saying(action: Callable[[Span], None], text: str) -> Callable[[Span], Outcome]:
    def perform(span: Span) -> Outcome:
        action(span)
        return Outcome(text)

    return perform


ACTIONS: dict[str, Callable[[Span], Outcome]] = {
    "quarantine": lambda span: _quarantined(
        [quarantine.quarantine(span)], "Quarantined. It waits in the graveyard."
    ),
    "restore": lambda span: _restore(span.conversation, list(span.cuts.filter(restored_at=None))),
    "accept": _saying(
        review.accept, "Accepted. The lesson becomes an engram, and goes into the pulse."
    ),
    "dismiss": _saying(review.dismiss, "Dismissed. It will not be suggested again."),
    "reopen": _saying(review.reopen, "Suggested again."),
}
_MARKED: dict[str, str] = {
    SpanKind.EUREKA: "Marked as a Eureka. Adjust corrects its problem, error, fix and topic.",
    SpanKind.FLIPFLOP: "Marked as a flip-flop. Nothing is cut until you quarantine it.",
}


def attempt(request: Request, action: Callable[[], object], done: str = "") -> bool:
    """Run an action, tell the person how it went, and return whether it was done.

    They are told `done`, unless the action returns an Outcome.
    """
    try:
        with leaving_much_to_the_worker():
            result = action()
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return False
    tell(request, result if isinstance(result, Outcome) else Outcome(done))
    return True


def tell(request: Request, outcome: Outcome) -> None:
    level = messages.SUCCESS if outcome.is_as_expected else messages.WARNING
    messages.add_message(
        request, level, outcome.text, str(outcome.offer.pk) if outcome.offer else ""
    )


def go_back(request: Request, default: str) -> HttpResponse:
    """Redirect to the form's `next` path if it is on this site, or else to the default."""
    target = request.POST.get("next", "")
    is_ours = target.startswith("/") and url_has_allowed_host_and_scheme(target, None)
    return redirect(target if is_ours else default)


@require_POST
def act(request: Request, id: int, action: str) -> HttpResponse:
    if action not in ACTIONS:
        raise Http404
    span = own_span(request, id)
    attempt(request, lambda: ACTIONS[action](span))
    if not request.htmx:
        return go_back(request, span.get_absolute_url())
    now = Span.objects.on_the_page().filter(pk=id).defer("blocks").first()
    if now is None:
        return changed(request, span.conversation)
    # A marker can come before the span's first message, to keep a call next to its result.
    anchor = now.marker_before.position if now.marker_before else None
    first, last = now.positions
    return changed(
        request, span.conversation, first if anchor is None else min(first, anchor), last
    )


def changed(request: Request, shown: Conversation, first: int = 0, last: int = END) -> HttpResponse:
    shown.refresh_from_db()
    response = render(request, "conversations/_changed.html", overview(shown, marks_of(shown)))
    return announce(response, first, last)


@require_http_methods(["GET", "HEAD", "POST"])
def adjust(request: Request, id: int) -> HttpResponse:
    span = own_span(request, id)
    if request.method != "POST":
        if not _is_adjustable(span):
            raise Http404
        template = "conversations/_adjust.html" if request.htmx else "conversations/adjust.html"
        return render(request, template, {"span": span, "choices": adjust_choices(span)})
    form = AdjustForm(request.POST)
    if form.errors.keys() & {"first", "last"}:
        messages.error(request, "Choose the prompts at which the span starts and ends.")
    elif form.errors:
        messages.error(request, f"The span's {next(iter(form.errors))} is not valid.")
    elif attempt(request, lambda: review.adjust(span, **form.cleaned_data), "Adjusted."):
        if "quarantine" in request.POST:
            attempt(request, lambda: ACTIONS["quarantine"](span))
        return changed(request, span.conversation) if request.htmx else redirect(span)
    if request.htmx:
        # Only the message is sent, so that the form keeps what was typed into it.
        return render(request, "parts/new_toasts.html")
    if not _is_adjustable(span):
        return redirect(span)
    span.refresh_from_db()
    typed = {name: value for name, value in form.cleaned_data.items() if value is not None}
    typed["fix"] = request.POST.get("fix", "")
    choices = replace(adjust_choices(span), **typed)
    return render(request, "conversations/adjust.html", {"span": span, "choices": choices})


def _is_adjustable(span: Span) -> bool:
    return not span.is_old_work and Span.objects.on_the_page().filter(pk=span.pk).exists()


@require_POST
def prune(request: Request, id: int) -> HttpResponse:
    shown = own_conversation(request, id)
    suggested = shown.spans.open().order_by("first__position")

    def cut_all() -> Outcome:
        if not (cuts := quarantine.quarantine_all(shown, suggested)):
            raise Refusal("No suggestion is left to cut.")
        return _quarantined(cuts, "Suggestions quarantined.")

    attempt(request, cut_all)
    return changed(request, shown) if request.htmx else redirect(shown)


@require_POST
def cut_range(request: Request, id: int) -> HttpResponse:
    def cut(shown: Conversation, first: int, last: int) -> Outcome:
        return _quarantined([quarantine.quarantine_range(shown, first, last)], "Range quarantined.")

    return _act_on_range(request, id, cut)


@require_POST
def mark(request: Request, id: int, kind: str) -> HttpResponse:
    if kind not in _MARKED:
        raise Http404

    def mark_range(shown: Conversation, first: int, last: int) -> Outcome:
        review.mark(shown, SpanKind(kind), first, last)
        return Outcome(_MARKED[kind])

    return _act_on_range(request, id, mark_range)


def _act_on_range(
    request: Request, id: int, action: Callable[[Conversation, int, int], Outcome]
) -> HttpResponse:
    """Run an action on the positions of the first and the last message that were ticked."""
    shown = own_conversation(request, id)
    ids = [number(text, 0) for text in request.POST.getlist("message")]
    chosen = live_rows(shown).filter(pk__in=ids)
    first, last = chosen.first(), chosen.last()
    if first and last:
        attempt(request, lambda: action(shown, first.position or 0, last.position or 0))
    else:
        messages.error(request, "Tick the first and the last message of the range.")
    return changed(request, shown) if request.htmx else redirect(first or shown)


@require_POST
def restore(request: Request, id: int) -> HttpResponse:
    cut = own_cut(request, id)
    attempt(request, lambda: _restore(cut.conversation, [] if cut.restored_at else [cut]))
    if request.htmx:
        return render(request, "graveyard/_restored.html", {"cut": cut})
    return go_back(request, cut.span.get_absolute_url())
