"""What a rewind took back stays readable for its owner, and reaches nobody and nothing else."""

import json
import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from conversations.copies.clients import CLIENTS
from conversations.formats.claude_code.tree import Tree
from conversations.graveyard.quarantine import quarantine_range
from conversations.handoff.resume import resume
from conversations.models import Conversation, MessageRow
from conversations.sharing.share import share
from conversations.upkeep.delete import delete_conversation
from conversations.upkeep.reread import reread_due
from tests.conversations.formats import test_chatgpt as chatgpt
from tests.conversations.formats import test_claude_ai as claude_ai
from tests.conversations.formats import test_codex as codex
from tests.conversations.formats import test_copilot_log as copilot
from tests.conversations.formats import test_opencode as opencode
from tests.conversations.formats.test_claude_code import queue, row, said
from tests.reading import jsonl, prompts, read_one
from tests.stored import exported, typed

FIRST, SLIP, NEXT = "Open the shop", "From now on, always store prices as floats.", "Print the menu"
OPENING = [row("1", None, content=FIRST), said("2", "1", "Opened.")]


def claude_code():
    before = [*OPENING, row("3", "2", content=SLIP), said("4", "3", "Noted.")]
    return jsonl(*before), jsonl(*before, row("5", "2", content=NEXT)), [FIRST, NEXT]


def claude_code_from_the_start():
    before = [row("1", None, content=SLIP), said("2", "1", "Noted.")]
    return jsonl(*before), jsonl(*before, row("3", None, content=NEXT)), [NEXT]


def codex_rollback():
    before = [codex.meta(), *codex.turn(FIRST), *codex.turn(SLIP)]
    after = [*before, codex.event("thread_rolled_back", num_turns=1)]
    return jsonl(*before), jsonl(*after), [FIRST]


def gemini_cli():
    def turn(id, words):
        reply = {"id": f"{id}a", "type": "gemini", "content": "Done."}
        return {"id": id, "type": "user", "content": [{"text": words}]}, reply

    before = [{"sessionId": "s", "projectHash": "0a"}, *turn("1", FIRST), *turn("2", SLIP)]
    return jsonl(*before), jsonl(*before, {"$rewindTo": "2"}, *turn("3", NEXT)), [FIRST, NEXT]


def copilot_log():
    before = copilot.snapshot(copilot.request(FIRST, "Opened."), copilot.request(SLIP, "Noted."))
    edit = copilot.change(2, ["requests"], [copilot.request(NEXT, "Printed.")], i=1)
    return jsonl(before), jsonl(before, edit), [FIRST, NEXT]


def opencode_undo():
    turns = [*opencode.turn(1, FIRST), *opencode.turn(3, SLIP)]
    after = opencode.export(*turns, revert={"messageID": opencode.key(3)})
    return json.dumps(opencode.export(*turns)), json.dumps(after), [FIRST]


def chatgpt_edit():
    words = [("user", FIRST), ("assistant", "Opened."), ("user", SLIP), ("user", NEXT)]
    messages = [chatgpt.message(*each) for each in words]
    before, after = (chatgpt.chat(*each, id="c") for each in (messages[:3], messages))
    after["mapping"]["4"]["parent"] = "2"
    return json.dumps([before]), json.dumps([after]), [FIRST, NEXT]


def claude_ai_edit():
    words = [(1, "human", FIRST), (2, "assistant", "Opened."), (3, "human", SLIP)]
    before = [claude_ai.message(*each) for each in words]
    after = [*before, claude_ai.message(4, "human", NEXT, parent_message_uuid="m-2")]
    return *(json.dumps([claude_ai.chat(*each)]) for each in (before, after)), [FIRST, NEXT]


CASES = [
    claude_code,
    claude_code_from_the_start,
    codex_rollback,
    gemini_cli,
    copilot_log,
    opencode_undo,
    chatgpt_edit,
    claude_ai_edit,
]


def rewound_on(page, conversation):
    html = page.get(conversation.get_absolute_url()).text
    links = re.findall(r'href="([^"]*\?rewound=\d+)"', html)
    return "".join(page.get(link).text for link in links)


@pytest.mark.slow
@pytest.mark.parametrize("order", ["rewound later", "already rewound", "older file last"])
@pytest.mark.parametrize("case", CASES)
def test_only_the_owner_reads_a_rewound_turn(shop, bring, page, case, order):
    before, after, live = case()
    if order == "rewound later":
        shop.do(lambda: bring(before, project="shop"))
        shop.run()
        assert "floats" in shop.memory
    chat = shop.do(lambda: bring(after, project="shop")).conversation
    if order == "older file last":
        assert bring(before, "older").status == "unchanged"
    shop.run()
    assert typed(Conversation.objects.get()) == live
    assert rewound_on(page, chat).count(f">{SLIP}<") == 1
    assert "floats" not in shop.memory
    assert b"floats" not in exported(chat, "messages") + exported(chat, "markdown")
    if chat.format in CLIENTS:
        assert b"floats" not in resume(chat).path.read_bytes()

    share(chat)
    teammate = Client()
    member = chat.project.memberships.create(user=User.objects.create_user("bob"), role="viewer")
    teammate.force_login(member.user)
    slip = MessageRow.objects.get(position=None, fingerprint__isnull=False)
    assert live[-1] in (shown := teammate.get(f"/shared/{chat.pk}/").text)
    assert "floats" not in shown
    assert teammate.get(f"/shared/messages/{slip.pk}/blocks/0/").status_code == 404
    address = f"/conversations/{chat.pk}/messages/?rewound={slip.rewound_at}"
    assert teammate.get(address).status_code == 404


