"""Plan what a cut hides, and apply cuts to get the active context.

A cut does not touch the disk, so its marker names the files that the hidden work left changed. The
functions at the end of this module find those files.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache

from conversations.cuts.marker import MOST_FILES, marker_text, mask_text, ref_of
from conversations.timeline import Timeline
from conversations.transcript import (
    Block,
    BlockKind,
    Edit,
    Message,
    Passage,
    Spot,
    blocks_in,
    estimate_tokens,
)

# A marker's ref is made from this many characters of each block that it replaces.
_IN_REF = 200
_UNDOING = re.compile(r"\b(?:git\s+(?:checkout|restore(?!\s+--staged)|rm)|rm)\s+([^;&|\n]*)")
_UNDOING_ALL = re.compile(
    r"\bgit\s+(?:revert|reset\s+--hard|(?:checkout|restore)(?:\s+HEAD)?[ -]+\.(?!\S))"
)
_STASH = re.compile(r"\bgit\s+stash\b(?:\s+(pop|apply|list|show))?")


@dataclass(frozen=True, slots=True)
class Plan:
    """The blocks that a cut hides, and the marker that replaces them."""

    spots: frozenset[Spot]
    marker: str
    # The marker goes before the message at this position.
    marker_at: int
    # The files that these blocks edited and that are still changed.
    files: tuple[str, ...] = ()
    # True for stale output: each block is replaced by a mask, and there is no marker.
    masks: bool = False


def plan_cut(
    timeline: Timeline, wanted: Set[Spot], topic: str, undone: Collection[str] = ()
) -> Plan:
    """Plan the cut of a detected span.

    A file read is kept if a "file unchanged" stub outside the cut refers to it. `undone` names the
    files whose edits are known to have been reverted.
    """
    return _plan(timeline, wanted - timeline.needed_by_stubs(wanted), topic, undone)


def _plan(timeline: Timeline, wanted: Set[Spot], topic: str, undone: Collection[str] = ()) -> Plan:
    """Plan to hide the wanted blocks, except a tool call or result whose partner stays."""
    wanted = _after_compaction(timeline, wanted)
    spots = frozenset(
        spot for spot in wanted if all(half in wanted for half in timeline.pairs.get(spot, ()))
    )
    # Thinking is not counted in tokens, so hiding only thinking is not worth a marker.
    if all(timeline.block(spot).kind is BlockKind.THINKING for spot in spots):
        return Plan(frozenset(), "", 0)
    files = [path for path in standing_edits(timeline, spots) if path not in undone]
    marker = marker_for(timeline, spots, topic, files)
    return Plan(spots, marker, timeline.pause_at_or_before(min(spots)[0]), tuple(files))


def marker_for(
    timeline: Timeline, spots: Set[Spot], topic: str, files: Sequence[str], most: int = MOST_FILES
) -> str:
    """Return the marker that replaces these blocks. It names at most `most` of the files."""
    blocks = map(timeline.block, sorted(spots))
    ref = ref_of("".join(b.text[:_IN_REF] for b in blocks if b.kind is not BlockKind.THINKING))
    return marker_text(_count_turns(timeline, spots), topic, files, ref, most)


def plan_range(timeline: Timeline, first: int, last: int, topic: str) -> Plan:
    """Plan to hide a range of messages, with the partner of each tool call or result in it."""
    chosen = {spot for spot, _ in blocks_in(timeline.messages, range(first, last + 1))}
    halves = {half for spot in chosen for half in timeline.pairs.get(spot, ())}
    return _plan(timeline, chosen | halves, topic)


def _after_compaction(timeline: Timeline, spots: Set[Spot]) -> Set[Spot]:
    """Keep only the spots after the last compaction that the cut reaches.

    A marker before a compaction would never reach the model, and the compaction's summary must not
    be hidden.
    """
    summaries = [position for position, _ in spots if timeline.messages[position].compacts]
    floor = max(summaries, default=-1)
    if any(position >= timeline.context_start for position, _ in spots):
        floor = max(floor, timeline.context_start - 1)
    return {spot for spot in spots if spot[0] > floor}


def _count_turns(timeline: Timeline, spots: Iterable[Spot]) -> int:
    """Count the turns that these blocks touch. A prompt and its answer are two turns."""
    turns: set[tuple[int, bool]] = set()
    requests: dict[int, set[Spot]] = {-1: set()}
    for spot in spots:
        prompt = timeline.prompt_at(spot[0])
        if prompt not in requests:
            requests[prompt] = timeline.request(prompt)
        if timeline.block(spot).kind is not BlockKind.THINKING:
            turns.add((prompt, spot in requests[prompt]))
    return len(turns)


def outermost(covers: Sequence[Set[Hashable]]) -> list[int]:
    """Return the indexes of the cuts that no other cut contains. Only these show a marker."""
    shown: list[int] = []
    # A cut that contains another contains every block of it, so tracking one block per cut is
    # enough to find the candidates.
    probes = [next(iter(cover), None) for cover in covers]
    holders: dict[Hashable, list[int]] = {probe: [] for probe in probes}
    for index in sorted(range(len(covers)), key=lambda index: -len(covers[index])):
        cover = covers[index]
        if cover and not any(cover <= covers[other] for other in holders[probes[index]]):
            shown.append(index)
            for block in filter(holders.__contains__, cover):
                holders[block].append(index)
    return sorted(shown)


def mask_of(result: Block) -> Block:
    line = mask_text(result.tokens + result.extra_tokens, result.text)
    return replace(result, text=line, extra_tokens=0, saved="")


@lru_cache(maxsize=8192)
def mask_tokens(tokens: int) -> int:
    """Return the tokens that a tool result of this size takes once it is masked."""
    return min(tokens, estimate_tokens(mask_text(tokens)))


def passage_of(
    message: Message, hidden: Set[int], masked: Set[int], markers: Sequence[str] = ()
) -> Passage:
    masks = {index: mask_of(message.blocks[index]) for index in masked - hidden}
    return Passage(message, frozenset(hidden), tuple(markers), masks)


def apply_cuts(messages: Sequence[Message], plans: Sequence[Plan]) -> list[Passage]:
    """Return one passage for each message, with the cuts applied.

    A block that one cut hides and another masks is hidden.
    """
    hidden: defaultdict[int, set[int]] = defaultdict(set)
    masked: defaultdict[int, set[int]] = defaultdict(set)
    markers: defaultdict[int, list[str]] = defaultdict(list)
    for plan in plans:
        for position, index in plan.spots:
            (masked if plan.masks else hidden)[position].add(index)
    hiding = [plan for plan in plans if not plan.masks]
    hiding.sort(key=lambda plan: (min(plan.spots, default=(0, 0)), plan.marker))
    for shown in outermost([plan.spots for plan in hiding]):
        markers[hiding[shown].marker_at].append(hiding[shown].marker)
    # A thinking block's signature covers everything before it, so a cut invalidates all later ones.
    changes = [(position, 0) for position in markers]
    changes += [(position, min(indexes)) for position, indexes in masked.items()]
    first = min(changes, default=(len(messages), 0))
    for spot, block in blocks_in(messages, range(first[0], len(messages))):
        if block.kind is BlockKind.THINKING and spot >= first:
            hidden[spot[0]].add(spot[1])
    return [
        passage_of(message, hidden[position], masked[position], markers[position])
        for position, message in enumerate(messages)
    ]


def edits_in(timeline: Timeline, spots: Iterable[Spot]) -> dict[str, list[Edit]]:
    """Return the edits that these blocks made, by file. Failed or rejected edits are left out."""
    by_path: dict[str, list[Edit]] = {}
    for spot in sorted(spots):
        edits = timeline.block(spot).edits
        if edits and not _failed(timeline, spot):
            for edit in edits:
                by_path.setdefault(edit.path, []).append(edit)
    return by_path


def standing_edits(timeline: Timeline, spots: Iterable[Spot]) -> list[str]:
    """Return the files that these blocks edited, except where the edits failed or cancel out."""
    return [path for path, edits in edits_in(timeline, spots).items() if not cancel_out(edits)]


def restored_by(timeline: Timeline, answer: Iterable[Spot], paths: Iterable[str]) -> set[str]:
    """Return those of `paths` that the answer's shell commands restored or removed."""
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
    """Return the files of the withdrawn work that the answer edited, restored or removed."""
    paths = edits_in(timeline, withdrawn).keys()
    return restored_by(timeline, answer, paths) | (paths & edits_in(timeline, answer))


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _failed(timeline: Timeline, spot: Spot) -> bool:
    return any(timeline.block(half).failed for half in timeline.pairs.get(spot, [spot]))


def cancel_out(edits: list[Edit]) -> bool:
    """Return whether these edits, applied in order, leave the file as it was, bar white space."""
    # Each region is a piece of the file: (its original text, its current text).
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
