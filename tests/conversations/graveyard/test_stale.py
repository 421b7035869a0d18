import json

import pytest

from conversations.cuts.marker import is_mask, mask_text
from conversations.cuts.plan import mask_tokens
from conversations.detect.finding import AFTERMATH, LOOKBACK
from conversations.errors import Refusal
from conversations.graveyard import mirror, stale_output
from conversations.graveyard.costs import costs_in
from conversations.graveyard.entries import graveyard
from conversations.graveyard.quarantine import prune, quarantine, quarantine_range, restore
from conversations.graveyard.review import adjust, dismiss
from conversations.handoff.prune_filter import prune_array, unprune_array
from conversations.handoff.reincarnate import reincarnate
from conversations.models import Conversation, StaleScan
from conversations.runtime.tasks import queued
from conversations.search.graveyard import search_entries
from conversations.search.messages import search
from conversations.storage.messages import load_all
from tests.reading import calls, jsonl, read_one, results
from tests.stored import exported, graveyard_lines, graveyard_path, span_of
from tests.stories import (
    BUTTON,
    CLOSING,
    WRITERS,
    Exchange,
    anthropic,
    claude_code,
    claude_rows,
    openai,
    reading,
    shell,
    story,
    survey,
)

WITH_RESULTS = ["anthropic", "claude_code", "openai", "openai_lines"]
every_writer = pytest.mark.parametrize(
    "write", [WRITERS[n] for n in WITH_RESULTS], ids=WITH_RESULTS
)
both_shapes = pytest.mark.parametrize("shape", [openai, anthropic])
CHAT = survey(14)
OLD = "content of src/m0.py"


def masks(text):
    return (text if isinstance(text, str) else text.decode()).count("[Stale output set aside")


@every_writer
def test_the_calls_stay_and_each_old_result_becomes_a_line(bring, write):
    conversation = bring(write(CHAT)).conversation
    assert prune(conversation) == []
    (cut,) = prune(conversation, everything=True)
    for form in ("active", "messages", "markdown"):
        text = exported(conversation, form).decode()
        assert (masks(text), OLD in text, "SYSTEM NOTE" in text) == (4, False, False)
    pruned = read_one(exported(conversation))
    assert [is_mask(result.text) for result in results(pruned)] == [True] * 4 + [False] * 10
    assert [r.call_id for r in results(pruned)] == [call.call_id for call in calls(pruned)]
    assert conversation.active_tokens == sum(message.tokens for message in pruned.messages)
    restore(cut)
    assert exported(conversation) == write(CHAT).encode()


def test_no_copy_of_the_output_stays_in_a_claude_code_log(bring):
    rows = claude_rows(CHAT)
    at = next(index for index, row in enumerate(rows) if OLD in json.dumps(row))
    result = rows[at]
    progress = {"type": "progress", "uuid": "p", "parentUuid": result["parentUuid"]}
    progress |= {"parentToolUseID": "toolu_0_0", "data": {"fullOutput": OLD}}
    hook = {"type": "system", "uuid": "h", "parentUuid": "p"}
    result |= {"parentUuid": "h", "toolUseResult": {"file": OLD}, "mcpMeta": {"text": OLD}}
    rows[at : at + 1] = [progress, hook, result, result]
    conversation = bring(jsonl(*rows)).conversation
    prune(conversation, everything=True)
    data = exported(conversation)
    written = [json.loads(line) for line in data.splitlines()]
    assert OLD.encode() not in data
    assert {row.get("parentUuid") for row in written} <= {None, *(r.get("uuid") for r in written)}
    assert read_one(data).warnings == []


def test_a_rewound_prompt_outlives_the_thinking_that_it_hung_off(bring):
    rows = claude_rows(CHAT)
    thought = rows[-2]
    rewound = thought | {"uuid": "r", "parentUuid": thought["uuid"], "type": "user"}
    rows.insert(-1, rewound | {"message": {"role": "user", "content": "On second thought"}})
    conversation = bring(jsonl(*rows)).conversation
    prune(conversation, everything=True)
    data = exported(conversation)
    assert b"On second thought" in data and thought["uuid"].encode() not in data


