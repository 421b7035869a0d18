"""Time `aim import`, from process start to exit, and compare it with the floor."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from statistics import median, median_low

from aim_site.home import DATABASE
from benchmarks.bench import (
    LARGE,
    MANY,
    TENFOLD,
    Bench,
    Figure,
    Run,
    Shape,
    milliseconds,
    run,
    site_of,
)
from benchmarks.short_chats import SHORT_CHATS, as_export, write_as_files
from tests.installations import AIM

HUGE = (1, 3950)
LISTS = ("/", "/review/", "/graveyard/")
# How much two measurements of the same thing may differ.
NOISE = 1.2


@dataclass(frozen=True)
class Import:
    ours: Run
    floor: Run
    megabytes: float


@cache
def measured_import(bench: Bench, shape: Shape, runs: int) -> Import:
    floors, imports = [], []
    for _ in range(runs):
        database = bench.new_path()
        floors.append(run(sys.executable, "-m", "benchmarks.floor", bench.corpus(shape), database))
        database.unlink()
        done, home = bench.first_import(shape)
        imports.append(done)
    return Import(median_low(imports), median_low(floors), _megabytes(home))


@cache
def _first_start(bench: Bench) -> tuple[float, float]:
    """Return the seconds that creating the database takes, and an empty data folder's MB."""
    installation = bench.empty()
    first, second = (run(AIM, "list", env=installation.env).seconds for _ in range(2))
    return first - second, _megabytes(installation.home)


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def _wall_time(bench: Bench, work: str, found: Import, ratio: float) -> Figure:
    ours, floor = found.ours.seconds, found.floor.seconds
    later = ours - _first_start(bench)[0]
    measured = (
        f"{ours:.1f} s, {ours / floor:.1f} × the floor of {floor:.1f} s"
        f" ({later / floor:.1f} × once the database exists)"
    )
    return Figure(work, measured, f"{ratio} × the floor", ours <= ratio * floor)


def _memory(done: Run, mib: int, work: str = "Its largest process") -> Figure:
    return Figure(work, f"{done.peak_mib:.0f} MiB", f"{mib} MiB", done.peak_mib <= mib)


def many(bench: Bench) -> Iterator[Figure]:
    found = measured_import(bench, MANY, bench.runs)
    yield _wall_time(bench, "Import, index and detect: 97 MB in 200 conversations", found, 1.5)
    cpu, floor = found.ours.cpu_seconds, found.floor.cpu_seconds
    measured = f"{cpu:.1f} s, {cpu / floor:.1f} × the floor's {floor:.1f} s"
    yield Figure("Its CPU time, in all processes", measured, "2.6 × the floor", cpu <= 2.6 * floor)
    yield _memory(found.ours, 100)
    added = found.megabytes - _first_start(bench)[1]
    yield Figure("Disk added, originals included", f"{added:.0f} MB", "60 MB", added <= 60)


def large(bench: Bench) -> Iterator[Figure]:
    found = measured_import(bench, LARGE, bench.runs)
    yield _wall_time(bench, "Import, index and detect: one 50 MB conversation", found, 2)
    yield _memory(found.ours, 200)


def short(bench: Bench) -> Iterator[Figure]:
    export, folder = bench.new_path(), bench.new_path()
    export.write_bytes(as_export(SHORT_CHATS))
    write_as_files(folder, SHORT_CHATS)
    for form, path in (("in one export", export), (f"as {SHORT_CHATS:,} files", folder)):
        installation = bench.empty()
        done = run(AIM, "import", path, env=installation.env)
        with closing(sqlite3.connect(installation.home / DATABASE)) as database:
            (stored,) = database.execute("SELECT count(*) FROM conversations_conversation")
        if stored != (SHORT_CHATS,):
            raise SystemExit("The import failed.")
        measured = f"{done.seconds:.0f} s; {done.cpu_seconds:.0f} s of CPU"
        work = f"Import {SHORT_CHATS:,} chats of three prompts, {form}"
        yield Figure(work, measured, "30 s", done.seconds <= 30)


def resume(bench: Bench) -> Iterator[Figure]:
    # With nothing cut, the copy is as large as it can be.
    done = run(AIM, "resume", 1, env=bench.holding(HUGE).env)
    figure = _memory(done, 250, "Resume a 92 MB log")
    yield replace(figure, measured=f"{figure.measured}, in {done.seconds:.0f} s")


def tenfold(bench: Bench) -> Iterator[Figure]:
    once, ten = (
        measured_import(bench, MANY, bench.runs).ours,
        measured_import(bench, TENFOLD, 1).ours,
    )
    times = ten.seconds / once.seconds
    measured = f"{ten.seconds:.0f} s, {times:.1f} times as long"
    yield Figure("Import ten times the corpus", measured, "11 times as long", times <= 11)
    measured = f"{ten.peak_mib:.0f} MiB, against {once.peak_mib:.0f}"
    yield Figure("Its largest process", measured, "the same", ten.peak_mib <= NOISE * once.peak_mib)
    before, after = (_list_pages(bench, shape) for shape in (MANY, TENFOLD))
    for path in LISTS:
        measured = f"{after[path]:.0f} ms, against {before[path]:.0f}"
        met = after[path] <= NOISE * before[path]
        yield Figure(f"Its list page `{path}`, median", measured, "as fast", met)


def _list_pages(bench: Bench, shape: Shape) -> dict[str, float]:
    installation = bench.holding(shape)
    # Fill the graveyard in proportion.
    installation.python(
        "from conversations.graveyard.quarantine import prune\n"
        "from conversations.models import Conversation\n"
        "for each in Conversation.objects.all()[::4]: prune(each)"
    )
    with site_of(installation) as site:
        return {
            path: median(milliseconds(partial(site.get, path)) for _ in range(21)) for path in LISTS
        }
