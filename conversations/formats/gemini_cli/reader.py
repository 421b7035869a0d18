"""Read a Gemini CLI session in either of its two layouts."""

import re
from collections.abc import Iterable, Iterator

from conversations.folder_keys import gemini_key
from conversations.formats import injected
from conversations.formats.base import messages_in
from conversations.formats.call_pairs import pair_calls
from conversations.formats.document import Document
from conversations.formats.gemini_cli.log import Log
from conversations.formats.gemini_cli.rows import is_message, messages_of
from conversations.formats.identity import UUID, mark_as_subagent, path_parts
from conversations.formats.json_records import Outline, only_messages
from conversations.formats.jsontext import Json, as_list, as_str
from conversations.formats.rewinds import placed_by_file_order
from conversations.transcript import BlockKind, Message, Role, Transcript

_SIGNS = (b'"projectHash"', b'"gemini"')
_FOLDER = re.compile(r"(?:Workspace Directories:\*\*\s++- |working in the directory: )(.+)")


def recognise(document: Document) -> bool:
    if _is_log(document):
        return True
    session = document.outline(*_SIGNS)
    return "messages" in session and (
        _is_header(session) or any(map(_is_reply, session["messages"].first(20)))
    )


def _is_header(row: Json | Outline) -> bool:
    return "sessionId" in row and "projectHash" in row


def _is_reply(row: Json) -> bool:
    return row.get("type") == "gemini" and "id" in row and "content" in row


def _is_log(document: Document) -> bool:
    if not document.is_json_lines:
        return False
    if "messages" in document.outline(*_SIGNS):
        # The early layout, unless changes follow it.
        header, *changes = document.sample
        return _is_header(header) and any("messages" not in row for row in changes)
    return any(_is_header(row) or _is_reply(row) for row in document.sample)


def read(document: Document) -> Iterator[Transcript]:
    if not _is_log(document):
        yield from (_read_session(session, document.name) for session in document.outlines())
        return
    log = Log()
    for record in document.records():
        log.add(record)
    yield _transcript(log.messages(), log.about, log.warnings(), document.name, log.rewound())


def _read_session(session: Outline, name: str) -> Transcript:
    warnings: list[str] = []
    rows = only_messages(session["messages"].records(warnings), is_message, warnings)
    messages, about = messages_in(rows, messages_of), session.without("messages")
    transcript = _transcript(messages, about, warnings, name)
    transcript.extent = session.start, session.end
    # These versions could start several files, each a chat of its own, under one id.
    if transcript.session:
        transcript.session += f"/{as_str(about.get('startTime'))}"
    return transcript


def _transcript(
    messages: list[Message],
    about: Json,
    warnings: list[str],
    name: str,
    rewound: Iterable[Message] = (),
) -> Transcript:
    messages = list(_without_repeated_results(messages))
    pair_calls(messages)
    # The header holds only a hash of the folder.
    folder = injected.fact_in(messages, "<session_context>", _FOLDER)
    transcript = Transcript(
        messages,
        title=as_str(about.get("summary")),
        session=as_str(about.get("sessionId")),
        folder=folder or as_str(next(iter(as_list(about.get("directories"))), "")),
        warnings=warnings,
        rewound=placed_by_file_order(_without_repeated_results(rewound), messages),
    )
    if project_hash := as_str(about.get("projectHash")):
        transcript.folder_key = gemini_key(project_hash)
    if about.get("kind") == "subagent":
        # Its file lies in a folder named after its parent.
        parent = "".join(path_parts(name)[-2:-1])
        mark_as_subagent(transcript, parent if UUID.fullmatch(parent) else "")
    return transcript


def _without_repeated_results(messages: Iterable[Message]) -> Iterator[Message]:
    """Yield the messages, without the user messages that repeat a call's result."""
    answered: set[str] = set()
    last_reply_has_results = False
    for message in messages:
        results = [block.call_id for block in message.blocks if block.kind is BlockKind.RESULT]
        if message.role is Role.ASSISTANT:
            last_reply_has_results = bool(results)
        elif results and (results[0] in answered if results[0] else last_reply_has_results):
            continue
        answered.update(results)
        yield message
