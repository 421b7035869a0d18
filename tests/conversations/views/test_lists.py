import re

from django.core.files.uploadedfile import SimpleUploadedFile

from conversations.graveyard.quarantine import prune
from conversations.models import Conversation, Span, UsageSum
from tests.stories import BUTTON, EUREKA, EVERYTHING, claude_code, cursor, story


def titles(response):
    return re.findall(r'<div class="what">\s*<a href="[^"]+">([^<]+)', response.text)


def test_empty_pages_say_what_to_do(page):
    assert "Load the demo" in page.get("/").text
    assert "import conversations" in page.get("/review/").text
    assert "Quarantine a span" in page.get("/graveyard/").text


def test_the_demo_shows_both_kinds_of_span_and_loads_once(page):
    page.post("/demo/")
    assert page.post("/demo/", follow=True).status_code == 200
    assert Conversation.objects.count() == 11
    in_files = Span.objects.filter(conversation__in=Conversation.objects.order_by("id")[:3])
    found = sorted(in_files.values_list("kind", "confidence", "first__position"))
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


def test_the_result_of_an_upload_waits_until_a_page_has_shown_it(page):
    file = SimpleUploadedFile("a.md", cursor(BUTTON).encode())
    page.post("/uploads/", {"files": file}, headers={"HX-Request": "true"})
    page.get("/")
    (id,) = re.findall(r'Imported:.*name="upload" value="([^"]+)"', page.get("/").text, re.S)
    page.post("/uploads/seen/", {"upload": [id, "nonsense"]})
    assert "Imported:" not in page.get("/").text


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


def spend(conversation, model, output):
    counts = dict.fromkeys(["input", "cache_read", "cache_write", "cache_write_hour", "tier"], 0)
    flags = {"is_fast": False, "is_echo": False, "requests": 1, "at": 1_780_000_000}
    UsageSum.objects.create(
        conversation=conversation, model=model, output=output, **counts, **flags
    )


def test_the_list_sorts_and_counts_a_subagent_with_its_parent(page, bring):
    steps = {"a": BUTTON, "b": story("One"), "c": story("Two", "Three"), "sub": story("Four")}
    a, b, c, sub = (bring(claude_code(s, session=n), n).conversation for n, s in steps.items())
    UsageSum.objects.all().delete()
    Conversation.objects.filter(pk=sub.pk).update(parent=b)
    spend(a, "claude-opus-4-5", 100_000)
    spend(b, "claude-opus-4-5", 60_000)
    spend(sub, "claude-opus-4-5", 60_000)
    spend(c, "no-such-model", 900_000)

    def order(sort):
        return [row.conversation for row in page.get("/", {"sort": sort}).context["rows"]]

    assert (order("cost"), order("tokens"), order("prompts")) == ([b, a, c], [c, b, a], [a, c, b])
    assert "$3.00" in page.get("/").text
    assert order("oldest") == order("")[::-1] == order("nonsense")[::-1]
    assert order("win")[0] == order("context")[0] == a
    prune(a)
    assert order("cut")[0] == a


def test_filters_offer_only_the_clients_that_the_person_has(page, bring):
    bring(cursor(BUTTON))
    for address in ("/", "/search/"):
        offered = page.get(address).context["form"].fields["client"].choices
        assert [client for client, _ in offered] == ["", "Cursor"]
    assert titles(page.get("/", {"client": "Claude Code"})) == []


def test_ticked_conversations_are_moved_and_deleted(page, bring):
    a, b, kept = (bring(claude_code(story(n), session=n), n).conversation for n in "abc")
    ticked = {"conversation": [a.pk, b.pk]}
    refused = page.post("/?sort=cost", ticked | {"action": "move", "name": "x" * 101}).text
    assert "1 to 100 characters" in refused and "x" * 101 in refused
    assert len(re.findall(r"hx-preserve\s+checked", refused)) == 2

    assert page.post("/?sort=cost", ticked | {"action": "move", "name": "new"}).url == "/?sort=cost"
    assert {*Conversation.objects.filter(project__name="new")} == {a, b}
    assert "The judge is off" in page.post("/", ticked | {"action": "judge"}).text

    assert "Delete 2 conversations for good?" in page.post("/", ticked | {"action": "delete"}).text
    assert Conversation.objects.count() == 3
    for _ in range(2):
        assert page.post("/", ticked | {"action": "delete", "confirmed": "yes"}).url == "/"
    assert [*Conversation.objects.all()] == [kept]
