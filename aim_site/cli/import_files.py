"""`aim import`. Many files are read on two cores, and stored in the order of their names."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from django.conf import settings

from aim_site.bootstrap import start_django
from aim_site.cli import lookup
from aim_site.cli.attempts import Attempt, paths_argument, refused, report
from aim_site.cli.output import ProgressBar, complain, json_option, print_json, say
from conversations.errors import Refusal
from conversations.formats.files import File, files_at, walk
from conversations.formats.jsontext import Json

if TYPE_CHECKING:
    from conversations.importer.save import ImportedChat

# Storing any file costs about as much as reading this many bytes of it.
_FILE_COST = 30_000
# About a second's work. With less, helpers would spend it on starting.
WORTH_HELPERS = 8_000_000


@dataclass(frozen=True, slots=True)
class Found:
    """One file or zip to import. `cost` estimates the work, in bytes."""

    # The index of the command's argument that led to it.
    argument: int
    path: Path
    incidental: bool
    cost: int


@dataclass(frozen=True, slots=True)
class Order:
    """What the person asked for, in a form that can be sent to a helper process."""

    owner_id: int
    project: str
    asked_at: datetime
    # The shared memory in which helpers keep one pace.
    pace: Any = None


# What became of a file, and the index of the argument that led to it.
Answer = tuple[int, Attempt]


@click.command("import")
@paths_argument
@click.option("--project", default="", help="The project to put them in.")
@json_option
def import_(paths: Sequence[Path], project: str, as_json: bool) -> None:
    """Import files, folders and zips. The files are only read."""
    order = Order(lookup.owner().pk, project, datetime.now(UTC))
    from conversations.importer.batch import batches

    found = [each for number, path in enumerate(paths) for each in _found_at(number, path)]
    groups = list(batches((each, each.cost) for each in found))
    bar = ProgressBar("Importing", sum(each.cost for each in found))
    show, refuse = partial(_show, as_json), partial(_refuse, as_json)

    with ExitStack() as stack:
        done: Iterator[Iterable[Answer]]
        if _is_worth_helpers(found):
            done = stack.enter_context(_with_helpers(order, groups))
        else:
            done = (_import(order, group, progress=bar.reach) for group in groups)
        by_path = _by_argument(_with_progress(groups, done, bar), len(paths))
        went_well = [
            report(path, made, show, refuse) for path, made in zip(paths, by_path, strict=True)
        ]
    if not all(went_well):
        sys.exit(1)


def _found_at(argument: int, path: Path) -> list[Found]:
    with suppress(OSError):  # reported when it is read
        if path.is_dir():
            # Opening A.I.M.'s own database as a file would end this process's locks on it.
            entries = walk(str(path), skipping=os.path.realpath(settings.AIM_HOME))
            paths = map(Path, sorted(entry.path for entry in entries))
            return [Found(argument, each, True, _cost_of(each)) for each in paths]
    return [Found(argument, path, False, _cost_of(path))]


def _cost_of(path: Path) -> int:
    try:
        return _FILE_COST + path.stat().st_size
    except OSError:  # reported when it is read
        return _FILE_COST


def _is_worth_helpers(found: Sequence[Found]) -> bool:
    costs = sorted(each.cost for each in found)
    if sum(costs[:-1]) < WORTH_HELPERS or (os.cpu_count() or 1) < 2:
        return False
    # A helper cannot read this process's pipes, such as standard input.
    return all(each.incidental or each.path.is_file() for each in found)


def _by_argument(answers: Iterable[Answer], count: int) -> Iterator[Iterable[Attempt]]:
    """Yield the attempts of each argument in turn. An empty folder has none."""
    done = 0
    for argument, its_own in groupby(answers, lambda answer: answer[0]):
        yield from [()] * (argument - done)
        yield (attempt for _, attempt in its_own)
        done = argument + 1
    yield from [()] * (count - done)


def _with_progress(
    groups: Sequence[Sequence[Found]], done: Iterator[Iterable[Answer]], bar: ProgressBar
) -> Iterator[Answer]:
    """Yield the answers of each group, which are next in `done`, and show the bar while waiting."""
    for group in groups:
        name = group[-1].path.name
        with bar.showing(name, sum(each.cost for each in group)):
            made = iter(next(done))
            answers = _for_a_moment(made)
        while answers:
            yield from answers
            with bar.showing(name, 0):
                answers = _for_a_moment(made)


def _for_a_moment(made: Iterator[Answer]) -> list[Answer]:
    """Collect the next answers, since drawing the bar anew takes longer than storing a chat."""
    answers, deadline = [], time.monotonic() + 0.1
    for answer in made:
        answers.append(answer)
        if time.monotonic() > deadline:
            break
    return answers


@contextmanager
def _with_helpers(
    order: Order, groups: Sequence[Sequence[Found]]
) -> Iterator[Iterator[Iterable[Answer]]]:
    from django.db import connection

    from conversations.runtime.second_process import in_turns, shared_floats

    connection.close()
    work = partial(_run_in_helper, replace(order, pace=shared_floats(2)))
    with in_turns(work, groups, _set_up_helper) as done:
        yield done
    # Helpers end without closing their connections, and SQLite folds its log into the database
    # only when the last one is closed.
    connection.ensure_connection()


def _set_up_helper() -> None:
    from django.apps import apps

    if not apps.ready:
        start_django()


def _run_in_helper(
    order: Order, group: Sequence[Found], wait_for_turn: Callable[[], None]
) -> list[Answer]:
    return list(_import(order, group, wait_for_turn))


def _import(
    order: Order,
    group: Sequence[Found],
    wait_for_turn: Callable[[], None] = lambda: None,
    progress: Callable[[float], None] = lambda done: None,
) -> Iterator[Answer]:
    """Import a group of files, and yield what to print for each."""
    from django.contrib.auth.models import User

    from conversations.importer.import_file import import_files
    from conversations.importer.job import Job
    from conversations.runtime.transactions import Pace

    arguments: deque[int] = deque()

    def files() -> Iterator[File]:
        for found in group:
            for file in files_at(found.path, incidental=found.incidental):
                arguments.append(found.argument)
                yield file

    job = Job(
        User.objects.get(pk=order.owner_id),
        order.project,
        order.asked_at,
        progress=progress,
        wait_for_turn=wait_for_turn,
        pace=Pace(order.pace),
    )
    began = datetime.now(UTC)
    # By conversation: when its automatic cuts were last reported.
    reported: dict[int, datetime] = {}

    def result(name: str, imported: "ImportedChat") -> Json:
        id = imported.conversation.pk
        lines = list(_lines(name, imported, reported.get(id, began)))
        reported[id] = datetime.now(UTC)
        return _outcome(name, imported.status, id) | {"warnings": imported.warnings, "lines": lines}

    for file, outcome in import_files(job, files()):
        if isinstance(outcome, Refusal):
            attempt = refused(file, outcome)
        else:
            attempt = Attempt(file.name, [result(file.name, imported) for imported in outcome])
        yield arguments.popleft(), attempt


def _lines(name: str, imported: "ImportedChat", since: datetime) -> Iterator[str]:
    conversation = imported.conversation
    yield f"{imported.status:<9} {conversation.pk:>4}  {name}: {conversation.title}"
    if not imported.may_have_cuts:
        return
    cuts = conversation.cuts.filter(automatic=True).select_related("span").order_by("id")
    for cut in cuts.filter(restored_at__gte=since):
        why = "the chat went on to contradict it" if cut.span.withdrawn else "its answer went on"
        yield f"  Restored entry {cut.pk} automatically, as {why}."
    for cut in cuts.filter(restored_at=None, quarantined_at__gte=since):
        yield (
            f"  Quarantined automatically: {cut.span.topic}, about {cut.real_tokens:,} tokens."
            f" `aim unprune {cut.pk}` restores it."
        )


def _show(as_json: bool, result: Json) -> None:
    lines = result.pop("lines")
    if as_json:
        print_json(result)
    else:
        say("\n".join(lines))
    for warning in result["warnings"]:
        complain(f"{result['file']}: {warning}")


def _refuse(as_json: bool, name: str, error: str) -> None:
    complain(f"{name}: {error}")
    if as_json:
        print_json(_outcome(name, "failed", None) | {"error": error})


def _outcome(file: str, status: str, id: int | None) -> Json:
    return {"id": id, "file": file, "status": status, "error": None, "warnings": []}
