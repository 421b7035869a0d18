"""The Judge page, the consent and endpoint pages, and the offer on a conversation."""

from dataclasses import asdict, replace

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from conversations.errors import Refusal
from conversations.judge import budget, consent, recipients, status
from conversations.judge.routes.clients import CLIENTS
from conversations.judge.runs import QUIET, running
from conversations.judge.tasks import queue_run, turn_on
from conversations.models import Conversation, JudgeConsent, JudgeRun
from conversations.projects.members import owns_this_machine
from conversations.projects.projects import projects_of
from conversations.views.access import Request, number, own_conversation, require_administrator
from conversations.views.spans import attempt, go_back

_ROWS = 20
get_or_post = require_http_methods(["GET", "HEAD", "POST"])


def _mine(request: Request) -> QuerySet[Conversation]:
    return Conversation.objects.filter(owner=request.user)


@require_safe
def judge(request: Request) -> HttpResponse:
    return _page(request)


def _page(request: Request) -> HttpResponse:
    user, mine = request.user, _mine(request)
    standing = status.standing_of(user)
    runs = JudgeRun.objects.filter(owner=user).select_related("conversation", "project")
    runs = status.with_figures(runs)
    going = list(runs.filter(state=JudgeRun.State.RUNNING))
    context = {
        "standing": standing,
        "choices": [each for each in recipients.recipients_for(user) if each != standing.recipient],
        "may_run_programs": owns_this_machine(user),
        "backlog": status.backlog_of(mine, standing.overhead),
        "spent_today": budget.spent_today(user),
        "spent_in_all": status.spent_in_all(user),
        "runs": going + list(runs.exclude(state=JudgeRun.State.RUNNING)[:_ROWS]),
        "poll_seconds": going and (20 if all(run.is_waiting for run in going) else 2),
        "given_up": budget.given_up(mine).select_related("conversation")[:_ROWS],
        "with_drops": status.with_drops(mine).select_related("conversation")[:_ROWS],
        "projects": projects_of(user),
    } | _terms_shown(request, standing.consent.daily_budget if standing.consent else None)
    return render(request, "judge/_activity.html" if request.htmx else "judge/judge.html", context)


@get_or_post
def agree(request: Request) -> HttpResponse:
    """Show what would be sent, and to whom. A POST consents to just that recipient."""
    given = request.POST if request.method == "POST" else request.GET
    id = number(given.get("conversation"), 0)
    chat = own_conversation(request, id) if id else None
    try:
        route, model = given.get("route", ""), given.get("model", "").strip()
        recipient = recipients.recipient_for(request.user, route, model)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("judge")
    if request.method == "POST":
        try:
            return _turn_on(request, recipient, chat)
        except Refusal as refusal:
            messages.error(request, str(refusal))
    mine = _mine(request)
    context = {
        "recipient": recipient,
        "chat": chat,
        "is_client": recipient.name in CLIENTS,
        "preview": status.preview_of(mine, recipient.overhead, first=chat),
        "backlog": status.backlog_of(mine, recipient.overhead),
    } | _terms_shown(request, consent.budget_with(request.user, recipient))
    return render(request, "judge/consent.html", context)


def _terms_shown(request: Request, daily_budget: int | None) -> dict[str, object]:
    """Return the values of the budget's form: those in force, or what was typed and refused."""
    earlier, typed = consent.consent_of(request.user), request.POST
    was_on = earlier is None or earlier.new_since is not None
    return {
        "daily_budget": typed.get("daily_budget", daily_budget),
        "judges_new": "judges_new" in typed if typed else was_on,
        "quiet_minutes": QUIET.seconds // 60,
    }


def _turn_on(
    request: Request, recipient: recipients.Recipient, chat: Conversation | None
) -> HttpResponse:
    if request.POST.get("fingerprint") != recipient.fingerprint:
        raise Refusal("The recipient has changed since this page was opened. Look at it again.")
    tokens = number(request.POST.get("daily_budget"), 0)
    turn_on(request.user, recipient, tokens, "judges_new" in request.POST)
    if chat and recipient.route:
        attempt(request, lambda: queue_run(request.user, chat), "The judge is on.")
        return redirect(chat)
    messages.success(request, "The judge is on.")
    return redirect("judge")


