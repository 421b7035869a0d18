"""Convert one row of a Codex rollout to a message, telling typed text from injected text."""

import re
from typing import Any

from conversations.formats import blocks
from conversations.formats.codex import tools
from conversations.formats.content import flatten, read_content
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time, dumps
from conversations.transcript import Block, BlockKind, Message, Role

METADATA = "internal_chat_message_metadata_passthrough"
_INJECTED = re.compile(
    r"\s*+(?:</?(?:environment_context|user_instructions|turn_aborted|user_shell_command|skill"
    r"|subagent_notification|recommended_plugins|codex_internal_context|goal_context|hook_prompt"
    r"|user_action|image|external_\w+)[\s>]"
    r"|# AGENTS\.md instructions"
    r"|Warning: (?:apply_patch was requested via|The maximum number of unified exec)"
    r"|Another language model started to solve this problem"
    r"|You were originally given instructions from a user over one or more turns)"
)
# Other providers number their items from one in every chat.
_RANDOM_ID = re.compile(r"[a-z]+_[0-9a-f-]{24,}")
_ENCRYPTED_SUMMARIES = ("compaction", "compaction_summary", "context_compaction")


def item_of(row: Json) -> Json:
    """Return the item in a row. Early versions wrote items without a wrapper."""
    return as_dict(row.get("payload")) if row.get("type") == "response_item" else row


def is_header(row: Json) -> bool:
    return row.get("type") == "session_meta" or is_legacy_header(row)


def fields_of_header(row: Json) -> Json:
    return as_dict(row.get("payload")) or row


def is_legacy_header(row: Json) -> bool:
    return "type" not in row and row.keys() >= {"id", "timestamp", "instructions"}


def messages_of(row: Json) -> list[Message]:
    at = as_time(row.get("timestamp"))
    if row.get("type") == "compacted":
        return [Message(Role.USER, _summary(as_dict(row.get("payload"))), at=at, compacts=True)]
    item = item_of(row)
    role, found = _read_item(item)
    uid = as_str(item.get("id"))
    if not _RANDOM_ID.fullmatch(uid):
        uid = ""
    continues = item.get("phase") == "commentary"
    return [Message(role, found, uid, at, continues=continues)] if found else []


def opens_turn(item: Json) -> bool:
    """Return whether a rollback counts this as a turn: a lone image is, a shell escape is not."""
    if item.get("type") == "agent_message":
        return True
    if item.get("role") != "user":
        return False
    pairs = zip(read_content(item.get("content")), _origins(item), strict=False)
    return any(not _is_injected(block.text, origin) for block, origin in pairs)


def _read_item(item: Json) -> tuple[Role, list[Block]]:
    kind, content = as_str(item.get("type")), item.get("content")
    if kind == "message" and item.get("role") == "user":
        return Role.USER, _user_blocks(item)
    if kind == "message":
        role = Role.ASSISTANT if item.get("role") == "assistant" else Role.SYSTEM
        return role, read_content(content)
    if kind == "agent_message":  # from another agent
        return Role.USER, read_content(content)
    if kind == "reasoning":
        thought = flatten(as_list(item.get("summary")) + as_list(content))
        return Role.ASSISTANT, [blocks.thinking(thought)] if thought else []
    if kind in tools.CALLS:
        return Role.ASSISTANT, [tools.call(item)]
    if kind.endswith("_call_output"):
        return Role.USER, [tools.result(item)]
    if kind == "image_generation_call":
        return Role.ASSISTANT, [blocks.media("image")]
    if kind in ("additional_tools", "tool_search_output") and item.get("tools"):
        return Role.SYSTEM, [blocks.text(dumps(item["tools"]).decode())]
    return Role.SYSTEM, []


def _origins(item: Json) -> list[str]:
    """Return where each content entry came from, or "" for each in versions that do not say."""
    metadata = as_dict(item.get(METADATA))
    given = [as_str(kind) for kind in as_list(metadata.get("content_item_kinds"))]
    count = len(as_list(item.get("content"))) or 1
    return given if len(given) == count else [""] * count


def _is_injected(text: str, origin: str) -> bool:
    from_client = "." in origin and not origin.startswith("user.")
    return from_client or _INJECTED.match(text) is not None


def _user_blocks(item: Json) -> list[Block]:
    pairs = zip(read_content(item.get("content")), _origins(item), strict=False)
    return [
        _user_text(block.text, origin) if block.kind is BlockKind.TEXT else block
        for block, origin in pairs
    ]


def _user_text(content: str, origin: str) -> Block:
    opening = content.lstrip()
    if opening.startswith("<user_shell_command>"):
        command = content.partition("<command>")[2].partition("</command>")[0].strip()
        return blocks.prompt(content, command and f"!{command}")
    if _is_injected(content, origin):
        return blocks.text(content)
    return blocks.prompt(content)


def _summary(compaction: Json) -> list[Block]:
    """Return the blocks that the model keeps after a compaction.

    The prompts that are repeated in them cost tokens, but are not new turns.
    """
    kept = [b for item in as_list(compaction.get("replacement_history")) for b in _kept(item)]
    return kept or read_content(as_str(compaction.get("message"))) or [blocks.media("summary")]


def _kept(value: Any) -> list[Block]:
    item = as_dict(value)
    if item.get("type") in _ENCRYPTED_SUMMARIES:
        return [blocks.media("encrypted summary")]
    return read_content(item.get("content")) if item.get("type") == "message" else []
