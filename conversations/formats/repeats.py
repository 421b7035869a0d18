"""Leave out the messages that a log only repeats."""

import re
from collections.abc import Hashable

from conversations.transcript import Block, Message

# Some providers number their calls from one in every reply, so only a long id names one call.
_UNIQUE_ID = re.compile(r"[0-9A-Za-z]{16}|-[0-9a-f]{12}")


def without_repeats(messages: list[Message]) -> list[Message]:
    """Return the messages with each call and result once, and each reply in its final state."""
    kept: list[Message] = []
    seen: set[Hashable] = set()
    # The latest block with each call id.
    latest: dict[str, Block] = {}

    def is_repeat(block: Block) -> bool:
        if not block.call_id or _key(block) not in seen:
            return False
        return latest[block.call_id].kind is block.kind or bool(_UNIQUE_ID.search(block.call_id))

    for message in messages:
        if not message.compacts and all(map(is_repeat, message.blocks)):
            continue
        if kept and _completes(message, kept[-1]):
            message.compacts |= kept.pop().compacts
        kept.append(message)
        for block in message.blocks:
            if block.call_id:
                seen.add(_key(block))
                latest[block.call_id] = block
    return kept


def _key(block: Block) -> Hashable:
    return block.kind, block.call_id, block.text


def _completes(later: Message, earlier: Message) -> bool:
    """Return whether one reply was written again, with more blocks than before."""
    count = len(earlier.blocks)
    if len(later.blocks) <= count or not (later.usage and earlier.usage):
        return False
    if not later.usage.request or later.usage.request != earlier.usage.request:
        return False
    return list(map(_key, later.blocks[:count])) == list(map(_key, earlier.blocks))
