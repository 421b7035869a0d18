"""Clear the mailbox of a conversation that is being deleted."""

from typing import Any

from aim_site.accounts.owner import the_owner
from aim_site.hooks import mailbox
from conversations.models import Conversation
from conversations.storage.leftovers import remove


def forget_letters(conversation: Conversation, **_: Any) -> None:
    if conversation.owner_id != the_owner().pk:
        return
    paths = {
        *conversation.sources.values_list("path", flat=True),
        *conversation.copies.exclude(path="").values_list("path", flat=True),
    }
    for kind in ("jobs", "notices", "told"):
        for letter in (letter for path in paths for letter in mailbox.waiting(kind, path)):
            remove(letter)
    for kind in ("pulses", "told"):
        for letter in mailbox.waiting(kind):
            if letter.name.endswith(f".{conversation.pk}.json"):
                remove(letter)
