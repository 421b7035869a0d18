"""Pi's session log: a header, then entries that form a tree by their parent ids."""

import re
from collections.abc import Iterator
from typing import Any

from conversations.formats import blocks
from conversations.formats.base import Format
from conversations.formats.content import flatten, image_tokens, read_content
from conversations.formats.document import Document
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time
from conversations.formats.log import Log, fresh_context, record_reader
from conversations.formats.usage import as_count, identified
from conversations.transcript import Block, Message, Role, Transcript, Usage

# What Pi puts before the words, for `/skill:name` and for `@file` on its command line.
_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]+">\n.*?\n</skill>', re.DOTALL)
_FILES = re.compile(r'(?:<file name="[^"]+">.*?</file>\n|(?!))*+', re.DOTALL)
_ROLES = ("user", "assistant", "toolResult", "bashExecution", "custom", "hookMessage")


def recognise(document: Document) -> bool:
    """Return whether it is Pi's. Other clients also nest a message in a row of type "message"."""
    if not document.is_json_lines:
        return False
    rows = document.sample
    found = [as_dict(row.get("message")) for row in rows if row.get("type") == "message"]
    if any(row.get("type") == "session" and "cwd" in row for row in rows):
        return any("role" in message for message in found)
    return any("stopReason" in message and "role" in message for message in found)


def read(document: Document) -> Iterator[Transcript]:
    log = Log()
    transcript = log.transcript
    for number, record in enumerate(document.records()):
        row, kind = record.value, record.value.get("type")
        if kind == "session":
            transcript.session, transcript.folder = as_str(row.get("id")), as_str(row.get("cwd"))
            continue
        if "parentId" in row:
            log.go_back_to(as_str(row["parentId"]))
        found = _messages(row)
        # The first version has no ids, and names an entry by its place in the file.
        log.add(record, found, as_str(row.get("id")) or str(number))
        if kind == "session_info":
            transcript.title = as_str(row.get("name"))
        elif "message" in row and not (found and as_dict(row["message"]).get("role") in _ROLES):
            log.add_unknown()
        elif kind == "compaction":
            # The latest turns stay in the context beside the summary, so it starts with them.
            first_kept = row.get("firstKeptEntryId") or row.get("firstKeptEntryIndex")
            if not transcript.session:  # only the end of the file is being read
                transcript.has_gaps = True
            elif kept := log.first_message_from(str(first_kept)):
                found[0].compacts, kept.compacts = False, True
    yield log.finish()


def _messages(row: Json) -> list[Message]:
    kind = row.get("type")
    if kind == "message":
        message = _message(as_dict(row.get("message")), row)
    elif kind == "compaction":
        message = fresh_context(as_str(row.get("summary")))
    elif kind in ("branch_summary", "custom_message"):
        message = Message(Role.USER, read_content(row.get("summary") or row.get("content")))
    else:
        return []
    message.uid, message.at = as_str(row.get("id")), as_time(row.get("timestamp"))
    return [message]


def _message(fields: Json, row: Json) -> Message:
    role, content = fields.get("role"), fields.get("content")
    if role == "assistant":
        entries = as_list(content) or [content]
        found = [block for entry in entries for block in _reply_blocks(entry)]
        continues = fields.get("stopReason") == "toolUse"
        return Message(Role.ASSISTANT, found, continues=continues, usage=_usage(fields, row))
    if role == "toolResult":
        call_id, tool = as_str(fields.get("toolCallId")), as_str(fields.get("toolName"))
        failed = fields.get("isError") is True
        result = blocks.result(flatten(content), call_id, failed=failed, tool=tool)
        result.extra_tokens = image_tokens(content)
        return Message(Role.USER, [result])
    if role == "bashExecution":
        return Message(Role.USER, _shell_escape(fields))
    return Message(Role.USER, read_content(content, _prompt if role == "user" else blocks.text))


def _prompt(content: str) -> Block:
    if skill := _SKILL.match(content):
        return blocks.prompt(content, f"/skill:{skill[1]} {content[skill.end() :].strip()}")
    return blocks.prompt(content, _FILES.sub("", content, count=1))


def _shell_escape(fields: Json) -> list[Block]:
    """Return the blocks of a command that the person ran. One run with `!!` is never sent."""
    if fields.get("excludeFromContext"):
        return []
    output = read_content(as_str(fields.get("output")))
    return [blocks.prompt(f"!{as_str(fields.get('command'))}"), *output]


def _reply_blocks(entry: Any) -> list[Block]:
    fields = as_dict(entry)
    if fields.get("type") == "toolCall":
        name, call_id = as_str(fields.get("name")), as_str(fields.get("id"))
        return [blocks.call(name, fields.get("arguments"), call_id)]
    if fields.get("type") == "thinking":
        signature = as_str(fields.get("thinkingSignature"))
        return [blocks.thinking(as_str(fields.get("thinking")), signature)]
    return [block for block in read_content(entry) if block.text]


def _usage(reply: Json, row: Json) -> Usage:
    counts = as_dict(reply.get("usage"))
    usage = Usage("", as_str(reply.get("model")), as_time(row.get("timestamp")))
    usage.input, usage.cache_read, usage.cache_write, usage.output = (
        as_count(counts.get(key)) for key in ("input", "cacheRead", "cacheWrite", "output")
    )
    return identified(usage, usage.at or row.get("id"))


FORMAT = Format(
    name="pi",
    label="Pi JSONL",
    client="Pi",
    recognise=recognise,
    read=read,
    read_record=record_reader(_messages),
    reads_tail=True,
)
