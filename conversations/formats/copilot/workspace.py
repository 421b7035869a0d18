"""Tell which folder a session belongs to. VS Code keeps each workspace's sessions together."""

import re
from pathlib import Path

from conversations import folder_keys
from conversations.formats.beside import json_in
from conversations.formats.identity import folder_of_uri
from conversations.formats.jsontext import as_str
from conversations.transcript import Transcript

_STORED = re.compile(r"[/\\]workspaceStorage[/\\]([^/\\]+)[/\\]chatSessions[/\\][^/\\]+$")


def workspace_key(name: str) -> str:
    found = _STORED.search(name)
    return folder_keys.workspace_key(found[1]) if found else ""


def read_beside(transcript: Transcript, log: Path) -> None:
    if not transcript.folder and _STORED.search(str(log)):
        about = json_in(log.parents[1], "workspace.json")
        transcript.folder = folder_of_uri(as_str(about.get("folder")))
