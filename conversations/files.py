"""Turn the paths that a person names into readable files: folders are walked, zips opened."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO

import zstandard

from conversations.errors import NotATranscript, Refusal
from conversations.formats import FORMATS, limits
from conversations.formats.document import open_document
from conversations.formats.encoding import refuse_binary

# The last two hold tool output that Claude Code and Gemini CLI saved, which can quote chats.
_SKIPPED_FOLDERS = frozenset(
    {".git", ".venv", "node_modules", "__pycache__", "__MACOSX", "tool-results", "tool-outputs"}
)
_DEBRIS_ENDINGS = (".crdownload", ".part", ".partial", ".download", ".tmp", ".swp", "~")
_DEBRIS_BEGINNINGS = ("._", "~$", ".DS_Store", ".syncthing.")
_OUR_OWN = ("CURRENT_PULSE", "LAST_SESSION_FLIGHT_RECORDER", "PRUNED_GRAVEYARD")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
_ZSTD_MARK = b"\x28\xb5\x2f\xfd"
# Beyond this size, a file that was merely found is recognised before it is copied.
_WORTH_A_LOOK_FIRST = 32 * limits.MIB


@dataclass(frozen=True, slots=True)
class File:
    # As the person named it, and in full: some clients put a chat's id in its folder's name.
    name: str
    path: str
    # Gives a private copy, which cannot change while it is being read and stored.
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    # Found in a folder or zip, where other kinds of file are to be expected.
    incidental: bool = False


def files_at(path: Path, name: str = "", incidental: bool = False) -> Iterator[File]:
    """`name` stands in for the path, where that is only a temporary one."""
    full = printable(name or str(path.absolute()))
    file = File(
        printable(name or str(path)), full, partial(_open_file, path, incidental), incidental
    )
    try:
        if path.is_dir():
            for found in sorted(entry.path for entry in walk(str(path))):
                yield from files_at(Path(found), incidental=True)
        # Office documents and Java archives are zips too, and not worth searching through.
        elif (not incidental or path.suffix.lower() == ".zip") and _is_zip(path):
            yield from _members(path, file)
        else:
            yield file
    except OSError as error:
        yield replace(file, open=partial(_refuse, _unreadable(error)))


def walk(folder: str, skipping: str = "") -> Iterator[os.DirEntry[str]]:
    """The files at any depth. Links to folders, and unreadable ones inside, are passed over."""
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    # Antigravity writes each chat twice, once with long values shortened.
    if "transcript_full.jsonl" in entries:
        entries.pop("transcript.jsonl", None)
    for name, entry in entries.items():
        try:
            if not entry.is_dir(follow_symlinks=False):
                if entry.is_file() and not _is_debris(name):
                    yield entry
            elif name not in _SKIPPED_FOLDERS and entry.path != skipping:
                yield from walk(entry.path, skipping)
        except OSError:
            continue


def _is_debris(name: str) -> bool:
    """Half-finished downloads, what editors and systems leave about, and what A.I.M. wrote."""
    return name.endswith(_DEBRIS_ENDINGS) or name.startswith(_DEBRIS_BEGINNINGS + _OUR_OWN)


def printable(text: str) -> str:
    """Safe to store and to print: a name can hold control characters and undecodable bytes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def _unreadable(error: OSError) -> Refusal:
    return Refusal(f"It cannot be read: {error.strerror or error}.")


@contextmanager
def _open_file(path: Path, incidental: bool) -> Iterator[IO[bytes]]:
    with SpooledTemporaryFile(16 * limits.MIB) as copy:
        try:
            with path.open("rb") as stream:
                size = os.fstat(stream.fileno()).st_size
                # Codex compresses old sessions.
                if stream.peek(4).startswith(_ZSTD_MARK):
                    _copy(
                        zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True),
                        size,
                        copy,
                    )
                else:
                    if incidental and size > _WORTH_A_LOOK_FIRST:
                        _refuse_unknown(stream)
                    _copy(stream, size, copy)
        except OSError as error:
            raise _unreadable(error) from error
        except zstandard.ZstdError as error:
            raise NotATranscript(f"It cannot be unpacked: {error}.") from error
        yield copy


def _refuse_unknown(stream: IO[bytes]) -> None:
    refuse_binary(stream.read(4096))
    with open_document(stream, "") as document:
        if not any(format.recognise(document) for format in FORMATS.values()):
            raise NotATranscript("It is not in a layout that A.I.M. knows.")
    stream.seek(0)


def _copy(stream: IO[bytes], size: int, copy: IO[bytes]) -> None:
    block = stream.read(4096)
    refuse_binary(block)
    while block:
        # A pipe or a compressed file does not say beforehand how much it holds.
        limits.check_size("The file", max(size, copy.tell() + len(block)), limits.STREAMED_FILE)
        copy.write(block)
        block = stream.read(limits.MIB)


def _is_zip(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as stream:
        return stream.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def _members(path: Path, whole: File) -> Iterator[File]:
    try:
        with zipfile.ZipFile(path) as archive:
            if len(archive.infolist()) > limits.ZIP_MEMBERS:
                raise Refusal(f"The zip has more than the limit of {limits.ZIP_MEMBERS:,} files.")
            members = [member for member in archive.infolist() if _is_wanted(member)]
            unpacked = sum(member.file_size for member in members)
            limits.check_size("The zip, unpacked,", unpacked, limits.ZIP_UNPACKED)
            for member in sorted(members, key=lambda member: member.filename):
                # A member's name is only ever shown; nothing is written under it.
                inside = f"/{printable(member.filename)}"
                opener = partial(_open_member, archive, member)
                yield File(whole.name + inside, whole.path + inside, opener, incidental=True)
    except Refusal as refusal:
        yield replace(whole, open=partial(_refuse, refusal))
    except _ZIP_FAULTS as error:
        yield replace(whole, open=partial(_refuse, NotATranscript(f"The zip is damaged: {error}.")))


def _is_wanted(member: zipfile.ZipInfo) -> bool:
    *folders, name = PurePosixPath(member.filename).parts or ("",)
    return not member.is_dir() and not _is_debris(name) and _SKIPPED_FOLDERS.isdisjoint(folders)


def _refuse(refusal: Refusal) -> AbstractContextManager[IO[bytes]]:
    raise refusal


@contextmanager
def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    if member.flag_bits & 1:
        raise Refusal("It is encrypted. Unpack the zip, and import what was in it.")
    with SpooledTemporaryFile(16 * limits.MIB) as copy:
        try:
            # zipfile stops at the declared size, so a member cannot unpack to more.
            with archive.open(member) as stream:
                _copy(stream, member.file_size, copy)
        except (*_ZIP_FAULTS, OSError) as error:
            raise Refusal(f"It cannot be unpacked: {error}.") from error
        yield copy
