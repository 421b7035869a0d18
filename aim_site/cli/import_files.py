"""`aim import`. Many files are read on two cores, and stored in the order of their names."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aim_site.bootstrap import start_django
from aim_site.cli import lookup
from aim_site.cli.attempts import Attempt, attempts, paths_argument, report
from aim_site.cli.output import ProgressBar, complain, json_option, print_json, say
from conversations.formats.files import File, files_at, walk
from conversations.formats.jsontext import Json

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from conversations.importer.save import ImportedChat

# Storing any file costs about as much as reading this many bytes of it.
_FILE_COST = 100_000
# About a second's work. With less, helpers would spend it on starting.
WORTH_HELPERS = 8_000_000


@dataclass(frozen=True, slots=True)
class Job:
    """One file or zip to import. `cost` estimates the work, in bytes."""

    path: Path
    incidental: bool
    cost: int


@dataclass(frozen=True, slots=True)
class Order:
    """What the person asked for, in a form that can be sent to a helper process."""

    owner_id: int
    project: str
    asked_at: datetime


@click.command("import")
@paths_argument
@click.option("--project", default="", help="The project to put them in.")
@json_option
def import_(paths: Sequence[Path], project: str, as_json: bool) -> None:
    """Import files, folders and zips. The files are only read."""
    owner = lookup.owner()
    order = Order(owner.pk, project, datetime.now(UTC))
    jobs_by_path = [_jobs_at(path) for path in paths]
    jobs = [job for found in jobs_by_path for job in found]
    bar = ProgressBar("Importing", sum(job.cost for job in jobs))
    show, refuse = partial(_show, as_json), partial(_refuse, as_json)

    with ExitStack() as stack:
        done: Iterator[Iterable[Attempt]]
        if _is_worth_helpers(jobs):
            done = stack.enter_context(_with_helpers(order, jobs))
        else:
            done = (_run_here(owner, order, job, bar) for job in jobs)
        went_well = [
            report(path, _with_progress(found, done, bar), show, refuse)
            for path, found in zip(paths, jobs_by_path, strict=True)
        ]
    if not all(went_well):
        sys.exit(1)


def _jobs_at(path: Path) -> list[Job]:
    try:
        if path.is_dir():
            found = sorted(walk(str(path)), key=lambda entry: entry.path)
            return [Job(Path(e.path), True, _FILE_COST + e.stat().st_size) for e in found]
        return [Job(path, False, _FILE_COST + path.stat().st_size)]
    except OSError:  # reported when it is read
        return [Job(path, False, _FILE_COST)]


def _is_worth_helpers(jobs: Sequence[Job]) -> bool:
    costs = sorted(job.cost for job in jobs)
    if sum(costs[:-1]) < WORTH_HELPERS or (os.cpu_count() or 1) < 2:
        return False
    # A helper cannot read this process's pipes, such as standard input.
    return all(job.incidental or job.path.is_file() for job in jobs)


def _with_progress(
    jobs: Sequence[Job], done: Iterator[Iterable[Attempt]], bar: ProgressBar
) -> Iterator[Attempt]:
    """Yield the attempts of these jobs, the next in `done`, and show the bar while waiting."""
    for job in jobs:
        with bar.showing(job.path.name, job.cost):
            made = iter(next(done))
            attempt = next(made, None)
        while attempt:
            yield attempt
            with bar.showing(job.path.name, 0):
                attempt = next(made, None)


@contextmanager
def _with_helpers(order: Order, jobs: Sequence[Job]) -> Iterator[Iterator[Iterable[Attempt]]]:
    from django.db import connection

    from conversations.runtime.second_process import in_turns

    connection.close()
    with in_turns(partial(_run_in_helper, order), jobs, _set_up_helper) as done:
        yield done
    # Helpers end without closing their connections, and SQLite folds its log into the database
    # only when the last one is closed.
    connection.ensure_connection()


def _set_up_helper() -> None:
    from django.apps import apps

    if not apps.ready:
        start_django()


def _run_here(owner: "User", order: Order, job: Job, bar: ProgressBar) -> Iterator[Attempt]:
    handle = partial(_import, owner, order, bar.reach, lambda: None)
    return attempts(files_at(job.path, incidental=job.incidental), handle)


def _run_in_helper(order: Order, job: Job, wait_for_turn: Callable[[], None]) -> list[Attempt]:
    handle = partial(_import, _user(order.owner_id), order, lambda done: None, wait_for_turn)
    return list(attempts(files_at(job.path, incidental=job.incidental), handle))


@cache
def _user(id: int) -> "User":
    from django.contrib.auth.models import User

    return User.objects.get(pk=id)


def _import(
    owner: "User",
    order: Order,
    progress: Callable[[float], None],
    wait_for_turn: Callable[[], None],
    file: File,
) -> list[Json]:
    """Import one file, and return what to print for each conversation in it."""
    from conversations.importer.import_file import import_file

    started = datetime.now(UTC)
    imported_chats = import_file(
        owner, file, order.project, progress, asked_at=order.asked_at, wait_for_turn=wait_for_turn
    )
    return [
        _outcome(file.name, imported.status, imported.conversation.pk)
        | {"warnings": imported.warnings, "lines": list(_lines(file.name, imported, started))}
        for imported in imported_chats
    ]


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
