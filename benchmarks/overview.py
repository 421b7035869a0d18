"""Time the Overview with many conversations, and the tallying that it rests on."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks.bench import Bench, Figure, milliseconds, p95, run, site_of
from tests.installations import AIM

# Conversations, and the prompts in each. They start seven hours apart, so they span 583 days.
SHAPE = (2000, 6)
SAMPLES = 30
TARGET_MS = 200


def overview(bench: Bench) -> Iterator[Figure]:
    installation = bench.holding(SHAPE)
    first, again = (run(AIM, "usage", "--json", env=installation.env) for _ in range(2))
    measured = f"{first.seconds:.0f} s; then {again.seconds:.1f} s"
    yield Figure("`aim usage`, which first tallies 2,000 conversations", measured)
    days = [each["day"] for each in installation.aim.json("usage")[0]["days"]]
    periods = {"all time": "period=all", "30 days": f"since={days[-30]}&until={days[-1]}"}
    with site_of(installation) as site:
        for period, query in periods.items():
            ask = partial(site.get, f"/overview/?{query}")
            if "still being counted" in (page := ask()) or "Cost by" not in page:
                raise SystemExit("The Overview is not complete.")
            times = [milliseconds(ask) for _ in range(SAMPLES)]
            yield Figure(
                f"Overview of 2,000 conversations, {period}",
                f"{p95(times):.0f} ms; median {median(times):.0f}",
                f"{TARGET_MS} ms at the 95th percentile",
                p95(times) <= TARGET_MS,
            )
