from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django_htmx.http import HttpResponseClientRedirect

from aim_site.accounts.models import Installation
from aim_site.worker.heartbeat import living_workers

View = Callable[[HttpRequest], HttpResponse]

# If transcript text ever gets through as markup, this keeps it from running or fetching anything.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
    " connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_time_zones = cache(available_timezones)


def health(get_response: View) -> View:
    """Answer /healthz. This runs first, as a probe has no login, no TLS, and any Host header."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path not in ("/healthz", "/healthz/"):
            return get_response(request)
        state = {"database": _database_answers(), "worker": living_workers() > 0}
        # Pages work without a worker, so a missing one must not make a proxy drop this process.
        status = 200 if state["database"] else 503
        return JsonResponse(state, status=status, headers={"Cache-Control": "no-store"})

    return middleware


def _database_answers() -> bool:
    try:
        Installation.objects.exists()
    except Error:
        return False
    return True


def private_pages(get_response: View) -> View:
    """Add the Content-Security-Policy to every response, and forbid caching by default."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def local_time(get_response: View) -> View:
    """Count days in the browser's time zone, in which the pages show them. page.js names it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        name = request.COOKIES.get("aim_zone", "")
        with timezone.override(name if name in _time_zones() else None):
            return get_response(request)

    return middleware


class LoginRequired(LoginRequiredMiddleware):
    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        """Redirect to the login page. For htmx, redirect the whole page and not a fragment."""
        if "HX-Request" not in request.headers:
            return super().handle_no_permission(request, view_func)
        page = urlsplit(request.headers.get("HX-Current-URL", "/")).path
        return HttpResponseClientRedirect(redirect_to_login(page).url)
