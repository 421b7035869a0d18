"""Measure the whole of `aim serve`: idle, importing a folder, and beside a large import."""

import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from aim_site.home import DATABASE
from benchmarks.bench import (
    LARGE,
    MANY,
    Bench,
    Figure,
    Site,
    cpu_seconds,
    milliseconds,
    p95,
    site_of,
    wait_until_quiet,
)
from benchmarks.short_chats import SHORT_CHATS, as_export, write_as_files
from tests.installations import AIM, Installation
from tests.serving import eventually
from tests.stories import BUTTON, OPENING, claude_code

CLIENTS = 20


def idle(bench: Bench) -> Iterator[Figure]:
    installation = bench.holding(MANY)
    installation.aim("watch", "add", bench.corpus(MANY))
    with site_of(installation) as site:
        yield _idle(site, "`aim serve` at rest, watching the 200 conversations", 30)


def watch(bench: Bench) -> Iterator[Figure]:
    installation, folder = bench.empty(), bench.new_path()
    write_as_files(folder, SHORT_CHATS)

    def is_done() -> bool:
        time.sleep(5)
        return installation.aim.json("watch", "list")[-1]["transcripts"] == SHORT_CHATS

    with site_of(installation) as site:
        installation.aim("watch", "add", folder)
        seconds = milliseconds(partial(eventually, is_done, 1200)) / 1000
        yield Figure(f"The watcher takes in {SHORT_CHATS:,} short chats", f"{seconds:.0f} s")
        wait_until_quiet(site)
        # So many files are scanned only now and then, which a shorter time could miss.
        yield _idle(site, "`aim serve` at rest, watching them", 60)


def writers(bench: Bench) -> Iterator[Figure]:
    installation, folder = bench.empty(), bench.new_path()
    _write_chats(folder, CLIENTS, OPENING + BUTTON)
    installation.aim("import", folder)
    with site_of(installation) as site:
        corpora = {"97 MB": bench.corpus(MANY), "one 50 MB file": bench.corpus(LARGE, seed=2)}
        for name, corpus in corpora.items():
            times = _cutting_during_import(site, installation, corpus)
            yield Figure(
                f"{CLIENTS} clients each cut or restore every 2 s, while {name} is imported",
                _waits(times),
            )


def upload(bench: Bench) -> Iterator[Figure]:
    installation, folder, content = bench.empty(), bench.new_path(), as_export(SHORT_CHATS)
    _write_chats(folder, CLIENTS, OPENING + BUTTON)
    installation.aim("import", folder)

    def count(rows: str) -> int:
        with closing(sqlite3.connect(installation.home / DATABASE)) as database:
            return database.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]

    with site_of(installation) as site:
        began = time.monotonic()
        site.upload("conversations.json", content)
        times = _cutting(site, lambda: count("conversations_upload WHERE state <> 'done'") > 0)
        seconds = time.monotonic() - began
    if count("conversations_conversation") != CLIENTS + SHORT_CHATS:
        raise SystemExit("The import failed.")
    yield Figure(
        f"{CLIENTS} clients each cut or restore every 2 s, while an upload of {SHORT_CHATS:,}"
        f" chats in one {len(content) / 1e6:.0f} MB export is imported",
        f"{_waits(times)}; the import took {seconds:.0f} s",
        "worst 2 s",
        max(times) <= 2000,
    )


def _cutting_during_import(site: Site, installation: Installation, corpus: Path) -> list[float]:
    command, env = [AIM, "import", corpus], installation.env
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as importing:
        times = _cutting(site, lambda: importing.poll() is None)
    if importing.returncode:
        raise SystemExit("The import failed.")
    return times


def _cutting(site: Site, goes_on: Callable[[], bool]) -> list[float]:
    """Time quarantining and restoring while `goes_on` is true. Any status but 200 is an error."""

    def client(span: int) -> list[float]:
        times: list[float] = []
        time.sleep(2 * span / CLIENTS)
        while goes_on():
            action = "restore" if len(times) % 2 else "quarantine"
            times.append(milliseconds(partial(site.post, f"/spans/{span}/{action}/")))
            time.sleep(2)
        return times

    with ThreadPoolExecutor(CLIENTS) as pool:
        return [taken for each in pool.map(client, range(1, CLIENTS + 1)) for taken in each]


def _waits(times: list[float]) -> str:
    return (
        f"{len(times)} answered, none failed; 95th percentile {p95(times) / 1000:.1f} s,"
        f" worst {max(times) / 1000:.1f}"
    )


def _write_chats(folder: Path, count: int, steps: list) -> None:
    for number in range(count):
        path = folder / f"{number % 50}/{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(claude_code(steps, session=f"s{number}"))


def _idle(site: Site, work: str, seconds: int) -> Figure:
    before = cpu_seconds(site)
    time.sleep(seconds)
    share = (cpu_seconds(site) - before) / seconds
    return Figure(work, f"{share:.1%} of a core", "under 2%", share < 0.02)
