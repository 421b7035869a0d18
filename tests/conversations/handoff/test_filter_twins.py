"""Two chats can differ only in what was cut from them."""

import json

import pytest

from conversations.errors import Refusal
from conversations.handoff.prune_filter import prune_array, unprune_array
from conversations.models import Cut
from tests.stories import BUTTON, CLOSING, OPENING, openai


def test_unprune_names_both_and_restores_neither(owner):
    one = openai(OPENING + BUTTON + CLOSING)
    reply = next(
        m for m in one[len(openai(OPENING)) :] if m["role"] == "assistant" and m["content"]
    )
    # A marker's ref is made from the beginnings of blocks only.
    reply["content"] += " It is done." * 20 + " One way."
    other = json.loads(json.dumps(one).replace("One way.", "Another way."))
    first, second = (prune_array(owner, json.dumps(chat).encode()) for chat in (one, other))
    assert first.output == second.output and first.conversation != second.conversation
    named = f"{first.conversation.pk} and {second.conversation.pk}"
    with pytest.raises(Refusal, match=named):
        unprune_array(owner, first.output)
    assert not Cut.objects.exclude(restored_at=None).exists()
