"""Cursor's agent transcript: JSON Lines of messages, with calls but no results."""

import re
from collections.abc import Iterator
from datetime import datetime

from conversations.folder_keys import cursor_key, cursor_repository_key
from conversations.formats import blocks
from conversations.formats.base import Format, located
from conversations.formats.call_pairs import pair_calls
from conversations.formats.content import read_content
from conversations.formats.document import Document
from conversations.formats.identity import UUID, mark_as_subagent, path_parts
from conversations.formats.jsontext import Json, as_dict, as_str, as_time, loads
from conversations.transcript import BlockKind, Message, Role, Transcript

# Cursor writes this in place of the model's thinking.
_FILLER = re.compile(r"^\[REDACTED\]\r?$", re.M)
_OPENING_TAG = re.compile(r"\s*+<(timestamp|[a-z]++(?:_[a-z]++|(?!))++)>")
_PROJECT = re.compile(r"([^/\\]+)[/\\]agent-transcripts[/\\]")
_ABSOLUTE = re.compile(r"(?:[A-Za-z]:)?[/\\][^\n]{1,1000}")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIMESTAMP = re.compile(
    rf"<timestamp>\w+, ({'|'.join(_MONTHS)})\w* (\d\d?), (\d{{4}}), (\d\d?):(\d\d)\s([AP])M"
    r" \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)


def _is_message(row: Json) -> bool:
    return row.get("role") in ("user", "assistant") and "content" in as_dict(row.get("message"))


def recognise(document: Document) -> bool:
    return document.is_json_lines and any(map(_is_message, document.sample))


def read(document: Document) -> Iterator[Transcript]:
    transcript, skipped = Transcript([]), 0
    for row, start, end, line in document.records():
        transcript.messages += located(messages_of(row), start, end, line)
        if not _is_message(row) and row.get("type") != "turn_ended":
            skipped += 1
    if skipped:
        transcript.warnings.append(f"Skipped records of an unknown kind: {skipped}.")
    pair_calls(transcript.messages)
    place(transcript, document.name)
    yield transcript


def place(transcript: Transcript, path: str) -> None:
    """Set the ids and the working folder, which Cursor records only in a transcript's path.

    That ends in <project>/agent-transcripts/<id>/<id>.jsonl, or in <parent>/subagents/<id>.jsonl.
    """
    *_, parent, folder, name = ["", "", *path_parts(path)]
    stem = name.partition(".")[0]
    if UUID.fullmatch(stem):
        transcript.session = stem
    if folder == "subagents" and UUID.fullmatch(parent):
        mark_as_subagent(transcript, parent)
    given = [b.arguments for message in transcript.messages for b in message.blocks if b.arguments]
    if project := _PROJECT.search(path):
        transcript.folder_key = cursor_repository_key(project[1])
        transcript.folder = _folder_named(project[1], given)
    else:
        folders = (as_str(each.get("working_directory")) for each in given)
        transcript.folder = min(filter(_ABSOLUTE.fullmatch, folders), key=len, default="")


def _folder_named(project: str, given: list[Json]) -> str:
    """Find the project's path in the calls' arguments. Its name has dashes for all separators."""
    wanted = cursor_key(project)
    values = (as_str(value) for arguments in given for value in arguments.values())
    for path in dict.fromkeys(filter(_ABSOLUTE.fullmatch, values)):
        for end in re.finditer(r"[/\\]|$", path):
            if cursor_key(path[: end.start()]) == wanted:
                return path[: end.start()]
    return ""


def read_record(raw: bytes) -> list[Message]:
    return messages_of(as_dict(loads(raw)))


def messages_of(row: Json) -> list[Message]:
    if not _is_message(row):
        return []
    content = row["message"]["content"]
    if row["role"] == "user":
        found = read_content(content, lambda text: blocks.prompt(text, _typed(text)))
        at = next(filter(None, (_time_in(block.text) for block in found)), None)
        return [Message(Role.USER, found, at=at)] if found else []
    found = [
        block
        for block in read_content(content, lambda text: blocks.text(_FILLER.sub("", text).strip()))
        if block.text or block.kind is not BlockKind.TEXT
    ]
    return [Message(Role.ASSISTANT, found)] if found else []


def _typed(content: str) -> str:
    _, opened, query = content.partition("<user_query>")
    if not opened:
        return _after_context(content)
    return query.rpartition("</user_query>")[0] if "</user_query>" in query else query


def _after_context(content: str) -> str:
    """Return the text after the context elements that Cursor puts before a prompt."""
    offset = 0
    while tag := _OPENING_TAG.match(content, offset):
        closing = f"</{tag[1]}>"
        position = content.find(closing, tag.end())
        if position < 0:
            break
        offset = position + len(closing)
    return content[offset:]


def _time_in(content: str) -> datetime | None:
    """Parse a timestamp such as "Monday, Sep 14, 2026, 8:46 AM (UTC+9)".

    `strptime` is not used because it depends on the locale.
    """
    match = _TIMESTAMP.search(content.partition("<user_query>")[0])
    if match is None:
        return None
    month, day, year, hour, minute, half, sign, zone_hours, zone_minutes = match.groups("")
    date = f"{year}-{_MONTHS.index(month) + 1:02}-{day:0>2}"
    time = f"{int(hour) % 12 + (12 if half == 'P' else 0):02}:{minute}"
    return as_time(f"{date}T{time}{sign or '+'}{zone_hours:0>2}:{zone_minutes:0>2}")


FORMAT = Format(
    name="cursor_jsonl",
    label="Cursor JSONL",
    client="Cursor",
    recognise=recognise,
    read=read,
    read_record=read_record,
)
