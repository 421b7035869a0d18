from django.contrib import messages
from django.http import HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from conversations.errors import Refusal
from conversations.handoff import resume as resuming
from conversations.models import Copy
from conversations.projects.members import owns_this_machine
from conversations.views.access import Request, own_conversation
from conversations.views.conversation import attachment

_LOOPBACK = ("127.0.0.1", "::1", "[::1]", "localhost")
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")


@require_POST
def resume(request: Request, id: int) -> HttpResponse:
    conversation = own_conversation(request, id)
    is_here = _is_local(request) and owns_this_machine(request.user)
    make = (
        resuming.write_copy if is_here and "download" not in request.POST else resuming.offer_copy
    )
    try:
        result = resuming.cut_what_is_due(conversation)
        if result.cuts:
            messages.info(request, result.note)
        return redirect(make(conversation))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(conversation)


@require_safe
def copy(request: Request, id: int) -> HttpResponse:
    found = _own_copy(request, id)
    context = {"conversation": found.conversation, "copy": found, "how": resuming.opening(found)}
    response = render(request, "conversations/copy.html", context)
    if not found.path:
        response["Refresh"] = f"0; url={reverse('copy_file', args=[id])}"
    return response


@require_safe
def copy_file(request: Request, id: int) -> HttpResponse:
    found = _own_copy(request, id)
    try:
        return attachment(resuming.content_of_copy(found), resuming.opening(found).path.name)
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect(found.conversation)


def _own_copy(request: Request, id: int) -> Copy:
    return get_object_or_404(Copy, pk=id, conversation__owner=request.user)


def _is_local(request: Request) -> bool:
    """Return whether the browser is on this machine. A proxied request only seems to be."""
    host, _ = split_domain_port(request.get_host())
    is_proxied = any(name in request.headers for name in _PROXY_HEADERS)
    return request.META.get("REMOTE_ADDR") in _LOOPBACK and host in _LOOPBACK and not is_proxied
