"""What each client asks of a file that it is to resume."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from conversations.client_folders import client_folders
from conversations.formats.document import Document
from conversations.formats.identity import UUID
from conversations.formats.jsontext import Json, dumps
from conversations.transcript import Passage


class Client(ABC):
    # As `client_folders` calls it.
    name: str
    resume_command: str
    # What to type in a running client.
    switch_command = ""

    @property
    def root(self) -> Path | None:
        """Its folder on this machine."""
        return dict(client_folders()).get(self.name)

    def files_of(self, session: str) -> Iterator[Path]:
        # The id comes from a transcript, and must not widen the pattern.
        if UUID.fullmatch(session) and (root := self.root):
            yield from root.glob(self._pattern(session))

    def with_session(self, data: bytes, session: str) -> bytes:
        lines = []
        for record in Document.of(data).records():
            row = self._renamed(record.value, session)
            lines.append(data[record.start : record.end] if row is record.value else dumps(row))
        return b"\n".join([*lines, b""])

    def held(self, passages: Sequence[Passage]) -> Sequence[Passage]:
        """The passages that a copy holds, in its order."""
        return passages

    @abstractmethod
    def file_name(self, session: str, at: datetime) -> str: ...

    @abstractmethod
    def usual_folder(self, cwd: str, at: datetime) -> str:
        """Where the copy belongs on any machine, to tell a person."""

    @abstractmethod
    def folder_beside(self, file: Path, at: datetime) -> Path | None:
        """Where the copy belongs, if this file lies as the client would have put it."""

    @abstractmethod
    def folder_in(self, root: Path, cwd: str, at: datetime) -> Path | None:
        """Where in the client's folder a chat of this working folder belongs."""

    @abstractmethod
    def _pattern(self, session: str) -> str: ...

    @abstractmethod
    def _renamed(self, row: Json, session: str) -> Json: ...


class ClaudeCode(Client):
    name = "Claude Code"
    resume_command = "claude --resume"
    switch_command = "/resume"
    # The client shortens a longer name in a way of its own.
    _LONGEST_NAME = 200

    def file_name(self, session: str, at: datetime) -> str:
        return f"{session}.jsonl"

    def usual_folder(self, cwd: str, at: datetime) -> str:
        return f"~/.claude/projects/{self._project(cwd) or '<project>'}"

    def folder_beside(self, file: Path, at: datetime) -> Path | None:
        projects = file.parent.parent
        is_laid_out = projects.name == "projects" and re.match(r"-|[A-Za-z]--", file.parent.name)
        return file.parent if is_laid_out or projects == self.root else None

    def folder_in(self, root: Path, cwd: str, at: datetime) -> Path | None:
        return root / name if (name := self._project(cwd)) else None

    def _project(self, cwd: str) -> str:
        # The client counts in UTF-16, where a character beyond U+FFFF is two.
        name = re.sub(r"[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", cwd)
        return name if len(name) <= self._LONGEST_NAME else ""

    def _pattern(self, session: str) -> str:
        return f"*/{session}.jsonl"

    def _renamed(self, row: Json, session: str) -> Json:
        return row | {"sessionId": session} if "sessionId" in row or "uuid" in row else row


# By the name of the format that each writes.
CLIENTS: dict[str, Client] = {"claude_code": ClaudeCode()}