def test_what_was_given_up_is_not_live_in_the_masked_log(bring):
    rows = claude_rows(CHAT + CLOSING)
    resumed = next(row for row in rows if CLOSING[0].prompt in json.dumps(row))
    resumed["parentUuid"] = parent = rows[rows.index(resumed) - 2]["uuid"]
    caveat = resumed | {"uuid": "c", "parentUuid": parent, "isMeta": True}
    leaving = resumed | {"uuid": "x", "parentUuid": "c", "message": {"content": "/exit"}}
    at = rows.index(resumed)
    rows[at:at] = [caveat | {"message": {"content": "Caveat"}}, leaving]
    conversation = bring(jsonl(*rows)).conversation
    prune(conversation, everything=True)
    assert bring(exported(conversation), "copy").status == "unchanged"


def test_the_output_waits_in_the_graveyard_and_the_flight_recorder(bring, owner):
    conversation = bring(claude_code(CHAT)).conversation
    (cut,) = prune(conversation, everything=True)
    (line,) = graveyard_lines(conversation)
    assert (line["kind"], line["masks"], len(line["records"])) == ("stale", True, 4)
    assert OLD in line["records"][0]["raw"]
    assert [match.entry for match in search_entries(graveyard(owner), OLD)] == [cut.pk]
    files = reincarnate(conversation)
    assert OLD in files.flight_recorder.read_text()
    assert "That was src/m13.py" in files.pulse.read_text()


def test_a_page_leaves_a_long_write_to_the_worker_and_a_command_does_not(bring, page, monkeypatch):
    monkeypatch.setattr(mirror, "_MUCH", 10)
    conversation = bring(claude_code(CHAT)).conversation
    span = span_of(conversation, "stale")
    page.post(f"/spans/{span.pk}/quarantine/")
    page.post(f"/spans/{span.pk}/restore/")
    assert not graveyard_path(conversation).exists()
    for task in queued():
        if task.func().endswith("write_graveyard_of"):
            mirror.write_graveyard_of(*task.task["args"])
    assert [line["event"] for line in graveyard_lines(conversation)] == ["quarantine", "restore"]
    quarantine(span)
    assert len(graveyard_lines(conversation)) == 3


def test_the_open_suggestion_grows_and_a_cut_does_not(bring):
    span = span_of(bring(claude_code(CHAT)).conversation, "stale")
    conversation = bring(claude_code(survey(15))).conversation
    assert (span_of(conversation, "stale"), len(span_of(conversation, "stale").blocks)) == (span, 5)
    cut = quarantine(span)
    bring(claude_code(survey(16)))
    cut.refresh_from_db()
    assert (len(cut.blocks), conversation.spans.count()) == (5, 1)


@pytest.mark.parametrize("decide", [quarantine, dismiss, lambda span: restore(quarantine(span))])
def test_a_further_span_holds_only_what_is_new(bring, decide):
    first = span_of(bring(claude_code(CHAT)).conversation, "stale")
    decide(first)
    conversation = bring(claude_code(survey(24))).conversation
    further = conversation.spans.exclude(pk=first.pk).get()
    assert len(further.blocks) == 10 and further.covered.isdisjoint(first.covered)


