"""Qwen Code's session log: Gemini messages, in rows that are linked like Claude Code's."""

from collections.abc import Iterator

from conversations.formats import blocks, gemini_array
from conversations.formats.base import Format
from conversations.formats.document import Document
from conversations.formats.identity import untype
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time
from conversations.formats.log import Log, fresh_context, record_reader
from conversations.formats.usage import as_count
from conversations.transcript import Block, BlockKind, Message, Role, Transcript, Usage

_TYPES = ("user", "assistant", "tool_result", "system")
# User rows of any other subtype are notifications, scheduled prompts and other agents' messages.
_TYPED_SUBTYPES = (None, "mid_turn_user_message", "realtime_message")


def recognise(document: Document) -> bool:
    if not (document.is_json_lines and b'"parentUuid"' in document.head):
        return False
    for row in document.sampled():
        if "uuid" in row and "parentUuid" in row and ("message" in row or "systemPayload" in row):
            return "systemPayload" in row or "parts" in as_dict(row["message"])
    return False


def read(document: Document) -> Iterator[Transcript]:
    log = Log()
    transcript = log.transcript
    # Who each user row was written to: a subagent's id, or "" for the main agent.
    agents: set[str] = set()
    for record in document.records():
        row = record.value
        # Only a rewind leaves turns behind. Other rows that branch off are the client's own notes.
        if row.get("subtype") == "rewind":
            log.go_back_to(as_str(row.get("parentUuid")))
        log.add(record, _messages(row), as_str(row.get("uuid")))
        if row.get("type") not in _TYPES:
            log.add_unknown()
        title = as_str(as_dict(row.get("systemPayload")).get("customTitle"))
        transcript.title = title or transcript.title
        transcript.session = as_str(row.get("sessionId")) or transcript.session
        transcript.folder = transcript.folder or as_str(row.get("cwd"))
        if row.get("type") == "user":
            agents.add(as_str(row.get("agentId")) if row.get("isSidechain") else "")
    log.finish()
    if agent := min(agents, default=""):
        transcript.parent_session = transcript.session
        transcript.session += f"/{agent}"
    yield transcript


def _messages(row: Json) -> list[Message]:
    payload = as_dict(row.get("systemPayload"))
    if row.get("subtype") == "chat_compression":
        found = [_compressed(payload)] if payload.get("compressedHistory") else []
    elif row.get("type") == "system":
        return []
    else:
        found = gemini_array.messages_of(row.get("message"))
    for message in found:
        message.uid, message.at = as_str(row.get("uuid")), as_time(row.get("timestamp"))
        if message.role is Role.ASSISTANT:
            message.usage = _usage(row)
        elif message.is_prompt:
            _keep_only_typed(message.blocks, row)
        if as_dict(row.get("toolCallResult")).get("status") in ("error", "cancelled"):
            for block in message.blocks:
                block.failed = block.kind is BlockKind.RESULT
    return found


def _compressed(payload: Json) -> Message:
    """Return all that the model is sent after a compression: the summary and the kept turns."""
    entries = as_list(payload.get("compressedHistory"))
    kept = (b for entry in entries for m in gemini_array.messages_of(entry) for b in m.blocks)
    return fresh_context("\n\n".join(block.text for block in kept if block.tokens))


def _keep_only_typed(found: list[Block], row: Json) -> None:
    """Mark what the person typed. Newer versions record it apart from what was sent."""
    texts = [block for block in found if block.typed]
    shown = as_str(as_dict(row.get("systemPayload")).get("displayText"))
    is_persons = row.get("type") == "user" and row.get("provenance") in (None, "real_user")
    if not is_persons or row.get("isSidechain") or row.get("subtype") not in _TYPED_SUBTYPES:
        untype(texts)
    elif shown:
        untype(texts)
        texts[0].typed = blocks.prompt(shown).typed


def _usage(row: Json) -> Usage:
    counts = {name: as_count(value) for name, value in as_dict(row.get("usageMetadata")).items()}
    sent = counts.get("promptTokenCount", 0)
    read = min(sent, counts.get("cachedContentTokenCount", 0))
    # Providers differ in whether the candidates include the thoughts. The total always does.
    output = max(counts.get("candidatesTokenCount", 0), counts.get("totalTokenCount", 0) - sent)
    uid, model, at = as_str(row.get("uuid")), as_str(row.get("model")), row.get("timestamp")
    window = as_count(row.get("contextWindowSize"))
    return Usage(uid, model, as_time(at), sent - read, read, output=output, window=window)


FORMAT = Format(
    name="qwen_code",
    label="Qwen Code JSONL",
    client="Qwen Code",
    recognise=recognise,
    read=read,
    read_record=record_reader(_messages),
    reads_tail=True,
)
