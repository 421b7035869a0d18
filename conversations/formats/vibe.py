"""Mistral Vibe's `messages.jsonl`: OpenAI messages, each marked as injected or not."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from conversations.formats import blocks, message_array
from conversations.formats.base import Draft, Format, Piece
from conversations.formats.beside import json_in
from conversations.formats.document import Document
from conversations.formats.identity import mark_as_subagent, path_parts, untype
from conversations.formats.jsontext import (
    Json,
    as_dict,
    as_list,
    as_str,
    as_time,
    dumps,
    object_in,
)
from conversations.formats.log import read_in_order, record_reader
from conversations.formats.patches import search_replace_edits
from conversations.formats.usage import as_count, in_equal_shares, model_only
from conversations.transcript import BlockKind, Message, Role, Transcript, Usage

# A chat's folder is named after its agent, its start and its id.
_CHAT_FOLDER = re.compile(r"[\w-]+_\d{8}_\d{6}_[\w-]+")
_FAILURE = re.compile(r"\A<(?:tool_error|user_cancellation)>|\nreturncode: -?[1-9]\d*\s*\Z")
_SUMMARY = "<compaction_summary>"


def recognise(document: Document) -> bool:
    return document.is_json_lines and any(
        isinstance(row.get("injected"), bool) and _messages(row) for row in document.sample
    )


def read(document: Document) -> Iterator[Transcript]:
    transcript = read_in_order(document, _messages)
    # The path is <chat>/messages.jsonl, or <parent>/agents/<chat>/messages.jsonl.
    *_, parent, agents, chat, _ = ["", "", "", *path_parts(document.name)]
    if _CHAT_FOLDER.fullmatch(chat):
        transcript.session = chat
        if agents == "agents" and _CHAT_FOLDER.fullmatch(parent):
            mark_as_subagent(transcript, parent)
    yield transcript


def read_beside(transcript: Transcript, path: Path) -> None:
    """Add what `meta.json` says: the title, the folder, the start, the model and the totals."""
    meta = json_in(path.parent, "meta.json")
    if "session_id" not in meta:
        return
    transcript.title = as_str(meta.get("title")) or transcript.title
    transcript.folder = as_str(as_dict(meta.get("environment")).get("working_directory"))
    model, began = _model(as_dict(meta.get("config"))), as_time(meta.get("start_time"))
    for first in transcript.messages[:1]:
        first.at = began
    replies = [message for message in transcript.messages if message.role is Role.ASSISTANT]
    for reply in replies:
        reply.usage = model_only(model)
    # After a compaction or a rewind, the totals take in those of the chat before.
    if not meta.get("parent_session_id"):
        stats = as_dict(meta.get("stats"))
        total = Usage("", model, began, as_count(stats.get("session_prompt_tokens")))
        total.output = as_count(stats.get("session_completion_tokens"))
        for reply, usage in zip(replies, in_equal_shares(total, len(replies)), strict=True):
            usage.request = reply.uid or f"{meta['session_id']}/{reply.start}"
            transcript.other_requests.append(usage)


def _model(config: Json) -> str:
    alias = as_str(config.get("active_model"))
    listed = map(as_dict, as_list(config.get("models")))
    return next((as_str(each.get("name")) for each in listed if each.get("alias") == alias), alias)


def _messages(row: Json) -> list[Message]:
    found = message_array.messages_of({"content": ""} | row)
    for message in found:
        message.uid = as_str(row.get("message_id"))
        if row.get("injected") is True:
            untype(message.blocks)
            message.compacts = _SUMMARY in message.blocks[0].text
        for block in message.blocks:
            if block.kind is BlockKind.RESULT:
                block.failed = _FAILURE.search(block.text) is not None
            elif block.tool == "search_replace" and block.edits:
                edit = block.edits[0]
                block.edits = tuple(search_replace_edits(edit.path, edit.new or ""))
        if thought := as_str(row.get("reasoning_content")):
            message.blocks.insert(0, blocks.thinking(thought))
    return found


def write(draft: Draft) -> bytes:
    return message_array.write(replace(draft, pieces=list(map(_as_plain_message, draft.pieces))))


def _as_plain_message(piece: Piece) -> Piece:
    """Take the thinking out of a piece's blocks, where a message array has none."""
    passage, record = piece.passage, piece.record
    if passage.is_untouched or passage.message.blocks[0].kind is not BlockKind.THINKING:
        return piece
    row = object_in(record)
    if not as_str(row.get("reasoning_content")):
        return piece
    if 0 in passage.hidden:
        record = dumps({key: row[key] for key in row if not key.startswith("reasoning_")})
    message = replace(passage.message, blocks=passage.message.blocks[1:])
    hidden = frozenset(index - 1 for index in passage.hidden if index)
    return replace(piece, passage=replace(passage, message=message, hidden=hidden), record=record)


FORMAT = Format(
    name="vibe",
    label="Mistral Vibe JSONL",
    client="Mistral Vibe",
    recognise=recognise,
    read=read,
    read_record=record_reader(_messages),
    read_beside=read_beside,
    write=write,
    suffix=".jsonl",
    formerly=message_array.FORMAT,
)
