import json
import subprocess
import sys
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.models import Schedule

from pipeline.models import Fact, Run, Stage
from pipeline.waterfall import config, run, schedules
from pipeline.waterfall.items import waterfalls
from tests.pipeline.conftest import START, dated
from tests.pipeline.words import BUN, LINT, NEVERMIND, PNPM, REDIS, SEEDS, TESTS, TOTAL
from tests.serving import eventually, serving
from tests.stories import BUTTON, EUREKA

H, P, R, C, A = Stage


@pytest.fixture
def ran(monkeypatch):
    """Each stage that runs, with the hour."""
    log, real = [], run.run_stage

    def logged(waterfall, stage, settings):
        log.append((stage, (timezone.now() - START) / timedelta(hours=1)))
        return real(waterfall, stage, settings)

    monkeypatch.setattr(run, "run_stage", logged)
    return log


@pytest.fixture
def tick(shop, clock):
    """Move the clock, and fire the schedules that are due in the worst order."""

    def tick(**passed):
        clock.shift(timedelta(**passed))
        with shop.committing():
            schedules.plan()
            due = Schedule.objects.filter(next_run__lte=timezone.now(), func__endswith=".fire")
            for schedule in list(due.order_by("-args")):
                import_string(schedule.func)(int(schedule.args.strip("(,)")))

    return tick


@pytest.mark.slow
def test_two_weeks_of_conversations_go_through_all_five_stages(shop, tick, ran):
    days = {
        0: [PNPM, TOTAL],
        1: [SEEDS, TESTS],
        2: ["Good morning", REDIS, NEVERMIND, *BUTTON],
        3: [LINT, *EUREKA],
        4: [TOTAL, SEEDS, TESTS],
        7: [BUN],
        8: ["Forget the rule about the linter"],
        9: ["Hello again", SEEDS],
        13: ["Never push to the main branch"],
    }
    memories = []
    for day in range(14):
        if day in days:
            shop.chat(*days[day], day=day)
        for hour in range(0, 24, 6):
            tick(hours=6 if day or hour else 0)
        memories.append(shop.memory)

    assert [stage for stage, hour in ran if hour == 0] == list(Stage)
    assert Counter(stage for stage, _ in ran) == {H: 56, P: 28, R: 14, C: 5, A: 3}
    assert [hour for stage, hour in ran if stage is A] == [0, 144, 288]
    assert "pnpm" in memories[0] and memories[0] == memories[5] != memories[6] == memories[11]
    assert "linter" in memories[6] and "bun" not in memories[6]
    words = ["seed data", "bun"]
    assert sorted(shop.facts) == sorted(shop.fact(word).text for word in words)
    assert len(shop.fact("seed").sources) == 3
    assert (shop.fact("never npm").state, shop.fact("linter").state) == ("replaced", "forgotten")
    assert not Fact.objects.filter(text__regex="Redis|button|main branch").exists()
    assert shop.waterfall.items.waiting().exists()


def test_a_stage_waits_for_its_whole_interval(shop, tick, ran):
    shop.chat(SEEDS)
    tick()
    ran.clear()
    tick(minutes=59)
    schedules.fire(A)
    assert ran == []
    tick(minutes=1)
    assert ran == [(H, 1)]


def test_after_a_week_asleep_each_stage_runs_once_in_order(shop, tick, ran):
    shop.chat(SEEDS)
    tick()
    shop.chat(LINT)
    ran.clear()
    tick(days=7)
    tick(minutes=1)
    assert [stage for stage, _ in ran] == list(Stage) and len(shop.facts) == 2


def test_the_first_pass_lasts_until_memory_has_something(shop, tick):
    chat = shop.chat(TOTAL)
    tick()
    shop.go_on(chat, SEEDS)
    tick(hours=1)
    shop.go_on(chat, LINT)
    tick(hours=1)
    assert shop.facts == [shop.fact("seed").text]


def test_a_history_brought_on_the_first_day_runs_straight_through(shop, tick):
    shop.chat(SEEDS)
    tick()
    shop.chat(LINT)
    tick(minutes=5)
    assert len(shop.facts) == 1
    shop.chat(PNPM)
    tick(minutes=5)
    assert len(shop.facts) == 3


def test_run_now_skips_the_wait_for_that_stage_alone(shop, tick, ran):
    shop.chat(SEEDS)
    tick()
    ran.clear()
    schedules.request_run(shop.waterfall, [R])
    tick()
    tick()
    assert ran == [(R, 0)]


def test_a_clock_that_was_set_back_stops_nothing(shop, tick, ran):
    shop.chat(SEEDS)
    tick(days=400)
    ran.clear()
    tick(days=-400)
    assert [stage for stage, _ in ran] == list(Stage)


def test_a_new_interval_takes_effect_without_a_restart(shop, tick, ran):
    shop.chat(SEEDS)
    tick()
    intervals = {"tier2": 0.5, "tier5": 1000}
    config.config_path().write_text(json.dumps({"memory_pipeline": {"intervals": intervals}}))
    ran.clear()
    tick(minutes=30)
    assert ran == [(P, 0.5)]
    stages = Schedule.objects.filter(func__endswith=".fire").order_by("args")
    assert [each.minutes for each in stages] == [60, 30, 1440, 4320, 32_767]


def test_one_projects_failure_is_retried_and_holds_up_no_other(shop, tick, monkeypatch):
    def proposer(waterfall, settings):
        if waterfall.project.name == "a-broken":
            raise ValueError(SEEDS)
        return real(waterfall, settings)

    shop.chat(SEEDS, project="a-broken")
    shop.chat(LINT)
    real = run.STAGES[P]
    with monkeypatch.context() as patch:
        patch.setitem(run.STAGES, P, proposer)
        tick()
        tick(minutes=1)
    broken = waterfalls().get(project__name="a-broken")
    assert len(shop.facts) == 1 and broken.clocks.get(stage=P).failures == 1
    assert SEEDS not in str(list(Run.objects.exclude(failure="").values()))
    tick(minutes=1)
    assert broken.facts.current().count() == 1 and not broken.clocks.get(stage=P).error


@pytest.mark.slow
def test_the_real_worker_fires_the_schedules(aim, tmp_path, home):
    (chat := tmp_path / "chat.jsonl").write_text(dated([SEEDS], "one", START))
    aim("import", chat)
    with serving():
        (path,) = eventually(lambda: list(home.glob("workspaces/*/shop/memory/MEMORY.md")), 120)
    assert "seed data" in path.read_text()


@pytest.mark.slow
@pytest.mark.sqlite  # once is enough: its scheduler first looks after 30 seconds
def test_django_q2s_own_cluster_fires_them_too(aim, installation, tmp_path, home):
    (chat := tmp_path / "chat.jsonl").write_text(dated([SEEDS], "one", START))
    aim("import", chat)
    installation.python(f"from {schedules.__name__} import plan; plan()")
    command = [sys.executable, "-m", "django", "qcluster", "--settings", "aim_site.settings"]
    with subprocess.Popen(command, env=installation.env) as cluster:
        try:
            eventually(lambda: list(home.glob("workspaces/*/shop/memory/MEMORY.md")), 120)
        finally:
            cluster.terminate()
    assert [row["produced"] for row in aim.json("waterfall", "status")] == [1] * 5
