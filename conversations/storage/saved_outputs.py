"""Store the tool output that a client saved beside its log. No source holds it."""

from collections.abc import Iterable, Sequence

import zstandard

from conversations.formats.jsontext import as_list, dumps, loads
from conversations.index.texts import reindex
from conversations.models import MessageRow
from conversations.transcript import Message


def store_outputs(messages: Iterable[Message]) -> None:
    """Add the saved output of these stored messages to their rows."""
    for message in filter(_has_output, messages):
        packed = zstandard.compress(dumps([block.saved for block in message.blocks]))
        MessageRow.objects.filter(pk=message.id or 0).update(saved_output=packed)


def restore_outputs(row: MessageRow, message: Message) -> None:
    """Give a message that was read from its source the saved output in its row."""
    if row.saved_output:
        outputs = as_list(loads(zstandard.decompress(bytes(row.saved_output))))
        for block, output in zip(message.blocks, outputs, strict=False):
            block.saved = output


def store_late_outputs(stored: Sequence[Message], read_again: Sequence[Message]) -> None:
    """Store and index the output that was out of reach when these messages were first read."""
    lacking = {message.id: message for message in stored if not _has_output(message)}
    for message in filter(_has_output, read_again):
        if message.id in lacking:
            store_outputs([message])
            reindex(lacking[message.id], message)


def _has_output(message: Message) -> bool:
    return any(block.saved for block in message.blocks)
