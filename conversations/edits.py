"""Which files a stretch of conversation left changed. A cut does not touch the disk."""

import re
from collections.abc import Iterable

from conversations.timeline import Timeline
from conversations.transcript import Edit, Spot

_UNDOING = re.compile(r"\b(?:git\s+(?:checkout|restore|rm)|rm)\s+([^;&|\n]*)")
_UNDOING_ALL = re.compile(
    r"\bgit\s+(?:revert|stash\s*$|reset\s+--hard|(?:checkout|restore)[ -]+\.(?!\S))"
)


def standing_edits(timeline: Timeline, spots: Iterable[Spot]) -> list[str]:
    """Files that these blocks edited, unless the edits failed or cancel out."""
    by_path: dict[str, list[Edit]] = {}
    for spot in sorted(spots):
        pair = timeline.pairs.get(spot, [spot])
        if not any(timeline.block(member).failed for member in pair):
            for edit in timeline.block(spot).edits:
                by_path.setdefault(edit.path, []).append(edit)
    return [path for path, edits in by_path.items() if not _cancel_out(edits)]


def undone_by(timeline: Timeline, answer: Iterable[Spot], withdrawn: Iterable[Spot]) -> set[str]:
    """The files of the withdrawn work that the answer to a reversal edited, restored or removed."""
    paths = {edit.path for spot in withdrawn for edit in timeline.block(spot).edits}
    undone: set[str] = set()
    for block in map(timeline.block, answer):
        if _UNDOING_ALL.search(block.command):
            return paths
        named = " ".join(_UNDOING.findall(block.command))
        undone.update(path for path in paths if re.split(r"[/\\]", path)[-1] in named)
        undone.update(edit.path for edit in block.edits)
    return undone


def _cancel_out(edits: list[Edit]) -> bool:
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
