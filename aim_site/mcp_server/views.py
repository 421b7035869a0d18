"""MCP over HTTP. Each request stands alone, so any web process can answer it."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from aim_site.accounts.tokens import bearer_of
from aim_site.mcp_server.caller import Caller


# No cookie is honoured here, so there is no request to forge.
@csrf_exempt
@login_not_required
def endpoint(request: HttpRequest) -> HttpResponse:
    if _is_from_another_site(request):
        return _refused(403, "Pages of other sites may not call this server.")
    if (user := bearer_of(request)) is None:
        response = _refused(401, "Send a valid API token, as Authorization: Bearer TOKEN.")
        response["WWW-Authenticate"] = 'Bearer realm="aim"'
        return response
    if request.method != "POST":
        return HttpResponseNotAllowed(["POST"])
    # A server that no agent calls never pays for the SDK, in time or in memory.
    from aim_site.mcp_server.protocol import answer_http

    return answer_http(Caller(user), request)


def _is_from_another_site(request: HttpRequest) -> bool:
    # This also holds the Host header to ALLOWED_HOSTS.
    host = request.get_host().lower()
    origin = request.headers.get("Origin")
    return origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")


def _refused(status: int, sentence: str) -> HttpResponse:
    return JsonResponse({"error": sentence}, status=status)
