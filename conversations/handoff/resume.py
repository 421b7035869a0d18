"""Resume: hand the active context back to its client, as a new session."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from conversations.copies.check import digest_of, shown
from conversations.copies.clients import CLIENTS, Client
from conversations.copies.lineage import is_filler
from conversations.errors import NotATranscript, Refusal
from conversations.export.export import passages_to_write
from conversations.formats import FORMATS, read_document
from conversations.formats.document import open_document
from conversations.formats.encoding import blocks_of
from conversations.formats.files import files_at, printable
from conversations.graveyard.lean import PolicyResult, apply_policy
from conversations.handoff.new_copy import lines_of, new_copy
from conversations.handoff.superseded import remove_superseded
from conversations.importer.import_file import import_file
from conversations.models import Conversation, Copy, Source
from conversations.projects.members import owns_this_machine
from conversations.runtime.client_folders import on_this_machine
from conversations.storage.messages import live_rows
from conversations.transcript import Passage, context_start
from conversations.workspaces.files import WriteFailure, create_file


@dataclass(frozen=True, slots=True)
class Resumed:
    """A copy of a conversation, and how to open it in its client."""

    path: Path
    session_id: str
    # The shell command that opens it.
    command: str
    # What to type in a running client, if it can switch.
    switch: str
    # Where the file has to be put first. Empty if the client will find it.
    move_to: str = ""


def resume(conversation: Conversation) -> Resumed:
    """Write a copy for the client on this machine, and return how to open it."""
    return opening(write_copy(conversation))


def cut_what_is_due(conversation: Conversation) -> PolicyResult:
    """Put a chat that the person is about to resume before the policy, with its latest turns."""
    _client(conversation)
    if owns_this_machine(conversation.owner):
        _catch_up(conversation)
    return apply_policy(conversation, timezone.now(), is_resumed=True)


def promise_copy(conversation: Conversation) -> Resumed:
    """Return how to open a copy that is not written yet. Pass its session id to `write_copy`."""
    _client(conversation)
    return opening(Copy(conversation=conversation, session=str(uuid4()), created_at=timezone.now()))


def write_copy(conversation: Conversation, promised: str = "") -> Copy:
    """Write the active context as a new session file, or reuse the latest copy if it matches.

    `promised` is a session id from `promise_copy`. With one, a new copy is always written.
    """
    client = _client(conversation)
    if not owns_this_machine(conversation.owner):
        raise Refusal("Only this machine's owner can resume here. Use Resume in the dashboard.")
    _catch_up(conversation)
    now = timezone.now()
    folder = _clients_folder(conversation, now) or _spare_folder()
    latest = None if promised else conversation.copies.exclude(path="").first()
    if latest:
        path = Path(latest.path)
        is_misplaced = path.parent == _spare_folder() and folder != _spare_folder()
        if not is_misplaced and _file_matches(conversation, path, exactly=True):
            _carry_side_files(conversation, path)
            return latest
    with new_copy(conversation, now, promised) as (copy, content):
        copy.path = str(folder / client.file_name(copy.session, now))
        # Save the row first, because the watcher may find the file as soon as it exists.
        copy.save()
        try:
            create_file(Path(copy.path), blocks_of(content))
        except Refusal:
            copy.delete()
            raise
    _carry_side_files(conversation, Path(copy.path))
    remove_superseded(conversation.copies.all())
    return copy


def _carry_side_files(conversation: Conversation, copy: Path) -> None:
    earlier = [file for file in _files(conversation) if file != copy]
    try:
        CLIENTS[conversation.format].carry_side_files(earlier, copy)
    except OSError as error:
        raise WriteFailure(Path(error.filename or copy), error) from error


def offer_copy(conversation: Conversation) -> Copy:
    """Return a copy to download. No file is written on this machine."""
    _client(conversation)
    if owns_this_machine(conversation.owner):
        _catch_up(conversation)
    if latest := conversation.copies.filter(path="").first():
        with suppress(Refusal):
            content_of_copy(latest)
            return latest
    with new_copy(conversation, timezone.now()) as (copy, _):
        copy.save()
    return copy


def content_of_copy(copy: Copy) -> bytes:
    """Generate a copy's bytes again, since they are not stored. Refuse if they would differ."""
    data = b"".join(lines_of(copy, passages_to_write(copy.conversation)))
    if sha256(data).hexdigest() != copy.digest:
        raise Refusal("The conversation has changed since that copy was made. Resume it again.")
    return data


def _quoted(folder: str) -> str:
    """Quote a folder for the shell of its machine. Windows' cmd.exe has no single quotes."""
    is_plain_on_windows = re.fullmatch(r"[A-Za-z]:(?:[\\/][\w .()-]+)+", folder)
    return f'"{folder}"' if is_plain_on_windows else shlex.quote(folder)


def opening(copy: Copy) -> Resumed:
    """Return how to open a copy. For one that is to be downloaded, the path is only a name."""
    client = CLIENTS[copy.conversation.format]
    cwd = copy.conversation.folder
    path = Path(copy.path or client.file_name(copy.session, copy.created_at))
    is_in_place = bool(copy.path) and path.parent != _spare_folder()
    command = f"{client.resume_command} {copy.session}"
    # `cd` would read a folder such as "-" as an option.
    if cwd and not cwd.startswith("-"):
        command = f"cd {_quoted(cwd)} && {command}"
    switch = client.switch_command and f"{client.switch_command} {copy.session}"
    move_to = "" if is_in_place else client.usual_folder(cwd, copy.created_at)
    if move_to and copy.path:
        move_to = on_this_machine(move_to)
    return Resumed(path, copy.session, command, switch, move_to)


