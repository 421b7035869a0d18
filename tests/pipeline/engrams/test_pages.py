import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext

from pipeline.engrams import cartridge_format, edit, share
from pipeline.engrams.cartridges import export_cartridge
from pipeline.engrams.content import Content
from pipeline.engrams.facts import keep_fact
from pipeline.engrams.models import Engram, Visit
from tests.stories import EVERYTHING, claude_code


def titles(client, **query):
    return [card.engram.title for card in client.get("/engrams/", query).context["cards"]]


def test_filters(page, write, editor, shop):
    write(title="Mine", tags=("csv",))
    write(title="Hers", user=editor, share="project")
    write(title="Her own", user=editor, tags=("covert",))
    assert titles(page) == titles(page, project=shop.pk) == ["Hers", "Mine"]
    assert titles(page, tag="csv") == titles(page, show="private") == ["Mine"]
    assert titles(page, author="edith") == titles(page, q="hers") == ["Hers"]
    assert titles(page, tag="covert") == []
    assert "covert" not in page.get("/engrams/").text
    assert page.get("/engrams/", {"tag": "\0", "q": "\0", "project": "x"}).status_code == 200


def test_private_facts_from_memory_come_last(page, write, owner, shop):
    write(title="A fix")
    keep_fact(owner, shop, None, "Use bun.", [])
    assert titles(page, show="all") == ["A fix", "Use bun."]


def test_what_is_new_stays_so_for_the_visit(page, write):
    write(title="Old")
    assert titles(page, show="new") == []
    Engram.objects.update(changed_at=F("changed_at") - timedelta(hours=2))
    Visit.objects.update(at=F("at") - timedelta(hours=1))
    write(title="Fresh")
    assert "1 new since your last visit" in page.get("/engrams/").text
    assert titles(page, show="new") == ["Fresh"]


def test_write_edit_and_go_back_to_an_earlier_version(page):
    fields = {"problem": "It hangs\r\nat exit", "solution": "Close the pool.", "tags": "DB, pools"}
    assert "required" in page.post("/engrams/new/", {"problem": "x"}).text
    address = page.post("/engrams/new/", fields).url
    first = Engram.objects.get()
    assert (first.content.problem, first.content.tags) == ("It hangs\nat exit", ("db", "pools"))
    changed = fields | {"solution": "Join it.", "after": first.version}
    page.post(f"{address}edit/", changed)
    assert "2 versions" in page.get(address).text
    assert "Close the pool." in page.get(f"{address}edit/", {"version": first.version}).text
    late = page.post(f"{address}edit/", changed | {"solution": "My long draft"}).text
    assert "while you were editing" in late and "My long draft" in late
    assert "## Solution\n\nJoin it." in page.get(f"{address}markdown/").text


def test_a_teammate_gets_neither_the_first_wording_nor_the_source(client, bring, owner, viewer):
    bring(claude_code(EVERYTHING).replace("nightly", "zora@corp.com"), project="shop")
    client.force_login(owner)
    client.get("/engrams/")
    engram = Engram.objects.get()
    address, first = engram.get_absolute_url(), engram.version
    assert "/conversations/" in client.get(address).text
    previewed = re.search(r'"previewed" value="(\w+)', client.get(f"{address}share/").text)[1]
    client.post(f"{address}share/", {"audience": "project", "previewed": previewed})

    viewer.memberships.update(role="editor")
    client.force_login(viewer)
    pages = ["/engrams/?q=export", "/search/?q=export", address, f"{address}markdown/"]
    for path in (*pages, f"{address}edit/?version={first}"):
        text = client.get(path).text
        assert "byte order mark" in text
        assert "zora" not in text and "/conversations/" not in text
    assert "zora" not in str(cartridge_format.read(client.get(f"{address}download/").content))
    assert titles(client, q="zora") == []

    share.retract(owner, engram)
    assert client.get(address).status_code == 404


def test_someone_outside_the_project_does_not_learn_its_name(client, write, outsider):
    engram = write(share="everyone")
    client.force_login(outsider)
    for path in ("/engrams/", "/search/?q=utf", engram.get_absolute_url()):
        text = client.get(path).text
        assert "utf" in text and "shop" not in text


@pytest.mark.parametrize("action", ["edit", "share", "retract", "mark", "delete"])
def test_a_viewer_only_reads(client, write, viewer, action):
    engram = write(share="project")
    client.force_login(viewer)
    assert client.post(f"/engrams/{engram.pk}/{action}/", {"solution": "x"}).status_code == 403


