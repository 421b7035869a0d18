"""Pair calls with results where the client gave them no ids."""

from collections import deque
from collections.abc import Iterable

from conversations.transcript import Block, BlockKind, Message


def pair_by_order(messages: Iterable[Message]) -> None:
    """Give each result without an id to the oldest waiting call of the latest batch."""
    waiting: deque[Block] = deque()
    answered = False
    for message in messages:
        for index, block in enumerate(message.blocks):
            if block.kind is BlockKind.CALL:
                if answered:
                    waiting.clear()
                    answered = False
                block.call_id = block.call_id or f"@{message.start}.{message.part}.{index}"
                waiting.append(block)
            elif block.kind is BlockKind.RESULT:
                answered = True
                if not block.call_id and waiting:
                    block.call_id = waiting.popleft().call_id
            elif block.typed:
                answered = True
