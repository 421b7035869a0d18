import html
import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from conversations.display.window import MOST_MESSAGES
from conversations.graveyard.quarantine import prune, quarantine_range
from conversations.storage.messages import live_rows
from tests.stored import exported, span_of
from tests.stories import EVERYTHING, Exchange, claude_code, edit, openai, shell, story

HTMX = {"HX-Request": "true"}


@pytest.fixture
def conversation(bring):
    return bring(claude_code(EVERYTHING)).conversation


@pytest.fixture
def long(bring):
    return bring(
        json.dumps(openai(story(*(f"Step {n}." for n in range(300))))), "long"
    ).conversation


def transcript(response):
    return response.text.partition('id="transcript"')[2].partition("<aside")[0]


def scrolled(page, text):
    """The steps that show once every placeholder in the text has loaded."""

    def fetch(match):
        return scrolled_text(page.get(html.unescape(match[1]), headers=HTMX).text)

    def scrolled_text(text):
        return re.sub(r'<div class="more" hx-get="([^"]+)"', fetch, text)

    return [int(number) for number in re.findall(r'"plain">Step (\d+)\.', scrolled_text(text))]


def test_spans_are_bands_with_their_buttons(page, conversation):
    text = transcript(page.get(conversation.get_absolute_url()))
    assert "“Nevermind” withdraws the edits to page.html" in text
    counts = [text.count(f"{label}</") for label in ("Quarantine", "Accept", "Adjust", "Dismiss")]
    assert counts == [2, 1, 2, 2]


def test_a_plain_post_quarantines_and_restores(page, conversation):
    span = span_of(conversation, "flipflop")
    text = transcript(page.post(f"/spans/{span.pk}/quarantine/", follow=True))
    assert "previous 6 turns" in text and "#2e6bff" not in text
    assert "#2e6bff" in transcript(page.post(f"/spans/{span.pk}/restore/", follow=True))


def test_htmx_gets_the_new_totals_and_which_positions_changed(page, conversation):
    span = span_of(conversation, "flipflop")
    response = page.post(f"/spans/{span.pk}/quarantine/", headers=HTMX)
    assert json.loads(response["HX-Trigger"]) == {"transcript-changed": {"first": 3, "last": 20}}
    conversation.refresh_from_db()
    assert f'id="tokens-now">{conversation.active_tokens}<' in response.text


def test_a_get_changes_nothing(page, conversation):
    assert page.get(f"/spans/{span_of(conversation, 'flipflop').pk}/quarantine/").status_code == 405


def test_next_cannot_lead_off_the_site(page, conversation):
    span = span_of(conversation, "flipflop")
    response = page.post(f"/spans/{span.pk}/dismiss/", {"next": "//other.example/"})
    assert response.url == span.get_absolute_url()


def test_a_refusal_is_shown_as_a_sentence(page, conversation):
    span = span_of(conversation, "flipflop")
    assert (
        "Only a Eureka can be accepted."
        in page.post(f"/spans/{span.pk}/accept/", headers=HTMX).text
    )


def test_ticked_messages_cut_the_range_between_them(page, long):
    rows = live_rows(long)
    page.post(f"/conversations/{long.pk}/cut/", {"message": [rows[5].pk, rows[2].pk]})
    assert scrolled(page, page.get(long.get_absolute_url()).text)[:2] == [0, 3]


def test_adjust_works_without_scripts(page, conversation):
    span = span_of(conversation, "flipflop")
    form = page.get(f"/spans/{span.pk}/adjust/").text
    assert '<option value="3" selected>Add a red button' in form
    assert (
        "adjusted"
        in page.post(f"/spans/{span.pk}/adjust/", {"first": 9, "last": 15}, follow=True).text
    )


def test_the_agents_view_holds_what_the_export_holds(page, conversation):
    prune(conversation)
    text = transcript(page.get(conversation.get_absolute_url(), {"view": "agent"}))
    shown = re.findall(r'<(?:div class="plain"|p class="note")>(.*?)</', text, re.S)
    assert list(map(html.unescape, shown)) == [
        m["content"] for m in json.loads(exported(conversation, "messages"))
    ]


def test_html_in_any_part_of_a_transcript_is_text(page, bring):
    evil = "<img src=x onerror=alert(1)>"
    steps = [Exchange(f"Add {evil}", evil, [shell(evil, evil)]), Exchange("nevermind", "Removed.")]
    conversation = bring(claude_code(steps, cwd=f"/{evil}"), "x").conversation
    pages = [page.get(url).text for url in ("/", "/review/", conversation.get_absolute_url())]
    (cut,) = prune(conversation)
    pages += [page.get(url).text for url in ("/graveyard/?q=img", cut.get_absolute_url())]
    assert all("&lt;" in text and "<img" not in text for text in pages)


