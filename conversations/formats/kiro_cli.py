"""Kiro CLI's session log: prompts, replies and tool results, each a `kind` with its `data`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from conversations.formats import blocks
from conversations.formats.base import Format
from conversations.formats.beside import json_in
from conversations.formats.content import flatten, read_content
from conversations.formats.document import Document
from conversations.formats.identity import UUID, mark_as_subagent, path_parts
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time
from conversations.formats.log import fresh_context, read_in_order, record_reader
from conversations.formats.usage import model_only
from conversations.transcript import Block, Message, Role, Transcript

_ROLES = {"Prompt": Role.USER, "AssistantMessage": Role.ASSISTANT, "ToolResults": Role.USER}
_SUCCESS = re.compile(r"(?:exit (?:status|code): )?0")


def recognise(document: Document) -> bool:
    return document.is_json_lines and any(
        as_str(row.get("kind")) in _ROLES and {"message_id", "content"} <= set(_data(row))
        for row in document.sample
    )


def _data(value: Any) -> Json:
    return as_dict(as_dict(value).get("data"))


def read(document: Document) -> Iterator[Transcript]:
    transcript = read_in_order(document, _messages)
    # The id is only in the file's name.
    if session := UUID.match(path_parts(document.name)[-1]):
        transcript.session = session[0]
    yield transcript


def read_beside(transcript: Transcript, path: Path) -> None:
    """Add what `<id>.json` says: the title, the folder, the model and a subagent's parent."""
    meta = json_in(path.parent, f"{path.stem}.json")
    transcript.title, transcript.folder = as_str(meta.get("title")), as_str(meta.get("cwd"))
    state = as_dict(as_dict(meta.get("session_state")).get("rts_model_state"))
    for message in transcript.messages:
        if message.role is Role.ASSISTANT:
            message.usage = model_only(as_dict(state.get("model_info")).get("model_id"))
    parent = as_str(meta.get("parent_session_id"))
    if parent and meta.get("session_created_reason") == "subagent":
        mark_as_subagent(transcript, parent)


def _messages(row: Json) -> list[Message]:
    kind, data = as_str(row.get("kind")), _data(row)
    if kind in ("Compaction", "Clear"):
        return [fresh_context(as_str(data.get("summary")))]
    if kind not in _ROLES:
        return []
    entries = (as_dict(entry) for entry in as_list(data.get("content")))
    found = [_block(entry, kind == "Prompt") for entry in entries if entry.get("data")]
    at = as_time(as_dict(data.get("meta")).get("timestamp"))
    return [Message(_ROLES[kind], found, as_str(data.get("message_id")), at)]


def _block(entry: Json, is_typed: bool) -> Block:
    kind, data = as_str(entry.get("kind")), _data(entry)
    call_id = as_str(data.get("toolUseId"))
    if kind == "text":
        return (blocks.prompt if is_typed else blocks.text)(as_str(entry["data"]))
    if kind == "thinking":
        return blocks.thinking(as_str(data.get("text")), as_str(data.get("signature")))
    if kind == "toolUse":
        call = blocks.call(as_str(data.get("name")), data.get("input"), call_id)
        # The other tools name their verb "command".
        if call.tool not in ("shell", "execute_bash", "execute_cmd"):
            call.command = ""
        return call
    if kind == "toolResult":
        outputs = [_output(as_dict(part)) for part in as_list(data.get("content"))]
        failed = data.get("status") == "error" or any(failed for _, failed in outputs)
        return blocks.result("\n".join(text for text, _ in outputs), call_id, failed=failed)
    (attachment,) = read_content({"type": kind, "source": data})
    return attachment


def _output(part: Json) -> tuple[str, bool]:
    """Return the text of a part of a result, and whether it is that of a command that failed."""
    data = _data(part)
    if "exit_status" not in data:
        return "[image]" if part.get("kind") == "image" else flatten(part.get("data")), False
    status = str(data["exit_status"])
    failed = not _SUCCESS.fullmatch(status)
    lines = as_str(data.get("stdout")), as_str(data.get("stderr")), status if failed else ""
    return "\n".join(filter(None, lines)), failed


FORMAT = Format(
    name="kiro_cli",
    label="Kiro CLI JSONL",
    client="Kiro CLI",
    recognise=recognise,
    read=read,
    read_record=record_reader(_messages),
    read_beside=read_beside,
)