def test_near_duplicates_are_offered_and_merged_into_the_shared_one(page, write, owner):
    error = "KeyError: 'region'"
    shared = write("Read the file as utf-8-sig.", error=error, share="project")
    mine = write("Read the export as utf-8-sig, for its mark.", error=error, tags=("csv",))
    write("Add the column to the query.", error=error)
    shown = page.get(mine.get_absolute_url())
    assert [card.engram for card, _ in shown.context["alike"]] == [shared]
    address = f"/engrams/{shared.pk}/edit/?merge={mine.pk}"
    assert address in shown.text
    assert (
        "keeps the shared"
        in page.post(f"/engrams/{mine.pk}/edit/?merge={shared.pk}", {"solution": "x"}).text
    )
    draft = page.get(address).context["form"].initial
    page.post(address, draft)
    merged = Engram.objects.for_agents(owner).get(tags__name="csv")
    assert merged == shared and "the file" in merged.text and "for its mark" in merged.text


def test_download_a_selection_upload_it_and_approve(client, write, owner, outsider):
    ids = [write(text).pk for text in ("One", "Two", "Three")][:2]
    client.force_login(owner)
    data = client.post("/engrams/download/", {"engram": ids}).content
    client.force_login(outsider)
    assert client.post("/engrams/download/", {"engram": ids}).status_code == 302
    files = [SimpleUploadedFile("two.engram", data), SimpleUploadedFile("bad.engram", b"?")]
    shown = client.post("/engrams/upload/", {"files": files}, follow=True)
    assert "two.engram: 2 new" in shown.text and "bad.engram was not imported" in shown.text
    waiting = [card.engram.pk for card in shown.context["cards"]]
    client.post("/engrams/approve/", {"engram": waiting})
    assert {each.title for each in Engram.objects.for_agents(outsider)} == {"One", "Two"}


def test_its_text_stays_text(page, write):
    attack = '"><script>alert(1)</script></textarea>\r\n'
    lists = dict.fromkeys(("files", "tags", "dead_ends"), (attack,))
    engram = write(attack, title=attack, problem=attack, error=attack, check=attack, **lists)
    address = engram.get_absolute_url()
    for path in ("/engrams/", "/search/?q=alert", address, f"{address}share/", f"{address}edit/"):
        text = page.get(path).text
        assert "alert" in text and "<script>alert" not in text
    assert page.get(f"{address}download/").content == export_cartridge([engram])


def test_the_admin_sees_nothing_of_a_project_that_they_are_not_in(page, write, editor, shop):
    shop.memberships.exclude(user=editor).delete()
    shared = write("Rotate the ledger", user=editor, share="project", tags=("ledger",))
    write("Open to all", user=editor, share="everyone")
    base = "/admin/engrams/engram/"
    listing = page.get(base).text
    assert "Open to all" in listing and "ledger" not in listing
    assert page.get(f"{base}{shared.pk}/change/").status_code == 302


def test_the_admin_sees_what_was_shared_and_nothing_of_the_rest(page, write, editor, shop):
    shared = write("Ask zora@corp.com", user=editor, share="project", tags=("csv",))
    private = write("Unshared", user=editor, tags=("unshared",))
    base = "/admin/engrams/engram/"
    for path in (base, f"{base}?tag=csv&kind__exact=fix&q=ask", f"{base}{shared.pk}/change/"):
        text = page.get(path).text
        assert "Ask [e-mail]" in text and "unshared" not in text.lower() and "zora" not in text
    assert page.get(f"{base}{private.pk}/change/").status_code == 302
    for guess in ("revisions__body__icontains=zora", "revisions__version=a", "basis__gt=a"):
        assert page.get(f"{base}?{guess}").status_code == 400


@pytest.mark.slow
def test_query_counts_do_not_grow(page, write, owner, editor):
    def counts():
        for path in paths:
            with CaptureQueriesContext(connection) as queries:
                page.get(path)
            yield len(queries)

    engram = write(share="project")
    for _ in range(3):
        write(user=editor, share="project")
    edit.edit(owner, engram, Content(solution="Read it as utf-8-sig, 0"))
    paths = ["/engrams/", "/engrams/?q=utf", "/search/?q=utf", engram.get_absolute_url()]
    page.get("/engrams/")
    few = list(counts())
    for number in range(1, 8):
        write(user=editor, share="project", tags=(f"t{number}",))
        edit.edit(owner, engram, Content(solution=f"Read it as utf-8-sig, {number}"))
    assert list(counts()) == few


def test_an_excerpt_reads_as_prose_and_does_not_repeat_the_title(page, write):
    write("# Ports\n\n> See [the list](https://example.org/a).\n\n## Web\n80", title="Ports")
    (card,) = page.get("/engrams/").context["cards"]
    assert str(card.solution) == "See the list. Web 80"
