import pytest

from pipeline.models import Stage
from pipeline.waterfall import run
from tests.pipeline.words import LINT, SEEDS

NAMES = [stage.slug for stage in Stage]


def test_run_all_prints_one_line_for_each_stage_and_memory_lists_the_facts(command, shop):
    chat, _ = shop.chat(SEEDS), shop.chat(LINT, project="till")
    assert command("waterfall", "run", "--all") == [
        {"stage": name, "consumed": 2, "produced": 2} for name in NAMES
    ]
    assert len(command("memory")) == 2
    (fact,) = command("memory", "--project", "shop")
    assert (fact["id"], fact["text"]) == (shop.fact("seed").pk, shop.fact("seed").text)
    assert fact["sources"] == [
        {"conversation": chat.pk, "message": chat.messages.first().pk, "line": 1}
    ]


@pytest.mark.parametrize("name", ["harvester", "Harvester", "1", "tier1"])
def test_one_stage_runs_alone_and_status_shows_what_waits(command, shop, name):
    shop.chat(SEEDS)
    assert command("waterfall", "run", name) == [
        {"stage": "harvester", "consumed": 1, "produced": 1}
    ]
    rows = command("waterfall", "status")
    assert [(row["stage"], row["waiting"], row["produced"]) for row in rows[:3]] == [
        ("harvester", 0, 1),
        ("proposer", 1, 0),
        ("refiner", 0, 0),
    ]


def test_with_no_stage_only_what_is_due_runs(command, shop):
    chat = shop.chat(SEEDS)
    assert [row["produced"] for row in command("waterfall", "run")] == [1] * 5
    shop.go_on(chat, LINT)
    assert [row["produced"] for row in command("waterfall", "run")] == [0] * 5


def test_a_failure_is_named_with_a_status(command, shop, monkeypatch):
    shop.chat(SEEDS)
    monkeypatch.setitem(run.STAGES, Stage.REFINER, lambda *_: 1 / 0)
    assert "The Refiner failed in shop" in command("waterfall", "run", "--all", status=1)
    assert "ZeroDivisionError" in command("waterfall", "status")[2]["error"]
    assert "Choose from harvester" in command("waterfall", "run", "sieve", status=2)


def test_config_shows_and_sets(command):
    assert command("config", "refiner", "6") == [
        {"key": "memory_pipeline.intervals.tier3", "value": 6}
    ]
    assert command("config", "memory_pipeline.cleanup_mode", "DELETE")[0]["value"] == "delete"
    assert "intervals.tier1 must be" in command("config", "tier1", "-2", status=1)
    assert "no setting called mode" in command("config", "mode", status=1)
    assert [row["value"] for row in command("config")] == [1, 12, 6, 72, 144, "delete", 2000]
