"""Invites, passwords, throttling, and the People and members pages."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission, User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from aim_site.accounts.invites import accept_invite, create_invite
from aim_site.accounts.models import Invite, LoginAttempt
from aim_site.accounts.tokens import create_token
from conversations.errors import Refusal
from conversations.models import Project
from conversations.projects.members import projects_of, role_of
from conversations.projects.projects import project_named
from tests.stories import BUTTON, claude_code

PASSWORD, OTHER = "correct-horse-9", "another-staple-4"
SIGN_UP = {"username": "ann", "password1": PASSWORD, "password2": PASSWORD}
NEW = {"new_password1": OTHER, "new_password2": OTHER}


@pytest.fixture
def ann(owner):
    return User.objects.create_user("ann", password=PASSWORD)


def browser_of(user):
    browser = Client()
    browser.force_login(user)
    return browser


def link_in(response):
    return re.search(r'id="link" value="http://testserver([^"]+)"', response.text)[1]


def log_in(password, name="ann", at="10.0.0.1", browser=None, path="/login/"):
    form = {"username": name, "password": password}
    return (browser or Client()).post(path, form, REMOTE_ADDR=at)


def test_an_invite_lets_one_person_in_with_its_role(page, owner):
    shop = project_named("shop")
    link = link_in(page.post("/invites/", {"project": shop.pk, "role": "viewer", "days": 7}))
    assert link.split("/")[2] not in repr(list(Invite.objects.values()))
    assert "too short" in Client().post(link, SIGN_UP | {"password1": "a", "password2": "a"}).text
    assert "already exists" in Client().post(link, SIGN_UP | {"username": "OWNER"}).text
    assert Client().post(link, SIGN_UP, follow=True).context["user"].username == "ann"
    ann = User.objects.get(username="ann")
    assert (role_of(ann, shop), ann.is_staff, ann.is_superuser) == ("viewer", False, False)
    assert Client().post(link, SIGN_UP | {"username": "bob"}).status_code == 404


@pytest.mark.parametrize(
    ("address", "is_local"), [("http://127.0.0.1:8000", True), ("http://aim.example.org", False)]
)
def test_a_link_that_no_other_machine_can_open_says_so(page, settings, address, is_local):
    settings.AIM_PUBLIC_URL = address
    shown = page.post("/invites/", {"role": "viewer", "days": 7}).text
    assert f"{address}/join/" in shown
    assert ("works only on this machine" in shown) == is_local


@pytest.mark.parametrize("end", ["expires", "is revoked", "loses its administrator"])
def test_an_invite_ends(page, end):
    other = User.objects.create_superuser("other")
    invite, link = create_invite(other)
    assert Client().get(link).status_code == 200
    if end == "expires":
        Invite.objects.update(expires_at=timezone.now())
    else:
        revoke, demote = f"/invites/{invite.pk}/revoke/", f"/people/{other.pk}/demote/"
        page.post(revoke if end == "is revoked" else demote)
    assert Client().post(link, SIGN_UP).status_code == 404


def test_of_two_who_opened_an_invite_one_gets_in(owner):
    invite, _ = create_invite(owner)
    accept_invite(invite, User(username="ann"))
    with pytest.raises(Refusal, match="just been used"):
        accept_invite(invite, User(username="bob"))
    assert not User.objects.filter(username="bob").exists()


def test_an_invite_also_serves_an_account_but_is_not_spent_on_a_member(page, owner, ann):
    shop, own = project_named("shop"), project_named("shop", ann)
    _, link = create_invite(owner, project=shop)
    assert "do not need" in page.post(link).text
    browser_of(ann).post(link)
    assert (role_of(ann, shop), Invite.objects.count()) == ("editor", 0)
    assert {p.name: p for p in projects_of(ann)} == {"shop": shop, "shop (ann)": own}


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(ann):
    here, there = browser_of(ann), browser_of(ann)
    assert "incorrectly" in here.post("/password/", NEW | {"old_password": "guess"}).text
    here.post("/password/", NEW | {"old_password": PASSWORD})
    assert (here.get("/").status_code, there.get("/").status_code) == (200, 302)
    assert (log_in(PASSWORD).status_code, log_in(OTHER).status_code) == (200, 302)


def test_a_reset_link_works_once_and_for_one_account(page, owner, ann):
    link = link_in(page.post(f"/people/{ann.pk}/reset/"))
    assert Client().post(link.replace(f"/{ann.pk}/", f"/{owner.pk}/"), NEW).status_code == 404
    assert Client().post(link, NEW, follow=True).context["user"] == ann
    assert Client().post(link, NEW).status_code == 404
    assert log_in(OTHER).status_code == 302


@pytest.mark.parametrize("path", ["/login/", "/admin/login/"])
def test_guessing_is_stopped_for_a_while_on_every_login_page(ann, path):
    User.objects.update(is_staff=True)
    for _ in range(5):
        assert "Too many" not in log_in("guess", path=path).text
    assert "Too many" in log_in(PASSWORD, path="/admin/login/").text
    assert log_in(PASSWORD).status_code == 429
    assert log_in(PASSWORD, at="10.0.0.2").status_code == 302
    LoginAttempt.objects.update(at=timezone.now() - timedelta(minutes=16))
    assert log_in(PASSWORD, path=path).status_code == 302


def test_one_ipv6_network_is_one_source_and_unknown_names_count_alike(db):
    answers = [log_in("guess", "nobody", f"2001:db8::{n}").status_code for n in range(6)]
    assert answers == [200] * 5 + [429]


@pytest.mark.slow
@pytest.mark.parametrize("attack", ["from everywhere", "through the same proxy"])
def test_a_guesser_cannot_lock_out_a_known_browser(ann, attack):
    known = Client()
    log_in(PASSWORD, browser=known)
    known.post("/logout/")
    for n in range(20 if attack == "from everywhere" else 50):
        log_in("guess", *(("ann", f"10.1.0.{n}") if attack == "from everywhere" else (f"u{n}",)))
    assert log_in(PASSWORD).status_code == 429
    assert log_in(PASSWORD, browser=known).status_code == 302


def test_a_browser_is_known_only_for_its_own_account(ann):
    User.objects.create_user("bob", password=OTHER)
    bobs = Client()
    log_in(OTHER, "bob", browser=bobs)
    bobs.post("/logout/")
    for _ in range(5):
        log_in("guess")
    assert log_in(PASSWORD, browser=bobs).status_code == 429


def test_the_command_line_lets_a_locked_out_owner_back_in(command, owner):
    for _ in range(5):
        log_in("guess", "owner")
    assert "too short" in command("reset", "--password", input="a\na\n").stderr
    command("reset", "--password", input=f"{PASSWORD}\n{PASSWORD}\n")
    assert log_in(PASSWORD, "owner").status_code == 302
    link = command("reset", "--url", "http://testserver/").stdout.strip()
    assert Client().post(link, NEW, follow=True).context["user"] == owner
    assert "no account called bob" in command("reset", "bob").stderr


def test_the_command_line_invites(command):
    shop = project_named("shop")
    link = command("invite", "--project", "shop", "--role", "viewer").stdout.strip()
    Client().post(link, SIGN_UP)
    assert role_of(User.objects.get(username="ann"), shop) == "viewer"
    assert "ann" in command("list").stdout
    assert "1 to 30 days" in command("invite", "--days", "0").stderr


def test_deactivating_stops_a_session_a_token_and_a_login(page, ann):
    browser, bearer = browser_of(ann), {"Authorization": f"Bearer {create_token(ann, 't')[1]}"}

    def statuses():
        answers = browser.get("/"), Client().get("/mcp", headers=bearer), log_in(PASSWORD)
        return [answer.status_code for answer in answers]

    assert statuses() == [200, 405, 302]
    page.post(f"/people/{ann.pk}/deactivate/")
    assert statuses() == [302, 401, 200]


@pytest.mark.parametrize("action", ["deactivate", "demote"])
def test_the_owner_stays_an_active_administrator(owner, action):
    other = browser_of(User.objects.create_superuser("other"))
    assert "owns this installation" in other.post(f"/people/{owner.pk}/{action}/", follow=True).text
    owner.refresh_from_db()
    assert owner.is_active and owner.is_superuser


def test_the_last_owner_of_a_project_stays(page, owner, ann):
    shop = project_named("shop")
    members = f"/projects/{shop.pk}/members/"
    page.post(f"{members}add/", {"name": "ann", "role": "editor"})
    for path in ("remove/", "role/"):
        answer = page.post(
            f"{members}{owner.pk}/{path}", {"role": "viewer", "confirmed": "yes"}, follow=True
        )
        assert "last owner" in answer.text
    page.post(f"{members}{ann.pk}/role/", {"role": "owner"})
    page.post(f"{members}{owner.pk}/remove/", {"confirmed": "yes"})
    assert (role_of(owner, shop), role_of(ann, shop)) == (None, "owner")


def test_an_editor_can_leave_but_changes_nobody_else(owner, ann, outsider):
    shop, browser = project_named("shop"), browser_of(ann)
    shop.memberships.create(user=ann, role="editor")
    members = f"/projects/{shop.pk}/members/"
    for path in ("add/", f"{ann.pk}/role/", f"{owner.pk}/remove/"):
        answer = browser.post(
            members + path, {"name": "outsider", "role": "owner", "confirmed": "yes"}, follow=True
        )
        assert "Only an owner" in answer.text
    assert browser.post(f"{members}{ann.pk}/remove/", {"confirmed": "yes"}).url == "/projects/"
    assert [member.user for member in shop.memberships.all()] == [owner]


def test_the_pages_take_no_more_queries_for_more_people(page, owner, django_assert_num_queries):
    shop = project_named("shop")

    def grow(name):
        person = User.objects.create_user(name)
        shop.memberships.create(user=person, role="viewer")
        create_invite(owner, project=project_named(name, person))

    def load():
        for path in ("/people/", f"/projects/{shop.pk}/members/", "/projects/"):
            assert page.get(path).status_code == 200

    grow("ann")
    with CaptureQueriesContext(connection) as few:
        load()
    count = len(few)
    grow("bob")
    with django_assert_num_queries(count):
        load()


def test_no_permission_lets_staff_reach_accounts_files_or_others_projects(ann, owner):
    shop = project_named("shop")
    User.objects.filter(pk=ann.pk).update(is_staff=True)
    ann.user_permissions.set(Permission.objects.all())
    staff = browser_of(ann)
    for path in (f"auth/user/{owner.pk}/change", "auth/group", "conversations/watchedfolder/add"):
        assert staff.get(f"/admin/{path}/").status_code == 403
    staff.post(f"/admin/auth/user/{owner.pk}/password/", SIGN_UP | {"usable_password": "true"})
    assert not User.objects.get(pk=owner.pk).has_usable_password()
    assert staff.get(f"/admin/conversations/project/{shop.pk}/change/").status_code == 302


def test_the_admin_deletes_only_an_empty_project_and_names_nothing_in_one(page, ann, bring):
    used, empty = bring(claude_code(BUTTON), user=ann).conversation.project, project_named("empty")
    refused = page.post(f"/admin/conversations/project/{used.pk}/delete/", {"post": "yes"}).text
    assert "Merge it" in refused and "red button" not in refused
    page.post(f"/admin/conversations/project/{empty.pk}/delete/", {"post": "yes"})
    assert list(Project.objects.all()) == [used]
