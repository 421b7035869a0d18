"""Turn the paths that a person names into readable files: folders are walked, zips opened.

A client's SQLite store is opened like a zip, and gives a file for each chat.
"""

import lzma
import os
import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO

import zstandard

from conversations.errors import NotATranscript, Refusal
from conversations.formats import limits, private_copy, stores
from conversations.formats.identity import UUID
from conversations.formats.jsontext import as_time
from conversations.formats.stores import database

_SKIPPED_FOLDERS = frozenset(
    {".git", ".venv", "node_modules", "__pycache__", "__MACOSX"}
    # Tool output and side requests that Claude Code and Gemini CLI saved, which can quote chats.
    | {"tool-results", "tool-outputs", "model-calls"}
    # Copilot CLI's backups of the files that it changed.
    | {"rewind-snapshots"}
)
_JUNK_SUFFIXES = (".crdownload", ".part", ".partial", ".download", ".tmp", ".swp", "~")
_JUNK_PREFIXES = ("._", "~$", ".DS_Store", ".syncthing.")
_OUR_OWN = ("CURRENT_PULSE", "LAST_SESSION_FLIGHT_RECORDER", "PRUNED_GRAVEYARD")
_EXPORT = re.compile(r"conversations[\w-]*\.json")
# Invisible, but part of emoji and of Persian and Indic words.
_JOINERS = "\u200c\u200d"
# Surrogates stand for a name's undecodable bytes.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstandard.ZstdError,
    EOFError,
    NotImplementedError,
    OSError,
    OverflowError,
    ValueError,
)
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_STORE_SUFFIXES = (".vscdb", ".db", ".sqlite", ".sqlite3")


@dataclass(frozen=True, slots=True)
class File:
    """A file to import, on the disk or inside a zip or a store."""

    # Exactly as the person named it.
    name: str
    # The full path, safe to store. Some clients put a chat's id in its folder's name.
    path: str
    # Opens a private copy, which cannot change while it is being read and stored.
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    # True if it was found in a folder or zip, where files that are not chats are expected.
    incidental: bool = False
    # When it was last written. For a zip's member this is a local time, with no zone.
    modified_at: datetime | None = None
    # Where it lies on this machine. An upload and a zip's member have no such place.
    location: Path | None = None
    # For a chat in a store on this machine: a checksum that changes whenever the chat does.
    stamp: int | None = None


def files_at(
    path: Path, name: str = "", incidental: bool = False, modified_at: datetime | None = None
) -> Iterator[File]:
    """Yield the file at `path`, or every file in the folder, zip or store there.

    `name` and `modified_at` stand in for those of a temporary file, such as an upload.
    """
    full = without_controls(name or str(path.absolute()))
    file = File(
        name or str(path), full, partial(private_copy.open_copy, path, incidental), incidental
    )
    try:
        file = replace(file, modified_at=modified_at or as_time(path.stat().st_mtime))
        if path.is_dir():
            for found in sorted(entry.path for entry in walk(str(path))):
                yield from files_at(Path(found), incidental=True)
        # Office documents and Java archives are zips too, and not worth searching through.
        elif (mark := _mark(path))[:4] in private_copy.ZIP_MARKS and (
            not incidental or path.suffix.lower() == ".zip"
        ):
            yield from _members(path, file, _ZipTotals(was_named=not incidental))
        elif mark == database.MARK:
            yield from _stored_chats(path, file, is_in_place=not name)
        else:
            yield replace(file, location=None if name else path.absolute())
    except OSError as error:
        yield replace(file, open=partial(_refuse, private_copy.unreadable(error, incidental)))


def walk(folder: str, skipping: str = "") -> Iterator[os.DirEntry[str]]:
    """Yield the files at any depth. Skip links to folders, and unreadable subfolders.

    `skipping` is the real path of one more folder to leave out.
    """
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    for name, entry in entries.items():
        if stores.is_beside_store(name, entries):
            continue
        try:
            if not entry.is_dir(follow_symlinks=False):
                if entry.is_file() and not _is_junk(name) and not _is_duplicate(name, entries):
                    yield entry
            elif name not in _SKIPPED_FOLDERS and not _is_at(entry, skipping):
                yield from walk(entry.path, skipping)
        except OSError:
            continue


