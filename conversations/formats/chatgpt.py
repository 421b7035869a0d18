"""ChatGPT's data export: conversations whose `mapping` is a tree of nodes."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from conversations.formats import blocks
from conversations.formats.account_export import holds, live_branch, node, read_each
from conversations.formats.base import Format
from conversations.formats.call_pairs import pair_calls
from conversations.formats.document import Document
from conversations.formats.json_records import Outline, skipped
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time, loads, object_in
from conversations.formats.usage import model_only
from conversations.marks import without_citations
from conversations.transcript import Block, BlockKind, Message, Role, Transcript

_ROLES = {"user": Role.USER, "tool": Role.USER, "assistant": Role.ASSISTANT, "system": Role.SYSTEM}
# Where content types without `parts` keep their words.
_TEXT_KEYS = (
    "text",
    "result",
    "content",
    "user_profile",
    "user_instructions",
    "model_set_context",
    "output_str",
)
_SHELLS = ("python", "python_user_visible", "container.exec")


def recognise(document: Document) -> bool:
    return holds(document, "mapping", _is_conversation)


def _is_conversation(chat: Outline) -> bool:
    if "current_node" in chat and "create_time" in chat:
        return True
    nodes = islice(chat["mapping"].members.values(), 20)
    messages = (as_dict(as_dict(each.parse()).get("message")) for each in nodes)
    return any(_author(message, "role") in _ROLES for message in messages)


def read(document: Document) -> Iterator[Transcript]:
    return read_each(document, "mapping", _conversation)


def _conversation(chat: Outline) -> Transcript:
    mapping = chat["mapping"]
    values = mapping.without()
    readable = {name: value for name, value in values.items() if isinstance(value, dict)}
    parents = _parents(readable)
    nodes = {}
    for name, value in readable.items():
        at = as_time(as_dict(value.get("message")).get("create_time"))
        place = mapping[name]
        nodes[name] = node(parents.get(name, ""), at, _messages(value), place.start, place.end)
    transcript = live_branch(nodes, as_str(chat.get("current_node")))
    transcript.messages = _without_repeated_reports(transcript.messages)
    pair_calls(transcript.messages)
    transcript.warnings += skipped(len(values) - len(readable))
    transcript.title = as_str(chat.get("title"))
    transcript.changed_at = as_time(chat.get("update_time"))
    ids = (as_str(chat.get(key)) for key in ("conversation_id", "id"))
    transcript.session = next(filter(None, ids), "")
    return transcript


def _parents(nodes: dict[str, Json]) -> dict[str, str]:
    """Map each node to its parent.

    Exports differ in which links they keep. Without any links, the nodes form a plain list.
    """
    parents = {
        as_str(child): name
        for name, value in nodes.items()
        for child in as_list(value.get("children"))
    }
    for name, value in nodes.items():
        if parent := as_str(value.get("parent")):
            parents[name] = parent
    return parents or {name: previous for previous, name in pairwise(nodes)}


def read_record(raw: bytes) -> list[Message]:
    return _messages(as_dict(loads(raw)))


def _messages(value: Json) -> list[Message]:
    # No uid: a chat that was branched from another repeats its message ids.
    message = as_dict(value.get("message"))
    role = _ROLES.get(_author(message, "role"))
    if role is None:
        return []
    found = _blocks(message)
    if not found:
        report = _report(message)
        return [Message(role, report, at=as_time(message.get("create_time")))] if report else []
    if _kind(message).endswith("_editable_context"):
        role = Role.SYSTEM
    usage = model_only(as_dict(message.get("metadata")).get("model_slug"))
    at = as_time(message.get("create_time"))
    messages = [Message(role, found, at=at, usage=usage)]
    if report := _report(message):
        messages.append(Message(Role.ASSISTANT, report, at=at))
    return messages


def _report(message: Json) -> list[Block]:
    """Return the report of a deep research, which is kept in the state of a widget."""
    state = as_dict(as_dict(message.get("metadata")).get("chatgpt_sdk")).get("widget_state")
    report = as_dict(object_in(state).get("report_message"))
    return _with_sources(_content(as_dict(report.get("content"))), as_dict(report.get("metadata")))


def _with_sources(found: list[Block], metadata: Json) -> list[Block]:
    """Replace each citation mark in a reply by the link that it stands for, or remove it."""
    for block in found:
        for reference in map(as_dict, as_list(metadata.get("content_references"))):
            mark, link = as_str(reference.get("matched_text")), as_str(reference.get("alt"))
            # The list of sources below a reply has a mere space as its mark.
            if link and mark.startswith(("\ue200", "【")):
                block.text = block.text.replace(mark, link)
        block.text = without_citations(block.text)
    return found


def _without_repeated_reports(messages: list[Message]) -> list[Message]:
    """Keep each report once. Later nodes can hold the same widget again."""
    reports = {message.blocks[0].text: message for message in reversed(messages) if message.part}
    return [each for each in messages if not each.part or reports[each.blocks[0].text] is each]


def _author(message: Json, key: str) -> str:
    return as_str(as_dict(message.get("author")).get(key))


def _kind(message: Json) -> str:
    return as_str(as_dict(message.get("content")).get("content_type"))


def _blocks(message: Json) -> list[Block]:
    role, kind = _author(message, "role"), _kind(message)
    metadata = as_dict(message.get("metadata"))
    found = _content(as_dict(message.get("content")))
    words = "\n".join(block.text for block in found if block.kind is BlockKind.TEXT)
    media = [block for block in found if block.kind is BlockKind.MEDIA]
    recipient = as_str(message.get("recipient"))
    if role == "assistant" and recipient not in ("", "all"):
        return [_call(recipient, words)]
    if role == "tool":
        status = as_str(as_dict(metadata.get("aggregate_result")).get("status"))
        failed = kind == "system_error" or status.startswith("failed")
        return [blocks.result(words, failed=failed, tool=_author(message, "name")), *media]
    if kind == "reasoning_recap":  # only a label on the page: "Thought for 5 seconds"
        return []
    if kind == "thoughts":
        return [blocks.thinking(words)] if words else []
    if role == "user" and words and _is_typed(kind, metadata):
        found = [blocks.prompt(words), *media]
    elif role == "assistant":
        found = _with_sources(found, metadata)
    names = (as_str(as_dict(file).get("name")) for file in as_list(metadata.get("attachments")))
    return found + [blocks.media(name) for name in names if name]


def _is_typed(kind: str, metadata: Json) -> bool:
    flags = ("is_visually_hidden_from_conversation", "is_user_system_message")
    return kind in ("", "text", "multimodal_text") and not any(map(metadata.get, flags))


def _content(content: Json) -> list[Block]:
    parts = as_list(content.get("parts")) or [
        *(content.get(key) for key in _TEXT_KEYS),
        *(as_dict(thought).get("content") for thought in as_list(content.get("thoughts"))),
    ]
    return list(filter(None, map(_part, parts)))


def _part(part: Any) -> Block | None:
    # Speech comes as an object that holds its transcription.
    if isinstance(part, dict) and "text" not in part:
        kind = as_str(part.get("content_type")).removesuffix("_asset_pointer")
        return blocks.media(kind or "attachment")
    words = as_str(as_dict(part).get("text") or part)
    return blocks.text(words) if words.strip() else None


def _call(tool: str, words: str) -> Block:
    call = blocks.call(tool, words)
    if tool in _SHELLS:
        argv = as_list(as_dict(call.arguments).get("cmd"))
        call.command = call.command or " ".join(map(as_str, argv)) or words
    return call


FORMAT = Format(
    name="chatgpt",
    label="a ChatGPT export",
    client="ChatGPT",
    recognise=recognise,
    read=read,
    read_record=read_record,
    brackets=(b"[", b"]"),
)
