import json
from datetime import UTC, datetime

import pytest

from conversations.errors import WasDeleted
from conversations.formats import FORMATS
from conversations.formats.files import files_at
from conversations.graveyard.quarantine import quarantine_range, restore
from conversations.importer.import_file import import_bytes, import_file
from conversations.models import Conversation
from conversations.storage.messages import load_all
from conversations.storage.rewinds import rewinds_of
from conversations.storage.sources import original
from conversations.upkeep.delete import delete_conversation
from tests.stored import exported, typed
from tests.stores import Cursor

CHAT = "5b0c7a52-91de-4f0e-8a3c-6f1d2e3c4b5a"
LONG_AGO = datetime(2025, 1, 6, tzinfo=UTC)
TEXTS = ["Dig a pond", "It is dug.", "Add fish", "Carp are in.", "Add a bench", "It stands."]


def as_jsonl(turns):
    rows = ({"role": role, "message": {"content": text}} for role, text in turns)
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_text(turns):
    wrapped = ((r, f"<user_query>\n{t}\n</user_query>" if r == "user" else t) for r, t in turns)
    return "".join(f"{role}:\n{text}\n\n" for role, text in wrapped)


def as_vibe(turns):
    rows = []
    for number, (role, text) in enumerate(turns):
        thought = {"reasoning_content": "Hm."} if role == "assistant" else {}
        rows.append({"role": role, "content": text, "injected": False, "message_id": f"m{number}"})
        rows[-1] |= thought
    return "".join(json.dumps(row) + "\n" for row in rows)


def turns_of(texts):
    return [("assistant" if number % 2 else "user", text) for number, text in enumerate(texts)]


@pytest.fixture
def arrive(owner, tmp_path):
    """Bring the chat to these texts in one format, import it, and return the one conversation."""
    store, said = Cursor(tmp_path / "store"), []

    def arrive(format, texts):
        if format == "cursor_editor":
            same = sum(a == b for a, b in zip(said, texts, strict=False))
            if same < len(said):
                store.take_back(CHAT, len(said) - same)
            store.say(CHAT, *texts[same:])
            path, said[:] = store.path, texts
        else:
            path = tmp_path / f"{CHAT}.{'txt' if format == 'cursor_text' else 'jsonl'}"
            path.write_text(WRITERS[format](turns_of(texts)))
        import_file(owner, next(files_at(path)), asked=False)
        return Conversation.objects.get()

    return arrive


WRITERS = {"cursor_jsonl": as_jsonl, "cursor_text": as_text, "vibe": as_vibe}


def said_in(conversation):
    return [message.typed or message.blocks[-1].text for message in load_all(conversation)]


@pytest.mark.parametrize(
    "formats",
    [
        ("cursor_editor", "cursor_jsonl"),
        ("cursor_jsonl", "cursor_editor"),
        ("cursor_text", "cursor_editor"),
    ],
)
def test_a_cursor_chat_in_two_formats_is_one_conversation_as_both_grow(arrive, formats):
    first, second = formats
    steps = [(first, 1), (second, 2), (first, 2), (first, 4), (second, 3), (second, 6), (first, 6)]
    reached, first_ids = 0, set()
    for format, count in steps:
        conversation, reached = arrive(format, TEXTS[:count]), max(reached, count)
        assert said_in(conversation) == TEXTS[:reached]
        first_ids.add(load_all(conversation)[0].id)
    assert len(first_ids) == 1
    assert (conversation.format, rewinds_of(conversation)) == ("cursor_editor", [])
    assert len(json.loads(exported(conversation))["conversation"]) == 6
    log = conversation.sources.exclude(format="cursor_editor").get()
    assert b"".join(original(log)).decode() == WRITERS[log.format](turns_of(TEXTS))


def test_a_cut_and_an_edited_prompt_outlast_the_other_format(arrive):
    cut = quarantine_range(arrive("cursor_jsonl", TEXTS), 3, 3)
    edited = [*TEXTS[:4], "Add a swing", "It hangs."]
    arrive("cursor_editor", TEXTS[:5])
    arrive("cursor_editor", edited)
    conversation = arrive("cursor_jsonl", [*TEXTS[:5], "It stands. It is oak."])
    assert (said_in(conversation), rewinds_of(conversation)) == (edited, [(4, 2)])
    assert b"Carp" not in exported(conversation)
    restore(cut)
    assert b"Carp" in exported(conversation)


def test_a_first_prompt_that_was_edited_does_not_come_back(arrive):
    arrive("cursor_editor", TEXTS[2:4])
    assert said_in(arrive("cursor_jsonl", TEXTS)) == TEXTS[2:]


def test_a_deleted_chat_does_not_come_back_in_another_format(arrive):
    delete_conversation(arrive("cursor_jsonl", TEXTS))
    with pytest.raises(WasDeleted):
        arrive("cursor_editor", TEXTS)


@pytest.mark.parametrize(("before", "now"), [("message_array", "vibe"), ("pasted", "cursor_text")])
@pytest.mark.parametrize("cuts", [False, True])
def test_a_grown_file_of_a_newly_known_format_continues_its_conversation(
    owner, arrive, before, now, cuts
):
    data = WRITERS[now](turns_of(TEXTS[:4])).encode()
    old = import_bytes(owner, "chat", data, FORMATS[before], "").conversation
    assert old.format == before
    old.messages.update(estimated_at=LONG_AGO)
    if cuts:
        quarantine_range(old, 3, 3)
    arrive(now, TEXTS[:5])
    conversation = arrive(now, TEXTS)
    assert (conversation, conversation.format, typed(conversation)) == (old, now, TEXTS[::2])
    dates = [message.date for message in load_all(conversation)]
    assert dates[:4] == [LONG_AGO] * 4
    assert dates[4] > LONG_AGO
    active = exported(conversation).decode()
    if cuts:
        assert [active.count(text) for text in TEXTS] == [1, 1, 2, 0, 1, 1]  # the marker has one
    else:
        assert active == WRITERS[now](turns_of(TEXTS))


@pytest.mark.parametrize("format", ["vibe", "cursor_text"])
def test_a_chat_that_was_deleted_as_its_former_format_stays_deleted(owner, arrive, format):
    data = WRITERS[format](turns_of(TEXTS[:4])).encode()
    old = import_bytes(owner, "chat", data, FORMATS[format].formerly, "")
    delete_conversation(old.conversation)
    with pytest.raises(WasDeleted):
        arrive(format, TEXTS)
    assert typed(arrive(format, ["Mow the lawn", "Mown."])) == ["Mow the lawn"]
