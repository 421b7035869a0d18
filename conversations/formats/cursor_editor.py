"""A chat of Cursor's editor, as `stores/cursor.py` takes it out: its "bubbles", in order."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from conversations.folder_keys import workspace_key
from conversations.formats import blocks
from conversations.formats.base import Format, located
from conversations.formats.call_pairs import pair_calls
from conversations.formats.document import Document
from conversations.formats.identity import mark_as_subagent
from conversations.formats.json_records import Record, only_messages
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time, dumps, object_in
from conversations.formats.usage import as_count, identified
from conversations.transcript import Block, Message, Role, Transcript, Usage

_PERSON, _AGENT = (1, "user"), (2, "ai")
# The editor's names for a call's file, and what it adds to the model's arguments for itself.
_PATH_KEYS = ("relativeWorkspacePath", "targetFile")
_EDITORS_OWN = ("parsingResult", "requestedSandboxPolicy", "noCodeblock")
_OUTPUT_KEYS = ("output", "contents", "result")
_EXIT_KEYS = ("exitCodeV2", "exitCode")
_URI = re.compile(r"[\w+.-]+://([^/]*)(/.*)")
_DRIVE = re.compile(r"^/?([a-z]):", re.I)
_ABSOLUTE = re.compile(r"/|[a-z]:[/\\]", re.I)
# Where every repository's chats keep plans, terminals and scratch files.
_SHARED_PLACE = re.compile(r"[/\\]\.cursor[/\\](?!worktrees)|^(?:/private)?/tmp/[^/]*$")


def recognise(document: Document) -> bool:
    chat = document.outline(b'"composerId"')
    bubbles = chat["conversation"]
    # In a long chat, its own id lies further on than recognition looks.
    return bubbles.is_array and (
        "composerId" in chat or any("composerId" in bubble for bubble in bubbles.first(5))
    )


def read(document: Document) -> Iterator[Transcript]:
    for chat in document.outlines():
        about = chat.without("conversation")
        transcript = Transcript(
            [],
            title=as_str(about.get("name")),
            session=as_str(about.get("composerId")),
            folder_key=workspace_key(as_str(about.get("workspace"))),
            extent=(chat.start, chat.end),
            changed_at=as_time(about.get("lastUpdatedAt")),
            forgets_rewinds=True,
        )
        records = chat["conversation"].records(transcript.warnings)
        bubbles = list(only_messages(records, _is_message, transcript.warnings))
        transcript.messages = messages = _in_context(bubbles, _model_of_chat(about))
        transcript.folder = as_str(about.get("folder")) or _folder_worked_in(bubbles, messages)
        if messages and not messages[0].at:
            messages[0].at = as_time(about.get("createdAt"))
        pair_calls(messages)
        if parent := as_str(as_dict(about.get("subagentInfo")).get("parentComposerId")):
            mark_as_subagent(transcript, parent)
        yield transcript


def read_record(raw: bytes) -> list[Message]:
    return _messages(object_in(raw))


def folder_at(uri: Any) -> str:
    """Return the path in a URI, which is text or an object. A remote one begins with its host."""
    parts = as_dict(uri)
    host, path = as_str(parts.get("authority")), as_str(parts.get("path") or parts.get("fsPath"))
    if not path and (match := _URI.fullmatch(as_str(parts.get("external", uri)))):
        host, path = unquote(match[1]), unquote(match[2])
    path = _DRIVE.sub(lambda drive: f"{drive[1].upper()}:", path)
    # Two hosts or containers can have different repositories at one path.
    return f"//{host}{path}" if path and host and not host.startswith("wsl+") else path


def _is_message(bubble: Json) -> bool:
    return bubble.get("type") in (*_PERSON, *_AGENT)


def _in_context(bubbles: Sequence[Record], usual_model: str) -> list[Message]:
    """Return the messages, each reply with its model, and the context restarting at summaries."""
    messages: list[Message] = []
    starts: dict[str, int] = {}
    model, summary = usual_model, ""
    for bubble, start, end, _ in bubbles:
        # It is the prompt that names the model.
        model = _model(bubble) or (usual_model if bubble["type"] in _PERSON else model)
        starts[as_str(bubble.get("bubbleId"))] = len(messages)
        for message in located(_messages(bubble), start, end):
            if message.usage:
                message.usage.model = model
            if message.compacts:
                if message.blocks[0].text == summary:  # later bubbles repeat it
                    continue
                summary = message.blocks[0].text
                kept = as_str(_summary(bubble).get("clientShouldStartSendingFromInclusiveBubbleId"))
                if kept and starts.get(kept, len(messages)) < len(messages):
                    message.compacts, messages[starts[kept]].compacts = False, True
            messages.append(message)
    return messages


def _messages(bubble: Json) -> list[Message]:
    if not _is_message(bubble):
        return []
    timing = as_dict(bubble.get("timingInfo"))
    at = as_time(bubble.get("createdAt")) or as_time(timing.get("clientRpcSendTime"))
    key = as_str(bubble.get("bubbleId") or bubble.get("id"))
    if bubble["type"] in _PERSON:
        message = Message(Role.USER, _prompt_blocks(bubble), at=at)
    else:
        message = Message(Role.ASSISTANT, _reply_blocks(bubble), at=at)
        message.usage = _usage(bubble, at, key)
    # A duplicated chat can keep its bubbles' ids, but is a chat of its own.
    message.uid = key and f"{as_str(bubble.get('composerId'))}:{key}"
    summary = as_str(_summary(bubble).get("summary"))
    found = [Message(Role.USER, [blocks.text(summary)], at=at, compacts=True)] if summary else []
    return [*found, message] if message.blocks else found


def _summary(bubble: Json) -> Json:
    return object_in(bubble.get("conversationSummary"))


def _prompt_blocks(bubble: Json) -> list[Block]:
    text = as_str(bubble.get("text")) or _plain(object_in(bubble.get("richText")).get("root"))
    # The editor speaks in the person's place to build a plan, or when a background task ends.
    build = blocks.text if bubble.get("isSimulatedMsg") else blocks.prompt
    images = [blocks.media("image") for _ in as_list(bubble.get("images"))]
    return [build(text), *images] if text.strip() else images


def _plain(node: Any) -> str:
    """Return the text in a node of the input box's rich text."""
    node = as_dict(node)
    if node.get("type") == "linebreak":
        return "\n"
    between = "\n" if node.get("type") == "root" else ""
    return as_str(node.get("text")) + between.join(map(_plain, as_list(node.get("children"))))


