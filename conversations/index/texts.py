"""Choose the searchable text of each message, and keep the index up to date with it."""

from collections.abc import Iterable, Iterator, Sequence

from conversations.cuts.marker import is_mask
from conversations.index.fts import indexed
from conversations.index.index import the_index
from conversations.index.interface import IndexEntry
from conversations.transcript import BlockKind, Message, Role

# A message's prose, and its commands and tool output, in the form that the index takes.
Words = tuple[str, str]


def searchable(message: Message) -> Iterator[tuple[int, str, bool]]:
    """Yield each searchable block's index and text, and whether it is a prompt or a reply."""
    for index, block in enumerate(message.blocks):
        if block.typed:
            yield index, block.typed, True
        elif is_mask(block.text):
            continue
        elif block.text and block.kind not in (BlockKind.THINKING, BlockKind.MEDIA):
            is_reply = block.kind is BlockKind.TEXT and message.role is Role.ASSISTANT
            yield index, block.words, is_reply


def words_in(message: Message) -> Words | None:
    """Return the message's texts for the index, or None if it has nothing to search."""
    prose: list[str] = []
    tool: list[str] = []
    for _, text, is_prose in searchable(message):
        (prose if is_prose else tool).append(text)
    if not (prose or tool):
        return None
    return indexed("\n".join(prose)), indexed("\n".join(tool))


def index_messages(messages: Iterable[Message], words: Sequence[Words | None] = ()) -> None:
    """Add messages to the index. Call it once for each, in the transaction that stores it.

    `words` is the result of `words_in` for each message, if the caller has it already.
    """
    the_index().add(_entries(messages, words))


def unindex_messages(messages: Iterable[Message]) -> None:
    the_index().remove(_entries(messages))


def reindex(old: Message, new: Message) -> None:
    """Update the index for a stored message whose text has changed."""
    the_index().remove(_entries([old]))
    index_messages([new])


def _entries(
    messages: Iterable[Message], words: Sequence[Words | None] = ()
) -> Iterator[IndexEntry]:
    for number, message in enumerate(messages):
        if not message.id:
            continue
        found = words[number] if words else words_in(message)
        if found:
            yield message.id, *found
