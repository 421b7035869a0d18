import json
import os
import stat

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.cuts.plan import mask_of
from conversations.errors import Refusal
from conversations.graveyard.entries import graveyard
from conversations.graveyard.quarantine import prune, quarantine, quarantine_range, restore
from conversations.models import Span
from conversations.search.graveyard import quote_matches, search_entries
from conversations.storage.messages import load_all
from conversations.transcript import estimate_tokens
from tests import databases
from tests.reading import calls, jsonl, prompts, read, read_one, results
from tests.stored import exported, graveyard_lines, graveyard_path, span_of
from tests.stories import (
    CLOSING,
    EVERYTHING,
    OPENING,
    PROBLEM,
    WRITERS,
    Exchange,
    antigravity,
    claude_code,
    claude_rows,
    reading,
    shell,
    story,
    survey,
)

every_writer = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


@pytest.fixture
def conversation(bring):
    return bring(claude_code(EVERYTHING)).conversation


@every_writer
def test_pruning_leaves_the_markers_and_what_is_still_wanted(bring, write):
    conversation = bring(write(EVERYTHING)).conversation
    prune(conversation)
    for form in ("active", "messages", "markdown"):
        text = exported(conversation, form).decode()
        assert text.count("were quarantined by the daemon") == 2
        assert not any(
            word in text for word in ("red button", "#2e6bff", "Still crashing", "wheel")
        )
    pruned = read_one(exported(conversation))
    assert prompts(pruned) == [OPENING[0].prompt, PROBLEM, CLOSING[0].prompt]
    assert conversation.active_tokens == sum(message.tokens for message in pruned.messages)
    assert exported(conversation, "original") == write(EVERYTHING).encode()


def test_the_file_gets_the_raw_records_and_is_private(conversation):
    cut = quarantine(span_of(conversation, "flipflop"))
    (line,) = graveyard_lines(conversation)
    original = claude_code(EVERYTHING).splitlines()
    assert (line["event"], line["entry"], line["marker"]) == ("quarantine", cut.pk, cut.marker)
    assert len(line["records"]) == 18
    assert all(record["raw"] == original[record["line"] - 1] for record in line["records"])
    assert os.name == "nt" or stat.S_IMODE(graveyard_path(conversation).stat().st_mode) == 0o600


def test_the_file_is_only_appended_to(conversation):
    cut = quarantine(span_of(conversation, "flipflop"))
    before = graveyard_path(conversation).read_bytes()
    restore(cut)
    assert graveyard_path(conversation).read_bytes().startswith(before)
    assert [line["event"] for line in graveyard_lines(conversation)] == ["quarantine", "restore"]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:50], lambda data: data + b'{"ev']
)
def test_a_damaged_file_is_mended_by_the_next_change(conversation, damage):
    first = quarantine(span_of(conversation, "flipflop"))
    path = graveyard_path(conversation)
    path.write_bytes(damage(path.read_bytes()))
    second = quarantine(span_of(conversation, "eureka"))
    assert [line["entry"] for line in graveyard_lines(conversation)] == [first.pk, second.pk]


def test_a_file_that_cannot_be_written_is_named_and_caught_up_later(conversation):
    blocker = graveyard_path(conversation).parent
    blocker.parent.mkdir(parents=True)
    blocker.touch()
    with pytest.raises(Refusal, match=r"The change is saved, but .*PRUNED_GRAVEYARD"):
        quarantine(span_of(conversation, "flipflop"))
    blocker.unlink()
    quarantine(span_of(conversation, "eureka"))
    assert len(graveyard_lines(conversation)) == 2


def test_a_double_click_makes_one_entry(conversation):
    one, two = span_of(conversation, "flipflop"), span_of(conversation, "flipflop")
    assert quarantine(one) == quarantine(two)
    assert quarantine_range(conversation, 0, 2) == quarantine_range(conversation, 0, 2)
    assert len(graveyard_lines(conversation)) == 2


def test_restoring_an_old_entry_again_does_not_undo_a_new_one(conversation):
    span = span_of(conversation, "flipflop")
    restore(old := quarantine(span))
    quarantine(span)
    restore(old)
    assert span_of(conversation, "flipflop").state == "quarantined"
    assert b"#2e6bff" not in exported(conversation)


def test_a_block_stays_hidden_while_any_cut_covers_it(conversation):
    inner = quarantine(span_of(conversation, "flipflop"))
    outer = quarantine_range(conversation, 0, 25)
    restore(inner)
    assert b"#2e6bff" not in exported(conversation)
    restore(outer)
    assert b"#2e6bff" in exported(conversation)


def test_prune_takes_likely_spans_only_when_asked(bring):
    steps = story("Add a red button", "Add a footer", "Nevermind, delete the button")
    conversation = bring(antigravity(steps)).conversation
    assert (len(prune(conversation)), len(prune(conversation, everything=True))) == (0, 1)


def test_a_span_before_a_compaction_saves_nothing_and_is_not_cut(bring):
    summary = {"uuid": "s", "parentUuid": None, "type": "user", "isCompactSummary": True}
    summary["message"] = {"content": "A summary"}
    conversation = bring(claude_code(EVERYTHING) + json.dumps(summary)).conversation
    assert conversation.lean_tokens == conversation.tokens == estimate_tokens("A summary")
    assert prune(conversation, everything=True) == []
    with pytest.raises(Refusal, match="already out of context"):
        quarantine(span_of(conversation, "flipflop"))
    assert json.loads(exported(conversation, "messages")) == [
        {"role": "user", "content": "A summary"}
    ]