def conversation_of(owner: User, path: Path | str) -> Conversation:
    """Import a transcript as it is now, and return the conversation that it continues."""
    file = next(files_at(Path(path))) if os.path.isfile(path) else None  # noqa: PTH113
    if file is None:
        raise Refusal(f"There is no transcript at {printable(str(path))}.")
    chats = import_file(owner, file, asked=False)
    if not chats:
        raise Refusal(f"{file.name} holds no conversation.")

    def reach(conversation: Conversation) -> tuple[int, bool]:
        """Return how far into the file the conversation goes, and whether it ends there."""
        rows = live_rows(conversation)
        last = rows.filter(source=chats[0].source).last()
        return (last.end, last == rows.last()) if last else (0, False)

    # After a fork, both branches have the file among their sources.
    return max((chat.conversation for chat in chats), key=reach)


def is_current(conversation: Conversation, path: Path | str) -> bool:
    """Return whether a client's file has the current cuts. It may have later turns as well."""
    return _file_matches(conversation, Path(path), exactly=False)


def has_latest_turn(conversation: Conversation, path: Path) -> bool:
    """Return whether the conversation has not gone on elsewhere since this file was written."""
    last = live_rows(conversation).last()
    copy = conversation.copies.filter(path=str(path)).first()
    was_copied = bool(last and copy and last.pk in copy.message_ids)
    return was_copied or bool(last and last.source.name == path.name)


def _client(conversation: Conversation) -> Client:
    """Return the client that can resume the conversation, or raise Refusal."""
    if conversation.format not in CLIENTS:
        raise Refusal(
            f"A chat read from {FORMATS[conversation.format].label} cannot be resumed: only the"
            " session files of Claude Code, Codex and Gemini CLI can. Use Reincarnate"
            " (`aim reincarnate`) to start a fresh chat, or Download (`aim export`)."
        )
    if conversation.parent_session:
        raise Refusal("A subagent's chat cannot be resumed. Resume the chat that started it.")
    return CLIENTS[conversation.format]


def _file_matches(conversation: Conversation, path: Path, *, exactly: bool) -> bool:
    """Return whether the file holds the active context, and with `exactly`, nothing after it."""
    try:
        found = _sent(conversation, _passages_in(path))
    except (Refusal, StopIteration):
        return False
    wanted = _sent(conversation, passages_to_write(conversation))
    return wanted == (found if exactly else found[: len(wanted)])


def _passages_in(path: Path) -> list[Passage]:
    with next(files_at(path)).open() as stream, open_document(stream, str(path)) as document:
        return [Passage(message) for message in read_document(document).transcripts[0].messages]


def _sent(conversation: Conversation, passages: Sequence[Passage]) -> list[bytes]:
    """Return checksums of what the client would send to the model."""
    passages = passages[context_start([passage.message for passage in passages]) :]
    client = CLIENTS.get(conversation.format)
    held = client.held(passages) if client else passages
    return [
        digest_of(each) for each in shown(held) if each.is_marker or not is_filler(each.message)
    ]


def _files(conversation: Conversation) -> Iterator[Path]:
    """Yield the conversation's files on this machine, starting with the one it last grew in."""
    client = CLIENTS[conversation.format]
    last = live_rows(conversation).last()
    names = [last.source.path] if last else []
    names += conversation.sources.order_by("-id").values_list("path", flat=True)
    names += conversation.copies.values_list("path", flat=True)
    paths = [*map(Path, names)]
    # The client may have moved a file, or gone on in another with the same id.
    for session in (conversation.session, *conversation.copies.values_list("session", flat=True)):
        paths += client.files_of(session)
    # An upload has only a name, which says nothing about this machine.
    yield from (p for p in dict.fromkeys(paths) if p.is_absolute() and os.path.isfile(p))  # noqa: PTH113


def _catch_up(conversation: Conversation) -> None:
    """Import the turns that were added to the conversation's files since they were last read."""
    sources = Source.objects.filter(conversations=conversation)
    known = {*sources.values_list("path", "size"), *conversation.copies.values_list("path", "size")}
    for path in list(_files(conversation)):
        try:
            if (str(path), path.stat().st_size) not in known:
                import_file(conversation.owner, next(files_at(path)), asked=False)
        except (NotATranscript, FileNotFoundError, StopIteration):
            continue
        except Refusal as refusal:
            raise Refusal(f"The copy could lack recent turns of {path}. {refusal}") from refusal
    conversation.refresh_from_db()


def _clients_folder(conversation: Conversation, now: datetime) -> Path | None:
    """Return the folder in which the client would find a new session, or None if unknown."""
    client = CLIENTS[conversation.format]
    for file in _files(conversation):
        if file.is_relative_to(settings.AIM_HOME / "inbox"):
            continue
        if folder := client.folder_beside(file, now):
            return folder
    root = client.root
    return client.folder_in(root, conversation.folder, now) if root else None


def _spare_folder() -> Path:
    """Return the folder for copies when the client's own folder is unknown."""
    return settings.AIM_HOME / "copies"
