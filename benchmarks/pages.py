"""Time pages of the real `aim serve`, from the request to the last byte."""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median

from benchmarks.bench import LARGE, MANY, Bench, Figure, Site, milliseconds, p95, site_of

SAMPLES = 40
# Each is in thousands of messages. The last is only ever in tool output.
COMMON_WORDS = ("test", "error", "file", "request", "passed")
PAGE_MS = 150


def search(bench: Bench) -> Iterator[Figure]:
    with site_of(bench.holding(MANY)) as site:
        for word in COMMON_WORDS:
            ask = partial(site.get, f"/search/?q={word}")
            if "<mark>" not in ask():
                raise SystemExit(f"Searching for {word} found nothing.")
            taken = median(milliseconds(ask) for _ in range(SAMPLES // 2))
            work = f"Search page for “{word}” in the 97 MB, median"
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
        yield _figure("The same for all of its stale output at once", _cutting(site, [stale] * 3))
        site.post("/conversations/1/prune/")
        yield from _reading(site, ", with every suggestion cut")
        yield _figure("Restore or Quarantine one of those", _cutting(site, chosen, undo=True))


def _reading(site: Site, state: str) -> Iterator[Figure]:
    """Time the Conversation page, which is the slowest, opened at a new place each time."""
    places = random.Random(state).sample(range(1, 20_000), 3 * SAMPLES)
    kinds = {
        "the conversation": [f"/conversations/1/?at={at}" for at in places[::3]],
        "what the agent sees": [f"/conversations/1/?view=agent&at={at}" for at in places[1::3]],
        "more messages": [f"/conversations/1/messages/?start={at}" for at in places[2::3]],
        "its prompts": [f"/conversations/1/prompts/?start={at}" for at in places[::3]],
        "Conversations": ["/"] * SAMPLES,
        "Review": ["/review/"] * SAMPLES,
        "Graveyard": ["/graveyard/"] * SAMPLES,
        "Search": [f"/search/?q={word}" for word in COMMON_WORDS] * (SAMPLES // len(COMMON_WORDS)),
    }
    times = {
        kind: [milliseconds(partial(site.get, path)) for path in paths]
        for kind, paths in kinds.items()
    }
    slowest = max(times, key=lambda kind: p95(times[kind]))
    yield _figure(f"Slowest page of the 50 MB conversation{state}: {slowest}", times[slowest])


def _cutting(site: Site, spans: Sequence[int], undo: bool = False) -> list[float]:
    def press(span: int, action: str) -> None:
        if "toast success" not in site.post(f"/spans/{span}/{action}/"):
            raise SystemExit(f"Span {span} could not be {action}d.")

    actions = ["restore", "quarantine"] if undo else ["quarantine", "restore"]
    return [milliseconds(partial(press, span, action)) for span in spans for action in actions]


def _figure(work: str, times: Sequence[float]) -> Figure:
    measured = f"{p95(times):.0f} ms; median {median(times):.0f}"
    return Figure(work, measured, f"{PAGE_MS} ms at the 95th percentile", p95(times) <= PAGE_MS)
