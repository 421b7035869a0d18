"""Mistral Vibe's `messages.jsonl`: OpenAI messages, each marked as injected or not."""

import re
from collections.abc import Iterator
from dataclasses import replace

from conversations.formats import blocks, message_array
from conversations.formats.base import Draft, Format, Piece
from conversations.formats.document import Document
from conversations.formats.identity import mark_as_subagent, path_parts, untype
from conversations.formats.jsontext import Json, as_dict, as_str, dumps, loads
from conversations.formats.log import Log, record_reader
from conversations.formats.patches import search_replace_edits
from conversations.transcript import BlockKind, Message, Transcript

# A chat's folder is named after its agent, its start and its id.
_CHAT_FOLDER = re.compile(r"[\w-]+_\d{8}_\d{6}_[\w-]+")
_FAILURE = re.compile(r"\A<(?:tool_error|user_cancellation)>|\nreturncode: -?[1-9]\d*\s*\Z")
_SUMMARY = "<compaction_summary>"


def recognise(document: Document) -> bool:
    return document.is_json_lines and any(
        isinstance(row.get("injected"), bool) and _messages(row) for row in document.sample
    )


def read(document: Document) -> Iterator[Transcript]:
    log = Log()
    for record in document.records():
        found = _messages(record.value)
        log.add(record, found)
        if not found and "role" not in record.value:
            log.add_unknown()
    transcript = log.finish()
    # The path is <chat>/messages.jsonl, or <parent>/agents/<chat>/messages.jsonl.
    *_, parent, agents, chat, _ = ["", "", "", *path_parts(document.name)]
    if _CHAT_FOLDER.fullmatch(chat):
        transcript.session = chat
        if agents == "agents" and _CHAT_FOLDER.fullmatch(parent):
            mark_as_subagent(transcript, parent)
    yield transcript


def _messages(row: Json) -> list[Message]:
    found = message_array.messages_of(row)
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
    passage, row = piece.passage, as_dict(loads(piece.record))
    if passage.is_untouched or not as_str(row.get("reasoning_content")):
        return piece
    record = piece.record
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
    write=write,
    suffix=".jsonl",
)
