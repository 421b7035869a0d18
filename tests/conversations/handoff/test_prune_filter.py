import json

import pytest

from conversations.cuts.marker import marker_text
from conversations.errors import Refusal
from conversations.handoff.prune_filter import prune_array, unprune_array
from conversations.models import Conversation, Source
from tests.stories import (
    BUTTON,
    CLOSING,
    EUREKA,
    EVERYTHING,
    OPENING,
    anthropic,
    antigravity,
    openai,
    story,
)

both_shapes = pytest.mark.parametrize("shape", [openai, anthropic])


@pytest.fixture
def through(owner):
    def through(action, messages):
        return json.loads(action(owner, json.dumps(messages).encode()).output)

    return through


@both_shapes
def test_pruned_and_stitched_back(through, shape):
    pruned = through(prune_array, shape(EVERYTHING))
    assert len(pruned) == 8
    assert through(unprune_array, pruned) == shape(EVERYTHING)
    assert through(prune_array, shape(EVERYTHING)) == pruned


@pytest.mark.slow
@both_shapes
def test_an_agent_loop_stays_one_conversation(through, shape):
    whole, context = shape(EVERYTHING), []
    for message in whole:
        context = through(prune_array, [*context, message])
    assert json.dumps(context).count("SYSTEM NOTE") == 2
    assert Conversation.objects.count() == 1
    assert through(unprune_array, context) == whole


def test_a_marker_alone_is_enough_to_find_its_conversation(through):
    (marker,) = through(prune_array, openai(BUTTON))
    assert through(unprune_array, [marker, *openai(CLOSING)]) == openai(BUTTON + CLOSING)


def test_two_chats_with_the_same_marker_each_get_their_own_turns_back(through):
    chats = [openai(story((f"Describe shop {name}", name)) + BUTTON) for name in ("north", "south")]
    pruned = [through(prune_array, chat) for chat in chats]
    assert [through(unprune_array, chat) for chat in pruned] == chats


def test_a_system_prompt_that_changes_between_calls_is_the_callers(through):
    monday, tuesday = ({"role": "system", "content": day} for day in ("It is Monday", "Tuesday"))
    pruned = through(prune_array, [monday, *openai(OPENING + BUTTON)])
    assert through(unprune_array, [tuesday, *pruned[1:]]) == [tuesday, *openai(OPENING + BUTTON)]


def test_an_earlier_state_gets_none_of_the_later_turns(through):
    through(prune_array, openai(EVERYTHING))
    earlier = openai(OPENING + BUTTON[:2])
    assert through(prune_array, earlier) == earlier


def test_a_request_body_keeps_its_other_fields(through):
    pruned = through(prune_array, {"model": "m", "messages": openai(EUREKA), "stream": True})
    assert (pruned["model"], len(pruned["messages"]), pruned["stream"]) == ("m", 3, True)


def test_a_marker_from_elsewhere_is_left_and_counted(owner):
    data = json.dumps([{"role": "user", "content": marker_text(2, "x")}, *openai(CLOSING)]).encode()
    filtered = unprune_array(owner, data)
    assert (filtered.output, filtered.unknown_markers) == (data, 1)


def test_an_empty_array_passes_through(through):
    assert through(prune_array, []) == []


@pytest.mark.parametrize(
    "data", ["", "hello", antigravity(BUTTON), json.dumps(openai(BUTTON))[:-9]]
)
def test_anything_but_a_whole_array_is_refused(owner, data):
    with pytest.raises(Refusal, match="Standard input"):
        prune_array(owner, data.encode())
    assert not Source.objects.exists()


def test_a_loop_that_prunes_before_every_request_cuts_all_six_turns_and_none_early(through):
    context = []
    for message in openai(BUTTON + CLOSING):
        assert message["role"] != "assistant" or "SYSTEM NOTE" not in context[-1]["content"]
        context.append(message)
        if message["role"] != "assistant":
            context = through(prune_array, context)
    assert context[0]["content"].startswith(marker_text(6, "the button"))
    assert context[1:] == openai(CLOSING)


def test_a_denied_fix_gets_its_turns_back(through):
    denial = {"role": "user", "content": "Still broken"}
    assert through(prune_array, [*through(prune_array, openai(EUREKA)), denial]) == [
        *openai(EUREKA),
        denial,
    ]


@pytest.mark.parametrize(
    "change", [lambda chat: chat[2:], lambda chat: [chat[0], chat[1] | {"content": "…"}, *chat[2:]]]
)
def test_a_marker_is_known_though_the_loop_changed_what_came_before(through, change):
    chat = openai(OPENING + story("Write docs") + BUTTON + CLOSING)
    assert through(unprune_array, change(through(prune_array, chat))) == change(chat)
    assert Conversation.objects.count() == 1


def test_the_callers_own_records_come_back(through):
    chat = openai(OPENING + BUTTON + CLOSING)
    pruned = through(prune_array, [chat[0] | {"cache_control": {}}, *chat[1:]])
    assert through(unprune_array, [chat[0], *pruned[1:]]) == chat


def test_an_array_that_looks_like_a_clients_is_filtered_as_a_plain_one(through):
    chat = anthropic(story("<task>\nBuild the shop\n</task>"))
    assert through(prune_array, chat) == chat


def test_other_entries_stay_unless_they_lie_inside_a_cut(through):
    chat = openai(OPENING + BUTTON)
    chat.insert(4, {"type": "inside"})
    chat.insert(1, {"type": "outside"})
    assert [entry["type"] for entry in through(prune_array, chat) if "type" in entry] == ["outside"]
