"""The Overview's figures, against sums that can be made by hand."""

import json
from datetime import date

import pytest
from click.testing import CliRunner
from django.utils import timezone
from pytest import approx

from aim_site.cli import main
from conversations.graveyard.quarantine import quarantine_range
from conversations.graveyard.review import dismiss
from conversations.handoff.resume import content_of_copy, offer_copy
from conversations.models import Conversation, Project
from conversations.storage.messages import live_rows
from conversations.upkeep.books import offer_for
from conversations.upkeep.delete import delete_conversation
from conversations.upkeep.tallies import behind, catch_up
from pipeline.overview.amounts import Amount
from pipeline.overview.report import Report
from pipeline.overview.scope import Scope
from tests.conversations.usage.logs import FIXED, ClaudeLog
from tests.stories import BUTTON, CLOSING, cursor

# Dollars for a token of Opus 4.5, with the cache of an hour that `ClaudeLog` uses.
READ, WRITE, OUTPUT = 0.5e-6, 10e-6, 25e-6
# The real tokens of a turn's result, and of all of a turn.
RESULT, TURN = 8000, 8230


def log_of(turns, **options):
    log = ClaudeLog(**options)
    for number in range(turns):
        log.turn(f"Job {number}")
    return log


@pytest.fixture
def report(owner):
    def report(**scope):
        catch_up(Conversation.objects.all())
        return Report(Scope(owner, **scope))

    return report


def mark(conversation, kind, turn):
    """Store a span over one turn's call and result."""
    call, result = live_rows(conversation)[5 * turn + 2 : 5 * turn + 4]
    blocks = [[row.pk, 0, row.tokens] for row in (call, result)]
    return conversation.spans.create(
        kind=kind, found_by="person", first=call, last=result, blocks=blocks
    )


