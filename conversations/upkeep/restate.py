"""Correct what was worked out from stored messages, where a reader now sees them differently."""

from collections.abc import Sequence

from conversations.formats.files import without_controls
from conversations.matching.match import fingerprint
from conversations.models import Conversation, Project
from conversations.projects.projects import DEFAULT, project_for
from conversations.storage.messages import live_rows, save_branch
from conversations.transcript import Message, Transcript


def restate_rows(conversation: Conversation, messages: Sequence[Message]) -> bool:
    """Make the live rows agree with their messages. Return whether any did not."""
    outdated = []
    for row, message in zip(live_rows(conversation), messages, strict=True):
        now = fingerprint(message) if message.is_prompt else None
        ids = [block.call_id.replace("\0", "") for block in message.blocks]
        if (row.fingerprint, row.tokens, row.call_ids) != (now, message.tokens, ids):
            row.fingerprint = now
            outdated.append(row)
    if outdated:
        conversation.messages.bulk_update(outdated, ["fingerprint"], batch_size=500)
        save_branch(conversation, messages)
    return bool(outdated)


def own_project(conversation: Conversation, transcript: Transcript) -> Project | None:
    """Return the project for a chat that was put in `default` for want of a working folder.

    One that is shared stays with its readers, and one with cuts under the mode that made them.
    """
    if conversation.folder or not (transcript.folder or transcript.folder_key):
        return None
    conversation.folder = without_controls(transcript.folder)[:1000]
    conversation.save(update_fields=["folder"])
    if conversation.project.name != DEFAULT or conversation.parent_id or conversation.shared_at:
        return None
    if conversation.cuts.filter(restored_at=None).exists():
        return None
    return project_for(
        conversation.owner, conversation.folder, transcript.remote, transcript.folder_key
    )
