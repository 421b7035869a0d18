"""When the policy cuts."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from conversations.cuts.payback import Payback
from conversations.cuts.policy import Outlook, Verdict, decide

NOW = datetime(2026, 3, 1, tzinfo=UTC)
LAPSE = NOW + timedelta(minutes=5)
# Repaid after 92 requests.
DEAR = Outlook(Payback(10_000, 80_000), 105_000, 200_000, 5, 3000, LAPSE, spent=900_000)
# Repaid after 7.
CHEAP = Payback(55_000, 35_000)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"lapses_at": NOW - timedelta(seconds=1)}, "expired"),
        ({"payback": CHEAP}, "repaid"),
        ({"payback": Payback(10_000, 0), "is_changed": True}, "free"),
        ({"context": 158_000}, "compaction"),
    ],
)
def test_it_cuts_for_four_reasons(changes, reason):
    verdict = decide(replace(DEAR, **changes), NOW)
    assert verdict.cuts and verdict.reason == reason


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"is_changed": True},
        {"payback": CHEAP, "turn_requests": 1, "spent": 100_000},
        {"context": 158_000, "turn_tokens": 20_000},
        {"context": 158_000, "window": None},
    ],
)
def test_otherwise_it_waits_for_the_cache_to_lapse(changes):
    verdict = decide(replace(DEAR, **changes), NOW)
    assert not verdict.cuts and verdict.changes_at == LAPSE


def test_a_trifle_is_never_cut():
    assert decide(replace(DEAR, payback=Payback(99)), LAPSE + timedelta(1)) == Verdict("nothing")
