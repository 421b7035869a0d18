"""One request of a Copilot Chat session: a prompt and the whole answer to it."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Any

from conversations.formats import blocks
from conversations.formats.call_pairs import pair_calls
from conversations.formats.copilot.tools import calls_in, markdown, model_calls, rounds, tool_blocks
from conversations.formats.jsontext import Json, as_dict, as_list, as_str, as_time
from conversations.formats.usage import as_count, identified
from conversations.transcript import Block, Edit, Message, Role, Transcript, Usage

_CALL = "toolInvocationSerialized"
_EDITS = ("textEditGroup", "notebookEditGroup")
_EDIT_MARKS = (*_EDITS, "undoStop", "codeblockUri")
_FENCE = re.compile(r"`{3,}+\w*+")
_FOLDER = re.compile(r"workspace with the following folders:\s*+- (.+)")


def is_request(value: Any) -> bool:
    message = as_dict(value).get("message")
    return isinstance(message, str) or isinstance(as_dict(message).get("text"), str)


def request_messages(request: Any) -> list[Message]:
    if not is_request(request) or _is_undone(request):
        return []
    result = as_dict(request.get("result"))
    metadata = as_dict(result.get("metadata"))
    answer = _answer(_parts(request), metadata)
    # The person saw this notice; the model never does.
    if error := as_str(as_dict(result.get("errorDetails")).get("message")):
        answer.append(blocks.media("Request failed: " + error.partition("\n")[0]))
    prompt = Message(Role.USER, _prompt(request, metadata), uid=as_str(request.get("requestId")))
    messages = _with_summary(prompt, answer, metadata)
    for message in messages:
        message.at = as_time(request.get("timestamp"))
    messages[-1].usage = _usage(request, messages[-1].at)
    return [message for message in messages if message.blocks]


def _usage(request: Json, at: datetime | None) -> Usage:
    """Return the usage of an answer's last request. Copilot keeps no other, and no cache counts."""
    result = as_dict(request.get("result"))
    metadata = as_dict(result.get("metadata"))
    counts = as_dict(result.get("usage")) or metadata
    usage = Usage("", as_str(request.get("modelId")), at, as_count(counts.get("promptTokens")))
    usage.output = as_count(counts.get("completionTokens") or counts.get("outputTokens"))
    usage.is_closing = len(rounds(metadata)) > 1
    return identified(usage, request.get("requestId") or at)


def session(messages: list[Message], about: Json) -> Transcript:
    """Build a session's transcript from its messages and its top-level fields."""
    pair_calls(messages)
    injected = (b.text for m in messages if m.role is Role.USER for b in m.blocks if not b.typed)
    folder = next(filter(None, map(_FOLDER.search, injected)), None)
    return Transcript(
        messages,
        title=as_str(about.get("customTitle") or about.get("computedTitle")),
        session=as_str(about.get("sessionId")),
        folder=folder[1].strip() if folder else "",
    )


def _is_undone(request: Json) -> bool:
    """Return whether restoring a checkpoint hid this request.

    The client deletes hidden requests only when the next one is sent.
    """
    removal = request.get("shouldBeRemovedOnSend") or request.get("isHidden")
    return bool(removal) and not as_dict(removal).get("afterUndoStop")


def _prompt(request: Json, metadata: Json) -> list[Block]:
    message = request["message"]
    words = message if isinstance(message, str) else message["text"]
    is_typed = not (request.get("confirmation") or request.get("isSystemInitiated"))
    found = [blocks.prompt(words) if is_typed else blocks.text(words)]
    for key, repeated in (("renderedGlobalContext", ""), ("renderedUserMessage", words.strip())):
        text = "\n".join(as_str(as_dict(part).get("text")) for part in as_list(metadata.get(key)))
        # The typed words are counted once, in the prompt.
        before, _, after = f"\n{text}\n".rpartition(f"\n{repeated}\n" if repeated else "\n")
        found.append(blocks.text(f"{before}\n{after}".strip()))
    return [block for block in found if block.text.strip()]


def _parts(request: Json) -> list[Json]:
    response = request.get("response")
    parts = response if isinstance(response, list) else [response]
    return [{"value": part} if isinstance(part, str) else as_dict(part) for part in parts]


