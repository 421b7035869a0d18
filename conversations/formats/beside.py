"""Read the files that a client keeps beside a log.

A transcript can name any path, so it never chooses a folder: the place follows from where the log
itself lies, and no link is followed.
"""

import re
from pathlib import Path

from conversations.formats import limits
from conversations.formats.content import flatten
from conversations.formats.identity import path_parts
from conversations.formats.jsontext import Json, as_list, loads, object_in
from conversations.transcript import BlockKind, Transcript

# Of a longer output, half as much is kept from each end.
LONGEST_OUTPUT = 4 * limits.MIB
_LEFT_OUT = b"\n[A.I.M. left out the middle of this output.]\n"
# The note that names the saved file is at the top of a result.
_NOTE_LENGTH = 2000


def file_in(root: Path, *names: str) -> Path | None:
    """Return the ordinary file at these names below `root`, unless they lead elsewhere."""
    try:
        path = root.resolve().joinpath(*names)
        is_inside = path.resolve() == path and path.is_relative_to(root.resolve())
        return path if is_inside and path.is_file() else None
    except (OSError, ValueError, RuntimeError):
        return None


def text_in(root: Path, *names: str) -> str:
    """Return the text of a file below `root`, or "" if it cannot be read."""
    path = file_in(root, *names)
    if path is None:
        return ""
    try:
        with path.open("rb") as stream:
            size, half = path.stat().st_size, LONGEST_OUTPUT // 2
            data = stream.read(half if size > LONGEST_OUTPUT else LONGEST_OUTPUT)
            if size > LONGEST_OUTPUT:
                stream.seek(size - half)
                data += _LEFT_OUT + stream.read(half)
    except OSError:
        return ""
    return data.decode("utf-8-sig", "replace").replace("\0", "")


def json_in(root: Path, *names: str) -> Json:
    return object_in(text_in(root, *names))


def add_saved_outputs(
    transcript: Transcript, note: re.Pattern[str], root: Path, *folder: str
) -> None:
    """Give each shortened result its whole output, from this folder below `root`.

    `note` captures the path that the result names. Only its last part is used.
    """
    for message in transcript.messages:
        for block in message.blocks:
            if block.kind is not BlockKind.RESULT or block.saved:
                continue
            if named := note.match(block.text, 0, _NOTE_LENGTH):
                name = path_parts(named[1].strip())[-1]
                text = text_in(root, *folder, name)
                entries = as_list(loads(text)) if name.endswith(".json") else []
                block.saved = flatten(entries) or text
