"""Where each agent client looks for a session to resume, and how it names and identifies one."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from conversations.copies import in_use, side_files
from conversations.formats.document import Document
from conversations.formats.gemini_cli.writer import context_of
from conversations.formats.identity import UUID
from conversations.formats.jsontext import Json, as_dict, dumps
from conversations.runtime.client_folders import client_folders
from conversations.transcript import Passage


class Client(ABC):
    """An agent client that can resume a pruned copy."""

    # The client's name in `client_folders`.
    name: str
    resume_command: str
    # The command that switches session inside a running client.
    switch_command = ""

    @property
    def root(self) -> Path | None:
        """Return the folder in which the client keeps its sessions on this machine."""
        return dict(client_folders()).get(self.name)

    def files_of(self, session: str) -> Iterator[Path]:
        """Yield the client's files for this session id."""
        # The id comes from a transcript, so it must not be able to add wildcards to the pattern.
        root = self.root
        if UUID.fullmatch(session) and root:
            yield from sorted(root.glob(self._file_pattern(session)))

    def with_session(self, data: bytes, session: str, at: datetime) -> bytes:
        """Return whole lines with a new session id. Those without an id stay byte for byte."""
        lines = []
        for record in Document.of(data).records():
            row = self._with_session_id(record.value, session, at)
            lines.append(data[record.start : record.end] if row is record.value else dumps(row))
        return b"\n".join([*lines, b""])

    def held(self, passages: Sequence[Passage]) -> Sequence[Passage]:
        """Return the passages that go into a copy, in the order that the client expects."""
        return passages

    def carry_side_files(self, earlier: Sequence[Path], copy: Path) -> None:  # noqa: B027
        """Give a copy what the client keeps by session id for the chat's earlier files."""

    def clear_side_files(self, copy: Path, at: datetime, successor: Path | None) -> None:  # noqa: B027
        """Remove what is kept by session id for a copy written `at` that time, and not needed."""

    def may_need(self, copy: Path, session: str, at: datetime, was_used: bool) -> bool:
        """Return whether the client may have a copy open, or need it for another chat."""
        program = self.resume_command.split()[0]
        return in_use.may_be_running(program, copy, session, was_used, holds=False)

    @abstractmethod
    def file_name(self, session: str, at: datetime) -> str: ...

    @abstractmethod
    def usual_folder(self, cwd: str, at: datetime) -> str:
        """Return the folder where such a copy usually goes, for showing to the person."""

    @abstractmethod
    def folder_beside(self, file: Path, at: datetime) -> Path | None:
        """Return the folder for a copy of `file`, or None if `file` is not in a client's folder."""

    @abstractmethod
    def folder_in(self, root: Path, cwd: str, at: datetime) -> Path | None:
        """Return the folder under `root` for chats that ran in `cwd`, or None if unknown."""

    @abstractmethod
    def _file_pattern(self, session: str) -> str:
        """Return the glob, relative to `root`, that matches the session's files."""

    @abstractmethod
    def _with_session_id(self, row: Json, session: str, at: datetime) -> Json:
        """Return the row with the new session id, or the same object if it needs no change."""


class ClaudeCode(Client):
    name = "Claude Code"
    resume_command = "claude --resume"
    switch_command = "/resume"
    # Claude Code shortens longer folder names by a method that we cannot reproduce.
    _LONGEST_NAME = 200

    def file_name(self, session: str, at: datetime) -> str:
        return f"{session}.jsonl"

    def usual_folder(self, cwd: str, at: datetime) -> str:
        return f"~/.claude/projects/{self._project(cwd) or '<project>'}"

    def folder_beside(self, file: Path, at: datetime) -> Path | None:
        return file.parent if self._is_in_place(file) else None

    def folder_in(self, root: Path, cwd: str, at: datetime) -> Path | None:
        name = self._project(cwd)
        return root / name if name else None

    def carry_side_files(self, earlier: Sequence[Path], copy: Path) -> None:
        if self._is_in_place(copy):
            side_files.carry(list(filter(self._is_in_place, earlier)), copy)

    def clear_side_files(self, copy: Path, at: datetime, successor: Path | None) -> None:
        if self._is_in_place(copy):
            heir = successor if successor and self._is_in_place(successor) else None
            side_files.clear(copy, at.timestamp(), heir)

    def may_need(self, copy: Path, session: str, at: datetime, was_used: bool) -> bool:
        running = in_use.registered_sessions(copy.parents[2]) if self._is_in_place(copy) else None
        if running is None:
            return super().may_need(copy, session, at, was_used)
        return session in running

    def _is_in_place(self, file: Path) -> bool:
        """Return whether the file lies in the client's folder."""
        projects = file.parent.parent
        is_laid_out = projects.name == "projects" and re.match(r"-|[A-Za-z]--", file.parent.name)
        return bool(is_laid_out or projects == self.root)

    def _project(self, cwd: str) -> str:
        # The client counts in UTF-16, where a character beyond U+FFFF is two.
        name = re.sub(r"[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", cwd)
        return name if len(name) <= self._LONGEST_NAME else ""

    def _file_pattern(self, session: str) -> str:
        return f"*/{session}.jsonl"

    def _with_session_id(self, row: Json, session: str, at: datetime) -> Json:
        return row | {"sessionId": session} if "sessionId" in row or "uuid" in row else row


