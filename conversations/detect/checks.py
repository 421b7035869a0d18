"""The tests, builds and linters that an agent ran, and whether each passed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from conversations.detect.failures import ends_of, listed, without_colour
from conversations.timeline import Timeline
from conversations.transcript import Block, Spot, blocks_in

_LONGEST_COMMAND = 600
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_SEPARATOR = re.compile(r"&&|\|\||[;\n]")
_REDIRECTION = re.compile(r"[\d&]?>>?\s*\S+")
_FOLDER = re.compile(r"^\S*[/\\]")
_HIDES_STATUS = re.compile(r"[|;]|&\s*$")
_EVERYTHING = frozenset({".", "./...", "--", "run"})


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    # The files and tests that it is confined to.
    targets: frozenset[str]

    def covers(self, other: "Check") -> bool:
        """Whether this one passing shows that the other would."""
        if self.name != other.name:
            return False
        if not self.targets or self.targets <= other.targets:
            return True
        return bool(other.targets) and all(
            any(_lies_in(theirs, ours) for ours in self.targets) for theirs in other.targets
        )


@dataclass(frozen=True, slots=True)
class Run:
    """One command, which may chain several checks."""

    call: Spot
    result: Spot
    checks: tuple[Check, ...]
    passed: bool

    def covers(self, other: "Run") -> bool:
        return all(any(ours.covers(theirs) for ours in self.checks) for theirs in other.checks)

    def overlaps(self, other: "Run") -> bool:
        return any(a.covers(b) or b.covers(a) for a in self.checks for b in other.checks)


def runs_in(timeline: Timeline, prompt: int) -> list[Run]:
    """The checks in an answer whose outcome the transcript shows."""
    return list(_runs(timeline, timeline.exchanges[prompt].answer))


def _runs(timeline: Timeline, positions: range) -> Iterator[Run]:
    for spot, block in blocks_in(timeline.messages, positions):
        if block.command and (checks := checks_in(block.command[:_LONGEST_COMMAND])):
            result = timeline.pairs.get(spot, [spot])[-1]
            passed = None if result == spot else _outcome(block.command, timeline.block(result))
            if passed is not None:
                yield Run(spot, result, checks, passed)


def does_lasting_work(command: str) -> bool:
    return _command("lasting").search(command[:_LONGEST_COMMAND]) is not None


@lru_cache(maxsize=1024)
def checks_in(command: str) -> tuple[Check, ...]:
    # What is quoted, or follows `<<`, is data.
    command = command.partition("<<")[0].replace("\\\n", " ")
    command = _QUOTED.sub(lambda text: re.sub(r"[\s;|&>]", "_", text[0][1:-1]), command)
    steps = (step.partition("|")[0] for step in _SEPARATOR.split(command))
    return tuple(filter(None, map(_check, steps)))


def _check(step: str) -> Check | None:
    step = " ".join(_REDIRECTION.sub("", step).strip(" ()&").split())
    while wrapper := _command("wrappers").match(step):
        step = step[wrapper.end() :].lstrip()
    bare = _FOLDER.sub("", step)
    if known := _command("checks").match(bare):
        name, rest = known[0], bare[known.end() :].split()
    elif task := _task(step):
        name, rest = task
    else:
        return None
    if any(map(_command("idle").fullmatch, rest)):
        return None
    return Check(name, frozenset(_targets(rest)))


def _task(step: str) -> tuple[str, list[str]] | None:
    """A runner's task or a script, if its name says that it checks something."""
    first, *rest = step.split() or [""]
    program = _FOLDER.sub("", first)
    if _command("task_runners").fullmatch(program) or _command("interpreters").fullmatch(program):
        if {"-c", "-e", "install", "add"} & set(rest[:1]):
            return None
        words = [word for word in rest if not word.startswith("-") and word != "run"]
        if program == "make" and not words:
            return program, rest
        task = next((word for word in words[:3] if _names_a_check(word)), None)
        if task is None:
            return None
        return f"{program} {_FOLDER.sub('', task)}", rest[rest.index(task) + 1 :]
    return (program, rest) if program != first and _names_a_check(program) else None


def _names_a_check(name: str) -> bool:
    return any(map(_command("tasks").fullmatch, re.split(r"[\W_]+", name.lower())))


def _targets(arguments: list[str]) -> Iterator[str]:
    for before, word in zip(["", *arguments], arguments, strict=False):
        option, _, value = word.partition("=")
        if value and _command("selectors").fullmatch(option):
            yield value
        elif not word.startswith("-") and word not in _EVERYTHING:
            is_setting = before.startswith("-") and re.fullmatch(r"\d+\w?|short|long|auto", word)
            if not is_setting:
                yield word.removeprefix("./").removesuffix("...").rstrip("/")


def _lies_in(target: str, other: str) -> bool:
    return target == other or target.startswith((f"{other}/", f"{other}::"))


def _outcome(command: str, result: Block) -> bool | None:
    output = "\n".join(map(without_colour, ends_of(result.text)))
    if result.typed or _output("unfinished").search(output[:300]):
        return None
    if _output("failed").search(output):
        # Passing tests log errors too, so an exit status that nothing hid has a say.
        logs_only = not result.failed and not _HIDES_STATUS.search(command)
        last_lines = "\n".join(output.rstrip().split("\n")[-3:])
        ends_well = _output("passed").search(last_lines) and not _output("failed").search(
            last_lines
        )
        return bool(logs_only and ends_well and "FAIL" not in output)
    if not _HIDES_STATUS.search(_QUOTED.sub("", command[:_LONGEST_COMMAND])):
        return not result.failed
    # The status is that of `tail` or `grep`, which fails when it finds no error.
    if _output("passed").search(output):
        return None if result.failed and "grep" not in command else True
    return True if not result.failed and not output.strip() else None


@cache
def _command(name: str) -> re.Pattern[str]:
    return re.compile(rf"{listed('commands', name)}(?=\s|$)")


@cache
def _output(name: str) -> re.Pattern[str]:
    return re.compile(f"^{listed('output', name)}", re.MULTILINE)
