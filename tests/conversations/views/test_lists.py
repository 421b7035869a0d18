import re

from django.core.files.uploadedfile import SimpleUploadedFile

from conversations.graveyard.quarantine import prune
from conversations.models import Conversation, Span
from tests.stories import BUTTON, EUREKA, EVERYTHING, claude_code, cursor


def titles(response):
    return re.findall(r'<div class="what">\s*<a href="[^"]+">([^<]+)', response.text)


def test_empty_pages_say_what_to_do(page):
    assert "Load the demo" in page.get("/").text
    assert "import conversations" in page.get("/review/").text
    assert "Quarantine a span" in page.get("/graveyard/").text


def test_the_demo_shows_both_kinds_of_span_and_loads_once(page):
    page.post("/demo/")
    assert page.post("/demo/", follow=True).status_code == 200
    assert Conversation.objects.count() == 3
    found = sorted(Span.objects.values_list("kind", "confidence", "first__position"))
    assert found == [
        ("eureka", "sure", 0),
        ("eureka", "sure", 22),
        ("flipflop", "sure", 0),
        ("flipflop", "sure", 4),
    ]


def test_an_upload_without_scripts_shows_a_result_for_each_file(page):
    files = [
        SimpleUploadedFile("a.md", cursor(BUTTON).encode()),
        SimpleUploadedFile("b.txt", b"milk"),
    ]
    text = page.post("/uploads/", {"files": files}, follow=True).text
    assert "Imported:" in text and "Not imported. It is text, but has no turns" in text


def test_the_list_filters(page, bring):
    bring(cursor(BUTTON), "a", project="front")
    project = bring(claude_code(EUREKA), "b").conversation.project
    export = [title for title in titles(page.get("/")) if "export" in title]
    assert (
        titles(page.get("/", {"q": "shop FRONT"}))
        == titles(page.get("/", {"client": "Cursor"}))
        == ["Shop front"]
    )
    assert (
        titles(page.get("/", {"project": project.pk}))
        == titles(page.get("/", {"show": "ready"}))
        == export
    )
    assert len(titles(page.get("/", {"project": "x"}))) == 2


def test_the_graveyard_searches_filters_and_restores(page, bring):
    button, _ = prune(bring(claude_code(EVERYTHING)).conversation)

    def entries(**query):
        return page.get("/graveyard/", query).text.count('class="card entry"')

    assert "<mark>blue</mark>" in page.get("/graveyard/", {"q": "blue"}).text
    assert [entries(), entries(kind="eureka"), entries(until="2020-01-01"), entries(since="?")] == [
        2,
        1,
        0,
        2,
    ]
    assert "#2e6bff" in page.get(button.get_absolute_url()).text
    page.post(f"/graveyard/{button.pk}/restore/")
    assert entries(q="blue") == 0
