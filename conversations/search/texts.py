"""Which words of a message can be searched."""

from collections.abc import Iterable, Iterator

from conversations.marker import is_mask
from conversations.search.index import Entry, the_index
from conversations.transcript import BlockKind, Message, Role


def searchable(message: Message) -> Iterator[tuple[int, str, bool]]:
    """Each block's index and text, and whether that is prose: a prompt or a reply."""
    for index, block in enumerate(message.blocks):
        if block.typed:
            yield index, block.typed, True
        elif is_mask(block.text):
            continue
        elif block.text and block.kind not in (BlockKind.THINKING, BlockKind.MEDIA):
            yield index, block.text, block.kind is BlockKind.TEXT and message.role is Role.ASSISTANT


def index_messages(messages: Iterable[Message]) -> None:
    """Call once for each stored message, in the transaction that stores it."""
    the_index().add(entry for message in messages if (entry := _entry(message)))


def unindex_messages(messages: Iterable[Message]) -> None:
    the_index().remove(entry for message in messages if (entry := _entry(message)))


def reindex(old: Message, new: Message) -> None:
    """For a stored message whose text has changed."""
    if entry := _entry(old):
        the_index().remove([entry])
    index_messages([new])


def _entry(message: Message) -> Entry | None:
    found = list(searchable(message))
    prose = "\n".join(text for _, text, is_prose in found if is_prose)
    tool = "\n".join(text for _, text, is_prose in found if not is_prose)
    return (message.id, prose, tool) if found and message.id else None
