"""Decide whether a command passed. Many exports have no exit status, and a pipe hides it too."""

import re
from functools import cache, lru_cache

from conversations.detect.failures import ends_of, listed, without_colour
from conversations.transcript import Block

QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_HIDES_STATUS = re.compile(r"[|;]")
_DETACHES = re.compile(r"(?<![&>|])&(?![&>])")
_BACKGROUND_KEY = re.compile(r"background", re.I)
LONGEST_COMMAND = 600
# A client's own notice comes before any output.
_NOTICE = 300


def outcome_of(call: Block, result: Block) -> bool | None:
    """Return whether a check passed, or None if the transcript does not show it."""
    if is_unfinished(call, result):
        return None
    command, output = _unquoted(call.command), _ends(result.text)
    detaches = _DETACHES.search(command) is not None
    hidden = detaches or _HIDES_STATUS.search(command) is not None
    if _has_failure(output):
        # Passing tests log errors too, so also consider the exit status, unless a pipe hid it.
        last_lines = "\n".join(output.rstrip().split("\n")[-3:])
        ends_well = _output("passed").search(last_lines) and not tells_of_failure(last_lines)
        return bool(ends_well and not result.failed and not hidden and "FAIL" not in output)
    if not hidden:
        return not result.failed
    # The status is that of `tail` or `grep`, which fails when it finds no error.
    if _output("passed").search(output):
        return None if result.failed and "grep" not in command else True
    return None if result.failed or detaches or output.strip() else True


def is_unfinished(call: Block, result: Block) -> bool:
    """Return whether the call was refused, stopped, or only started in the background."""
    return is_in_background(call) or bool(result.typed) or _is_notice(result.text[:_NOTICE])


def is_in_background(call: Block) -> bool:
    arguments = call.arguments or {}
    return any(value is True and _BACKGROUND_KEY.search(key) for key, value in arguments.items())


@lru_cache(maxsize=512)
def _is_notice(opening: str) -> bool:
    return _output("unfinished").search(_ends(opening)) is not None


def tells_of_failure(output: str) -> bool:
    """Return whether the output has a failure report of a test, build or linter."""
    return _has_failure(_ends(output))


# Cached, because every detector asks about the same results.
@lru_cache(maxsize=512)
def _has_failure(ends: str) -> bool:
    return _output("failed").search(ends) is not None


def _unquoted(command: str) -> str:
    return QUOTED.sub("", command[:LONGEST_COMMAND])


def _ends(output: str) -> str:
    lines = ends_of(output)
    if "\x1b" in output:
        lines = [without_colour(line).strip() for line in lines]
    return "\n".join(lines)


@cache
def _output(name: str) -> re.Pattern[str]:
    return re.compile(f"^{listed('output', name)}", re.MULTILINE)
