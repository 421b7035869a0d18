"""Convert one row of a Gemini CLI session to messages, telling typed text from injected text."""

import re
from typing import Any

from conversations.formats import blocks
from conversations.formats.identity import UUID
from conversations.formats.injected import GEMINI_FILES, is_gemini_summary, typed_in_gemini
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time, dumps, loads
from conversations.formats.usage import as_count, identified
from conversations.transcript import Block, BlockKind, Message, Role, Usage

# The last three are shown to the person, and never sent.
_TYPES = ("user", "gemini", "info", "warning", "error")
_EXIT_CODE = re.compile(r"^Exit Code: (\S+)", re.M)


def is_message(value: Any) -> bool:
    return as_dict(value).get("type") in _TYPES


def read_record(raw: bytes) -> list[Message]:
    return [message for _, entry in entries_of(as_dict(loads(raw))) for message in entry]


def entries_of(row: Json) -> list[tuple[str, list[Message]]]:
    """Return the id and the messages of each message row inside a row of the log."""
    return [(as_str(entry.get("id")), messages_of(entry)) for entry in rows_of(row)]


def rows_of(row: Json) -> list[Json]:
    """Return the message rows inside a row: itself, a patch's updates, or a snapshot's list."""
    if "$patch" in row:
        patch = as_dict(row["$patch"])
        updates = map(as_dict, [patch, *as_list(patch.get("updates"))])
        # An update does not say whose message it changes.
        return [update | {"type": "user"} for update in updates if "content" in update]
    if is_message(row):
        return [row]
    return list(filter(is_message, as_list(as_dict(row.get("$set", row)).get("messages"))))


def messages_of(row: Json) -> list[Message]:
    found = []
    if row.get("type") == "gemini":
        found = [Message(Role.ASSISTANT, [block for block, _ in reply_of(row)], usage=_usage(row))]
    elif row.get("type") == "user":
        found = _user_messages(parts_of(row.get("content")))
    found = [message for message in found if message.blocks]
    for message in found:
        message.at = as_time(row.get("timestamp"))
    # The opening note has one id, not a UUID, in every chat.
    uid = as_str(row.get("id"))
    if found and UUID.fullmatch(uid):
        found[-1].uid = uid
    return found


def _usage(row: Json) -> Usage:
    """Return a reply's usage. Its input includes what was cached, but its output no thoughts."""
    counts = {name: as_count(value) for name, value in as_dict(row.get("tokens")).items()}
    sent = counts.get("input", 0) + counts.get("tool", 0)
    read = min(sent, counts.get("cached", 0))
    usage = Usage("", as_str(row.get("model")), as_time(row.get("timestamp")), sent - read, read)
    usage.output = counts.get("output", 0) + counts.get("thoughts", 0)
    return identified(usage, usage.at or row.get("id"))


def parts_of(content: Any) -> list[Json]:
    entries = content if isinstance(content, list) else [content]
    return [{"text": entry} if isinstance(entry, str) else as_dict(entry) for entry in entries]


def block_of(part: Json) -> Block | None:
    if text := as_str(part.get("text")):
        return blocks.thinking(text) if part.get("thought") else blocks.text(text)
    if call := as_dict(part.get("functionCall")):
        return _call(call)
    if attachment := as_dict(part.get("inlineData") or part.get("fileData")):
        return blocks.media(as_str(attachment.get("mimeType")) or "file")
    return None


def _call(call: Json) -> Block:
    return blocks.call(as_str(call.get("name")), call.get("args"), as_str(call.get("id")))


def reply_of(row: Json) -> list[tuple[Block, Json]]:
    """Return each block of a reply, with the part, thought or call that it was read from."""
    found = []
    for part in parts_of(row.get("content")):
        if block := block_of(part):
            found.append((block, part))
    if not any(block.kind is BlockKind.THINKING for block, _ in found):
        thoughts = ((_thought(each), each) for each in map(as_dict, as_list(row.get("thoughts"))))
        found[:0] = [(blocks.thinking(text), each) for text, each in thoughts if text]
    calls = [call for call in map(as_dict, as_list(row.get("toolCalls"))) if call]
    if calls:  # a resumed chat has them among its parts as well
        found = [pair for pair in found if pair[0].kind is not BlockKind.CALL]
    for call in calls:
        found.append((_call(call), call))
        if call.get("result") or call.get("status") == "error":
            found.append((_outcome(call), call))
    return found


def _thought(thought: Json) -> str:
    return f"{as_str(thought.get('subject'))}\n{as_str(thought.get('description'))}".strip()


def own_result(call: Json) -> list[Json]:
    """Return the parts of a call's result that belong to it.

    After the client masks output, each of several parallel calls holds the responses to all.
    """
    call_id, parts = as_str(call.get("id")), parts_of(call.get("result"))
    own = [part for part in parts if as_dict(part.get("functionResponse")).get("id") == call_id]
    return own if own and sum("functionResponse" in part for part in parts) > 1 else parts


def _outcome(call: Json) -> Block:
    call_id, parts = as_str(call.get("id")), own_result(call)
    pieces = [_response(part) if "functionResponse" in part else block_of(part) for part in parts]
    text = "\n".join(piece.text for piece in pieces if piece) or as_str(call.get("resultDisplay"))
    failed = call.get("status") in ("error", "cancelled") or any(p and p.failed for p in pieces)
    result = blocks.result(text, call_id, failed=failed)
    result.extra_tokens = sum(piece.extra_tokens for piece in pieces if piece)
    return result


def _response(part: Json) -> Block:
    fields = as_dict(part["functionResponse"])
    response = as_dict(fields.get("response"))
    output = response.get("error") or response.get("output", response or "")
    text = output if isinstance(output, str) else dumps(output).decode()
    failed = bool(response.get("error"))
    # A command's status is "success" whatever it exits with. Its code follows its output.
    if fields.get("name") == "run_shell_command":
        codes = _EXIT_CODE.findall(text[-1000:])
        if codes and codes[-1] != "0":
            failed = True
    call_id, tool = as_str(fields.get("id")), as_str(fields.get("name"))
    return blocks.result(text, call_id, failed=failed, tool=tool)


def _user_messages(parts: list[Json]) -> list[Message]:
    """Return a user row's messages. Each result gets its own, so a repeat can be left out."""
    results = [Message(Role.USER, [_response(p)]) for p in parts if "functionResponse" in p]
    found, injected = [], bool(results)
    for block in filter(None, map(block_of, parts)):
        if block.kind is BlockKind.TEXT:
            found.append(blocks.prompt(block.text, "" if injected else typed_in_gemini(block.text)))
            injected |= GEMINI_FILES in block.text
        else:
            found.append(block)
    compacts = any(is_gemini_summary(block.text) for block in found)
    return [*results, Message(Role.USER, found, compacts=compacts)]