def _is_at(entry: os.DirEntry[str], real: str) -> bool:
    return real.endswith(entry.name) and os.path.realpath(entry.path) == real


def _is_junk(name: str) -> bool:
    """Return whether this is a partial download, a temporary file, or one that A.I.M. wrote."""
    return name.endswith(_JUNK_SUFFIXES) or name.startswith(_JUNK_PREFIXES + _OUR_OWN)


def _is_duplicate(name: str, beside: Collection[str]) -> bool:
    """Return whether the file duplicates another in its folder.

    Antigravity writes each chat again with long values shortened, and ChatGPT as a web page.
    Cursor can write one both as text and as JSON Lines.
    """
    if name.endswith(".txt") and UUID.fullmatch(stem := name.removesuffix(".txt")):
        return f"{stem}.jsonl" in beside
    if name == "chat.html":
        return any(map(_EXPORT.fullmatch, beside))
    return name == "transcript.jsonl" and "transcript_full.jsonl" in beside


def printable(text: str) -> str:
    """Replace what cannot be seen with "?". Use it for labels, never for paths."""
    return "".join(c if c.isprintable() or c in _JOINERS else "?" for c in text)


def without_controls(path: str) -> str:
    """Replace control characters, so that the path is safe to store.

    Joiners and unusual spaces stay, as real names have them.
    """
    return _CONTROLS.sub("?", path)


def _mark(path: Path) -> bytes:
    """Return the first bytes, which tell a zip or a store."""
    if not path.is_file():  # a pipe can be read only once
        return b""
    with path.open("rb") as stream:
        return stream.read(len(database.MARK))


def _stored_chats(path: Path, whole: File, is_in_place: bool) -> Iterator[File]:
    """Yield the chats in a store. One that cannot be read yields a File that raises when opened."""
    try:
        for chat in stores.chats_in(path):
            inside = f"/{without_controls(chat.id)}.json"
            opener = partial(_open_chat, chat, whole.incidental)
            file = File(whole.name + inside, whole.path + inside, opener, True)
            stamp = chat.stamp if is_in_place else None
            yield replace(file, modified_at=whole.modified_at, stamp=stamp)
    except Refusal as refusal:
        yield replace(whole, open=partial(_refuse, refusal))


def _open_chat(chat: stores.StoredChat, incidental: bool) -> IO[bytes]:
    try:
        return BytesIO(chat.read())
    except OSError as error:
        raise private_copy.unreadable(error, incidental) from error


@dataclass(slots=True)
class _ZipTotals:
    """The running totals of a zip and the zips inside it, which share one set of limits."""

    was_named: bool
    members: int = 0
    unpacked: int = 0

    def count(self, members: int = 0, unpacked: int = 0) -> None:
        self.members += members
        self.unpacked += unpacked
        if self.members > limits.ZIP_MEMBERS:
            raise Refusal(f"The zip has more than the limit of {limits.ZIP_MEMBERS:,} files.")
        limits.check_size("The zip, unpacked,", self.unpacked, limits.ZIP_UNPACKED)


def _members(
    packed: Path | IO[bytes], whole: File, outer: _ZipTotals, depth: int = 1
) -> Iterator[File]:
    """Yield the files in a zip. A damaged zip yields one File that raises when opened."""
    try:
        with zipfile.ZipFile(packed) as archive:
            members = _wanted(archive)
            outer.count(len(archive.infolist()), sum(member.file_size for member in members))
            for member in members:
                # A member's name is only ever shown; nothing is written under it.
                name = f"{whole.name}/{member.filename}"
                path = f"{whole.path}/{without_controls(member.filename)}"
                opener = partial(_open_member, archive, member, outer)
                file = File(name, path, opener, True, _member_time(member) or whole.modified_at)
                if member.filename.lower().endswith(".zip"):
                    yield from _inner_members(archive, member, file, outer, depth + 1)
                elif member.filename.lower().endswith(_STORE_SUFFIXES):
                    yield from _zipped_chats(archive, member, file, outer)
                else:
                    yield file
    except Refusal as refusal:
        yield replace(whole, open=partial(_refuse, refusal))
    except _ZIP_ERRORS as error:
        yield replace(whole, open=partial(_refuse, NotATranscript(f"The zip is damaged: {error}.")))


