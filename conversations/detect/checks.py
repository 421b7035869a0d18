"""The tests, builds and linters that an agent ran, and whether each passed."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from conversations.detect.failures import listed
from conversations.detect.outcomes import LONGEST_COMMAND, QUOTED, outcome_of
from conversations.timeline import Timeline
from conversations.transcript import Block, Spot, blocks_in

SEPARATOR = re.compile(r"&&|\|\||[;\n]")
_REDIRECTION = re.compile(r"[\d&]?>>?\s*\S+")
_FOLDER = re.compile(r"^\S*[/\\]")
_CHANGE_OF_FOLDER = re.compile(r"[\s(]*(?:cd|pushd|Set-Location)\s+(?:/d\s+)?([^\s)]+)")
_FOLDER_KEYS = ("workdir", "cwd", "Cwd", "dir_path", "directory", "working_directory")
_SHELL = re.compile(r"^\S*sh -l?c (['\"]?)(.*)\1$", re.DOTALL)
_EVERYTHING = frozenset({".", "./...", "--", "run"})


@dataclass(frozen=True, slots=True)
class Check:
    """One test, build or lint command, reduced to what it checks."""

    name: str
    # The files and tests that it is limited to. Entries that begin with "-" are options that limit
    # it further.
    targets: frozenset[str]
    # The folder, package or container that it ran in, as far as the call says.
    place: str = ""

    def covers(self, other: "Check") -> bool:
        """Return whether this check passing shows that the other would pass too."""
        if (self.name, self.place) != (other.name, other.place):
            return False
        if any(target.startswith("-") for target in self.targets - other.targets):
            return False
        if not self.targets or self.targets <= other.targets:
            return True
        return bool(other.targets) and all(
            any(_lies_in(theirs, ours) for ours in self.targets) for theirs in other.targets
        )


@dataclass(frozen=True, slots=True)
class CheckRun:
    """One command that ran checks, and its outcome. A command may chain several checks."""

    call: Spot
    result: Spot
    checks: tuple[Check, ...]
    passed: bool

    def covers(self, other: "CheckRun") -> bool:
        """Return whether this run's checks include all of the other's."""
        return all(any(ours.covers(theirs) for ours in self.checks) for theirs in other.checks)

    def overlaps(self, other: "CheckRun") -> bool:
        """Return whether either run has a check that covers one of the other's."""
        return any(a.covers(b) or b.covers(a) for a in self.checks for b in other.checks)


def runs_in(timeline: Timeline, prompt: int) -> list[CheckRun]:
    """Return the runs of checks in an answer, leaving out those with an unknown outcome."""
    return list(runs_among(timeline, timeline.exchanges[prompt].answer))


def runs_among(timeline: Timeline, positions: range) -> Iterator[CheckRun]:
    """Yield the runs of checks in the messages at these positions."""
    for spot, block in blocks_in(timeline.messages, positions):
        if not block.command:
            continue
        checks = checks_of(block)
        result = timeline.pairs.get(spot, [spot])[-1]
        if not checks or result == spot:
            continue
        passed = outcome_of(block, timeline.block(result))
        if passed is not None:
            yield CheckRun(spot, result, checks, passed)


def does_lasting_work(command: str) -> bool:
    """Return whether a command has an effect that outlasts debugging, such as a commit."""
    return _command_pattern("lasting").search(command[:LONGEST_COMMAND]) is not None


def checks_of(call: Block) -> tuple[Check, ...]:
    return checks_in(call.command[:LONGEST_COMMAND], folder_of(call))


def folder_of(call: Block) -> str:
    """Return the folder in which the client was told to run a command."""
    arguments = call.arguments or {}
    for key in _FOLDER_KEYS:
        folder = arguments.get(key)
        if isinstance(folder, str):
            return _within("", folder)
    return ""


def folder_after(step: str, folder: str) -> str:
    """Return the working folder after one step of a command, which may be a `cd`."""
    change = _CHANGE_OF_FOLDER.match(step)
    return _within(folder, change[1].strip("\"'")) if change else folder


def _within(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
    return "" if joined == "." else joined


@lru_cache(maxsize=1024)
def checks_in(command: str, folder: str = "") -> tuple[Check, ...]:
    """Return the checks that a shell command runs, if it starts in `folder`."""
    # Quoted text and here-documents are data, and must not be read as commands.
    command = _SHELL.sub(r"\2", command).partition("<<")[0].replace("\\\n", " ")
    command = QUOTED.sub(lambda text: re.sub(r"[\s;|&>]", "_", text[0][1:-1]), command)
    found = []
    for step in SEPARATOR.split(command):
        folder = folder_after(step, folder)
        found.append(_check(step.partition("|")[0], folder))
    return tuple(filter(None, found))


def _check(step: str, place: str) -> Check | None:
    """Parse one step of a command as a check. Return None if it is something else."""
    step = " ".join(_REDIRECTION.sub("", step).strip(" ()&").split())
    if _command_pattern("rehearsals").search(step):
        return None
    while option := _command_pattern("places").search(step):
        place = _within(place, re.split("[ =]", option[0])[-1])
        step = step[: option.start()] + step[option.end() :]
    while wrapper := _command_pattern("wrappers").match(step):
        if wrapper[0].startswith("docker"):
            place += f" in {wrapper[0].split()[-1]}"
        step = step[wrapper.end() :].lstrip()
    bare = _FOLDER.sub("", step)
    if known := _command_pattern("checks").match(bare):
        name, rest = known[0], bare[known.end() :].split()
    elif task := _task(step):
        name, rest = task
    else:
        return None
    if any(map(_command_pattern("idle").fullmatch, rest)):
        return None
    narrowing = filter(_command_pattern("narrowing").fullmatch, step.split())
    return Check(name, frozenset([*_targets(rest), *narrowing]), place)


def _task(step: str) -> tuple[str, list[str]] | None:
    """Return the name and arguments of a task or script whose name suggests a check, or None."""
    first, *rest = step.split() or [""]
    program = _FOLDER.sub("", first)
    if _command_pattern("task_runners").fullmatch(program) or _command_pattern(
        "interpreters"
    ).fullmatch(program):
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
    return any(map(_command_pattern("tasks").fullmatch, re.split(r"[\W_]+", name.lower())))


def _targets(arguments: list[str]) -> Iterator[str]:
    """Yield the arguments that select what is checked."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        option, _, value = word.partition("=")
        if value and _command_pattern("selectors").fullmatch(option):
            yield f"{option} {value}"
        elif _command_pattern("selectors").fullmatch(before):
            yield f"{before} {word}"
        elif not word.startswith("-") and word not in _EVERYTHING:
            is_setting = before.startswith("-") and re.fullmatch(r"\d+\w?|short|long|auto", word)
            if not is_setting:
                yield word.removeprefix("./").removesuffix("...").rstrip("/")


def _lies_in(target: str, other: str) -> bool:
    return target == other or target.startswith((f"{other}/", f"{other}::"))


@cache
def _command_pattern(name: str) -> re.Pattern[str]:
    """Return the pattern for one of the command lists in `data/checks.toml`."""
    return re.compile(rf"{listed('commands', name)}(?=\s|$)")