def go_on_in_a_copy(conversation, log, turns, cached, output=10):
    """Return the text of a pruned copy with more turns. Its first request finds `cached` tokens."""
    copy = offer_copy(conversation)
    written = content_of_copy(copy).decode()
    last = [row for row in map(json.loads, written.splitlines()) if "message" in row][-1]
    known = len(log.rows)
    log.session, log.cached = copy.session, cached
    log.context -= 2 * (conversation.tokens - conversation.active_tokens) + 200 * (known // 5)
    for number in range(turns):
        log.turn(f"More {number}", output)
    log.rows[known]["parentUuid"] = last["uuid"]
    return written + "".join(json.dumps(row) + "\n" for row in log.rows[known:])


def test_output_is_waste_on_each_request_after_it_went_stale(bring, report):
    bring(log_of(12).text)
    # The first result is stale in the last three requests, and the second in the last one.
    stale = report().waste["stale"]
    assert stale.tokens == approx(4 * RESULT, rel=0.01)
    assert stale.cost == approx(4 * RESULT * READ, rel=0.01)


def test_a_block_in_two_spans_counts_once_and_a_dismissed_span_not_at_all(bring, report):
    conversation = bring(log_of(12).text).conversation
    flipflop, eureka = mark(conversation, "flipflop", 0), mark(conversation, "eureka", 0)
    found = report()
    # It is written to the cache by one request, and read by the 22 after that.
    assert found.waste["flipflop"].tokens == approx(23 * RESULT, rel=0.01)
    assert found.waste["flipflop"].cost == approx(RESULT * (WRITE + 22 * READ), rel=0.02)
    assert not found.waste["eureka"]
    assert found.waste["stale"].tokens == approx(RESULT, rel=0.01)
    assert list(found.dead_ends(5)) == [flipflop]
    dismiss(flipflop)
    assert report().dead_ends(5) == {eureka: found.waste["flipflop"]}


def test_a_fork_adds_only_its_own_requests_and_inherits_the_rest(bring, report):
    original = bring(log_of(12).turn("Left").text, "a.jsonl").conversation
    alone = report().wasted.tokens
    log = log_of(12)
    log.session = "s2"
    assert bring(log.turn("Right").text, "b.jsonl").conversation.forked_from == original
    both = report()
    assert both.spending.requests == 28
    assert both.wasted.tokens - alone == approx(5 * RESULT, rel=0.01)
    delete_conversation(original)
    assert report().wasted.tokens == alone


def test_a_cut_that_the_client_never_took_up_saves_nothing(bring, report):
    log = log_of(3)
    quarantine_range(bring(log.text).conversation, 0, 4)
    bring(log.turn("More").text)
    assert report().saved == Amount()


@pytest.mark.parametrize(("turns", "is_loss"), [(1, True), (30, False)])
def test_a_cut_saves_on_the_requests_without_it_less_the_lost_cache(bring, report, turns, is_loss):
    log = log_of(3)
    conversation = bring(log.text).conversation
    flipflop = mark(conversation, "flipflop", 0)
    carried = report().waste["flipflop"]
    quarantine_range(conversation, 0, 4)
    uncut = log.context
    text = go_on_in_a_copy(conversation, log, turns, cached=FIXED)
    assert bring(text, "copy.jsonl").conversation == conversation
    found = report()
    # The turn and the later thinking are gone, and the marker has come.
    gone = TURN + 400 - 2 * (len(conversation.cuts.get().marker) // 4)
    lost = (uncut - gone - FIXED) * (WRITE - READ)
    assert found.saved.tokens == approx(2 * turns * gone, rel=0.03)
    assert found.saved.cost == approx(2 * turns * gone * READ - lost, rel=0.1)
    assert found.saved.is_loss is is_loss
    assert found.dead_ends(5)[flipflop].tokens == approx(carried.tokens, rel=0.01)


def test_a_cut_saves_nothing_once_the_uncut_chat_would_have_been_compacted(bring, report):
    log = log_of(14)
    conversation = bring(log.text).conversation
    quarantine_range(conversation, 0, 64)
    bring(go_on_in_a_copy(conversation, log, 10, cached=FIXED, output=4000), "copy.jsonl")
    # Uncut, the second request after the switch would have filled over 80% of the window.
    assert report().saved.tokens == approx(13 * TURN, rel=0.05)


def test_a_cut_file_that_the_agent_reads_again_is_a_loss(bring, report):
    log = ClaudeLog(reads=True).turn("Look").turn("Other", output=10)
    conversation = bring(log.text).conversation
    quarantine_range(conversation, 0, 4)
    bring(go_on_in_a_copy(conversation, log, 1, cached=FIXED, output=4000), "copy.jsonl")
    # One request lacked the file. It was spent on fetching it, and the next one paid to cache it.
    found = report().saved
    assert found.tokens == approx(RESULT - FIXED, abs=1000)
    assert found.cost == approx(-RESULT * (WRITE - 2 * READ) - FIXED * READ, rel=0.1)


def test_lean_mode_is_offered_with_its_replay_where_it_is_not_on(bring, report):
    conversation = bring(log_of(20).text).conversation
    expected = offer_for(conversation.project, conversation.owner)[1].dollars
    assert expected > 0 and report().lean.cost == approx(expected)
    Project.objects.update(mode="lean")
    assert not report().lean


def test_an_unknown_model_has_no_money_and_an_unrecorded_chat_is_an_estimate(bring, report):
    bring(log_of(12, model="homegrown-1").text)
    bring(cursor(BUTTON + CLOSING), "chat.md")
    found = report()
    assert found.total.cost is None and found.spending.unpriced_requests == 24
    assert found.clients["Claude Code"] == Amount(found.spending.tokens)
    assert found.clients["Cursor"].estimated > found.waste["flipflop"].estimated > 0
    assert found.clients["Cursor"].tokens == 0 and found.waste["stale"].cost is None


def test_days_are_local_also_when_the_clocks_change(bring, report):
    # In Berlin, March 29 began at 23:00 UTC and ended at 22:00.
    times = ["03-28T22:50", "03-28T23:05", "03-29T21:50", "03-29T22:05", "03-30T22:05"]
    log = log_of(len(times))
    for number, row in enumerate(log.rows):
        row["timestamp"] = f"2026-{times[number // 5]}:00Z"
    log.turn("From a wrong clock").rows[-1]["timestamp"] = "2999-07-01T22:30:00Z"
    bring(log.text)
    with timezone.override("Europe/Berlin"):
        days = report().days
        day = report(since=date(2026, 3, 29), until=date(2026, 3, 29))
    assert [each.day for each in days] == [1, 28, 29, 30, 31, 2]
    assert day.spending.requests == 4 and day.total == days[date(2026, 3, 29)]


def test_the_command_counts_what_the_worker_has_not(bring):
    log = log_of(12)
    bring(log.text, project="shop")
    bring(log_of(1, session="s2").text.replace("Job", "Other"), "other", project="blog")
    assert behind(Conversation.objects.all()).count() == 2

    def usage(*options):
        return json.loads(CliRunner().invoke(main, ["usage", "--json", *options]).stdout)

    found = usage("--project", "shop")
    assert (found["requests"], found["output"]) == (24, 2400)
    assert found["cache_write"] == log.cached
    assert found["cost"] == approx(found["cache_read"] * READ + log.cached * WRITE + 2400 * OUTPUT)
    assert found["waste"]["stale"]["tokens"] == approx(4 * RESULT, rel=0.01)
    assert [day["day"] for day in found["days"]] == ["2026-03-01"]
    assert (usage()["requests"], usage("--since", "2026-03-02")["requests"]) == (26, 0)
    assert "Stale output" in CliRunner().invoke(main, ["usage"]).stdout