def _member_time(member: zipfile.ZipInfo) -> datetime | None:
    """Return a member's time, unless it is impossible or the 1980 that stands for none."""
    try:
        return datetime(*member.date_time) if member.date_time[0] > 1980 else None
    except ValueError:
        return None


def _inner_members(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, file: File, outer: _ZipTotals, depth: int
) -> Iterator[File]:
    """Yield the files in a zip that is itself a member of a zip."""
    with SpooledTemporaryFile(16 * limits.MIB) as copy:
        try:
            if depth > limits.ZIP_NESTING:
                raise Refusal(f"Zips are nested deeper than the limit of {limits.ZIP_NESTING}.")
            with _member_stream(archive, member, outer) as stream:
                shutil.copyfileobj(stream, copy)
        except Refusal as refusal:
            yield replace(file, open=partial(_refuse, refusal))
        else:
            yield from _members(copy, file, outer, depth)


def _zipped_chats(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, file: File, outer: _ZipTotals
) -> Iterator[File]:
    """Yield the chats in a store that is a member of a zip, perhaps with its log."""
    logs = [each for each in archive.infolist() if each.filename == member.filename + database.LOG]
    with database.private_folder() as folder:
        copy = folder / "store"
        targets = copy, database.beside(copy, database.LOG)
        try:
            for each, target in zip([member, *logs], targets, strict=False):
                with _member_stream(archive, each, outer) as stream, target.open("wb") as written:
                    shutil.copyfileobj(stream, written)
        except Refusal as refusal:
            yield replace(file, open=partial(_refuse, refusal))
            return
        database.index_log(copy)
        yield from _stored_chats(copy, file, False) if _mark(copy) == database.MARK else [file]


def _wanted(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return the members that may be chats, sorted by name."""
    folders: defaultdict[tuple[str, ...], list[tuple[str, zipfile.ZipInfo]]] = defaultdict(list)
    for member in archive.infolist():
        *above, name = PurePosixPath(member.filename).parts or ("",)
        if name and not member.is_dir() and _SKIPPED_FOLDERS.isdisjoint(above):
            folders[tuple(above)].append((name, member))
    wanted: list[zipfile.ZipInfo] = []
    for found in folders.values():
        names = {name for name, _ in found}
        found = [(name, m) for name, m in found if not stores.is_beside_store(name, names)]
        wanted += (m for name, m in found if not _is_junk(name) and not _is_duplicate(name, names))
    return sorted(wanted, key=lambda member: member.filename)


def _refuse(refusal: Refusal) -> AbstractContextManager[IO[bytes]]:
    raise refusal


@contextmanager
def _open_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, outer: _ZipTotals
) -> Iterator[IO[bytes]]:
    with SpooledTemporaryFile(16 * limits.MIB) as copy:
        with _member_stream(archive, member, outer) as stream:
            # Only a .zst can hold more than the zip declared, and that is counted below.
            outer.count()
            try:
                private_copy.copy_text(private_copy.unpacked(stream), member.file_size, copy)
            finally:
                outer.unpacked += max(0, copy.tell() - member.file_size)
        private_copy.refuse_our_own(copy)
        yield copy


@contextmanager
def _member_stream(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, outer: _ZipTotals
) -> Iterator[IO[bytes]]:
    is_encrypted = member.flag_bits & 1
    if is_encrypted or member.compress_type not in _ZIP_METHODS:
        # In a zip that was merely found, only its name can suggest that it is a chat.
        name = PurePosixPath(member.filename).name
        matters = outer.was_named or name.endswith(".jsonl") or _EXPORT.fullmatch(name)
        how = "encrypted" if is_encrypted else "packed by a method that A.I.M. cannot read"
        refusal = Refusal if matters else NotATranscript
        raise refusal(f"It is {how}. Unpack the zip, and import what was in it.")
    try:
        with archive.open(member) as stream:
            yield stream
    except _ZIP_ERRORS as error:
        raise Refusal(f"It cannot be unpacked: {error}.") from error
