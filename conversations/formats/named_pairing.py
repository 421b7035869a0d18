"""Pair calls with results where a result names its tool, but not its call."""

from collections import deque
from collections.abc import Iterable

from conversations.formats import blocks
from conversations.transcript import Block, BlockKind, Message, Role


def named_result(tool: str, content: str, call_id: str = "", *, failed: bool = False) -> Block:
    block = blocks.result(content, call_id, failed=failed)
    block.tool = tool
    return block


def pair_by_name(messages: Iterable[Message]) -> None:
    """A result answers the oldest waiting call of its tool. Calls wait for one round only."""
    waiting: deque[Block] = deque()
    latest: Block | None = None
    previous = Role.USER
    for message in messages:
        if message.role is Role.ASSISTANT and previous is not Role.ASSISTANT:
            waiting, latest = deque(), None
        previous = message.role
        for index, block in enumerate(message.blocks):
            if block.kind is BlockKind.CALL:
                block.call_id = block.call_id or f"@{message.start}.{message.part}.{index}"
                waiting.append(block)
            elif block.kind is BlockKind.RESULT and (call := _answered(block, waiting, latest)):
                block.call_id, latest = call.call_id, call


def _answered(result: Block, waiting: deque[Block], latest: Block | None) -> Block | None:
    for position, call in enumerate(waiting):
        if call.call_id == result.call_id if result.call_id else call.tool == result.tool:
            del waiting[position]
            return call
    if result.call_id:
        return None
    # One call can be answered in several pieces.
    if latest and latest.tool == result.tool:
        return latest
    return waiting.popleft() if waiting else None
