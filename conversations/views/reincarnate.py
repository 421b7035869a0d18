from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from conversations.errors import Refusal
from conversations.handoff import reincarnate as handoff
from conversations.handoff.pulse import LIMIT
from conversations.handoff.pulse.edits import body_of
from conversations.handoff.pulse_sources import eurekas_for_pulse
from conversations.models import Pulse, Span
from conversations.storage.secrets import filter_of
from conversations.views.access import Request, own_conversation
from conversations.views.conversation import attachment
from conversations.workspaces.files import FLIGHT_RECORDER, PULSE


class PulseForm(forms.Form):
    """Edits a pulse. It carries what it showed, so that only the person's changes are saved."""

    intent = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))
    text = forms.CharField(widget=forms.Textarea({"rows": 24, "spellcheck": "false"}))
    shown = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, pulse: Pulse, data: Any) -> None:
        body = body_of(pulse.text)
        super().__init__(data, initial={"intent": pulse.intent, "text": body, "shown": body})
        self.room = max(len(body), LIMIT - (len(pulse.text) - len(body)))
        self.eurekas = eurekas_for_pulse(pulse.conversation, pulse.ticks)

    def clean_text(self) -> str:
        text: str = self.cleaned_data["text"].replace("\r\n", "\n")
        if len(text) > self.room:
            raise forms.ValidationError(
                f"A pulse holds {LIMIT:,} characters, and this is {len(text) - self.room:,} over."
                " Nothing was saved yet."
            )
        return text

    def boxes(self) -> list[tuple[Span, bool, bool]]:
        """Return each Eureka, whether it was ticked when first shown, and whether it is now."""
        if not self.is_bound:
            return [(span, is_in, is_in) for span, is_in in self.eurekas.items()]
        before, now = (self.data.getlist(name) for name in ("was_ticked", "ticked"))  # type: ignore[attr-defined]
        return [(span, str(span.pk) in before, str(span.pk) in now) for span in self.eurekas]

    def changed_ticks(self) -> dict[str, bool]:
        return {str(span.pk): now for span, before, now in self.boxes() if now != before}


@require_POST
def reincarnate(request: Request, id: int) -> HttpResponse:
    conversation = own_conversation(request, id)
    try:
        handoff.reincarnate(conversation, request.POST.get("intent"))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(conversation)
    return redirect("pulse", id)


@require_http_methods(["GET", "HEAD", "POST"])
def pulse(request: Request, id: int) -> HttpResponse:
    conversation = own_conversation(request, id)
    stored = get_object_or_404(Pulse, conversation=conversation)
    form = PulseForm(stored, request.POST if request.method == "POST" else None)
    try:
        if "discard" in request.POST:
            handoff.reincarnate(conversation, discard_edits=True)
            messages.success(request, "Your edits were discarded.")
            return redirect("pulse", id)
        if form.is_valid():
            given = form.cleaned_data
            edit = given["shown"], given["text"]
            handoff.reincarnate(conversation, given["intent"], form.changed_ticks(), edit)
            messages.success(request, "Saved. This is what a fresh chat is given.")
            return redirect("pulse", id)
    except Refusal as refusal:
        form.add_error(None, str(refusal))
    cuts = conversation.cuts.filter(restored_at=None, quarantined_at__gt=stored.written_at)
    context = {
        "conversation": conversation,
        "pulse": stored,
        "form": form,
        "edited": handoff.edits_in_pulse(stored),
        "is_behind": conversation.active_at > stored.written_at or cuts.exists(),
        "files": handoff.handoff_files(conversation),
        "limit": LIMIT,
    }
    return render(request, "conversations/pulse.html", context, status=400 if form.errors else 200)


@require_safe
def pulse_file(request: Request, id: int) -> HttpResponse:
    found = get_object_or_404(Pulse, conversation=own_conversation(request, id))
    return attachment(found.text.encode(), PULSE.name)


@require_safe
def flight_recorder(request: Request, id: int) -> HttpResponse:
    conversation = own_conversation(request, id)
    # Build it anew, because the workspace's file may now belong to another conversation.
    trace = handoff.flight_recorder(conversation, filter_of(conversation))
    return attachment(trace, FLIGHT_RECORDER.name)
