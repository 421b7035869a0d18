"""Tell which conversations are tellings of one chat: forks, and exports in other formats."""

import re
from hashlib import sha256

from conversations.models import Conversation
from conversations.storage.messages import load, prompt_rows
from pipeline.models import Harvest

# Many chats open with the same short prompt, and few with the same two.
_OPENING_PROMPTS, _TELLING_WORDS = 2, 20


def identify(conversation: Conversation, mark: Harvest) -> None:
    """The chat stays once it is known, as its original may be deleted."""
    mark.opening = _opening_of(conversation)
    mark.chat = mark.chat or _exported_from(conversation, mark.opening) or _origin_of(conversation)


def may_only_look_alike(conversation: Conversation, mark: Harvest) -> bool:
    """A fork by nothing but its first exchange, with which a person may open many chats."""
    original = conversation.forked_from
    return bool(original and not conversation.session and _opening_of(original) != mark.opening)


def _opening_of(conversation: Conversation) -> str:
    prompts = load(prompt_rows(conversation)[:_OPENING_PROMPTS])
    words = [word for prompt in prompts for word in re.findall(r"[^\W_]+", prompt.typed)]
    if not words or (len(prompts) < _OPENING_PROMPTS and len(words) < _TELLING_WORDS):
        return ""
    return sha256(" ".join(words).encode()).hexdigest()[:32]


def _exported_from(conversation: Conversation, opening: str) -> int | None:
    """Within one format, the import has already told whether two files are one chat."""
    if not opening or conversation.forked_from_id:
        return None
    alike = Harvest.objects.filter(opening=opening, conversation__owner=conversation.owner_id)
    alike = alike.filter(conversation__project=conversation.project_id)
    others = alike.exclude(conversation__format=conversation.format)
    return others.order_by("id").values_list("chat", flat=True).first()


def _origin_of(conversation: Conversation) -> int:
    while original := conversation.forked_from:
        marks = Harvest.objects.filter(conversation=original)
        if chat := marks.values_list("chat", flat=True).first():
            return chat
        conversation = original
    return conversation.pk
