"""Each request is stored and counted once, however its files arrive."""

from copy import deepcopy

import pytest

from conversations.graveyard.costs import contexts_of
from conversations.graveyard.quarantine import quarantine_range
from conversations.handoff.resume import resume
from conversations.models import Conversation, MessageRow, UsageRow, UsageSum
from conversations.storage.spending import added_up, priced, spending_by_conversation
from conversations.upkeep.delete import delete_conversation
from conversations.upkeep.usage import lacking_usage, read_some_usage
from conversations.usage.gauge import Gauge
from conversations.usage.spending import spending_in
from tests.conversations.usage.logs import ClaudeLog, codex_header, codex_turn
from tests.reading import jsonl, read_one
from tests.sessions import rows_of


def total(echoes=False):
    return added_up((0, row) for row in priced(UsageSum.objects.all(), echoes))[0]


def requests(*conversations):
    spent = spending_by_conversation(UsageSum.objects.all())
    return [spent[each.pk].requests for each in conversations]


def assert_as_in(text):
    expected, found = spending_in(read_one(text)), total()
    assert found.cost == pytest.approx(expected.cost)
    expected.cost = found.cost
    assert found == expected


def stored():
    fields = [field.name for field in UsageRow._meta.fields[1:]]
    return (
        list(UsageRow.objects.order_by("conversation", "key").values_list(*fields)),
        list(Conversation.objects.order_by("id").values_list("gauges", flat=True)),
        list(MessageRow.objects.order_by("id").values_list("extra_tokens", flat=True)),
        total().tokens,
    )


def test_a_chat_costs_what_its_requests_do(bring):
    bring(ClaudeLog().turn("Go").text)
    # Written for an hour: 40,020 and 8,208 at $10 a million. Read: 40,020 at $0.50. Output at $25.
    assert (total().requests, total().output) == (2, 200)
    assert total().cost == pytest.approx(0.48228 + 0.02001 + 0.005)


def test_a_long_request_keeps_its_higher_price_in_the_sums(bring):
    log = ClaudeLog(model="claude-sonnet-4-5").turn("Go", output=90_000)
    bring(log.text)
    assert_as_in(log.text)


def test_a_log_that_grows_line_by_line_ends_as_if_read_whole(bring):
    log = ClaudeLog().turn("One").turn("Two").turn("Three").turn("Four")
    for count in range(1, len(log.rows) + 1):
        chat = bring(jsonl(*log.rows[:count])).conversation
    assert_as_in(log.text)
    assert chat.gauge == Gauge.of(read_one(log.text).messages)
    positions = UsageRow.objects.order_by("at").values_list("position", flat=True)
    assert list(positions) == [1, 4, 6, 9, 11, 14, 16, 19]


def test_codex_counts_arrive_in_lines_of_their_own_and_a_fork_replays_them(bring):
    def turns(at):
        first = codex_turn("add the page", "gpt-5", 1000, 1050, at)
        return first + codex_turn("test the page", "gpt-5.5", 2000, 3100, at)

    rows = [codex_header("a"), *turns("2026-03-01T10:00:00Z")]
    for count in range(3, len(rows) + 1):
        chat = bring(jsonl(*rows[:count])).conversation
    assert_as_in(jsonl(*rows))
    assert (chat.gauge.model, chat.gauge.recorded, chat.gauge.window) == ("gpt-5.5", 2000, 250_000)

    own = codex_turn("ship it", "gpt-5.5", 3000, 6150)
    fork = jsonl(codex_header("b"), *turns("2026-03-02T10:00:00Z"), *own)
    bring(fork, "fork")
    assert_as_in(fork)


def test_a_rewound_request_was_billed_too(bring):
    log = ClaudeLog().turn("One").turn("Two")
    bring(log.text)
    log.turn("Two, again").rows[10]["parentUuid"] = log.rows[4]["uuid"]
    assert bring(log.text).conversation.prompt_count == 2
    assert total().requests == 6


def test_a_fork_counts_what_it_shares_only_once_the_original_is_deleted(bring, outsider):
    log = ClaudeLog().turn("One").turn("Two")
    other = deepcopy(log)
    other.session = "s2"
    chat = bring(log.turn("Left").text).conversation
    fork = bring(other.turn("Right").text, "fork").conversation
    theirs = bring(log.text, "theirs", user=outsider).conversation
    assert requests(chat, fork, theirs) == [6, 2, 6]
    delete_conversation(chat)
    assert requests(fork, theirs) == [6, 6] and total().requests == 12


def test_a_pruned_copy_adds_only_its_new_requests_and_shows_the_smaller_context(bring):
    log = ClaudeLog().turn("One").turn("Two", output=20_000, image=True).turn("Three")
    chat = bring(log.text).conversation
    before = total()
    quarantine_range(chat, 5, 9)
    chat.refresh_from_db()
    assert contexts_of([chat])[chat] == pytest.approx(log.context - 2 * 21_317, rel=0.01)

    copy = resume(chat)
    log.rows, log.session, log.context = rows_of(copy.path), copy.session_id, 56_400
    assert bring(log.text, "copy").conversation == chat and total() == before
    chat = bring(log.turn("Four").text, "copy").conversation
    assert total().requests == 8 and total().cache_write >= before.cache_write
    assert contexts_of([chat])[chat] == pytest.approx(log.context, abs=5)


@pytest.mark.parametrize("parent_first", [True, False])
def test_a_subagent_is_counted_by_its_own_log_and_not_by_its_parents_echo(bring, parent_first):
    parent, agent = ClaudeLog().turn("Delegate"), ClaudeLog("agent").turn("Search")
    for n, row in enumerate(agent.rows[:2]):
        parent.rows.append({"type": "progress", "uuid": f"p{n}", "data": {"message": row}})
    own_log = jsonl(*(row | {"isSidechain": True, "sessionId": "s1"} for row in agent.rows))
    if parent_first:
        bring(parent.text)
        assert (total().requests, total(echoes=True).requests) == (2, 1)
    subagent = bring(own_log, "agent").conversation
    chat = bring(parent.text).conversation
    assert requests(chat, subagent) == [2, 2] and total().output == 400
    assert total(echoes=True).requests == 0


def test_chats_from_an_earlier_version_gain_the_same_usage(bring):
    bring(ClaudeLog().turn("One", image=True).turn("Two").text)
    bring(jsonl(codex_header("a"), *codex_turn("one", "gpt-5", 1000, 1050)), "codex")
    expected = stored()
    for model in (UsageRow, UsageSum):
        model.objects.all().delete()
    MessageRow.objects.update(extra_tokens=0)
    Conversation.objects.update(gauges={}, lacks_usage=True)
    read_some_usage()
    assert stored() == expected and not lacking_usage()
