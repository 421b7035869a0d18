"""Time pages of the real `aim serve`, from the request to the last byte."""

import random
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from statistics import median

from aim_site.home import DATABASE
from benchmarks.bench import LARGE, MANY, Bench, Figure, Site, milliseconds, p95, site_of
from tests.installations import Installation

SAMPLES = 40
# Each is in thousands of messages. The last is only ever in tool output.
COMMON_WORDS = ("test", "error", "file", "request", "passed")
PAGE_MS = 150
_DONE = {"quarantine": ["Quarantined."], "restore": ["Restored to", "Out of the graveyard."]}


def search(bench: Bench) -> Iterator[Figure]:
    with site_of(bench.holding(MANY)) as site:
        for word in COMMON_WORDS:
            ask = partial(site.get, f"/search/?q={word}")
            if "<mark>" not in ask():
                raise SystemExit(f"Searching for {word} found nothing.")
            taken = median(milliseconds(ask) for _ in range(SAMPLES // 2))
            where = ", which is in tool output only," if word == COMMON_WORDS[-1] else ""
            work = f"Search page for “{word}”{where} in the 97 MB, median"
            yield Figure(work, f"{taken:.0f} ms", "50 ms", taken <= 50)


def pages(bench: Bench) -> Iterator[Figure]:
    installation = bench.holding(LARGE)
    spans = installation.aim.json("spans", 1)
    stale = next(span["span"] for span in spans if span["kind"] == "stale")
    ids = [span["span"] for span in spans if span["kind"] != "stale" and span["tokens"]]
    chosen = random.Random(1).sample(ids, SAMPLES // 2)
    with site_of(installation) as site:
        yield from _reading(site, "")
        yield _figure("Quarantine or Restore a dead end in it", _cutting(site, chosen))
        times = []
        for _ in range(SAMPLES // 4):
            for action in ("quarantine", "restore"):
                times.append(milliseconds(partial(_press, site, stale, action)))
                _wait_for_graveyard_file(installation)
        yield _figure("The same for all of its stale output at once", times)
        site.post("/conversations/1/prune/")
        _wait_for_graveyard_file(installation)
        yield from _reading(site, ", with every suggestion cut")
        yield _figure("Restore or Quarantine one of those", _cutting(site, chosen, undo=True))


def _reading(site: Site, state: str) -> Iterator[Figure]:
    """Time each kind of page, and report the slowest. The conversation opens at a new place."""
    places = random.Random(state).sample(range(1, 20_000), 3 * SAMPLES)
    words = COMMON_WORDS * (SAMPLES // len(COMMON_WORDS))
    kinds = {
        "the conversation": [f"/conversations/1/?at={at}" for at in places[::3]],
        "what the agent sees": [f"/conversations/1/?view=agent&at={at}" for at in places[1::3]],
        "more messages": [f"/conversations/1/messages/?start={at}" for at in places[2::3]],
        "its prompts": [f"/conversations/1/prompts/?start={at}" for at in places[::3]],
        "Conversations": ["/"] * SAMPLES,
        "Review": ["/review/"] * SAMPLES,
        "Graveyard": ["/graveyard/"] * SAMPLES,
        "Search": [f"/search/?q={word}" for word in words],
        "a search in the graveyard": [f"/graveyard/?q={word}" for word in words],
    }
    times = {
        kind: [milliseconds(partial(site.get, path)) for path in paths]
        for kind, paths in kinds.items()
    }
    slowest = max(times, key=lambda kind: p95(times[kind]))
    yield _figure(f"Slowest page of the 50 MB conversation{state}: {slowest}", times[slowest])


def _cutting(site: Site, spans: Sequence[int], undo: bool = False) -> list[float]:
    actions = ["restore", "quarantine"] if undo else ["quarantine", "restore"]
    presses = (partial(_press, site, span, action) for span in spans for action in actions)
    return list(map(milliseconds, presses))


def _press(site: Site, span: int, action: str) -> None:
    # A short span, or one inside another, is done with a warning.
    answer = site.post(f"/spans/{span}/{action}/")
    if not any(words in answer for words in _DONE[action]):
        raise SystemExit(f"Span {span} could not be {action}d.")


def _wait_for_graveyard_file(installation: Installation) -> None:
    """Wait for the worker to write a large cut's records. Meanwhile it holds up other writers."""
    unwritten = "SELECT 1 FROM conversations_cut WHERE NOT events_written"
    until = time.monotonic() + 60
    with closing(sqlite3.connect(installation.home / DATABASE)) as database:
        while database.execute(unwritten).fetchall():
            if time.monotonic() > until:
                raise SystemExit("The worker did not write the graveyard file.")
            time.sleep(0.1)


def _figure(work: str, times: Sequence[float]) -> Figure:
    measured = f"{p95(times):.0f} ms; median {median(times):.0f}"
    return Figure(work, measured, f"{PAGE_MS} ms at the 95th percentile", p95(times) <= PAGE_MS)
