"""Prices, cache rules and the payback of a cut."""

import socket
from datetime import UTC, datetime

import pytest

from conversations.cuts.payback import payback_of
from conversations.transcript import Usage
from conversations.usage import prices
from conversations.usage.gauge import Gauge
from conversations.usage.prices import Cache, cache_of, cost_of, keeps_thinking, window_of

OPUS = "claude-opus-4-5-20251101"


def test_each_kind_of_token_has_its_price_and_no_network_is_needed(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    prices._listed.cache_clear()
    prices._prices.cache_clear()
    usage = Usage("r", OPUS, None, 1_000, 100_000, 2_000, 3_000, 400)
    assert cost_of(usage) == pytest.approx(0.005 + 0.05 + 0.0125 + 0.03 + 0.01)


def test_a_long_request_is_priced_by_the_list_of_its_day():
    def cost(month, tokens):
        return cost_of(Usage("r", "claude-opus-4-6", datetime(2026, month, 9, tzinfo=UTC), tokens))

    assert [cost(2, 100_000), cost(2, 300_000), cost(6, 300_000)] == pytest.approx([0.5, 3, 1.5])


@pytest.mark.parametrize(
    "model",
    ["copilot/claude-sonnet-4.5", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", f"{OPUS}[1m]"],
)
def test_a_model_is_known_however_the_client_routes_to_it(model):
    assert window_of(model) == 200_000


@pytest.mark.parametrize("model", ["", "our-own-model", "claude-unheard-of"])
def test_an_unknown_model_has_no_price(model):
    assert cost_of(Usage("r", model, input=10)) is None and window_of(model) is None


def test_the_tiers_are_those_of_the_price_list():
    from genai_prices.data import providers

    models = [model for each in providers if each.model_match for model in each.models]
    lists = [
        model.get_prices(datetime(2026, n, 1, tzinfo=UTC)) for model in models for n in (1, 12)
    ]
    tiers = (getattr(price, "tiers", ()) for each in lists for price in vars(each).values())
    assert {tier.start for each in tiers for tier in each} == set(prices.TIERS)


def test_cache_rules_follow_the_vendor():
    assert cache_of(OPUS) == Cache(0.1, 1.25, 300, 20)
    assert cache_of(OPUS, for_an_hour=True) == Cache(0.1, 2, 3600, 20)
    assert cache_of("gpt-5-mini") == Cache(0.1, 1, 3600, None)
    assert cache_of("gpt-5.6-sol") == Cache(0.1, 1.25, 1800, None)


def test_only_recent_claude_models_keep_their_thinking():
    keeping = [OPUS, "claude-sonnet-4-6", "claude-opus-5-6"]
    dropping = ["claude-sonnet-4-5-20250929", "claude-opus-4-20250514", "claude-opus-4-1", "gpt-5"]
    assert list(filter(keeps_thinking, keeping + dropping)) == keeping


@pytest.mark.parametrize(
    ("model", "hour", "blocks_behind", "requests"),
    [
        (OPUS, False, 20, 23),  # 10,000 × 1.15 / 500
        (OPUS, True, 20, 38),
        (OPUS, True, 21, 494),  # all but the tools and system prompt: 130,000 × 1.9 / 500
        ("gpt-5-mini", False, 21, 18),
    ],
)
def test_a_cut_beyond_twenty_blocks_rewrites_every_message(model, hour, blocks_behind, requests):
    gauge = Gauge(model, for_an_hour=hour, opening=40_000)
    assert payback_of(gauge, 150_000, 5_000, 10_000, blocks_behind).requests == requests
