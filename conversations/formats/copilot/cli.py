"""Copilot CLI's `events.jsonl`: one event a line, of which a few kinds are messages."""

import re
from collections.abc import Iterator
from pathlib import Path

from conversations.formats import blocks
from conversations.formats.beside import text_in
from conversations.formats.content import read_content
from conversations.formats.copilot.cli_usage import Totals
from conversations.formats.document import Document
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time, loads
from conversations.formats.log import Log, fresh_context, record_reader
from conversations.formats.usage import model_only
from conversations.transcript import Block, Message, Role, Transcript

# A command counts as a success whatever it exits with. The code closes its output.
_EXIT_CODE = re.compile(r"with exit code -?[1-9]\d*>\s*\Z")
# A YAML value at the top level: the rest of its line, and any indented lines below.
_NAME = re.compile(r"^(name|summary):[ \t]*+(?:[|>][+-]?)?(.*(?:\n[ \t].*)*)", re.M)


def recognise(document: Document) -> bool:
    if not document.is_json_lines:
        return False
    events = [(row.get("type"), as_dict(row.get("data"))) for row in document.sample]
    # Copilot Chat writes these events too, as a poorer copy of a chat that it also saves whole.
    if any(kind == "session.start" and "vscodeVersion" in data for kind, data in events):
        return False
    kinds = ("user.message", "assistant.message")
    return any(kind in kinds and "content" in data for kind, data in events)


def read(document: Document) -> Iterator[Transcript]:
    log, totals = Log(), Totals()
    transcript = log.transcript
    for record in document.records():
        event, data = record.value, as_dict(record.value.get("data"))
        log.add(record, _messages(event))
        transcript.other_requests += totals.requests_in(event)
        if event.get("type") == "session.start":
            context = as_dict(data.get("context"))
            transcript.session = as_str(data.get("sessionId"))
            transcript.folder, transcript.remote = as_str(context.get("cwd")), _remote(context)
    yield log.finish()


def read_beside(transcript: Transcript, path: Path) -> None:
    """Add the title from `workspace.yaml`."""
    names = dict(_NAME.findall(text_in(path.parent, "workspace.yaml")))
    title = " ".join((names.get("name") or names.get("summary", "")).split())
    if title.startswith("'"):
        title = title[1:-1].replace("''", "'")
    transcript.title = as_str(loads(title)) if title.startswith('"') else title


def _remote(context: Json) -> str:
    host, name = as_str(context.get("repositoryHost")), as_str(context.get("repository"))
    return f"https://{host}/{name}" if host and name and context.get("hostType") == "github" else ""


def _messages(event: Json) -> list[Message]:
    kind, data = event.get("type"), as_dict(event.get("data"))
    # A subagent's turns are in its own context. Its answer comes back as a result.
    if event.get("agentId") or data.get("parentToolCallId"):
        return []
    if kind == "assistant.message":
        message = Message(Role.ASSISTANT, _reply(data), usage=model_only(data.get("model")))
    elif kind == "user.message":
        message = Message(Role.USER, _prompt(data))
    elif kind == "tool.execution_complete":
        message = Message(Role.USER, [_result(data)])
    elif kind == "tool.user_requested":
        command = as_str(as_dict(data.get("arguments")).get("command"))
        message = Message(Role.USER, [blocks.prompt(f"!{command}")] if command else [])
    elif kind == "system.notification":
        message = Message(Role.USER, read_content(as_str(data.get("content"))))
    elif kind == "session.compaction_complete" and data.get("success"):
        message = fresh_context(as_str(data.get("summaryContent")))
    elif kind == "session.context_cleared":
        message = fresh_context()
    else:
        return []
    message.uid, message.at = as_str(event.get("id")), as_time(event.get("timestamp"))
    return [message]


read_record = record_reader(_messages)


def _prompt(data: Json) -> list[Block]:
    words = as_str(data.get("content"))
    sent = as_str(data.get("transformedContent")) or words
    # A source names the skill, schedule or agent that wrote in the person's place.
    is_typed = data.get("source") in (None, "", "user") and not data.get("isAutopilotContinuation")
    files = [
        blocks.media(as_str(each.get("mimeType") or each.get("displayName")) or "file")
        for each in map(as_dict, as_list(data.get("attachments")))
    ]
    return [blocks.prompt(sent, words if is_typed else ""), *files] if sent else files


def _reply(data: Json) -> list[Block]:
    thought, signature = as_str(data.get("reasoningText")), as_str(data.get("reasoningOpaque"))
    found = [blocks.thinking(thought, signature)] if thought else []
    found += read_content(as_str(data.get("content")))
    for call in map(as_dict, as_list(data.get("toolRequests"))):
        name, call_id = as_str(call.get("name")), as_str(call.get("toolCallId"))
        found.append(blocks.call(name, call.get("arguments"), call_id))
    return found


def _result(data: Json) -> Block:
    output = as_str(as_dict(data.get("result")).get("content"))
    output = output or as_str(as_dict(data.get("error")).get("message"))
    if data.get("isUserRequested"):
        return blocks.text(output)
    failed = data.get("success") is False or _EXIT_CODE.search(output[-200:]) is not None
    return blocks.result(output, as_str(data.get("toolCallId")), failed=failed)
