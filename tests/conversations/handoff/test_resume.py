import json
import shlex
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from conversations.cuts.marker import is_marker
from conversations.errors import Refusal
from conversations.formats import FORMATS
from conversations.formats.files import files_at
from conversations.graveyard.quarantine import prune, quarantine_range, restore_all
from conversations.handoff.resume import conversation_of, is_current, resume
from conversations.importer.import_file import import_file
from conversations.models import Conversation, Copy
from conversations.transcript import BlockKind
from conversations.watcher.watched_folders import take_file, watch
from tests.reading import read_one
from tests.sessions import SESSION, WRITERS
from tests.stored import exported, typed
from tests.stories import BUTTON, CLOSING, EUREKA, OPENING, claude_code, cursor, story

MORE = story(("Tag the release", "Tagged as 1.0."))
OTHER = story(("Draft the announcement", "It is in NEWS."))
STORY = OPENING + BUTTON + CLOSING


@pytest.fixture(params=WRITERS)
def writer(request):
    return WRITERS[request.param]


@pytest.fixture
def original(writer):
    return writer.start(STORY)


@pytest.fixture
def chat(owner, original):
    conversation = conversation_of(owner, original)
    prune(conversation)
    return conversation


def prompts(steps):
    return [step.prompt for step in steps]


def said(path):
    """The prompts of a file, with "…" for each marker."""
    messages = read_one(path.read_bytes()).messages
    marked = [("…" if is_marker(m.blocks[0].text) else m.typed) for m in messages]
    return [text for text in marked if text]


def unprune(conversation):
    restore_all(conversation, conversation.cuts.all())


def test_the_copy_lies_beside_the_original_with_the_marker_and_none_of_the_cut(chat, original):
    before = original.read_bytes()
    resumed = resume(chat)
    assert said(resumed.path) == [OPENING[0].prompt, "…", CLOSING[0].prompt]
    assert b"d92d20" not in resumed.path.read_bytes()
    assert b"make it blue" not in resumed.path.read_bytes()
    assert SESSION.encode() not in resumed.path.read_bytes()
    assert read_one(resumed.path.read_bytes()).session == resumed.session_id
    assert resumed.path.parent == original.parent and not resumed.move_to
    assert resumed.path.stat().st_mode & 0o777 == 0o600
    assert original.read_bytes() == before
    assert len(list(original.parent.iterdir())) == 2


def test_resuming_again_writes_another_copy_only_if_something_changed(chat):
    pruned = resume(chat)
    assert resume(chat) == pruned
    unprune(chat)
    assert resume(chat).path != pruned.path
    prune(chat)
    resume(chat).path.unlink()
    assert resume(chat).path.exists()


def test_turns_that_were_not_imported_yet_are_in_the_copy(chat, original, writer):
    writer.add(original, MORE)
    assert said(resume(chat).path)[-1] == MORE[0].prompt


def test_an_untouched_copy_changes_nothing(owner, chat, original):
    (arrival,) = import_file(owner, next(files_at(resume(chat).path)))
    assert (arrival.conversation, arrival.status) == (chat, "unchanged")
    assert exported(chat, "original") == original.read_bytes()


def test_old_turns_come_back_in_their_place_and_new_ones_after_them(chat, writer):
    copy = resume(chat).path
    writer.add(copy, MORE)
    unprune(chat)
    assert said(resume(chat).path) == prompts(STORY + MORE)
    assert exported(chat, "original") == copy.read_bytes()
    assert Conversation.objects.count() == 1


def test_thinking_that_arose_in_a_copy_is_not_sent_in_another_context(chat, writer, original):
    def thoughts(path):
        messages = read_one(path.read_bytes()).messages
        return sum(b.kind is BlockKind.THINKING for m in messages for b in m.blocks)

    writer.add(resume(chat).path, MORE)
    unprune(chat)
    assert thoughts(resume(chat).path) == thoughts(original) > 0


@pytest.mark.slow
def test_the_watcher_follows_copies_of_copies(owner, chat, writer, original):
    folder, steps = watch(owner, str(original.parent)), list(STORY)
    for number in range(4):
        path = resume(chat).path
        for part in "ab":
            steps += (added := story(("Go on", f"Step {number}{part} is done.")))
            writer.add(path, added)
            for file in original.parent.iterdir():
                assert not take_file(folder.pk, file.name).problem
        assert chat.cuts.filter(restored_at=None).count() == (number + 1) % 2
        prune(chat) if number % 2 else unprune(chat)
    assert list(Conversation.objects.all()) == [chat]
    assert typed(chat) == prompts(steps)
    assert Copy.objects.count() == 4


@pytest.mark.slow
def test_a_cut_can_reach_from_the_original_into_a_copy(owner, chat, writer):
    writer.add(resume(chat).path, EUREKA + MORE)
    resume(chat)
    prune(chat)
    last = chat.messages.get(fingerprint__isnull=False, turn=2 * 9 - 1).position
    quarantine_range(chat, 1, last - 1)
    assert said(resume(chat).path)[-2:] == ["…", MORE[0].prompt]
    unprune(chat)
    assert said(resume(chat).path) == prompts(STORY + EUREKA + MORE)


