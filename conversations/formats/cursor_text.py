"""Cursor's older agent transcript: `user:` and `assistant:` turns, with steps in brackets."""

import re
from collections.abc import Iterator
from textwrap import dedent

from conversations.formats import blocks, cursor_jsonl, pasted, plaintext
from conversations.formats.base import Format
from conversations.formats.document import Document
from conversations.formats.headings import decode, sections
from conversations.formats.jsontext import Json
from conversations.transcript import Block, Message, Role, Transcript

# An indented line below shows a key in YAML. A query is matched only to pass over what it quotes.
_LABEL = re.compile(
    rb"^(?:(user(?!:\s*?\n[ \t]++\S)|assistant|A):[ \t]*+\r?$"
    rb"|<user_query>(?:(?!<user_query>).)*?</user_query>)",
    re.M | re.DOTALL,
)
_WRAPPED_PROMPT = re.compile(rb"user:\s++<(?:timestamp|[a-z]++_[a-z_]++)>")
_STEP_SIGN = re.compile(rb"^\[Tool call\] \w++[ \t]*+\r?$", re.M)
_STEP = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.M)
_MARGIN = re.compile(r"\n(?=\S)")
_PARAGRAPH = re.compile(r"\n\n(?=\S)")
_ARGUMENT = re.compile(r"^  (\w+)(?:: ?|=)", re.M)
# Values are not quoted, and these can hold lines that look like arguments. Only a known name ends
# such a value.
_FREE_TEXT = ("old_string", "new_string", "contents", "content", "command", "prompt", "patch")
_KNOWN = (*_FREE_TEXT, "path", "replace_all", "description", "working_directory", "block_until_ms")


def recognise(document: Document) -> bool:
    return plaintext.speaks_first(document, opening(document))


def opening(document: Document) -> int | None:
    head = document.head
    if document.is_json_lines or b"user:" not in head:
        return None
    starts = _turn_starts(head)
    is_cursors = starts and (_WRAPPED_PROMPT.match(head, starts[0]) or _STEP_SIGN.search(head))
    return starts[0] if is_cursors else None


def _turn_starts(data: bytes) -> list[int]:
    """Return the offsets of the labels, from the person's first on.

    A file calls the agent either "assistant" or "A", so the other word is no label in it.
    """
    labels = [(label[1], label.start()) for label in _LABEL.finditer(data) if label[1]]
    first = next((start for name, start in labels if name == b"user"), len(data))
    agent = next((name for name, start in labels if name != b"user" and start > first), None)
    return [start for name, start in labels if start >= first and name in (b"user", agent)]


def read(document: Document) -> Iterator[Transcript]:
    data = document.data
    turns = sections(data, _turn_starts(data))
    transcript = Transcript(plaintext.read_sections(data, turns, read_record))
    cursor_jsonl.place(transcript, document.name)
    yield transcript


def read_record(raw: bytes) -> list[Message]:
    label, _, body = decode(raw).partition("\n")
    if label.startswith("user"):
        return cursor_jsonl.messages_of({"role": "user", "message": {"content": body.strip()}})
    found = [block for block in _reply_blocks(body) if block.text or block.arguments is not None]
    return [Message(Role.ASSISTANT, found)] if found else []


def _reply_blocks(body: str) -> Iterator[Block]:
    """Yield a reply's blocks, empty ones included. Most results are only a heading."""
    prose, *steps = _STEP.split(body)
    yield blocks.text(prose.strip())
    for index in range(0, len(steps), 2):
        kind, rest = steps[index], steps[index + 1]
        if kind == "Tool call":
            # Later lines of a value are not indented, so prose can only follow the last step.
            is_last = index + 2 == len(steps)
            step, prose = _split(rest, _PARAGRAPH) if is_last else (rest, "")
        else:
            step, prose = _split(rest, _MARGIN)
        heading, _, below = step.partition("\n")
        if kind == "Thinking":
            yield blocks.thinking(step.strip())
        elif kind == "Tool call":
            yield blocks.call(heading.strip(), _arguments(below))
        else:
            yield blocks.result(dedent(below).strip(), tool=heading.strip())
        yield blocks.text(prose.strip())


def _split(text: str, end: re.Pattern[str]) -> tuple[str, str]:
    match = end.search(text)
    return (text[: match.start()], text[match.end() :]) if match else (text, "")


def _arguments(lines: str) -> Json | str:
    """Return a call's arguments by name, or its whole input if that is JSON or a patch."""
    if not _ARGUMENT.match(lines):
        return dedent(lines).strip() or {}
    names: dict[str, re.Match[str]] = {}
    latest = ""
    for match in _ARGUMENT.finditer(lines):
        if match[1] not in names and (latest not in _FREE_TEXT or match[1] in _KNOWN):
            latest = match[1]
            names[latest] = match
    ends = [*(match.start() for match in names.values()), len(lines)][1:]
    pairs = zip(names.items(), ends, strict=True)
    return {name: lines[match.end() : end].rstrip() for (name, match), end in pairs}


FORMAT = Format(
    name="cursor_text",
    label="Cursor text transcript",
    client="Cursor",
    recognise=recognise,
    opening=opening,
    read=read,
    read_record=read_record,
    formerly=pasted.FORMAT,
)
