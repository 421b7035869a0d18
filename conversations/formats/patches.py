"""The edits that a patch or a diff describes."""

import re
from collections.abc import Iterator

from conversations.transcript import Edit

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.*)", re.M)
_MOVE = re.compile(r"\s*\*\*\* Move to: (.*)")
_HUNK = re.compile(r"^@@.*", re.M)
_HUNK_MARK = re.compile(
    r"^(?:[<-]{3,}+ (SEARCH)>?(?:\n:\w++:.*+|(?!))*+(?:\n-{7})?"
    r"|={7}|[>+]{3,}+ (REPLACE)>?)[ \t]*+$",
    re.M,
)


def patch_edits(patch: str) -> Iterator[Edit]:
    """Yield an edit for each hunk of a `*** Begin Patch` text."""
    pieces = _FILE.split(patch)
    for verb, name, rest in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        path, body = name.strip(), rest.partition("\n*** End Patch")[0]
        if verb == "Add":
            yield Edit(path, None, _side(body, "+"))
            continue
        sides = [(_side(hunk, "-"), _side(hunk, "+")) for hunk in _HUNK.split(body)]
        edits = [Edit(path, old, new) for old, new in sides if old != new]
        yield from edits or [Edit(path)]
        if move := _MOVE.match(body):
            yield Edit(move[1].strip())


def _side(hunk: str, sign: str) -> str:
    """Return a hunk's text before the change (sign "-") or after it (sign "+")."""
    lines = (line.removesuffix("\r") for line in hunk.split("\n"))
    return "\n".join(line[1:] for line in lines if line.startswith((sign, " ")))


def edit_from_diff(path: str, diff: str) -> Edit:
    """Return an edit made of the lines that a unified diff removes and adds."""
    lines = [line for line in diff.split("\n") if not line.startswith(("--- ", "+++ "))]
    old = "\n".join(line[1:] for line in lines if line[:1] == "-")
    new = "\n".join(line[1:] for line in lines if line[:1] == "+")
    return Edit(path, old, new) if old or new else Edit(path)


def search_replace_edits(path: str, diff: str) -> list[Edit]:
    """Return an edit for each SEARCH/REPLACE hunk, or one with only the path if there is none."""
    found: list[Edit] = []
    search = divider = None
    for mark in _HUNK_MARK.finditer(diff):
        if mark[1]:
            search, divider = mark, None
        elif not mark[2]:
            divider = divider or mark
        elif search and divider:
            old, new = diff[search.end() : divider.start()], diff[divider.end() : mark.start()]
            found.append(Edit(path, old[1:-1], new[1:-1]))
            search = None
    return (found or [Edit(path)]) if path else []
