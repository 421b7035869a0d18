"""Time agentsview's import of the same corpus, beside ours.

It is installed from PyPI into the scratch folder. It runs with an empty environment, a home of its
own, its telemetry and update check off, and in a network namespace that reaches nothing.
"""

import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median_low

from benchmarks.bench import MANY, Bench, Figure, Run, run
from benchmarks.imports import measured_import

# Check the switches below against its documentation before changing this.
VERSION = "0.46.1"
_SWITCHES = {
    "AGENTSVIEW_NO_DAEMON": "1",
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "DO_NOT_TRACK": "1",
}


def agentsview(bench: Bench) -> Iterator[Figure]:
    unshare = shutil.which("unshare")
    if unshare is None:
        raise SystemExit("This row needs Linux's `unshare`, to keep agentsview off the network.")
    environment = bench.new_path()
    run(sys.executable, "-m", "venv", environment)
    run(environment / "bin/pip", "install", "--only-binary=:all:", f"agentsview=={VERSION}")
    command = [unshare, "--map-root-user", "--net", environment / "bin/agentsview", "sync"]

    found = measured_import(bench, MANY, bench.runs)
    theirs = median_low(_sync(bench, command) for _ in range(bench.runs))
    ours = found.ours
    yield Figure(
        f"agentsview {VERSION} on the 97 MB",
        f"{theirs.seconds:.1f} s, {theirs.cpu_seconds:.1f} s of CPU, {theirs.peak_mib:.0f} MiB."
        f" Ours is {ours.seconds / theirs.seconds:.2f} × its time,"
        f" and {ours.cpu_seconds / theirs.cpu_seconds:.2f} × its CPU",
    )


def _sync(bench: Bench, command: list[str | Path]) -> Run:
    home = bench.new_path()
    home.mkdir()
    places = {"HOME": home, "AGENTSVIEW_DATA_DIR": home, "CLAUDE_PROJECTS_DIR": bench.corpus(MANY)}
    done = run(*command, env=_SWITCHES | {name: str(path) for name, path in places.items()})
    with closing(sqlite3.connect(home / "sessions.db")) as database:
        (count,) = database.execute("SELECT count(*) FROM sessions").fetchone()
    if count != MANY[0]:
        raise SystemExit(f"agentsview stored {count} of {MANY[0]} conversations.")
    shutil.rmtree(home)
    return done