@every_writer
def test_searching_for_blue_finds_the_hex_code_and_restores_nothing(bring, owner, write):
    conversation = bring(write(EVERYTHING)).conversation
    prune(conversation)
    (entry,) = quote_matches(search_entries(graveyard(owner), "BLUE"))
    assert any("#2e6bff" in str(quote.snippet) for quote in entry.quotes)
    assert graveyard(owner).count() == 2


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("2e6b", 1),
        ("buttons", 1),
        ("which button was blue?", 1),
        ("blue zebra", 1),
        ('blue "zebra"', 0),
        ("licence", 0),
        ("(*[", 0),
    ],
)
def test_the_graveyard_takes_the_queries_of_the_main_search(conversation, owner, query, count):
    prune(conversation)
    assert len(search_entries(graveyard(owner), query)) == count


PARALLEL = Exchange("Look around", "Seen.", [shell("ls", "a.py"), shell("pwd", "/srv")])
READS = Exchange("Read both", "Read.", [reading("a.py"), reading("b.py")])
steps = st.one_of(
    st.tuples(st.just("span"), st.integers(0, 9), st.just(0)),
    st.tuples(st.just("range"), st.integers(0, 60), st.integers(0, 12)),
    st.tuples(st.just("restore"), st.integers(0, 9), st.just(0)),
)


@pytest.mark.slow
@every_writer
# The sequences try the logic, which is the same on either engine, so one of them has the most.
@settings(max_examples=4 if databases.SERVER else 12)
@given(
    sequence=st.lists(steps, min_size=1, max_size=8),
    masks_first=st.booleans(),
    order=st.randoms(use_true_random=False),
)
def test_any_sequence_of_cuts_and_restores_ends_in_the_original_bytes(
    bring, write, sequence, masks_first, order
):
    with transaction.atomic():
        original = write([READS, *EVERYTHING, PARALLEL, *survey(8)]).replace("\n", "\r\n").encode()
        conversation, cuts = bring(original).conversation, []
        if masks_first:
            cuts += map(quarantine, conversation.spans.filter(kind="stale"))
        for action, which, length in sequence:
            take_step(conversation, cuts, action, which, length)
            assert_sound(conversation)
        order.shuffle(cuts)
        for cut in cuts:
            restore(cut)
        assert exported(conversation) == original
        assert conversation.active_tokens == conversation.tokens
        if cuts:
            assert len(graveyard_lines(conversation)) == 2 * len(set(cuts))
        transaction.set_rollback(True)


def take_step(conversation, cuts, action, which, length):
    if action == "span":
        spans = list(Span.objects.order_by("id"))
        cuts.append(quarantine(spans[which % len(spans)]))
    elif action == "range":
        first = which % conversation.message_count
        last = min(first + length, conversation.message_count - 1)
        if any(message.tokens for message in load_all(conversation)[first : last + 1]):
            cuts.append(quarantine_range(conversation, first, last))
    elif cuts:
        restore(cuts[which % len(cuts)])


def assert_sound(conversation):
    """The active export holds exactly the uncut blocks, with pairs and links whole."""
    data = exported(conversation)
    cuts = conversation.cuts.filter(restored_at=None)
    hidden = {block for cut in cuts if not cut.masks for block in cut.covered}
    masked = {block for cut in cuts if cut.masks for block in cut.covered}
    wanted = [
        mask_of(block).text if (message.id, index) in masked else block.text
        for message in load_all(conversation)
        for index, block in enumerate(message.blocks)
        if (message.id, index) not in hidden and block.kind != "thinking"
    ]
    found = read(data)
    (transcript,) = found.transcripts
    texts = [b.text for m in transcript.messages for b in m.blocks if b.kind != "thinking"]
    assert [text for text in texts if not text.startswith("[SYSTEM NOTE")] == wanted
    assert sum(map(estimate_tokens, texts)) == conversation.active_tokens
    assert found.warnings + transcript.warnings == []
    assert {c.call_id for c in calls(transcript)} - {""} == {r.call_id for r in results(transcript)}
    if conversation.format == "claude_code":
        assert_one_chain(data)


def assert_one_chain(data):
    rows = {row["uuid"]: row for row in map(json.loads, data.splitlines()) if "uuid" in row}
    speaking = [uid for uid, row in rows.items() if "message" in row]
    chain, uid = [], speaking[-1]
    while uid is not None:
        chain.append(uid)
        uid = rows[uid]["parentUuid"]
    assert set(speaking) <= set(chain)


@pytest.mark.parametrize("position", [2, 3])
def test_cutting_one_of_two_parallel_calls_leaves_the_other_on_the_chain(bring, position):
    rows = claude_rows([PARALLEL])
    uses, answers = rows[3:5], rows[5:7]
    for use, answer in zip(uses, answers, strict=True):
        answer["parentUuid"] = use["uuid"]
    conversation = bring(jsonl(*rows)).conversation
    quarantine_range(conversation, position, position)
    assert_sound(conversation)
