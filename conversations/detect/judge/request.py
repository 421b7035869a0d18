"""Decide which turns go into which request, and write a request's text."""

import json
from collections.abc import Callable, Iterator, Sequence, Set
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Any

from conversations.detect.finding import LOOKBACK, Finding
from conversations.detect.judge.answer import Answer, label_of
from conversations.detect.judge.outline import FEWEST_FAILURES, Clean, failed_calls, outline_turn
from conversations.timeline import Timeline
from conversations.transcript import estimate_tokens

# The most that one request outlines. An episode never spans more prompts than detection looks at.
MOST_TURNS = LOOKBACK
_MOST_TOKENS = 12_000
# The turns that a request repeats from the one before, since an episode may have begun in them.
OVERLAP = 6


def has_enough_to_judge(timeline: Timeline) -> bool:
    """Return whether there is room for a dead end: two prompts, or failed calls in one answer."""
    turns = len(timeline.exchanges)
    return turns > 1 or (turns == 1 and len(failed_calls(timeline, 0)) >= FEWEST_FAILURES)


def parts_to_judge(
    timeline: Timeline, seen: Set[int], unsettled: Sequence[range] = ()
) -> Iterator[range]:
    """Yield the turns of each request that it takes to cover the turns not yet `seen`.

    `unsettled` holds the episodes found so far. One that the new turns may continue is sent again.
    """
    turns = range(len(timeline.exchanges))

    @cache
    def size_of(turn: int) -> int:
        return estimate_tokens(outline_turn(timeline, turn, str))

    for is_seen, group in groupby(turns, key=seen.__contains__):
        if is_seen:
            continue
        unseen = list(group)
        start = max(0, unseen[0] - OVERLAP)
        start = min([start, *(each.start for each in unsettled if start in each)])
        start = max(start, unseen[0] - MOST_TURNS // 2)
        yield from _split(range(start, unseen[-1] + 1), unseen[0], size_of)


def _split(turns: range, first_new: int, size_of: Callable[[int], int]) -> Iterator[range]:
    """Split the turns into overlapping parts, each of which has new turns."""
    start = turns.start
    while first_new < turns.stop:
        stop = first_new + 1
        tokens = sum(map(size_of, range(start, stop)))
        while stop < min(turns.stop, start + MOST_TURNS) and tokens < _MOST_TOKENS:
            tokens += size_of(stop)
            stop += 1
        yield range(start, stop)
        start, first_new = max(turns.start, stop - OVERLAP), stop


def suggestions_in(turns: range, found: Sequence[Finding]) -> dict[str, Finding]:
    """Return the cues' findings that lie within these turns, by the label that the judge sees."""
    inside = (each for each in found if each.first_prompt in turns and each.last_prompt in turns)
    return {label_of(each, each.last_prompt): each for each in inside}


def request_text(timeline: Timeline, turns: range, found: Sequence[Finding], clean: Clean) -> str:
    """Return all that the judge is sent: instructions, schema, outline and suggestions."""
    outline = "\n".join(outline_turn(timeline, turn, clean) for turn in turns)
    if turns.start > 0:
        outline = f"(earlier turns are left out)\n{outline}"
    if turns.stop < len(timeline.exchanges):
        outline = f"{outline}\n(the chat goes on)"
    suggestions = ", ".join(
        f"{label} ({each.kind} #{each.first_prompt} to #{each.last_prompt})"
        for label, each in suggestions_in(turns, found).items()
    )
    opening = preamble(__package__, Answer)
    return f"{opening}\n\nOutline:\n{outline}\n\nSuggestions: {suggestions or 'none'}\n"


@cache
def preamble(package: str, answer: type) -> str:
    """Return a package's `instructions.txt`, and the schema of the dataclass `answer`."""
    from pydantic import TypeAdapter  # Slow to import, and only a request needs it.

    instructions = files(package).joinpath("instructions.txt").read_text(encoding="utf-8")
    schema: dict[str, Any] = TypeAdapter(answer).json_schema()
    compact = _compact(schema, schema["$defs"])
    return f"{instructions}\nSchema: {json.dumps(compact, separators=(',', ':'))}"


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Return the schema with only its types and its required keys. Every request pays for it."""
    if "$ref" in schema:
        return _compact(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:  # A value or null. The key can be left out instead.
        return _compact(schema["anyOf"][0], definitions)
    if "enum" in schema:
        return {"enum": schema["enum"]}
    kept = {key: schema[key] for key in ("type", "required") if key in schema}
    for key in schema.keys() & {"items", "additionalProperties"}:
        kept[key] = _compact(schema[key], definitions)
    if "properties" in schema:
        properties = schema["properties"].items()
        kept["properties"] = {name: _compact(each, definitions) for name, each in properties}
    return kept
