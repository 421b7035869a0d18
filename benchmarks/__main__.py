"""Print each figure beside its target. Name rows as arguments to run only those."""

import argparse
import compileall
import os
import platform
import sqlite3
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import hooks, imports, live_chat, long_message, overview, pages, peer, server_load
from benchmarks.bench import Bench

ROWS = {
    "import": imports.many,
    "large": imports.large,
    "short": imports.short,
    "resume": imports.resume,
    "search": pages.search,
    "long": long_message.search,
    "pages": pages.pages,
    "append": live_chat.append,
    "writers": server_load.writers,
    "upload": server_load.upload,
    "idle": server_load.idle,
    "hooks": hooks.hooks,
}
# These take minutes, or need Chromium or a download, and run only when named.
OPTIONAL = {
    "agentsview": peer.agentsview,
    "tenfold": imports.tenfold,
    "watch": server_load.watch,
    "browser": live_chat.browser,
    "overview": overview.overview,
}


def main() -> None:
    rows = ROWS | OPTIONAL
    epilog = f"By default: {', '.join(ROWS)}. Only when named: {', '.join(OPTIONAL)}."
    parser = argparse.ArgumentParser("benchmarks", description=__doc__, epilog=epilog)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="a row's name, default or all")
    parser.add_argument("--runs", type=int, default=3, help="imports to take the median of")
    arguments = parser.parse_args()
    groups = {"default": list(ROWS), "all": list(rows)}
    names = [name for each in arguments.rows or ["default"] for name in groups.get(each, [each])]
    if unknown := [name for name in names if name not in rows]:
        parser.error(f"there is no row called {unknown[0]}. {epilog}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    # Compile as an install does, even if Python is told to write no bytecode.
    for package in ("aim_site", "conversations", "pipeline"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)

    print(
        f"{os.cpu_count()} cores with a load of {os.getloadavg()[0]:.1f},"
        f" Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}\n"
    )
    print("| Work | Target | Measured | Met |\n|---|---|---|---|")
    with TemporaryDirectory(prefix="aim-bench-") as scratch:
        os.environ["HOME"] = scratch
        bench = Bench(Path(scratch), arguments.runs)
        for name in names:
            for figure in rows[name](bench):
                verdict = {True: "yes", False: "**no**", None: ""}[figure.met]
                print(f"| {figure.work} | {figure.target} | {figure.measured} | {verdict} |")
                sys.stdout.flush()


if __name__ == "__main__":
    main()