class Codex(Client):
    name = "Codex"
    resume_command = "codex resume"
    switch_command = "/resume"

    def files_of(self, session: str) -> Iterator[Path]:
        yield from super().files_of(session)
        archive = dict(client_folders()).get("Codex (archived)")
        if UUID.fullmatch(session) and archive:
            yield from sorted(archive.glob(Path(self._file_pattern(session)).name))

    def may_need(self, copy: Path, session: str, at: datetime, was_used: bool) -> bool:
        if in_use.may_be_running("codex", copy, session, was_used, holds=True):
            return True
        is_in_place = self.folder_beside(copy, at) == copy.parent
        # File times are coarser than the clock.
        since = at.timestamp() - 2
        return is_in_place and in_use.is_base_of_rollout(copy.parents[4], session, since)

    def file_name(self, session: str, at: datetime) -> str:
        return f"rollout-{at:%Y-%m-%dT%H-%M-%S}-{session}.jsonl"

    def usual_folder(self, cwd: str, at: datetime) -> str:
        return f"~/.codex/sessions/{at:%Y/%m/%d}"

    def folder_beside(self, file: Path, at: datetime) -> Path | None:
        if file.match("sessions/[0-9]*/[0-9]*/[0-9]*/rollout-*"):
            return file.parent
        if file.match("archived_sessions/rollout-*"):
            return self.folder_in(file.parent.with_name("sessions"), "", at)
        return None

    def folder_in(self, root: Path, cwd: str, at: datetime) -> Path | None:
        return root / f"{at:%Y/%m/%d}"

    def _file_pattern(self, session: str) -> str:
        # After a revert, Codex starts a file with a second id after the session's.
        return f"*/*/*/rollout-*-{session}*.jsonl*"

    def _with_session_id(self, row: Json, session: str, at: datetime) -> Json:
        payload = as_dict(row.get("payload"))
        keys = ["thread_id", "session_id", *(["id"] if row.get("type") == "session_meta" else [])]
        ids = {key: session for key in keys if key in payload}
        return row | {"payload": payload | ids} if ids else row


class GeminiCli(Client):
    name = "Gemini CLI"
    resume_command = "gemini --resume"

    def held(self, passages: Sequence[Passage]) -> Sequence[Passage]:
        return context_of(passages)

    def file_name(self, session: str, at: datetime) -> str:
        return f"session-{at:%Y-%m-%dT%H-%M}-{session[:8]}.jsonl"

    def usual_folder(self, cwd: str, at: datetime) -> str:
        return "~/.gemini/tmp/<project>/chats"

    def folder_beside(self, file: Path, at: datetime) -> Path | None:
        return file.parent if file.match("tmp/*/chats/session-*") else None

    def folder_in(self, root: Path, cwd: str, at: datetime) -> Path | None:
        """Look up the project's folder.

        Gemini CLI names it, so it must have run in `cwd` before.
        """
        for note in root.glob("*/.project_root"):
            with suppress(OSError):
                if note.read_text(errors="replace").strip() == cwd:
                    return note.with_name("chats")
        early = root / sha256(cwd.encode(errors="replace")).hexdigest()
        return early / "chats" if early.is_dir() else None

    def _file_pattern(self, session: str) -> str:
        return f"*/chats/session-*-{session[:8]}.json*"

    def _with_session_id(self, row: Json, session: str, at: datetime) -> Json:
        # Gemini CLI deletes old sessions, so the copy is dated now.
        now = f"{at:%Y-%m-%dT%H:%M:%S}.000Z"
        fresh = {"sessionId": session, "startTime": now, "lastUpdated": now}
        return row | fresh if "sessionId" in row else row


# Keyed by the name of the format that each client writes.
CLIENTS: dict[str, Client] = {
    "claude_code": ClaudeCode(),
    "codex": Codex(),
    "gemini_cli": GeminiCli(),
}
