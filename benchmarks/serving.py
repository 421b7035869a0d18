"""The whole of `aim serve`: at rest, taking in a folder, and beside a large import."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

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
from tests.installations import AIM, Installation
from tests.serving import eventually
from tests.stories import BUTTON, OPENING, claude_code

IDLE_SECONDS = 60
SMALL_FILES = 5000
CLIENTS = 20


def idle(bench: Bench) -> Iterator[Figure]:
    installation = bench.holding(MANY)
    installation.aim("watch", "add", bench.corpus(MANY))
    with site_of(installation) as site:
        yield _idle(site, "`aim serve` at rest, watching the 200 conversations")


def watch(bench: Bench) -> Iterator[Figure]:
    installation, folder = bench.empty(), bench.new_path()
    _write_chats(folder, SMALL_FILES, OPENING)

    def is_done() -> bool:
        time.sleep(5)
        return installation.aim.json("watch", "list")[-1]["transcripts"] == SMALL_FILES

    with site_of(installation) as site:
        installation.aim("watch", "add", folder)
        seconds = milliseconds(partial(eventually, is_done, 1200)) / 1000
        yield Figure(f"The watcher takes in {SMALL_FILES:,} small files", f"{seconds:.0f} s")
        wait_until_quiet(site)
        yield _idle(site, "`aim serve` at rest, watching them")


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
                f"{len(times)} answered, none failed; 95th percentile {p95(times) / 1000:.1f} s,"
                f" worst {max(times) / 1000:.1f}",
            )


def _cutting_during_import(site: Site, installation: Installation, corpus: Path) -> list[float]:
    """Any answer but 200 ends the benchmark. Each small chat has one span."""

    def client(span: int) -> list[float]:
        times: list[float] = []
        time.sleep(2 * span / CLIENTS)
        while importing.poll() is None:
            action = "restore" if len(times) % 2 else "quarantine"
            times.append(milliseconds(partial(site.post, f"/spans/{span}/{action}/")))
            time.sleep(2)
        return times

    command, env = [AIM, "import", corpus], installation.env
    with (
        subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as importing,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        times = [taken for each in pool.map(client, range(1, CLIENTS + 1)) for taken in each]
    if importing.returncode:
        raise SystemExit("The import failed.")
    return times


def _write_chats(folder: Path, count: int, steps: list) -> None:
    for number in range(count):
        path = folder / f"{number % 50}/{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(claude_code(steps, session=f"s{number}"))


def _idle(site: Site, work: str) -> Figure:
    before = cpu_seconds(site)
    time.sleep(IDLE_SECONDS)
    share = (cpu_seconds(site) - before) / IDLE_SECONDS
    return Figure(work, f"{share:.1%} of a core", "under 2%", share < 0.02)
