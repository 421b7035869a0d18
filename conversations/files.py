"""Turn the paths that a person names into readable files: folders are walked, zips opened."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import IO

from conversations.errors import NotATranscript, Refusal
from conversations.formats import limits
from conversations.formats.encoding import refuse_binary

_SKIPPED_FOLDERS = frozenset({".git", ".venv", "node_modules", "__pycache__", "__MACOSX"})
_DEBRIS_ENDINGS = (".crdownload", ".part", ".partial", ".download", ".tmp", ".swp", "~")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True, slots=True)
class File:
    name: str
    # Gives a private copy, which cannot change while it is being read and stored.
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    # Found in a folder or zip, where other kinds of file are to be expected.
    incidental: bool = False


def files_at(path: Path, name: str = "", incidental: bool = False) -> Iterator[File]:
    """`name` stands in for the path, where that is only a temporary one."""
    name = printable(name or str(path))
    if path.is_dir():
        for found in walk(path):
            yield from files_at(found, incidental=True)
    elif _is_zip(path):
        yield from _members(path, name, incidental)
    else:
        yield File(name, partial(_open_file, path), incidental)


def walk(folder: Path) -> Iterator[Path]:
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if is_worth_entering(name))
        paths = (Path(root, name) for name in sorted(names) if not is_debris(name))
        yield from filter(Path.is_file, paths)


def is_worth_entering(folder_name: str) -> bool:
    return folder_name not in _SKIPPED_FOLDERS


def is_debris(name: str) -> bool:
    """Half-finished downloads, and what editors and operating systems leave about."""
    return name.endswith(_DEBRIS_ENDINGS) or name.startswith(("._", "~$", ".DS_Store"))


def printable(text: str) -> str:
    """Safe to store and to print: a name can hold control characters and undecodable bytes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


@contextmanager
def _open_file(path: Path) -> Iterator[IO[bytes]]:
    with SpooledTemporaryFile(16 * limits.MIB) as copy:
        try:
            with path.open("rb") as stream:
                _copy(stream, os.fstat(stream.fileno()).st_size, copy)
        except OSError as error:
            raise Refusal(f"It cannot be read: {error.strerror or error}.") from error
        yield copy


def _copy(stream: IO[bytes], size: int, copy: IO[bytes]) -> None:
    head = stream.read(4096)
    refuse_binary(head)
    limits.check_size("The file", size, limits.STREAMED_FILE)
    copy.write(head)
    shutil.copyfileobj(stream, copy, limits.MIB)


def _is_zip(path: Path) -> bool:
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as stream:
            return stream.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    except OSError:
        return False


def _members(path: Path, name: str, incidental: bool) -> Iterator[File]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _is_wanted(member)]
            if len(members) > limits.ZIP_MEMBERS:
                raise Refusal(f"The zip has more than the limit of {limits.ZIP_MEMBERS:,} files.")
            unpacked = sum(member.file_size for member in members)
            limits.check_size("The zip, unpacked,", unpacked, limits.ZIP_UNPACKED)
            for member in sorted(members, key=lambda member: member.filename):
                # A member's name is only ever shown; nothing is written under it.
                shown = f"{name}/{printable(member.filename)}"
                yield File(shown, partial(_open_member, archive, member), incidental=True)
    except Refusal as refusal:
        yield File(name, partial(_refuse, refusal), incidental)
    except (*_ZIP_FAULTS, OSError) as error:
        yield File(
            name, partial(_refuse, NotATranscript(f"The zip is damaged: {error}.")), incidental
        )


def _is_wanted(member: zipfile.ZipInfo) -> bool:
    *folders, name = PurePosixPath(member.filename).parts or ("",)
    return not member.is_dir() and not is_debris(name) and all(map(is_worth_entering, folders))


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
