import pytest

from pipeline.engrams import edit, share
from pipeline.engrams.content import Content, EngramKind
from pipeline.engrams.incoming import take_in
from pipeline.engrams.models import Engram
from pipeline.engrams.store import record_of, whole_record_of


@pytest.fixture
def browser(client, owner):
    client.force_login(owner)
    return client


def test_it_opens_on_fixes_and_searches_everything(browser, write):
    write(title="A mark")
    write("Deploy on Fridays.", kind=EngramKind.FACT, share="project")
    first = browser.get("/engrams/").text
    assert "A mark" in first and "Fridays" not in first and "show=all" in first
    for query in ("show=all", "q=deploy"):
        assert "Fridays" in browser.get(f"/engrams/?{query}").text


def test_saving_twice_makes_one_engram_but_a_new_form_makes_another(browser):
    form = {"solution": "Restart it.", "csrfmiddlewaretoken": "one"}
    first, again = (browser.post("/engrams/new/", form).url for _ in range(2))
    assert first == again == Engram.objects.get().get_absolute_url()
    browser.post("/engrams/new/", form | {"csrfmiddlewaretoken": "two"})
    browser.post("/engrams/new/", form | {"solution": "Went back, and wrote more."})
    assert Engram.objects.count() == 3


def test_a_refused_form_keeps_what_was_typed(browser):
    page = browser.post("/engrams/new/", {"problem": "It hangs", "project": "atlas"}).text
    assert "It hangs" in page and 'value="atlas"' in page
    assert (
        'value="atlas"' in browser.post("/engrams/upload/", {"project": "atlas"}, follow=True).text
    )


def test_deleting_asks_first(browser, write):
    url = write().get_absolute_url()
    assert f'href="{url}delete/"' in browser.get(url).text
    assert "Delete this engram?" in browser.get(f"{url}delete/").text
    assert not Engram.objects.get().erased


def test_a_near_duplicate_is_still_named_once_it_is_outdated(browser, write, owner):
    one, other = write(title="One"), write(title="Twin")
    edit.mark_outdated(owner, other)
    page = browser.get(one.get_absolute_url()).text
    assert "Twin" in page and "Outdated" in page and "?merge=" not in page


def test_marking_outdated_settles_no_conflict_here_or_elsewhere(write, owner, editor, shop):
    ours = write(share="project")
    theirs = take_in(editor, shop, record_of(ours)).engram
    edit.edit(owner, ours, Content(solution="Ours"))
    edit.edit(editor, theirs, Content(solution="Theirs"))
    ours = take_in(owner, shop, record_of(theirs)).engram
    shown = ours.text
    edit.mark_outdated(owner, ours)
    for each in (ours, take_in(editor, shop, record_of(ours)).engram):
        texts = {version.content.solution for version in record_of(each).versions}
        assert (each.outdated, each.text, texts) == (True, shown, {"Ours", "Theirs"})
        assert each.has_conflict


def test_a_copy_that_its_author_retracted_can_be_deleted(client, write, owner, editor, shop):
    ours = write(share="project")
    copy = edit.create(editor, shop, whole_record_of(ours).versions[0].content, "imported")
    Engram.objects.filter(pk=copy.pk).update(uid=ours.uid)
    take_in(editor, shop, record_of(ours), lender="https://team.example")
    share.retract(owner, ours)
    take_in(editor, shop, record_of(ours), lender="https://team.example")
    copy.refresh_from_db()
    assert copy.lender and not copy.is_shared and not copy.erased
    client.force_login(editor)
    client.post(f"{copy.get_absolute_url()}delete/")
    assert Engram.objects.get(pk=copy.pk).erased
