"""Leave a new pulse where the start hook finds it."""

from pathlib import Path
from typing import Any

from aim_site.accounts.owner import the_owner
from aim_site.hooks import mailbox
from conversations.models import Pulse
from conversations.storage.workspaces import WriteFailure, workspace_of


def leave_for_next_chat(pulse: Pulse, path: Path, **_: Any) -> None:
    conversation = pulse.conversation
    folder = conversation.folder or workspace_of(conversation).repository
    # Hooks act as the owner, and a teammate's folder may well have the same path.
    if conversation.owner_id != the_owner().pk or not Path(folder).is_absolute():
        return
    letter = mailbox.box("pulses", folder, str(conversation.pk))
    try:
        mailbox.post(letter, {"text": pulse.text, "path": str(path)})
    except OSError as error:
        raise WriteFailure(letter, error) from error
