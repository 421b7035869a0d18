"""The real figures of a stored chat, on its page and in commands."""

import pytest
import time_machine

from aim_site.cli.figures import stored_usage, usage_line
from conversations.graveyard.costs import contexts_of, costs_in
from conversations.graveyard.quarantine import quarantine
from tests.conversations.usage.logs import ClaudeLog
from tests.stories import OPENING, cursor


def long_log(clears=0, **options):
    log = ClaudeLog(**options)
    for n in range(16):
        log.turn(f"Step {n}", image=n == 0)
        if n == 9:
            log.context -= clears
            log.cached -= clears
    return log


@pytest.mark.parametrize("clears", [0, 30_000])
def test_a_cut_saves_its_real_size_less_what_the_client_has_cleared(bring, page, clears):
    log = long_log(clears)
    chat = bring(log.text).conversation
    (span,) = chat.spans.open()
    size = 2 * (4000 * len(span.blocks) + 1202)
    costs = costs_in([chat.pk])
    assert span.real_tokens == costs.size(span) == pytest.approx(size, rel=0.01)
    payback = costs.of(span)
    assert payback == costs.of_all([span], chat.tokens_to_win)
    assert payback.saves == pytest.approx(size - clears, abs=1000)
    # It lies more than 20 blocks back, so all but the tools and system prompt is written again.
    assert payback.uncached == log.context - payback.saves - 15_000

    assert ("has already cleared about" in page.get("/review/?kind=stale").text) is bool(clears)

    # A list's figures lack only the screenshot.
    assert chat.rough_to_win == pytest.approx(payback.saves - 2400, abs=50)

    quarantine(span)
    chat.refresh_from_db()
    assert contexts_of([chat])[chat] == log.context - payback.saves
    assert chat.rough_context == pytest.approx(log.context - payback.saves + 2400, abs=50)


def test_a_recorded_chat_shows_its_context_its_window_and_its_cost(bring, page):
    chat = bring(ClaudeLog().turn("Go").text).conversation
    text = page.get(chat.get_absolute_url()).text
    for shown in ("48,230<", "24% of 200k", "40.0k tokens are fixed", "at API prices", "$0.51"):
        assert shown in text
    assert 'class="fixed"' in text and "(estimate)" not in text
    line = usage_line(stored_usage([chat])[chat])
    assert "48,230 of 200,000 tokens" in line and "$0.51 at API prices" in line


def test_a_cut_is_weighed_against_the_cache_only_while_that_is_warm(bring, page):
    chat = bring(long_log().text).conversation
    for seconds, words in ((10, "repays the lost prompt cache"), (4000, "costs nothing now")):
        with time_machine.travel(chat.gauge.at + seconds):
            assert words in page.get(chat.get_absolute_url()).text


def test_an_unknown_model_shows_tokens_and_no_money(bring, page):
    chat = bring(ClaudeLog(model="our-own\0model").turn("Go").text).conversation
    text = page.get(chat.get_absolute_url()).text
    assert "2 requests took 88.4k tokens" in text and "API prices" not in text
    usage = stored_usage([chat])[chat]
    assert (usage["cost"], usage["window"], usage["unpriced_requests"]) == (None, None, 2)


def test_without_a_record_the_figures_are_called_estimates(bring, page):
    chat = bring(cursor(OPENING)).conversation
    assert "Context now (estimate)" in page.get(chat.get_absolute_url()).text
    assert "an estimate" in usage_line(stored_usage([chat])[chat])