def _answer(parts: list[Json], metadata: Json) -> list[Block]:
    shown = [part for part in parts if part.get("kind") == _CALL]
    made = iter(model_calls(shown, metadata))
    found: list[Block] = []
    latest: Block | None = None
    edited: set[str] = set()
    for kind, group in groupby(parts, _run_kind):
        run = list(group)
        if kind == _CALL:
            for part in run:
                latest, *result = tool_blocks(part, next(made), metadata)
                found += [latest, *result]
                edited.update(_name(edit.path) for edit in latest.edits)
        elif kind == "thinking":
            thoughts = (as_list(part.get("value")) or [part.get("value")] for part in run)
            text = "\n".join("".join(map(as_str, each)) for each in thoughts).strip()
            if text:
                found.append(blocks.thinking(text))
        else:
            if text := "".join(_prose(run)).strip():
                found.append(blocks.text(text))
            found += _shown_edits(run, edited, latest)
    return found


def _run_kind(part: Json) -> str:
    """Return the kind of run that a response part belongs to: calls, thinking or prose."""
    kind = as_str(part.get("kind"))
    return kind if kind in (_CALL, "thinking") else "prose"


def _prose(parts: list[Json]) -> Iterator[str]:
    kinds = [None, *(part.get("kind") for part in parts), None]
    for before, part, after in zip(kinds, parts, kinds[2:], strict=False):
        kind = part.get("kind")
        if kind == "inlineReference":
            target = as_dict(part.get("inlineReference"))
            name = as_str(part.get("name") or target.get("name"))
            yield f"`{name or _name(_path(target.get('uri') or target))}`"
        elif kind in (None, "markdownContent", "markdownVuln"):
            text = markdown(part.get("content") or part.get("value"))
            # The page draws an edit inside an empty code block.
            beside_edit = before in _EDIT_MARKS or after in _EDIT_MARKS
            if not (beside_edit and _FENCE.fullmatch(text.strip())):
                yield text


def _path(uri: Any) -> str:
    return as_str(as_dict(uri).get("path") or uri)


def _shown_edits(parts: list[Json], edited: set[str], latest: Block | None) -> Iterator[Block]:
    """Record edits that the page shows but that no call's arguments mention.

    They are added to the latest call, or yielded as blocks if there is no call.
    """
    paths = (_path(part.get("uri")) for part in parts if part.get("kind") in _EDITS)
    for path in dict.fromkeys(filter(None, paths)):
        if latest is None:  # edit mode changes files without any call
            note = blocks.media(f"Edited {path}")
            note.edits = (Edit(path),)
            yield note
        elif _name(path) not in edited:
            latest.edits += (Edit(path),)


def _name(path: str) -> str:
    """Return a path's file name.

    Arguments and links spell the rest of a Windows path differently.
    """
    return path.replace("\\", "/").rpartition("/")[2]


def _with_summary(prompt: Message, answer: list[Block], metadata: Json) -> list[Message]:
    """Return a request's messages, with its summary inserted as a compaction if it has one.

    A summary replaces everything up to the end of one round of calls.
    """
    summaries = as_list(metadata.get("summaries")) or [metadata.get("summary")]
    summary = as_dict(summaries[-1])
    text = as_str(summary.get("text"))
    if not text:
        return [prompt, Message(Role.ASSISTANT, answer)]
    restart = Message(Role.SYSTEM, [blocks.text(text)], compacts=True)
    round_id = summary.get("toolCallRoundId")
    last = next((each for each in rounds(metadata) if each.get("id") == round_id), None)
    if last is None:  # a round of an earlier request
        return [restart, prompt, Message(Role.ASSISTANT, answer)]
    ids = {as_str(call.get("id")) for call in calls_in(last)} - {""}
    ends = (index for index, block in enumerate(answer, 1) if block.call_id in ids)
    end = max(ends, default=len(answer))
    before, after = Message(Role.ASSISTANT, answer[:end]), Message(Role.ASSISTANT, answer[end:])
    return [prompt, before, restart, after]
