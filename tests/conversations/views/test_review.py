import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from conversations.graveyard.quarantine import quarantine, quarantine_range, restore
from conversations.models import Conversation, Cut, Span
from conversations.views import review
from tests.stories import BUTTON, EUREKA, EVERYTHING, claude_code, story, survey

HTMX = {"HX-Request": "true"}


def cards(page, **query):
    ids = re.findall(r'data-span="(\d+)"', page.get("/review/", query).text)
    return [Span.objects.get(pk=id) for id in ids]


def decide(page, action, *spans, query="", **data):
    data |= {"action": action, "span": [span.pk for span in spans]}
    return page.post(f"/review/decide/{query}", data, headers=HTMX)


@pytest.fixture
def chat(bring):
    def chat(steps, name, days_ago=0, project=""):
        opening = story(f"This is about {name}")
        made = bring(claude_code(opening + steps, session=name), name, project=project).conversation
        quiet_since = timezone.now() - timedelta(days_ago)
        Conversation.objects.filter(pk=made.pk).update(active_at=quiet_since)
        return made

    return chat


def test_going_chats_come_first_then_lessons_and_old_output_last(page, chat):
    old = chat(EVERYTHING + survey(20), "old", days_ago=40)
    going = chat(BUTTON, "going")
    shown = [(span.conversation, span.kind) for span in cards(page)]
    assert shown[:3] == [(going, "flipflop"), (old, "eureka"), (old, "flipflop")]
    assert (old, "stale") in shown[3:]


def test_a_card_quotes_the_chat_around_its_span(page, chat):
    chat(BUTTON + story("Now the footer"), "a")
    text = page.get("/review/").text
    places = [text.index(f">{step.prompt}</dd>") for step in BUTTON + story("Now the footer")]
    assert places == sorted(places)


def test_filters_by_kind_project_and_age(page, chat):
    old = chat(EUREKA, "old", days_ago=40, project="shop")
    new = chat(BUTTON, "new", days_ago=3, project="blog")
    for query, wanted in [
        ({"kind": "eureka"}, old),
        ({"project": new.project_id}, new),
        ({"age": 7}, new),
        ({"age": -30}, old),
    ]:
        assert [span.conversation for span in cards(page, **query)] == [wanted]
    assert "No suggestion matches" in page.get("/review/", {"age": 1}).text


def test_next_skips_nothing_after_a_page_was_decided(page, chat, monkeypatch):
    monkeypatch.setattr(review, "PAGE_SIZE", 2)
    for name in "abc":
        chat(BUTTON, name)
    first = cards(page)
    after = re.search(r'after=(\d+)">Next', page.get("/review/").text)[1]
    assert "All 1 open suggestion\n" in decide(page, "dismiss", *first).text
    assert cards(page, after=after) == [Span.objects.get(state="suggested")]


def test_a_bulk_decision_takes_what_matched_and_is_undone_as_one(page, chat):
    chat(EVERYTHING, "a")
    newest = Span.objects.latest("pk").pk
    chat(BUTTON, "arrived since")
    response = decide(page, "quarantine", query="?kind=flipflop", every=newest)
    cut = Cut.objects.get()
    assert json.loads(response["HX-Trigger"])["decided"]["spans"] == [cut.span_id]
    assert (cut.span.kind, cut.span_id <= newest) == ("flipflop", True)
    decide(page, "accept", *cards(page))
    accepted = Span.objects.get(accepted_at__isnull=False)
    decide(page, "undo", cut.span, accepted)
    assert len(cards(page)) == 3


def test_a_span_is_not_offered_while_another_cut_hides_it(page, chat):
    made = chat(BUTTON, "a")
    around = quarantine_range(made, 0, made.message_count - 1)
    assert cards(page) == []
    restore(around)
    assert [span.kind for span in cards(page)] == ["flipflop"]


def test_restoring_an_entry_inside_another_names_that_one_and_offers_it(page, chat):
    made = chat(BUTTON, "a")
    inner = quarantine(made.spans.get())
    outer = quarantine_range(made, 0, made.message_count - 1)
    text = page.post(f"/graveyard/{inner.pk}/restore/", headers=HTMX).text
    assert f"Nothing returns yet: entry {outer.pk} " in text and "where it was" not in text
    offered = re.search(r'action="(/graveyard/\d+/restore/)"', text)[1]
    assert "Restored to where it was" in page.post(offered, follow=True).text
    assert not Cut.objects.filter(restored_at=None).exists()


def test_a_cut_that_adds_tokens_says_so(page, chat):
    made = chat(story("Hi"), "a")
    last = made.messages.latest("position")
    text = page.post(f"/conversations/{made.pk}/cut/", {"message": last.pk}, headers=HTMX).text
    made.refresh_from_db()
    assert f"This adds about {made.active_tokens - made.tokens} tokens" in text


def test_an_open_adjust_form_saves_its_ends_before_it_quarantines(page, chat):
    made = chat(BUTTON, "a")
    span = made.spans.get()
    form = {"first": 0, "last": span.anchor.position, "quarantine": ""}
    page.post(f"/spans/{span.pk}/adjust/", form)
    assert made.messages.get(position=1).pk in Cut.objects.get().message_ids
