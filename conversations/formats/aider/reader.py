"""Find the sessions of a history, and the `####` lines that a person typed in each."""

import re
from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256
from itertools import pairwise

from conversations.formats import blocks, plaintext
from conversations.formats.aider.answer import answer_blocks, last_words
from conversations.formats.aider.inputs import (
    CHAT_COMMAND,
    COLOUR,
    SPACE,
    inputs,
    is_input,
    words_of,
)
from conversations.formats.aider.usage import add_usage
from conversations.formats.document import Document
from conversations.formats.headings import Section, decode
from conversations.formats.written_times import time_in
from conversations.transcript import Message, Role, Transcript

_STARTED = rb"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)".replace(b" ", SPACE)
_SESSION = re.compile(rb"^%b%b%b[ \t]*+\r?$" % (COLOUR, _STARTED, COLOUR), re.M)
_BYLINE = re.compile(rb"^> (?:Aider v\d|Tokens: [\d.,]+k? sent|Applied edit to )", re.M)
_SHORT_PREAMBLE = 300
_MAX_LINES_NAMED = 20
_CLEARED = re.compile(rb"\s*+> All (?:files dropped and )?chat history cleared")


def recognise(document: Document) -> bool:
    return plaintext.speaks_first(document, opening(document))


def opening(document: Document) -> int | None:
    head = document.head
    if session := _SESSION.search(head):
        return session.start()
    # A piece of a history opens with a prompt or a notice; an article that shows one does not.
    byline = _BYLINE.search(head)
    first = next(inputs(head, 0, len(head), []), None) if byline else None
    if first is None or byline is None:
        return None
    start = min(first.start(), byline.start())
    return start if start <= _SHORT_PREAMBLE else None


def read(document: Document) -> Iterator[Transcript]:
    data = document.data
    line = 1
    session_starts = [match.start() for match in _SESSION.finditer(data)]
    for start, end in pairwise([0, *session_starts, len(data)]):
        session = Section(start, end, line)
        ambiguous: list[int] = []
        runs = list(inputs(data, start, end, ambiguous))
        records = _records(data, session, runs)
        line += data.count(b"\n", start, end)
        messages = plaintext.read_sections(data, records, read_record)
        first = next((message for message in messages if message.is_prompt), None)
        if first is None:
            continue
        for message in messages:
            message.compacts = message.role is Role.USER and bool(_CLEARED.match(data, message.end))
        transcript = Transcript(messages, extent=(start, end))
        if ambiguous:
            transcript.warnings.append(_ambiguity_warning(data, session, ambiguous))
        if header := _SESSION.match(data, start):
            messages[0].at = _started_at(header)
            # Sessions have no id, and two may start within one second.
            digest = sha256(header[1] + first.typed.encode()).hexdigest()
            transcript.session = f"aider-{digest[:32]}"
        if following := _SESSION.match(data, end):
            transcript.ended_by = _started_at(following)
        add_usage(transcript, data)
        yield transcript


def _started_at(header: re.Match[bytes]) -> datetime | None:
    return time_in(" ".join(decode(header[1]).split()))


def _ambiguity_warning(data: bytes, session: Section, offsets: list[int]) -> str:
    named = offsets[:_MAX_LINES_NAMED]
    lines = ", ".join(str(session.line + data.count(b"\n", session.start, at)) for at in named)
    if len(offsets) > len(named):
        lines += f" and {len(offsets) - len(named)} more"
    return (
        "Trailing spaces were trimmed, so some #### lines that were read as headings in a reply"
        f" may be prompts. Lines: {lines}."
    )


def _records(data: bytes, session: Section, runs: list[re.Match[bytes]]) -> Iterator[Section]:
    """Yield a section for each input, and one for the answer below it.

    An answer's section starts with a line end, so it is never mistaken for an input.
    """
    stops = [*(run.start() for run in runs), session.end][1:]
    line, counted, echo = session.line, session.start, ""
    for run, stop in zip(runs, stops, strict=True):
        line += data.count(b"\n", counted, run.start())
        counted = run.start()
        words, answer = words_of(run[0]), data[run.end() : stop]
        # Aider logs a command's text again as it sends it, and an architect's plan likewise.
        repeated = words.split() == echo.split()
        if not repeated:
            yield Section(run.start(), run.end(), line)
        opening = stop - len(answer.lstrip())
        yield Section(run.end(), stop, line + data.count(b"\n", counted, opening))
        command = CHAT_COMMAND.fullmatch(words)
        echo = last_words(decode(answer)) or (command[1] if command else "")


def read_record(raw: bytes) -> list[Message]:
    if not is_input(raw):
        found = answer_blocks(decode(raw))
        return [Message(Role.ASSISTANT, found)] if found else []
    words = words_of(raw)
    if words in ("", "<blank>"):
        return []
    if command := CHAT_COMMAND.fullmatch(words):
        return [Message(Role.USER, [blocks.prompt(words, command[1])])]
    block = blocks.text(words) if words.startswith(("/", "!")) else blocks.prompt(words)
    return [Message(Role.USER, [block])]
