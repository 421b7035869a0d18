"""Render a conversation as Markdown, or as an OpenAI-style array of messages."""

import re
from collections.abc import Iterator, Sequence

from conversations.cuts import signature
from conversations.formats.jsontext import Json, dumps
from conversations.transcript import Block, BlockKind, Message, Passage, Role


def as_markdown(title: str, passages: Sequence[Passage], thinking: bool = False) -> str:
    parts, speaker = [f"# {title}", signature.MARKDOWN], ""
    for passage in passages:
        for marker in passage.markers:
            parts.append(marker)
            speaker = ""
        blocks = [b for b in passage.blocks if thinking or b.kind is not BlockKind.THINKING]
        blocks = [block for block in blocks if block.text or block.tool]
        if not blocks:
            continue
        previous_speaker = speaker
        speaker = _speaker(passage.message)
        if speaker != previous_speaker or speaker == "User":
            parts.append(f"## {speaker}")
        parts += map(_block_markdown, blocks)
    return "\n\n".join(parts) + "\n"


def _speaker(message: Message) -> str:
    if message.is_prompt:
        return "User"
    answers = message.role is Role.ASSISTANT or message.blocks[0].kind is BlockKind.RESULT
    return "Assistant" if answers else "Context"


def _block_markdown(block: Block) -> str:
    if block.kind is BlockKind.CALL:
        return f"**Tool call: {block.tool}**\n\n{fenced(block.text)}"
    if block.kind is BlockKind.RESULT:
        return f"**Result{' (failed)' if block.failed else ''}**\n\n{fenced(block.plain)}"
    if block.kind is BlockKind.THINKING:
        return f"**Thinking**\n\n{fenced(block.text)}"
    return block.plain


def fenced(text: str) -> str:
    """Put the text in a code fence that is longer than any run of backticks in it."""
    fence = "`" * max((len(run) + 1 for run in re.findall("```+", text)), default=3)
    return f"{fence}\n{text}\n{fence}"


def as_messages(passages: Sequence[Passage]) -> list[Json]:
    """Return OpenAI-style messages.

    Each tool result directly follows its call, as the API needs.
    """
    results = _results_by_call(passages)
    placed = {id(block) for found in results.values() for block in found}
    array: list[Json] = []
    for passage in passages:
        array += ({"role": "user", "content": marker} for marker in passage.markers)
        blocks = [
            block
            for block in passage.blocks
            if block.kind is not BlockKind.THINKING and id(block) not in placed
        ]
        array += _entries(passage.message.role, blocks, results)
    return array


def _results_by_call(passages: Sequence[Passage]) -> dict[int, list[Block]]:
    """Return the result blocks of each tool call, keyed by the `id()` of the call's block."""
    results: dict[int, list[Block]] = {}
    latest: dict[str, Block] = {}
    for block in (block for passage in passages for block in passage.blocks):
        if block.kind is BlockKind.CALL and block.call_id:
            latest[block.call_id] = block
        elif block.kind is BlockKind.RESULT and block.call_id in latest:
            results.setdefault(id(latest[block.call_id]), []).append(block)
    return results


def _entries(role: Role, blocks: list[Block], results: dict[int, list[Block]]) -> Iterator[Json]:
    """Yield the array entries for one message's blocks."""
    texts: list[str] = []
    calls: list[Block] = []
    for block in (*blocks, None):
        answered = block is not None and id(block) in results
        if (block is None and texts) or (calls and not answered):
            yield from _turn(role, texts, calls, results)
            texts, calls = [], []
        if block and answered:
            calls.append(block)
        elif block and block.kind is BlockKind.CALL:
            # The API refuses a call that has no result, and many exports record none.
            texts.append(f"[{block.tool}: {block.text}]")
        elif block and block.text:
            texts.append(block.text)


def _turn(
    role: Role, texts: list[str], calls: list[Block], results: dict[int, list[Block]]
) -> Iterator[Json]:
    entry: Json = {"role": role.value, "content": "\n\n".join(texts) or None}
    if calls:
        entry |= {"role": "assistant", "tool_calls": [_tool_call(call) for call in calls]}
    yield entry
    for call in calls:
        output = "\n".join(result.text for result in results[id(call)])
        yield {"role": "tool", "tool_call_id": call.call_id, "content": output}


def _tool_call(call: Block) -> Json:
    function = {"name": call.tool, "arguments": dumps(call.arguments or {}).decode()}
    return {"id": call.call_id, "type": "function", "function": function}
