"""The People page, for administrators."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import Http404, HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from aim_site.accounts import invites, resets
from aim_site.accounts.forms import InviteForm
from aim_site.accounts.owner import the_owner
from aim_site.accounts.people import set_active, set_administrator
from aim_site.accounts.revoke import still_logged_in
from aim_site.environment import LOOPBACK
from conversations.errors import Refusal
from conversations.views.access import Request, require_administrator
from conversations.views.once import with_secret
from conversations.views.spans import attempt

_RESETS_SHOWN = 50
# By action: the function, the value that it sets, and the end of the success message.
_CHANGES: dict[str, tuple[Callable[[User, User, bool], None], bool, str]] = {
    "activate": (set_active, True, "can log in again, with their password"),
    "deactivate": (set_active, False, "can no longer log in or use a token"),
    "promote": (set_administrator, True, "is now an administrator"),
    "demote": (set_administrator, False, "is no longer an administrator"),
}


def _link(request: Request, path: str) -> str:
    """Return a full URL, on the public address if one is set.

    An administrator may be browsing at 127.0.0.1, which is of no use to whoever gets the link.
    """
    return request.build_absolute_uri(settings.AIM_PUBLIC_URL + path)


def _page(request: Request, **shown: Any) -> HttpResponse:
    """Render the People page.

    A new link is shown at once: after a redirect it would have to wait in the session, unhashed.
    """
    people = User.objects.order_by("-is_active", "username")
    context = {
        "people": people.prefetch_related("memberships__project"),
        "owner": the_owner(),
        "invites": invites.open_invites(),
        "resets": resets.reset_log()[:_RESETS_SHOWN],
        "form": InviteForm(),
        "is_local": split_domain_port(urlsplit(_link(request, "/")).netloc)[0] in LOOPBACK,
    }
    return render(request, "accounts/people.html", context | shown)


@require_safe
def people(request: Request) -> HttpResponse:
    require_administrator(request)
    return _page(request)


@require_POST
def invite(request: Request) -> HttpResponse:
    require_administrator(request)
    form = InviteForm(request.POST)
    if not form.is_valid():
        return _page(request, form=form)
    with still_logged_in(request.user):
        secret = with_secret(
            request,
            lambda new: invites.create_invite(request.user, secret=new, **form.cleaned_data),
        )
    if not invites.invite_for(secret):  # A reload, after it was used or revoked.
        return redirect("people")
    return _page(request, link=_link(request, reverse("join", args=[secret])))


@require_POST
def revoke(request: Request, id: int) -> HttpResponse:
    require_administrator(request)
    attempt(request, lambda: invites.revoke_invite(request.user, id), "The link no longer works.")
    return redirect("people")


@require_POST
def reset_link(request: Request, id: int) -> HttpResponse:
    require_administrator(request)
    person = get_object_or_404(User, pk=id)
    try:
        with still_logged_in(request.user):
            secret = with_secret(
                request, partial(resets.link_from_administrator, request.user, person)
            )
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("people")
    if not resets.reset_for(id, secret):
        return redirect("people")
    link = _link(request, reverse("reset", args=[id, secret]))
    return _page(request, link=link, resetting=person)


@require_POST
def change(request: Request, id: int, action: str) -> HttpResponse:
    require_administrator(request)
    if action not in _CHANGES:
        raise Http404
    person = get_object_or_404(User, pk=id)
    perform, value, done = _CHANGES[action]
    attempt(request, lambda: perform(request.user, person, value), f"{person} {done}.")
    return redirect("people")