def test_a_copy_that_is_only_a_marker_still_continues(owner, chat, writer):
    quarantine_range(chat, 0, chat.message_count - 1)
    path = resume(chat).path
    writer.add(path, MORE)
    assert said(path) == ["…", MORE[0].prompt]
    assert conversation_of(owner, path) == chat
    assert typed(chat) == prompts(STORY + MORE)


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_and_its_original_that_both_grow_fork(owner, chat, original, writer, order):
    (first, its), (second, others) = [(resume(chat).path, MORE), (original, OTHER)][::order]
    writer.add(first, its)
    writer.add(second, others)
    assert conversation_of(owner, first) == chat
    fork = conversation_of(owner, second)
    assert fork.forked_from == chat and fork.cuts.filter(restored_at=None).count() == 1
    for path, conversation, steps in [(first, chat, its), (second, fork, others)]:
        writer.add(path, story("And the docs"))
        assert conversation_of(owner, path) == conversation_of(owner, path) == conversation
        assert typed(conversation) == [*prompts(STORY + steps), "And the docs"]
        assert said(resume(conversation).path)[-2:] == [steps[0].prompt, "And the docs"]
    assert Conversation.objects.count() == 2


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_leaving_the_original_is_no_fork(owner, chat, original, writer, order):
    copy = resume(chat).path
    writer.add(original, story(("/exit", "No response requested.")))
    writer.add(copy, MORE)
    assert [conversation_of(owner, path) for path in [original, copy][::order]] == [chat, chat]
    assert typed(chat) == prompts(STORY + MORE)


def test_a_rewind_in_the_copy_takes_back_turns_of_the_original(owner):
    writer = WRITERS["claude_code"]
    chat = conversation_of(owner, writer.start(STORY))
    prune(chat)
    path = resume(chat).path
    marker = next(m for m in read_one(path.read_bytes()).messages if is_marker(m.blocks[0].text))
    writer.add(path, MORE, parent=marker.uid)
    assert conversation_of(owner, path) == chat
    assert typed(chat) == prompts(OPENING + BUTTON + MORE)
    assert chat.cuts.filter(restored_at=None).count() == 1


def test_a_file_is_current_while_it_shows_the_present_cuts(chat, original, writer):
    copy = resume(chat).path
    assert is_current(chat, copy) and not is_current(chat, original)
    writer.add(copy, MORE)
    assert is_current(chat, copy)
    unprune(chat)
    assert is_current(chat, original) and not is_current(chat, copy)
    assert not is_current(chat, original.with_name("missing"))


def test_a_copied_file_is_resumed_in_the_clients_folder(owner, original, tmp_path):
    moved = original.rename(tmp_path / "saved.jsonl")
    resumed = resume(conversation_of(owner, moved))
    assert resumed.path.parent == original.parent and not resumed.move_to


def test_without_the_client_it_says_where_the_copy_belongs(bring, home):
    resumed = resume(bring(claude_code(STORY)).conversation)
    assert resumed.path.parent == home / "copies"
    assert resumed.move_to == "~/.claude/projects/-srv-shop"


def test_a_working_folder_steers_neither_the_path_nor_the_shell(bring):
    (projects := Path.home() / ".claude/projects").mkdir(parents=True)
    cwd = "/srv/../../it's $(here)"
    resumed = resume(bring(claude_code(STORY, cwd=cwd, session="../*")).conversation)
    assert resumed.path == projects / "-srv-------it-s---here-" / f"{resumed.session_id}.jsonl"
    words = ["cd", cwd, "&&", "claude", "--resume", resumed.session_id]
    assert shlex.split(resumed.command) == words


def test_an_existing_file_is_never_written_over(owner, monkeypatch):
    original = WRITERS["claude_code"].start(STORY)
    before = original.read_bytes()
    monkeypatch.setattr("conversations.handoff.new_copy.uuid4", lambda: uuid.UUID(SESSION))
    with pytest.raises(Refusal, match="could not be written"):
        resume(conversation_of(owner, original))
    assert original.read_bytes() == before and not Copy.objects.exists()
    assert list(original.parent.iterdir()) == [original]


def _orphan(rows):
    return [rows[0] | {"parentUuid": "gone"}, *rows[1:]]


def _reworded(rows):
    return [rows[0] | {"message": {"role": "user", "content": "Something else"}}, *rows[1:]]


def _unpaired(rows):
    return json.loads(json.dumps(rows).replace('"tool_use_id": "', '"tool_use_id": "x'))


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (_orphan, "link between its messages is broken"),
        (_reworded, "message 1 would differ"),
        (_unpaired, "call and its result would be parted"),
        (lambda rows: rows[:-1], "lack the latest messages"),
    ],
)
def test_a_broken_copy_is_refused(owner, monkeypatch, damage, reason):
    format, original = FORMATS["claude_code"], WRITERS["claude_code"].start(STORY)

    def write(draft):
        rows = damage([json.loads(line) for line in format.write(draft).splitlines()])
        return "\n".join(map(json.dumps, rows)).encode()

    monkeypatch.setitem(FORMATS, "claude_code", replace(format, write=write, write_lines=None))
    with pytest.raises(Refusal, match=reason):
        resume(conversation_of(owner, original))
    assert list(original.parent.iterdir()) == [original]


def test_other_formats_and_other_people_are_refused(bring, outsider):
    with pytest.raises(Refusal, match=r"Use Reincarnate .* or Download"):
        resume(bring(cursor(STORY)).conversation)
    with pytest.raises(Refusal, match="Only this machine's owner"):
        resume(bring(claude_code(STORY), user=outsider).conversation)


def test_someone_elses_copy_does_not_join_my_conversation(chat, bring, outsider, writer):
    copy = resume(chat).path
    writer.add(copy, MORE)
    theirs = bring(copy.read_bytes(), user=outsider).conversation
    assert typed(theirs) == prompts(OPENING + CLOSING + MORE)
    assert typed(chat) == prompts(STORY)
