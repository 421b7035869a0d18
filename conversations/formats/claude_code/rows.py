"""Convert one row of a Claude Code log to a message, telling typed text from injected text."""

from conversations.formats import blocks
from conversations.formats.content import read_content
from conversations.formats.identity import untype
from conversations.formats.injected import CLAUDE_CODE, without_reminders
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time, loads
from conversations.formats.usage import anthropic_usage
from conversations.transcript import Block, BlockKind, Message, Role

_INJECTED_OPENINGS = (*CLAUDE_CODE, "Implement the following plan:")
_REJECTION = "The user doesn't want to proceed"
# The client writes this as the person's feedback, when they choose to chat about a question.
_CLARIFYING = "The user wants to clarify these questions."
# The client's advice to the model, after the person's feedback.
_ADVICE = "Note: The user's next message may contain a correction or preference."


def read_record(raw: bytes) -> list[Message]:
    return messages_of(as_dict(loads(raw)))


def messages_of(row: Json) -> list[Message]:
    kind = row.get("type")
    role, found = Role.USER, []
    if kind == "assistant":
        role, found = Role.ASSISTANT, read_content(as_dict(row.get("message")).get("content"))
    elif kind == "user":
        found = _user_blocks(row)
    elif kind == "attachment":
        found = _attachment_blocks(row)
    elif kind == "queue-operation" and row.get("operation") == "enqueue":
        found = read_content(row.get("content"), _user_text)
    if not found:
        return []
    compacts = row.get("isCompactSummary") is True
    uid, at = as_str(row.get("uuid")), as_time(row.get("timestamp"))
    reply = as_dict(row.get("message"))
    continues = reply.get("stop_reason") == "tool_use"
    usage = anthropic_usage(reply, at, uid) if kind == "assistant" else None
    return [Message(role, found, uid, at, compacts=compacts, continues=continues, usage=usage)]


def _is_clients(entry: Json) -> bool:
    """Return whether a row or an attachment says that no person wrote it."""
    return (
        any(entry.get(flag) for flag in ("isMeta", "isCompactSummary", "isSidechain"))
        or entry.get("promptSource") == "system"
        or as_dict(entry.get("origin")).get("kind") not in (None, "human", "user")
    )


def _user_blocks(row: Json) -> list[Block]:
    injected = _is_clients(row)
    content = as_dict(row.get("message")).get("content")
    found = read_content(content, blocks.text if injected else _user_text)
    results = [block for block in found if block.kind is BlockKind.RESULT]
    if results:
        # Text beside a result is the client's, such as a skill that the call loaded.
        untype(found)
    for block in results:
        if block.failed and not injected and block.text.startswith(_REJECTION):
            block.typed = _feedback(block.text)
    return found


def _feedback(rejection: str) -> str:
    """Return what the person said when they rejected a call."""
    said = without_reminders(rejection.partition("the user said:")[2].partition(_ADVICE)[0])
    return "" if said.startswith(_CLARIFYING) else said


def _attachment_blocks(row: Json) -> list[Block]:
    attachment = as_dict(row.get("attachment"))
    if attachment.get("type") == "queued_command":
        typed = attachment.get("commandMode", "prompt") == "prompt"
        typed = typed and not (_is_clients(row) or _is_clients(attachment))
        return read_content(attachment.get("prompt"), _user_text if typed else blocks.text)
    rendered = (as_str(as_dict(entry).get("content")) for entry in as_list(row.get("rendered")))
    text = "\n".join(filter(None, rendered))
    return [blocks.text(text)] if text else []


def _user_text(content: str) -> Block:
    words = without_reminders(content)
    return blocks.prompt(content, "" if words.startswith(_INJECTED_OPENINGS) else words)