def test_masks_follow_their_results_when_an_answer_is_told_again(bring):
    def history(count):
        inline = [
            block
            for message in anthropic(survey(count))
            if isinstance(message["content"], list)
            for block in message["content"]
        ]
        return json.dumps(
            [{"role": "user", "content": "Look"}, {"role": "assistant", "content": inline}]
        )

    conversation = bring(history(14)).conversation
    before = {id for cut in prune(conversation, everything=True) for id in cut.message_ids}
    bring(history(15))
    assert before.isdisjoint(message.id for message in load_all(conversation))
    data = exported(conversation)
    assert (masks(data), data.count(b'"tool_use"'), conversation.spans.count()) == (4, 15, 1)
    assert conversation.active_tokens == conversation.tokens - sum(
        tokens - mask_tokens(tokens) for _, _, tokens in conversation.cuts.get().blocks[4:]
    )


def test_a_fork_keeps_the_decision_on_what_it_shares(bring):
    dismiss(span_of(bring(json.dumps(openai(survey(20)))).conversation, "stale"))
    fork = bring(json.dumps(openai(survey(6) + survey(10, "lib"))), "other").conversation
    assert fork.forked_from
    assert [(span.state, len(span.blocks)) for span in fork.spans.all()] == [("dismissed", 6)]


def test_stale_output_cannot_be_adjusted(bring):
    with pytest.raises(Refusal, match="no ends to move"):
        adjust(span_of(bring(claude_code(CHAT)).conversation, "stale"), 0, 0)


def described(conversation):
    conversation.refresh_from_db()
    positions = dict(conversation.messages.values_list("id", "position"))
    span = conversation.spans.on_the_page().get(kind="stale")
    blocks = [(positions[id], index, tokens) for id, index, tokens in span.blocks]
    return blocks, span.positions, span.topic, span.reason, conversation.lean_tokens


@pytest.mark.parametrize("scanned", [True, False])
def test_reading_only_the_tail_ends_where_one_import_does(bring, outsider, monkeypatch, scanned):
    failing = Exchange("Test it", "Hm.", [shell("pytest", "E boom\n" * 99, failed=True)])
    talk = story(*(f"Step {number}" for number in range(LOOKBACK + AFTERMATH + 5)))
    passing = Exchange("Once more", "Green.", [shell("pytest", "1 passed")])
    steps = [failing, *CHAT, *talk]
    bring(claude_code(steps))
    if scanned:
        monkeypatch.setattr(stale_output, "load_all", None)
    else:
        StaleScan.objects.all().delete()
    for more in ([passing], survey(3, "lib"), CLOSING):
        steps += more
        grown = bring(claude_code(steps)).conversation
    assert len(described(grown)[0]) == 9
    assert described(grown) == described(bring(claude_code(steps), user=outsider).conversation)


def test_a_compaction_ends_the_suggestion(bring):
    summary = {"uuid": "s", "parentUuid": None, "type": "user", "isCompactSummary": True}
    bring(claude_code(CHAT))
    grown = bring(claude_code(CHAT) + jsonl(summary | {"message": {"content": "A summary"}}))
    assert not grown.conversation.spans.exists()


@every_writer
@pytest.mark.parametrize("steps", [CHAT, CHAT[:2] + BUTTON + CHAT[2:]], ids=["masks", "both"])
def test_a_masked_export_is_the_same_conversation(bring, owner, write, steps):
    conversation = bring(write(steps)).conversation
    cuts = prune(conversation, everything=True)
    again = bring(exported(conversation), "copy")
    assert (again.conversation, again.status) == (conversation, "unchanged")
    for cut in cuts:
        restore(cut)
    assert exported(conversation) == write(steps).encode()


def test_a_masked_copy_that_went_on_within_a_turn_keeps_the_output(bring):
    def rows(count):
        return claude_rows([Exchange("Look", "Seen.", [reading(f"m{n}") for n in range(count)])])

    conversation = bring(jsonl(*rows(13))).conversation
    before = [message.id for message in load_all(conversation)]
    (cut,) = prune(conversation, everything=True)
    last = rows(13)[-1]
    reply = {"role": "assistant", "content": "More words. " * 999}
    more = last | {"uuid": "new", "parentUuid": last["uuid"], "message": reply}
    bring(exported(conversation).decode() + jsonl(more), "resumed")
    assert [message.id for message in load_all(conversation)][:-1] == before
    assert masks(exported(conversation)) == 3
    restore(cut)
    assert masks(exported(conversation)) == 0 and b"More words" in exported(conversation)


