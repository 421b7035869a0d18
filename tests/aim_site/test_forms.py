"""What holds for forms on every page: they ask first, keep what was typed, and act once."""

import re
from datetime import UTC, datetime

import pytest

from aim_site.accounts import invites
from aim_site.accounts.models import ApiToken, Invite, Reset
from conversations.errors import Refusal
from conversations.graveyard.quarantine import prune
from conversations.models import Cut, Project, WatchedFolder
from conversations.projects.members import Role, join
from conversations.projects.projects import merge_projects, project_named
from pipeline.exchange.models import Remote
from tests.stories import BUTTON, claude_code


def secret_in(response):
    return re.search(r'<input id="(?:link|secret)" value="([^"]+)"', response.text)[1]


@pytest.mark.parametrize(
    ("address", "model"),
    [("/invites/", Invite), ("/tokens/", ApiToken), ("/people/{}/reset/", Reset)],
)
def test_a_form_sent_twice_shows_the_same_secret_and_makes_one(page, outsider, address, model):
    address = address.format(outsider.pk)
    form = {"name": "laptop", "role": "editor", "days": 7, "csrfmiddlewaretoken": "first"}
    secret = secret_in(page.post(address, form))
    assert secret_in(page.post(address, form)) == secret
    model.objects.get().delete()
    assert secret not in page.post(address, form, follow=True).text
    assert not model.objects.exists()
    assert secret_in(page.post(address, form | {"csrfmiddlewaretoken": "anew"})) != secret


def test_a_refused_form_keeps_what_was_typed(page, owner):
    project = project_named("shop", owner)
    for address, field in [
        (f"/projects/{project.pk}/members/add/", "name"),
        ("/projects/merge/", "name"),
        ("/folders/watch/", "path"),
    ]:
        assert 'value="no such thing"' in page.post(address, {field: "no such thing"}).text


def test_a_rename_asks_first_only_if_it_merges(page, owner):
    shop, _ = project_named("shop", owner), project_named("blog", owner)
    assert (
        "Renamed"
        in page.post("/projects/merge/", {"project": shop.pk, "name": "store"}, follow=True).text
    )
    form = {"project": shop.pk, "name": "blog"}
    assert "Merge blog and store into" in page.post("/projects/merge/", form).text
    assert Project.objects.count() == 2
    page.post("/projects/merge/", form | {"confirmed": "yes"})
    assert Project.objects.get().name == "blog"


def test_removing_a_member_asks_first(page, owner, outsider):
    shop = project_named("shop", owner)
    join(outsider, shop, Role.EDITOR)
    text = page.post(f"/projects/{shop.pk}/members/{outsider.pk}/remove/").text
    assert "Remove outsider from shop?" in text and shop.memberships.count() == 2


def test_an_invite_follows_a_merge_by_someone_who_may_admit_members(owner, outsider):
    theirs, ours = project_named("theirs", outsider), project_named("ours", owner)
    join(outsider, ours, Role.EDITOR)
    invite, _ = invites.create_invite(owner, project=theirs, role=Role.OWNER)
    with pytest.raises(Refusal, match="invite is still open"):
        merge_projects(outsider, [theirs], "ours")
    merge_projects(owner, [theirs], "ours")
    assert invites.open_invites().get(pk=invite.pk).project == ours


def test_adding_a_remote_again_keeps_its_schedule(page, tmp_path):
    for every in (60, 0):
        page.post("/remotes/", {"url": str(tmp_path / "engrams.git"), "every": every})
    assert Remote.objects.get().every == 60


def test_a_folder_is_watched_despite_a_space_after_its_path(page, tmp_path):
    for name in ("chats", "odd "):
        (tmp_path / name).mkdir()
    for typed in ("chats ", "odd "):
        page.post("/folders/watch/", {"path": f"{tmp_path}/{typed}"})
    assert {each.folder.name for each in WatchedFolder.objects.all()} == {"chats", "odd "}


@pytest.mark.parametrize(
    ("zone", "day"), [("America/Denver", "2026-03-01"), ("../no/zone", "2026-03-02")]
)
def test_date_filters_count_days_in_the_browsers_zone(page, bring, zone, day):
    prune(bring(claude_code(BUTTON)).conversation)
    Cut.objects.update(quarantined_at=datetime(2026, 3, 2, 3, tzinfo=UTC))
    page.cookies["aim_zone"] = zone
    assert 'class="card entry"' in page.get("/graveyard/", {"since": day, "until": day}).text