def test_a_long_conversation_loads_as_you_scroll(page, long):
    text = page.get(long.get_absolute_url()).text
    assert text.count('<div class="row ') == MOST_MESSAGES
    assert scrolled(page, text) == list(range(300))


def test_a_jump_loads_in_both_directions(page, long):
    text = page.get(live_rows(long)[400].get_absolute_url()).text
    assert '"plain">Step 200.' in text and '"plain">Step 100.' not in text
    assert scrolled(page, text) == list(range(300))


def test_a_long_cut_folds_into_the_first_window(page, long):
    quarantine_range(long, 2, 595)
    assert re.findall(r'"plain">Step (\d+)', page.get(long.get_absolute_url()).text) == [
        "0",
        "298",
        "299",
    ]


def test_long_output_is_fetched_on_demand(page, bring):
    output = "line\n" * 2000
    conversation = bring(
        claude_code([Exchange("Run", "Ran.", [shell("make", output)])])
    ).conversation
    text = page.get(conversation.get_absolute_url()).text
    assert output not in text
    assert page.get(re.search(r'href="(/messages/[^"]+)"', text)[1]).text == output


def test_queries_do_not_grow_with_the_conversation(page, bring):
    def queries(repeats):
        content = claude_code(EVERYTHING * repeats, session=f"s{repeats}")
        conversation = bring(content, f"c{repeats}").conversation
        prune(conversation)
        counts = []
        for url in ("/", "/graveyard/", conversation.get_absolute_url()):
            with CaptureQueriesContext(connection) as seen:
                page.get(url)
            counts.append(len(seen))
        return counts

    assert queries(3) == queries(5)


@pytest.mark.parametrize("query", ["at=x", "at=99999999999999999999", "start=-1", "start=900000"])
def test_a_mistyped_address_still_opens(page, conversation, query):
    assert page.get(f"{conversation.get_absolute_url()}?{query}").status_code == 200


def test_a_download_is_named_safely(page, bring):
    content = claude_code(story('Fix "a"\r\nSet-Cookie: b/../c'))
    response = page.get(
        f"/conversations/{bring(content, 'x.jsonl').conversation.pk}/download/original/"
    )
    assert (
        response["Content-Disposition"]
        == 'attachment; filename="fix-a-set-cookie-bc-original.jsonl"'
    )
    assert response.content == content.encode()


def test_a_refused_move_keeps_the_name(page, conversation):
    text = page.post(f"/conversations/{conversation.pk}/move/", {"name": "x" * 101}).text
    assert "1 to 100 characters" in text and f'value="{"x" * 101}"' in text


def test_a_refused_adjustment_keeps_what_was_typed_without_scripts(page, conversation):
    span = span_of(conversation, "eureka")
    typed = {"first": span.first.position, "last": span.last.position, "topic": "the export"}
    text = page.post(f"/spans/{span.pk}/adjust/", typed | {"error": "never said"}).text
    assert "toast error" in text and 'value="the export"' in text and 'value="never said"' in text


def outline(page, text):
    """The address, number and opening words of each prompt, once every part has loaded."""
    found = []
    for address in re.findall(r'hx-get="([^"]+/prompts/[^"]+)"\s+hx-trigger="intersect', text):
        part = page.get(html.unescape(address)).text
        found += re.findall(r'href="([^"]+)".*?"muted">(\d+)</span>\s*<\w+>([^<]+)', part, re.S)
        found += outline(page, part)
    return found


def test_the_outline_leads_to_every_prompt_or_to_the_cut_that_hides_it(page, long, bring):
    cut = quarantine_range(long, 2, 3)
    lines = outline(page, page.get(long.get_absolute_url()).text)
    assert [line[1:] for line in lines] == [(str(n), f"Step {n}.") for n in range(300)]
    assert lines[1][0] == cut.span.get_absolute_url()
    assert '"plain">Step 250.' in page.get(lines[250][0]).text
    # The last part has no end, so it is divided when the chat has grown.
    grown = page.get(f"/conversations/{long.pk}/prompts/?start=400").text
    assert outline(page, grown) == lines[250:]
    short = bring(claude_code(story("One", "Two"))).conversation
    assert 'id="prompts"' not in page.get(short.get_absolute_url()).text


def test_paths_are_relative_to_the_folder(page, bring):
    steps = [Exchange("Rename it", "Done.", [edit("/srv/shop/src/cart.py", "a", "b")])]
    chat = bring(claude_code(steps)).conversation
    assert '"line">src/cart.py<' in page.get(chat.get_absolute_url()).text
