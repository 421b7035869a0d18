"""`kill -9` of the server, in the middle of what it does itself."""

from tests.serving import eventually
from tests.system.faults.chats import assert_stored_once, chat

MIDWAY = "import_files", 'INSERT INTO "conversations_span"'


def test_during_the_import_of_an_upload_and_of_a_watched_file(rig):
    rig.start("serve")
    rig.trap(*MIDWAY)
    rig.without_waiting(rig.upload, "a.jsonl", chat("alpha"))
    rig.kill(rig.held())
    assert rig.count("conversations_message") == 0

    # After the commit, and before the file is recorded as read.
    rig.trap("take_file", 'INSERT INTO "conversations_watchedfile"')
    (rig.home / "inbox/b.jsonl").write_bytes(chat("bravo"))
    rig.start("serve")
    rig.kill(rig.held())

    rig.start("serve")
    eventually(lambda: rig.count("conversations_watchedfile"))
    rig.settle()
    for name in ("alpha", "bravo"):
        assert_stored_once(rig, name)
    assert not list((rig.home / "uploads").iterdir())


def test_at_each_step_of_a_quarantine(rig):
    rig.start("web")
    rig.start("worker")
    rig.upload("a.jsonl", chat("alpha"))
    first, second = rig.column("SELECT id FROM conversations_span ORDER BY id")
    steps = [
        # The cut is made, but not committed.
        (first, 0, "quarantine_all", 'UPDATE "conversations_conversation"'),
        # It is committed, and the project has no workspace yet.
        (first, 1, "mirror_graveyard", 'FROM "conversations_workspace"'),
        # Its line is in the file, which the database does not know.
        (second, 2, "mirror_graveyard", 'UPDATE "conversations_cut"'),
    ]
    for span, cuts, *point in steps:
        rig.trap(*point)
        rig.without_waiting(rig.post, f"/spans/{span}/quarantine/")
        rig.kill(rig.held())
        rig.start("web")
        eventually(lambda: not rig.count("conversations_cut", "events_written = 0"))
        assert rig.graveyard_agrees() and rig.count("conversations_cut") == cuts
        assert rig.count("conversations_span", "state = 'quarantined'") == cuts
    for span in (first, second):
        rig.post(f"/spans/{span}/restore/")
    assert rig.graveyard_agrees()
    assert_stored_once(rig, "alpha")
