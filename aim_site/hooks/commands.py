"""Carry out /reincarnate or /unprune, in a process that the prompt hook starts and waits for."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from aim_site.bootstrap import start_django
from conversations.errors import Refusal

if TYPE_CHECKING:
    from conversations.models import Conversation


def main() -> None:
    job = json.load(sys.stdin)
    try:
        message = carry_out(job["name"], job["argument"].strip(), job["path"])
    except Refusal as refusal:
        message = str(refusal)
    sys.stdout.buffer.write(f"A.I.M.: {message}".encode(errors="replace"))


def carry_out(name: str, argument: str, path: str | None) -> str:
    """Run the command on the transcript at `path`, and return the message for the person."""
    if not (path and Path(path).is_file()):
        raise Refusal(f"This chat has no saved turns, so there is nothing to {name}.")
    start_django()
    from aim_site.accounts.owner import the_owner
    from conversations.handoff.resume import conversation_of

    conversation = conversation_of(the_owner(), Path(path))
    if name == "reincarnate":
        return _reincarnate(conversation, argument)
    return _unprune(conversation, argument)


def _reincarnate(conversation: "Conversation", intent: str) -> str:
    from conversations.handoff.reincarnate import reincarnate

    files = reincarnate(conversation, intent or None)
    done = f"Done. Open a fresh chat in this folder, and it starts with the pulse, {files.pulse}"
    return f"{done}\n{files.notice}".strip()


def _unprune(conversation: "Conversation", which: str) -> str:
    from aim_site.hooks.advice import switch_advice
    from conversations.graveyard.effects import restored_note
    from conversations.graveyard.quarantine import restore_named
    from conversations.handoff.resume import resume
    from conversations.storage.secrets import filter_of

    restored = filter_of(conversation).label(restored_note(restore_named(conversation, which)))
    return f"{restored} To go on with those turns, {switch_advice(resume(conversation))}"


if __name__ == "__main__":
    main()