@require_POST
def off(request: Request) -> HttpResponse:
    consent.withdraw_consent(request.user)
    messages.success(request, "The judge is off. What it found stays.")
    return redirect("judge")


@require_POST
def terms(request: Request) -> HttpResponse:
    tokens, judges_new = number(request.POST.get("daily_budget"), 0), "judges_new" in request.POST
    if attempt(request, lambda: consent.change_terms(request.user, tokens, judges_new), "Saved."):
        return redirect("judge")
    return _page(request)


@require_POST
def history(request: Request) -> HttpResponse:
    id = number(request.POST.get("project"), 0)
    project = get_object_or_404(projects_of(request.user), pk=id) if id else None
    done = "Judging, the newest conversation first."
    attempt(request, lambda: queue_run(request.user, project=project), done)
    return redirect("judge")


@require_POST
def stop(request: Request, id: int) -> HttpResponse:
    run = get_object_or_404(JudgeRun, pk=id, owner=request.user)
    consent.stop_runs(JudgeRun.objects.filter(pk=run.pk))
    if request.htmx and run.conversation:
        return _offer(request, run.conversation)
    return go_back(request, "judge")


@get_or_post
def offer(request: Request, id: int) -> HttpResponse:
    """Say how judging this conversation stands. A POST starts it."""
    chat = own_conversation(request, id)
    if "reading" in request.GET and running().filter(conversation=chat, note="").exists():
        return HttpResponse(status=204)  # The page that polls says so already.
    if request.method == "POST":
        try:
            # Apart from the run, so that an agent inside a chat can be handed them again too.
            budget.retry(_mine(request).filter(pk=chat.pk))
            queue_run(request.user, chat)
        except Refusal as refusal:
            messages.error(request, str(refusal))
    return _offer(request, chat) if request.htmx else go_back(request, chat.get_absolute_url())


def _offer(request: Request, chat: Conversation) -> HttpResponse:
    return render(request, "judge/_offer_changed.html", {"conversation": chat})


class EndpointForm(forms.Form):
    api = forms.ChoiceField(
        label="API", choices=[("openai", "OpenAI-compatible"), ("anthropic", "Anthropic")]
    )
    url = forms.CharField(
        label="Address",
        required=False,
        max_length=500,
        help_text="Empty for the vendor's own. Ollama's is http://localhost:11434/v1.",
    )
    model = forms.CharField(max_length=200)
    key = forms.CharField(
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="A stored key is kept only while the API and the address stay the same.",
    )
    allowance = forms.IntegerField(
        min_value=0,
        initial=JudgeConsent.DEFAULT_BUDGET,
        help_text="The most tokens a day that each person but an administrator may spend here.",
    )


@sensitive_post_parameters("key")
@get_or_post
def endpoint(request: Request) -> HttpResponse:
    require_administrator(request)
    try:
        stored = recipients.stored_endpoint()
    except Refusal as refusal:
        stored = None
        messages.error(request, str(refusal))
    if "remove" in request.POST:
        attempt(request, lambda: recipients.remove_endpoint(request.user), "No endpoint is set.")
        return redirect("judge")
    initial = asdict(replace(stored, key="")) if stored else {}
    form = EndpointForm(request.POST or None, initial=initial)
    if form.is_valid():
        given = form.cleaned_data
        given |= {"api": recipients.Api(given["api"]), "key": given["key"] or None}
        try:
            recipients.set_endpoint(request.user, **given)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            messages.success(request, "Saved. Each person chooses whether to use it.")
            return redirect("judge")
    context = {"form": form, "is_set": bool(stored), "has_key": bool(stored and stored.key)}
    return render(request, "judge/endpoint.html", context)