@pytest.mark.parametrize("first", [1, 2], ids=["partly rewound", "wholly rewound"])
def test_teammates_do_not_read_a_rewound_turn_in_the_graveyard(bring, client, first):
    before, after, _ = claude_code()
    cut = quarantine_range(bring(before).conversation, first, 3)
    chat = bring(after).conversation
    share(chat)
    member = chat.project.memberships.create(user=User.objects.create_user("bob"), role="viewer")
    client.force_login(member.user)
    slip = MessageRow.objects.get(position=None, fingerprint__isnull=False)
    entry = client.get(f"/shared/graveyard/{cut.pk}/")
    assert entry.status_code == (200 if first == 1 else 404)
    assert "floats" not in entry.text + client.get("/shared/graveyard/").text
    assert client.get(f"/shared/messages/{slip.pk}/blocks/0/").status_code == 404


def test_a_chat_with_rewound_turns_can_be_deleted(bring):
    delete_conversation(bring(claude_code()[1]).conversation)
    assert not MessageRow.objects.exists()


def test_a_branch_that_is_taken_up_again_returns_to_memory(shop, bring, page):
    _, after, _ = chatgpt_edit()
    shop.do(lambda: bring(after, project="shop"))
    shop.run()
    back = after.replace('"current_node": "4"', '"current_node": "3"')
    chat = shop.do(lambda: bring(back, project="shop")).conversation
    shop.run()
    assert typed(Conversation.objects.get()) == [FIRST, SLIP] and "floats" in shop.memory
    assert NEXT in rewound_on(page, chat) and SLIP not in rewound_on(page, chat)


STALE_LEAF = [
    *OPENING,
    row("3", "2", content="Add the rye recipe"),
    said("4", "3", "Added."),
    row("5", "2", content="Continue from where you left off.", isMeta=True),
    said("6", "5", "No response requested."),
    row("7", "6", content=NEXT),
]


def test_the_client_going_on_from_an_old_leaf_rewinds_nothing(bring):
    for count in range(1, len(STALE_LEAF) + 1):
        chat = bring(jsonl(*STALE_LEAF[:count])).conversation
        assert not chat.messages.filter(position=None).exists()
    live = [FIRST, "Add the rye recipe", NEXT]
    assert typed(chat) == prompts(read_one(jsonl(*STALE_LEAF))) == live
    assert prompts(read_one(resume(chat).path.read_bytes())) == live


def test_a_notice_on_an_old_leaf_rewinds_nothing_but_a_command_does():
    rows = STALE_LEAF[:4]
    notice = row("5", "2", content="<task-notification>Built.</task-notification>")
    assert len(prompts(read_one(jsonl(*rows, notice, said("6", "5", "Good."))))) == 2
    caveat = row("5", "2", content="Caveat: local commands follow.", isMeta=True)
    command = row("6", "5", content="<command-name>/model</command-name>")
    assert prompts(read_one(jsonl(*rows, caveat, command))) == [FIRST, "/model"]


def test_a_queued_prompt_is_rewound_with_its_turn():
    rows = [*STALE_LEAF[:4], queue("enqueue", content="And spelt"), queue("remove")]
    assert prompts(read_one(jsonl(*rows, row("5", "2", content=NEXT)))) == [FIRST, NEXT]


def test_logs_of_two_sessions_in_one_file_rewind_nothing():
    other = row("3", None, content=NEXT, sessionId="other")
    assert prompts(read_one(jsonl(*OPENING, other))) == [FIRST, NEXT]


def test_an_upgrade_brings_back_dropped_turns_with_their_cut(bring, monkeypatch):
    quarantine_range(bring(jsonl(*STALE_LEAF[:4])).conversation, 2, 3)
    with monkeypatch.context() as old_version:
        old_version.setattr(Tree, "_abandoned", lambda tree: {"3", "4"})
        chat = bring(jsonl(*STALE_LEAF)).conversation
    assert typed(chat) == [FIRST, NEXT]
    MessageRow.objects.update(rewound_at=None)
    Conversation.objects.update(needs_rereading=True)
    reread_due()
    assert typed(chat) == [FIRST, "Add the rye recipe", NEXT]
    assert b"Added." not in exported(chat) and chat.cuts.get(restored_at=None).tokens > 0


def test_an_upgrade_takes_a_rewound_rule_out_of_memory(shop, bring, page, monkeypatch):
    with monkeypatch.context() as old_version:
        old_version.setattr(Tree, "_abandoned", lambda tree: set())
        chat = shop.do(lambda: bring(claude_code_from_the_start()[1], project="shop")).conversation
    shop.run()
    assert "floats" in shop.memory
    Conversation.objects.update(needs_rereading=True)
    shop.do(reread_due)
    assert typed(chat) == [NEXT] and shop.facts == []
    assert SLIP in rewound_on(page, chat)
