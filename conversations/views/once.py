"""Make a form that creates something safe to send twice."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Concatenate, ParamSpec

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.http import urlsafe_base64_encode

from conversations.models import Submission
from conversations.runtime.transactions import writing_for
from conversations.views.access import Request

_REMEMBERED = timedelta(hours=1)

P = ParamSpec("P")
View = Callable[Concatenate[Request, P], HttpResponse]


def once(view: View[P]) -> View[P]:
    """Answer a repeat of a POST with the redirect that the first one got, without running the view.

    A redirect counts as success, so a view that refuses must show its form again. The view runs
    under the person's write lock, which makes the second click wait for the first.
    """

    @wraps(view)
    def guarded(request: Request, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        digest = _digest(request)
        with writing_for(request.user.pk):
            sent = _sent_lately(request)
            if earlier := sent.filter(digest=digest).first():
                return HttpResponseRedirect(earlier.location)
            response = view(request, *args, **kwargs)
            if isinstance(response, HttpResponseRedirect):
                sent.create(user=request.user, digest=digest, location=response.url)
        return response

    return guarded


def with_secret(request: Request, create: Callable[[str], object]) -> str:
    """Call `create` with a new secret, and return the secret. A repeat of the POST only returns it.

    A page that shows a secret cannot redirect, as the secret would have to be stored meanwhile. So
    it is derived from the form, which only that browser has, and from when that was first sent.
    """
    with writing_for(request.user.pk):
        sent, is_first = _sent_lately(request).get_or_create(
            user=request.user, digest=_digest(request)
        )
        derived = bytes.fromhex(_digest(request, salt=f"secret {sent.at.timestamp()}"))
        secret = urlsafe_base64_encode(derived)
        if is_first:
            create(secret)
    return secret


def _sent_lately(request: Request) -> QuerySet[Submission]:
    sent = Submission.objects.filter(user=request.user)
    sent.filter(at__lt=timezone.now() - _REMEMBERED).delete()
    return sent


def _digest(request: Request, salt: str = "") -> str:
    """Identify what was sent. The CSRF field differs each time that a form is opened."""
    fields = repr((request.get_full_path(), sorted(request.POST.lists())))
    return salted_hmac(__name__ + salt, fields, algorithm="sha256").hexdigest()
