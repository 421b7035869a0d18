"""Which files a stretch of conversation left changed. A cut does not touch the disk."""

import re
from collections.abc import Iterable, Set

from conversations.timeline import Timeline
from conversations.transcript import Edit, Spot

_UNDOING = re.compile(r"\b(?:git\s+(?:checkout|restore(?!\s+--staged)|rm)|rm)\s+([^;&|\n]*)")
_UNDOING_ALL = re.compile(
    r"\bgit\s+(?:revert|reset\s+--hard|(?:checkout|restore)(?:\s+HEAD)?[ -]+\.(?!\S))"
)
_STASH = re.compile(r"\bgit\s+stash\b(?:\s+(pop|apply|list|show))?")


def edits_in(timeline: Timeline, spots: Iterable[Spot]) -> dict[str, list[Edit]]:
    """The edits that these blocks made, by file. One that failed or was rejected is none."""
    by_path: dict[str, list[Edit]] = {}
    for spot in sorted(spots):
        if (edits := timeline.block(spot).edits) and not _failed(timeline, spot):
            for edit in edits:
                by_path.setdefault(edit.path, []).append(edit)
    return by_path


def standing_edits(timeline: Timeline, spots: Iterable[Spot]) -> list[str]:
    """Files that these blocks edited, unless the edits failed or cancel out."""
    return [path for path, edits in edits_in(timeline, spots).items() if not cancel_out(edits)]


def restored_by(timeline: Timeline, answer: Iterable[Spot], paths: Iterable[str]) -> set[str]:
    """Those of the files that an answer's commands restored or removed."""
    ran = (s for s in sorted(answer) if timeline.block(s).command and not _failed(timeline, s))
    commands = "\n".join(timeline.block(spot).command for spot in ran)
    # Work is often stashed only to run a test without it.
    stashes = set(_STASH.findall(commands))
    if _UNDOING_ALL.search(commands) or ("" in stashes and not stashes & {"pop", "apply"}):
        return set(paths)
    words = (word for named in _UNDOING.findall(commands) for word in named.split())
    names = {file_name(word.strip("\"'")) for word in words}
    return {path for path in paths if file_name(path) in names}


def undone_by(timeline: Timeline, answer: Set[Spot], withdrawn: Iterable[Spot]) -> set[str]:
    """The files of the withdrawn work that the answer to a reversal edited, restored or removed."""
    paths = edits_in(timeline, withdrawn).keys()
    return restored_by(timeline, answer, paths) | (paths & edits_in(timeline, answer))


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _failed(timeline: Timeline, spot: Spot) -> bool:
    return any(timeline.block(half).failed for half in timeline.pairs.get(spot, [spot]))


def cancel_out(edits: list[Edit]) -> bool:
    # Each region is a piece of the file as it was at first, and as it is now.
    regions: list[tuple[str, str]] = []
    for edit in edits:
        if not edit.old or edit.new is None:
            return False
        for index, (first, now) in enumerate(regions):
            if edit.old in now:
                regions[index] = first, now.replace(edit.old, edit.new, 1)
                break
            if now and now in edit.old:
                regions[index] = edit.old.replace(now, first, 1), edit.new
                break
        else:
            regions.append((edit.old, edit.new))
    return all(first.split() == now.split() for first, now in regions)