@pytest.fixture
def through(owner):
    def through(action, messages, *options):
        return json.loads(action(owner, json.dumps(messages).encode(), *options).output)

    return through


@pytest.mark.slow
@both_shapes
def test_a_loop_knows_its_own_masks(through, shape):
    whole, context = shape(survey(5) + BUTTON + survey(16, "lib")), []
    for message in whole:
        context.append(message)
        if message["role"] != "assistant":
            context = through(prune_array, context, True)
    assert masks(json.dumps(context)) > 5
    assert Conversation.objects.get().cuts.filter(masks=True).count() == 2
    assert through(prune_array, context, True) == context
    assert through(unprune_array, context) == whole


@both_shapes
def test_masks_are_put_back_though_the_loop_dropped_its_first_turn(through, shape):
    pruned = through(prune_array, shape(CHAT), True)
    back = through(unprune_array, pruned[4:])
    assert [r.text for r in results(read_one(back))] == [step.tools[0].output for step in CHAT[1:]]


def test_an_earlier_state_keeps_its_last_ten_results(through):
    through(prune_array, openai(survey(24)), True)
    assert masks(json.dumps(through(prune_array, openai(CHAT), True))) == 4


def test_output_in_a_plain_user_turn_is_masked_and_is_no_prompt(through):
    chat = [{"role": "user", "content": "Fix the build"}]
    for number in range(13):
        output = f"<returncode>0</returncode>\n{reading(f'm{number}').output}"
        chat += [{"role": "assistant", "content": "cat it"}, {"role": "user", "content": output}]
    pruned = through(prune_array, chat, True)
    assert masks(json.dumps(pruned)) == 3
    assert sum(message.is_prompt for message in read_one(pruned).messages) == 1
    assert through(unprune_array, pruned) == chat


def test_calls_without_ids_stay_paired_as_a_masked_loop_goes_on(through):
    chat = openai(survey(24))
    for message in chat:
        message.pop("tool_call_id", None)
        for call in message.get("tool_calls", ()):
            del call["id"]
    pruned = through(prune_array, chat[:56], True)
    assert through(unprune_array, through(prune_array, pruned + chat[56:], True)) == chat
    blocks = [block for m in load_all(Conversation.objects.get()) for block in m.blocks]
    ids = [[b.call_id for b in blocks if b.kind == kind] for kind in ("call", "result")]
    assert ids[0] == ids[1]


def test_a_mask_from_elsewhere_is_left_counted_and_not_indexed(owner):
    chat = openai([Exchange("Look", "Seen.", [shell("ls", mask_text(900, "lost"))])])
    filtered = unprune_array(owner, data := json.dumps(chat).encode())
    assert (filtered.output, filtered.unknown_markers) == (data, 1)
    assert search(owner, "aside") == []


def test_a_span_saves_what_cutting_it_takes_off_the_total(bring):
    conversation = bring(claude_code(CHAT[:2] + BUTTON + CHAT[2:])).conversation
    quarantine_range(conversation, 0, 5)
    spans = list(conversation.spans.open())
    assert len(spans) == 2
    assert costs_in([conversation.pk]).of(*spans).saves == conversation.tokens_to_win
    for span in spans:
        before, payback = conversation.active_tokens, costs_in([conversation.pk]).of(span)
        old = read_one(exported(conversation)).messages
        quarantine(span)
        new = read_one(exported(conversation)).messages
        assert payback.saves == before - conversation.active_tokens
        old, new = ([m for m in side if m.tokens] for side in (old, new))
        same = next(
            i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a.blocks != b.blocks
        )
        assert payback.uncached == sum(message.tokens for message in new[same:])