def _reply_blocks(bubble: Json) -> list[Block]:
    found = []
    if thought := as_str(as_dict(bubble.get("thinking")).get("text")):
        found.append(blocks.thinking(thought))
    text = as_str(bubble.get("text") or bubble.get("rawText"))
    if text.strip():
        found.append(blocks.text(text))
    tool = as_dict(bubble.get("toolFormerData"))
    if tool.get("name") or tool.get("tool"):
        return [*found, *_tool_blocks(tool, as_str(bubble.get("bubbleId")))]
    # Before it had tools, the editor moved an answer's code out of its text.
    code = (as_str(as_dict(each).get("content")) for each in as_list(bubble.get("codeBlocks")))
    return found + [blocks.text(f"```\n{each}\n```") for each in code if each.strip() not in text]


def _tool_blocks(tool: Json, call_id: str) -> Iterator[Block]:
    name = as_str(tool.get("name"))
    yield blocks.call(name, _arguments(tool), call_id)
    status, result, error = tool.get("status"), tool.get("result"), tool.get("error")
    if status not in ("completed", "error") and not (result or error):
        return
    details = object_in(result)
    failed = (
        "error" in (status, as_dict(tool.get("additionalData")).get("status"))
        or tool.get("userDecision") == "rejected"
        or any(details.get(key) for key in ("rejected", *_EXIT_KEYS))
    )
    if error:
        said = as_str(object_in(error).get("modelVisibleErrorMessage")) or _as_text(error)
        yield blocks.result(said, call_id, failed=True)
        return
    output = next((details[key] for key in _OUTPUT_KEYS if key in details), None)
    # An empty output is left out of a command's result.
    is_silent = output is None and "terminal" in name and bool(details)
    text = "" if is_silent else _as_text(result if output is None else output)
    yield blocks.result(text, call_id, failed=failed)


def _arguments(tool: Json) -> Any:
    """Return the model's own arguments or, where those were not kept, the editor's."""
    raw, params = tool.get("rawArgs"), object_in(tool.get("params"))
    if given := object_in(raw):
        return given
    if not params or as_str(raw).startswith("***"):  # a patch is no JSON
        return raw or None
    kept = (key for key in params if key not in _EDITORS_OWN)
    return {"path" if key in _PATH_KEYS else key: params[key] for key in kept}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value).decode() if value else ""


def _usage(bubble: Json, at: datetime | None, key: str) -> Usage:
    counts = as_dict(bubble.get("tokenCount"))
    usage = Usage("", _model(bubble), at, as_count(counts.get("inputTokens")))
    usage.output = as_count(counts.get("outputTokens"))
    return identified(usage, at or key) if usage.context else usage


def _model(bubble: Json) -> str:
    return _named(as_dict(bubble.get("modelInfo")).get("modelName") or bubble.get("modelType"))


def _model_of_chat(about: Json) -> str:
    """Return the one model that the chat was billed for or, with no bill, the one picked last."""
    billed = list(as_dict(about.get("usageData")))
    if billed:
        return _named(billed[0]) if len(billed) == 1 else ""
    return _named(as_dict(about.get("modelConfig")).get("modelName"))


def _named(model: Any) -> str:
    return "" if model == "default" else as_str(model)


def _folder_worked_in(bubbles: Sequence[Record], messages: Sequence[Message]) -> str:
    """Tell the folder of a chat that no workspace lists, such as one in an uploaded store."""
    for bubble, *_ in bubbles:
        if len(uris := as_list(bubble.get("workspaceUris"))) == 1:
            return folder_at(uris[0])
    calls = [block for message in messages for block in message.blocks if block.arguments]
    given = [call.arguments or {} for call in calls]
    files = [edit.path for call in calls for edit in call.edits]
    files += (as_str(each.get("path") or each.get("target_file")) for each in given)
    folders = [as_str(bubble.value.get("lastTerminalCwd")) for bubble in bubbles]
    folders += (as_str(each.get("cwd")) for each in given)
    folders += (re.sub(r"[/\\][^/\\]*$", "", f) for f in files if not _SHARED_PLACE.search(f))
    return folder_at({"path": next(filter(_ABSOLUTE.match, folders), "")})


FORMAT = Format(
    name="cursor_editor",
    label="Cursor editor",
    client="Cursor",
    recognise=recognise,
    read=read,
    read_record=read_record,
)
