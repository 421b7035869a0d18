"""Helpers to find a chat's id in its path, and to mark the chats of subagents."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from conversations.transcript import Block, Transcript

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)


def path_parts(name: str) -> list[str]:
    """Split a Windows or POSIX path into its folders and its file name."""
    return re.split(r"[/\\]", name)


def folder_of_uri(uri: str) -> str:
    """Return the path in a URI such as `file:///c%3A/shop`, or "" if it has none."""
    found = re.fullmatch(r"[\w+-]+://[^/]*(?:/(?=[A-Za-z]:)|(?=/))(.+)", unquote(uri))
    return found[1] if found else ""


def mark_as_subagent(transcript: Transcript, parent_session: str) -> None:
    """Mark a chat as a subagent's. Its prompts were written by an agent, not typed."""
    transcript.parent_session = parent_session
    for message in transcript.messages:
        transcript.title = transcript.title or message.typed
        untype(message.blocks)
    for message in transcript.rewound:
        untype(message.blocks)


def untype(blocks: Iterable[Block]) -> None:
    """Mark these blocks as not typed by a person."""
    for block in blocks:
        block.typed = ""
