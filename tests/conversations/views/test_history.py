"""The pages for watched folders, projects and search."""

from pathlib import Path

import pytest
from django.contrib.auth.models import Permission

from conversations.graveyard.quarantine import prune
from conversations.models import Conversation, Project, WatchedFolder
from tests.stories import BUTTON, EVERYTHING, claude_code, story

ADMIN_ADD = "/admin/conversations/watchedfolder/add/"


@pytest.fixture
def clients_folder():
    folder = Path.home() / ".claude/projects"
    folder.mkdir(parents=True)
    (folder / "a.jsonl").write_text(claude_code(BUTTON))
    return folder


def test_the_first_run_offers_the_folders_that_exist_and_reads_none(page, clients_folder):
    text = page.get("/").text
    assert "Watch Claude Code" in text and "Watch Codex" not in text
    assert not Conversation.objects.exists() and not WatchedFolder.objects.exists()
    text = page.post("/folders/watch/", {"path": clients_folder, "next": "/"}, follow=True).text
    assert "Watch Claude Code" not in text
    assert WatchedFolder.objects.get().folder == clients_folder


@pytest.mark.parametrize("is_administrator", [False, True])
def test_only_the_owner_sees_or_adds_folders(client, outsider, clients_folder, is_administrator):
    outsider.is_staff, outsider.is_superuser = True, is_administrator
    outsider.save()
    outsider.user_permissions.add(Permission.objects.get(codename="add_watchedfolder"))
    client.force_login(outsider)
    first_run = client.get("/").text
    assert str(clients_folder) not in first_run and "/folders/" not in first_run
    for address in ("/folders/watch/", ADMIN_ADD):
        assert (
            client.post(address, {"path": clients_folder, "owner": outsider.pk}).status_code == 403
        )


def test_the_admin_adds_and_removes_a_folder(page, owner, clients_folder):
    assert "is not a folder" in page.post(ADMIN_ADD, {"path": "/no/such", "owner": owner.pk}).text
    page.post(ADMIN_ADD, {"path": "~/.claude/projects", "owner": owner.pk})
    watched = WatchedFolder.objects.get(path=clients_folder)
    watched.files.create(name="a", size=1, modified_ns=1)
    page.post(f"/admin/conversations/watchedfolder/{watched.pk}/delete/", {"post": "yes"})
    assert not WatchedFolder.objects.exists()


def test_projects_are_merged_in_one_step(page, bring):
    for name in "abc":
        bring(claude_code(BUTTON, session=name, cwd=f"/{name}/cli"), name)
    assert "/b/cli" in page.get("/projects/").text
    page.post(
        "/projects/merge/",
        {"project": [p.pk for p in Project.objects.all()], "name": "Team", "confirmed": "yes"},
    )
    assert [(p.name, p.conversations.count()) for p in Project.objects.all()] == [("Team", 3)]


def test_search_highlights_and_links_to_the_message(page, bring):
    conversation = bring(claude_code(EVERYTHING + story("<b>changelog</b>"))).conversation
    prune(conversation)
    text = page.get("/search/", {"q": "changelog"}).text
    assert "&lt;b&gt;<mark>changelog</mark>" in text
    assert f'href="/conversations/{conversation.pk}/?at=' in text
    assert "In the graveyard" in page.get("/search/", {"q": "blue"}).text
    assert "Nothing matches" in page.get("/search/", {"q": "blue", "client": "Cursor"}).text


def test_an_open_page_is_told_only_what_changed(page, bring):
    conversation = bring(claude_code(story("One"))).conversation
    poll = page.get(conversation.get_absolute_url()).text.partition('class="totals" hx-get="')[2]
    address = poll.partition('"')[0].replace("&amp;", "&")
    assert page.get(address).status_code == 204
    bring(claude_code(story("One", "Two")))
    assert '"first": 3' in page.get(address)["HX-Trigger"]
