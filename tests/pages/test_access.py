"""Every route, as a visitor and as someone else. A new route is covered without being listed."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import URLResolver, get_resolver

from aim_site.accounts.tokens import create_token
from conversations.actions.graveyard import quarantine
from conversations.actions.handoff import reincarnate
from conversations.actions.uploads import receive
from conversations.actions.watching import ensure_inbox
from conversations.models import Conversation, Copy
from tests.stored import span_of
from tests.stories import EVERYTHING, antigravity

PUBLIC = {"login/", "welcome/<str:token>/", "join/<str:token>/", "reset/<int:id>/<str:token>/"}
# These take a token, and no login.
FOR_PROGRAMS = {"mcp"}


def routes(patterns=None, prefix=""):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if not isinstance(entry, URLResolver):
            yield prefix + str(entry.pattern)
        elif entry.app_name != "admin":
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))


@pytest.fixture
def address(owner):
    """Fills a route with the ids of the owner's things."""
    (upload,) = receive(owner, [SimpleUploadedFile("a.md", antigravity(EVERYTHING).encode())])
    conversation = Conversation.objects.get()
    cut = quarantine(span_of(conversation, "flipflop"))
    reincarnate(conversation)
    blank = {"size": 0, "message_ids": [], "manifest": [], "created_at": conversation.created_at}
    ids = {
        "copies": Copy.objects.create(conversation=conversation, **blank).pk,
        "conversations": conversation.pk,
        "graveyard": cut.pk,
        "messages": cut.span.first_id,
        "folders": ensure_inbox(owner).pk,
        "spans": span_of(conversation, "eureka").pk,
        "tokens": create_token(owner, "licence checker")[0].pk,
        "uploads": upload.pk,
    }

    def address(route):
        values = {
            "id": ids.get(route.split("/")[0], 1),
            "index": 0,
            "person": owner.pk,
            "form": "active",
            "action": "dismiss",
        }
        return "/" + re.sub(r"<\w+:(\w+)>", lambda match: str(values[match[1]]), route)

    return address


@pytest.mark.parametrize("route", sorted(set(routes()) - PUBLIC - FOR_PROGRAMS))
def test_a_visitor_is_sent_to_log_in(client, address, route):
    for send in (client.get, client.post):
        assert send(address(route)).url.startswith("/login/")


@pytest.mark.parametrize("route", sorted(set(routes()) - PUBLIC - {"logout/"}))
def test_someone_else_sees_nothing(client, outsider, address, route):
    client.force_login(outsider)
    for send in (client.get, client.post):
        response = send(address(route), {"q": "button"} if send == client.get else {})
        assert ":id>" not in route or response.status_code in (403, 404, 405)
        assert not re.search(rb"licence|2e6bff|KeyError|red button", response.content)


def test_an_expired_session_reloads_the_page_instead_of_nesting_the_login(client, db):
    response = client.get(
        "/review/", headers={"HX-Request": "true", "HX-Current-URL": "http://x/review/"}
    )
    assert response["HX-Redirect"] == "/login/?next=/review/"


def test_the_admin_offers_neither_conversations_nor_the_task_scheduler(page):
    index = page.get("/admin/").text
    assert "/admin/auth/user/" in index
    assert "django_q" not in index and "/admin/conversations/conversation/" not in index
