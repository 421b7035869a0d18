"""Outline a turn for the judge, in a few lines: what was asked, said, edited and checked.

Every piece of the transcript is put on one line after a label of ours, so it cannot pass for
another turn or for an instruction.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

from conversations.cuts.plan import edits_in, file_name
from conversations.detect.checks import CheckRun, runs_in
from conversations.detect.eurekas.tag import carries_tag
from conversations.detect.failures import as_printed, errors_in, without_colour
from conversations.detect.prose import is_pasted, outside_code
from conversations.text import one_line
from conversations.timeline import Timeline
from conversations.transcript import Spot

# Takes the secrets out of a whole text. It runs before any clipping, which could disguise one.
Clean = Callable[[str], str]

# The characters that are shown of a text's start and of its end.
_PROMPT = 440, 160
_PASTE = 140, 0
_OPENING_REPLY = 90, 0
_MIDDLE_REPLY = 150, 0
_CLOSING_REPLY = 170, 70
_ONLY_REPLY = 170, 110
_COMMAND = 50, 0
_ERROR = 120, 0
_MOST_FILES = 3
# A single failed call is ordinary work. From this many on, the calls are shown.
FEWEST_FAILURES = 2
GAP = "…"
_MARKUP = re.compile(r"\*\*|^#+ ", re.MULTILINE)
# Where a clip falls in a longer word than this, such as a path, a part is better than nothing.
_HALF_WORD_AT_END = re.compile(r" \S{0,15}$")
_HALF_WORD_AT_START = re.compile(r"^\S{0,15} ")


def outline_turn(timeline: Timeline, turn: int, clean: Clean) -> str:
    """Return the lines for a prompt and its answer."""
    lines = [f"#{turn} {_prompt(clean(timeline.typed(turn)))}"]
    blocks = numbered_blocks(timeline, turn)
    shown = _calls(timeline, turn, clean)
    shown |= _replies(timeline, turn, clean, after=max(shown, default=None))
    lines += [f"[{number}] {shown[spot]}" for number, spot in enumerate(blocks) if spot in shown]
    names = list(dict.fromkeys(file_name(clean(path)) for path in edits_in(timeline, blocks)))
    if names:
        more = f" +{len(names) - _MOST_FILES}" if len(names) > _MOST_FILES else ""
        lines.append(f"edits: {_without_middle(' '.join(names[:_MOST_FILES]), (150, 0))}{more}")
    return "\n".join(lines)


def is_shown_whole(timeline: Timeline, turn: int) -> bool:
    """Return whether the outline has all of a turn's prompt."""
    return len(timeline.typed(turn)) <= sum(_PROMPT)


def numbered_blocks(timeline: Timeline, turn: int) -> list[Spot]:
    """Return the blocks of a turn's answer. A block's index here is its number in the outline."""
    return sorted(timeline.answer(turn))


def failed_calls(timeline: Timeline, turn: int) -> list[CheckRun]:
    """Return an answer's failed checks and other failed commands, in order."""
    runs = {run.call: run for run in runs_in(timeline, turn)}
    for spot in timeline.answer(turn) - runs.keys():
        result = timeline.pairs.get(spot, [spot])[-1]
        if timeline.block(spot).command and timeline.block(result).failed:
            runs[spot] = CheckRun(spot, result, (), passed=False)
    return [run for _, run in sorted(runs.items()) if not run.passed]


def plain_line(text: str) -> str:
    """Return the text on one line, without a terminal's colours."""
    return one_line(without_colour(text).replace("\0", ""))


def _prompt(text: str) -> str:
    """Shorten a prompt. In a long one, pasted logs and code give way to the person's own words."""
    if len(text) > sum(_PROMPT):
        text = "\n".join(_with_short_pastes(text))
    return _without_middle(text, _PROMPT)


def _with_short_pastes(text: str) -> Iterator[str]:
    own_lines = {line for line in outside_code(text).split("\n") if not is_pasted(line)}
    lines = (line for line in text.split("\n") if line.strip())
    for is_own, group in groupby(lines, key=own_lines.__contains__):
        passage = "\n".join(group)
        if is_own or len(passage) <= sum(_PASTE):
            yield passage
        else:
            telling = next(iter(errors_in(passage)), passage)
            yield f"{GAP} {_without_middle(telling, _PASTE).removesuffix(GAP)} {GAP}"


def _calls(timeline: Timeline, turn: int, clean: Clean) -> dict[Spot, str]:
    """Describe an answer's first and last failed call, and the check that passed after them."""
    failures = failed_calls(timeline, turn)
    if len(failures) < FEWEST_FAILURES:
        return {}

    def command(run: CheckRun) -> str:
        return _without_middle(clean(timeline.block(run.call).command), _COMMAND)

    shown = {}
    for count, run in ((1, failures[0]), (len(failures), failures[-1])):
        errors = errors_in(clean(as_printed(timeline.block(run.result).text)))
        error = f" -> {_without_middle(errors[0], _ERROR)}" if errors else ""
        shown[run.call] = f"FAIL {count}/{len(failures)} $ {command(run)}{error}"
    later = (run for run in runs_in(timeline, turn) if run.call > failures[-1].call)
    if passed := next(later, None):
        shown[passed.call] = f"PASS $ {command(passed)}"
    return shown


def _replies(timeline: Timeline, turn: int, clean: Clean, after: Spot | None) -> dict[Spot, str]:
    """Shorten the agent's first and last words, and those between that may state a fix.

    `after` is the last call that the outline shows, if it shows any.
    """
    replies = {spot: block.text for spot, block in timeline.replies(turn)}
    if not replies:
        return {}
    spots = list(replies)
    middle = spots[1:-1]
    telling = [spot for spot in middle if carries_tag(replies[spot])][-1:]
    if after:
        telling += [spot for spot in middle if spot < after][-1:]
    sizes = dict.fromkeys(telling, _MIDDLE_REPLY)
    sizes[spots[0]] = _OPENING_REPLY
    sizes[spots[-1]] = _CLOSING_REPLY if len(spots) > 1 else _ONLY_REPLY
    return {spot: _reply(clean(replies[spot]), size) for spot, size in sizes.items()}


def _reply(text: str, size: tuple[int, int]) -> str:
    prose = _MARKUP.sub("", outside_code(text))
    shown = _without_middle(prose, size) or "(code)"
    return f"{shown} <EUREKA>" if carries_tag(text) and not carries_tag(shown) else shown


def _without_middle(text: str, size: tuple[int, int]) -> str:
    """Put the text on one line, and leave out its middle if it is longer than `size` allows."""
    head, tail = size
    text = plain_line(text)
    if len(text) <= head + tail:
        return text
    start, end = text[:head], text[len(text) - tail :]
    return _HALF_WORD_AT_END.sub("", start) + GAP + _HALF_WORD_AT_START.sub("", end)
