"""The work for one file or one line must not grow with what is stored already."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from django.db import connection

from conversations.graveyard import detection
from conversations.graveyard.costs import costs_in, sizes_of
from conversations.graveyard.quarantine import quarantine, restore
from conversations.graveyard.totals import count_cuts
from conversations.models import Conversation, Source
from conversations.storage.messages import load_all
from conversations.watcher.watched_folders import take_file, watch
from tests.conversations.importer.test_append import described
from tests.reading import jsonl
from tests.stories import BUTTON, EUREKA, EVERYTHING, claude_code, claude_rows, story, survey

CHAPTER = EVERYTHING + survey(4)


@dataclass
class Work:
    queries: list = field(default_factory=list)
    # In hundreds of SQLite's own instructions.
    steps: int = 0

    def step(self):
        self.steps += 1

    def query(self, execute, sql, *arguments):
        self.queries.append(sql)
        return execute(sql, *arguments)


@contextmanager
def counting():
    work = Work()
    connection.connection.set_progress_handler(work.step, 100)
    try:
        with connection.execute_wrapper(work.query):
            yield work
    finally:
        connection.connection.set_progress_handler(None, 0)


def chat(number, steps=EVERYTHING):
    return claude_code(story(f"Chat number {number}") + steps, session=f"s{number}")


@pytest.mark.sqlite
def test_a_new_file_costs_the_same_however_many_are_stored(bring):
    def cost(number):
        with counting() as work:
            assert bring(chat(number), f"{number}.jsonl").status == "new"
        return work

    costs = [cost(number) for number in range(14)]
    assert len(costs[-1].queries) == len(costs[2].queries)
    assert costs[-1].steps < 1.2 * costs[2].steps


@pytest.mark.sqlite
def test_a_longer_file_takes_no_more_queries(bring):
    bring(chat(0), "0.jsonl")
    counts = []
    for number, times in ((1, 2), (2, 6)):
        with counting() as work:
            bring(chat(number, CHAPTER * times), f"{number}.jsonl")
        counts.append(len(work.queries))
    assert counts[0] == counts[1]


@pytest.mark.sqlite
def test_an_appended_line_costs_the_same_in_a_longer_file(owner, tmp_path):
    folder, costs = tmp_path / "chats", []
    folder.mkdir()
    watched = watch(owner, str(folder))
    filler = story(*((f"Write part {number}", "Done.") for number in range(110)))
    for number, before in ((1, BUTTON), (2, BUTTON + filler * 12)):
        path = folder / f"{number}.jsonl"
        path.write_text(chat(number, before + filler))
        take_file(watched.pk, path.name)
        path.write_text(chat(number, before + filler + story("One more thing")))
        with counting() as work:
            take_file(watched.pk, path.name)
        costs.append(work)
    assert [c.prompt_count for c in Conversation.objects.order_by("id")] == [115, 1435]
    assert len(costs[0].queries) == len(costs[1].queries)
    assert costs[1].steps < 1.2 * costs[0].steps


def test_a_new_file_is_detected_before_the_database_is_locked(bring, monkeypatch):
    stored, find = [], detection.find_dead_ends
    spy = lambda *given: stored.append(Source.objects.count()) or find(*given)  # noqa: E731
    monkeypatch.setattr(detection, "find_dead_ends", spy)
    assert bring(chat(0)).conversation.spans.count() == 2
    assert stored == [0]


def totals(conversation):
    conversation.refresh_from_db()
    spans = conversation.spans.order_by("first__position", "kind")
    return (
        [(s.kind, s.first_id, s.last_id, s.blocks, s.in_context) for s in spans],
        conversation.active_tokens,
        conversation.lean_tokens,
        conversation.ready_to_reincarnate,
    )


def compacted(rows, at):
    prompts = [row for row in rows if isinstance(row.get("message", {}).get("content"), str)]
    if at is not None:
        prompts[at]["isCompactSummary"] = True
    return rows


@pytest.mark.parametrize("compaction", [None, 0, 4, 9])
def test_the_short_way_for_a_new_conversation_ends_where_the_long_one_does(bring, compaction):
    rows = claude_rows(CHAPTER * 2 + survey(14))
    conversation = bring(jsonl(*compacted(rows, compaction))).conversation
    first = totals(conversation)
    assert {span[0] for span in first[0]} == {"flipflop", "eureka", "stale"}
    conversation.spans.all().delete()
    detection.rerun(conversation)
    assert totals(conversation) == first


@pytest.mark.slow
@pytest.mark.parametrize("compaction", [None, -4])
def test_totals_keep_up_beyond_the_stretch_that_is_read_again(bring, outsider, compaction):
    filler = story(*((f"Write part {number}", "Done.") for number in range(105)))
    rows = claude_rows(CHAPTER + survey(12) + filler + survey(3) + BUTTON + EUREKA)
    rows = compacted(rows, compaction)
    grown = bring(jsonl(*rows[:-52])).conversation
    quarantine(grown.spans.get(kind="flipflop"))
    for end in range(len(rows) - 50, len(rows) + 1, 2):
        grown = bring(jsonl(*rows[:end])).conversation
        kept = totals(grown)
        count_cuts(grown)
        assert totals(grown) == kept
    restore(grown.cuts.get())
    whole = bring(jsonl(*rows), user=outsider).conversation
    assert described(grown) == described(whole)
    for name in ("message_count", "prompt_count", "context_start", "active_tokens"):
        assert getattr(grown, name) == getattr(whole, name)


@pytest.mark.parametrize("cut", ["", "flipflop", "eureka", "stale"])
def test_the_quick_payback_of_all_suggestions_is_the_exact_one(bring, cut):
    conversation = bring(chat(0, survey(5) + CHAPTER * 2 + survey(14))).conversation
    if cut:
        quarantine(conversation.spans.filter(kind=cut).earliest("id"))
    conversation.refresh_from_db()
    costs, spans = costs_in([conversation.pk]), conversation.spans.open()
    assert costs.of_all(spans, conversation.tokens_to_win) == costs.of(*spans)


def test_kept_sizes_follow_a_rewind_to_a_branch_of_equal_length(bring):
    rows = claude_rows(story(("Write the intro", "Done."), ("Write part one", "Done.")))
    before = sizes_of(bring(jsonl(*rows)).conversation)
    # The last exchange again, from the same parent: a prompt, a thought and a reply.
    again = [dict(row) for row in rows if "message" in row][-3:]
    again[0]["message"] = {"role": "user", "content": "Write part two"}
    for number, row in enumerate(again):
        row["uuid"] += "-again"
        row["parentUuid"] += "-again" if number else ""
    conversation = bring(jsonl(*rows, *again)).conversation
    after = sizes_of(conversation)
    assert [size[1:] for size in after] == [size[1:] for size in before]
    assert [size[0] for size in after] == [message.id for message in load_all(conversation)]
    assert after != before
