"""The rows that /rewind needs, in a copy that lacks their messages."""

from conversations.graveyard.lean import fold
from conversations.graveyard.quarantine import prune
from conversations.handoff.resume import resume
from tests.conversations.usage.logs import WORK
from tests.reading import jsonl
from tests.sessions import rows_of
from tests.stories import BUTTON, CLOSING, claude_rows, survey


def with_checkpoints(steps):
    """A log in which each edit is to page.html, and leaves the next version of it."""
    rows, version = [], 0
    for row in claude_rows(steps):
        content = row.get("message", {}).get("content")
        if isinstance(content, str):
            prompt, files = row["uuid"], {"page.html": {"version": version + 1}} if version else {}
            snapshot = {"messageId": prompt, "trackedFileBackups": files}
            snapshot |= {"hasUntrackedChanges": True} if version == 2 else {}
            rows.append(
                {"type": "file-history-snapshot", "messageId": prompt, "snapshot": snapshot}
            )
        elif content and content[0].get("name") == "Edit":
            if not version:
                ids = {"messageId": row["uuid"], "snapshotMessageId": prompt}
                first = {"trackingPath": "page.html", "backup": {"version": 1}}
                rows.append({"type": "file-history-delta", **ids, **first})
            version += 1
        rows.append(row)
    return jsonl(*rows)


def restorable(conversation):
    """The snapshots of a copy, by the first words of the message to which each belongs."""
    rows = rows_of(resume(conversation).path)
    said = {row["uuid"]: row["message"]["content"][:12] for row in rows if "message" in row}
    checkpoints = (row for row in rows if row["type"].startswith("file-history"))
    return {said[row["messageId"]]: row["snapshot"] for row in checkpoints}


def test_a_marker_stands_for_the_files_as_they_were_before_its_turns(bring):
    chat = bring(with_checkpoints(BUTTON + CLOSING)).conversation
    prune(chat)
    marker, closing = (found := restorable(chat))["[SYSTEM NOTE"], found["List what is"]
    assert marker["trackedFileBackups"] == {"page.html": {"version": 1}}
    assert marker["hasUntrackedChanges"]
    assert closing["trackedFileBackups"] == {"page.html": {"version": 4}}


def test_a_prompt_takes_over_the_first_backup_of_its_folded_edit(bring):
    chat = bring(with_checkpoints([BUTTON[0], *WORK, *survey(6)])).conversation
    fold(chat)
    assert restorable(chat)["Add a red bu"]["trackedFileBackups"] == {"page.html": {"version": 1}}
