"""Quote a prompt or a reply in little room. Words are left out, never changed."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby

from conversations.detect.failures import errors_in, without_colour
from conversations.detect.prose import is_pasted, without_pasted
from conversations.text import one_line, shortened

_GAP = "[…]"
# A fix that was made without a word is quoted as a diff.
_DIFF = "````diff"
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[^`]*$")
_LOG_LINE = re.compile(r"\.\w{1,4}:\d|^\s*(?:[~^]+|\S*Traceback .*)$")
_FRAME = re.compile(r'\s*File ".*", line')
_CODE_BLOCK = re.compile(r"^ *```.*\n((?:.*\n)*?) *```$", re.MULTILINE)
_BOUNDARY = re.compile(r"\n|(?<!\d)[.!?] ")
_HEADING = re.compile(r"^#{1,3} ")
_RULE = re.compile(r"\s*[-─━═]{3,}\s*$")
_LONGEST_LOG = 4
_LONGEST_LOG_LINE = 240


def quoted(text: str, room: int) -> str:
    """Return the text without the bulk of its logs, and without its middle if it is too long.

    The end is kept, because that is where a person says what they want and an agent what is left.
    """
    text = _condensed(text)
    if len(text) > room:  # Code goes first: it is on the disk, or was only an example.
        text = _CODE_BLOCK.sub(_without_code, text)
    if len(text) <= room:
        return _closed(text)
    start = shortened(text, room * 3 // 5).removesuffix("…")
    whole = max((each.end() for each in _BOUNDARY.finditer(start)), default=0)
    start = start[:whole].rstrip() if whole > len(start) * 2 // 3 else start
    end = text[len(text) - (room - len(start) - 20) :]
    # Begin at a line or a sentence where one is near, and never inside a word.
    boundary = _BOUNDARY.search(end[: len(end) // 2]) or re.search(r"\s|[^\0-\x7f]|$", end)
    end = end[boundary.end() if boundary else 0 :].strip()
    reopened = f"{_open_fence(text[: len(text) - len(end)])}\n{end}".lstrip()
    return f"{_closed(start)}\n{_GAP}\n{_closed(reopened)}".strip()


def labelled(label: str, quote: str) -> str:
    """Put a label before a quote. A fence or a heading has to begin its line."""
    return label + ("\n" if quote.startswith(("```", "~~~", "#", "|", "- ")) else " ") + quote


def opening_of(text: str, room: int) -> str:
    """Return the start of a document, such as a plan."""
    return _closed(shortened(_condensed(text), room))


def brief(text: str, room: int = 200) -> str:
    return shortened(one_line(text[: 4 * room]), room)


def gist(prompt: str, room: int = 200) -> str:
    """Return a prompt on one line: the person's own words, and the error that they pasted."""
    said = one_line(without_pasted(prompt))
    error = one_line(next(iter(errors_in(prompt)), ""))
    if not error or error[:40] in said[: room // 2]:
        return brief(said or prompt, room)
    return f"{brief(said, room // 2)} {_GAP} {brief(error, room // 2)}".strip()


def listed(lines: Sequence[str], room: int, first: bool = False) -> str:
    """Return a list of as many of the last lines as fit, or of the `first`."""
    step = 1 if first else -1
    kept: list[str] = []
    for line in lines[::step]:
        room -= len(line) + 3
        if room < 0:
            kept.append(f"({len(lines) - len(kept)} more are in the flight recorder)")
            break
        kept.append(line)
    return "\n".join(f"- {line}" for line in kept[::step])


def _condensed(text: str) -> str:
    if not text.startswith(_DIFF):  # Some exports leave an empty block in the place of an edit.
        text = _CODE_BLOCK.sub(lambda block: block[0] if block[1].strip() else "", text)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(_lines(text))).strip()


def _lines(text: str) -> Iterator[str]:
    """Yield the lines, with each log cut down, and headings put below those of the pulse."""
    lines = [without_colour(line).rstrip() for line in text.split("\n") if not _RULE.match(line)]
    # Python prints a line of source under each frame.
    marked = (
        (_is_logged(line) or bool(_FRAME.match(before) and line.startswith(" ")), line)
        for before, line in zip(["", *lines], lines, strict=False)
    )
    fence = ""
    for is_log, group in groupby(marked, key=lambda pair: pair[0]):
        run = [line for _, line in group]
        if is_log and len(run) > _LONGEST_LOG and _is_output(run) and not text.startswith(_DIFF):
            errors = errors_in("\n".join(run))[:2] or [run[0].strip(), run[-1].strip()]
            yield from (shortened(error, _LONGEST_LOG_LINE) for error in errors)
            yield f"[… from {len(run)} lines of output]"
            continue
        for line in run:
            fence = _fence_after(fence, line)
            yield line if fence else _HEADING.sub("#### ", line)


def _without_code(block: re.Match[str]) -> str:
    """Replace a long block of code with the error that it holds, if any."""
    if len(block[1]) <= _LONGEST_LOG_LINE // 2:
        return block[0]
    return " ".join([*errors_in(block[1])[:1], _GAP])


def _is_logged(line: str) -> bool:
    is_item = line.lstrip().startswith(("- ", "* ", "|"))
    return not is_item and (is_pasted(line[:300]) or _LOG_LINE.search(line[:300]) is not None)


def _is_output(lines: Sequence[str]) -> bool:
    """Return whether pasted lines are a log or a stack trace. Code has few numbers in it."""
    return sum(bool(re.search(r"\d", line)) for line in lines) * 3 >= len(lines)


def _open_fence(text: str) -> str:
    """Return the fence of the block of code in which the text ends, or ""."""
    return reduce(_fence_after, text.split("\n"), "")


def _fence_after(fence: str, line: str) -> str:
    found = _FENCE.match(line)
    if not found:
        return fence
    return ("" if found[1].startswith(fence) else fence) if fence else found[1]


def _closed(text: str) -> str:
    """Close an open code fence, or the rest of the pulse would be read as code."""
    return f"{text}\n{_open_fence(text)}".rstrip()
