import re
from datetime import date, timedelta
from html import unescape

import pytest
from django.utils import timezone

from conversations.graveyard.quarantine import quarantine_range
from conversations.models import Project
from pipeline.overview.active import active_chats
from pipeline.overview.amounts import Amount, Use
from pipeline.overview.chart import HEIGHT, chart_of
from pipeline.overview.scope import Scope
from tests.conversations.usage.logs import ClaudeLog
from tests.stories import BUTTON, claude_code


def test_a_login_lands_on_the_overview_once_there_are_chats(client, owner, bring):
    owner.set_password("pw")
    owner.save()

    def landing(**more):
        return client.post("/login/", {"username": owner.username, "password": "pw", **more}).url

    assert landing() == "/"
    assert "Load the demo" in client.get("/overview/").text
    bring(claude_code(BUTTON))
    assert landing() == landing(next="/") == "/overview/"
    assert landing(next="/review/") == "/review/"


def test_the_demo_fills_the_page_and_each_figure_leads_to_its_chats(page, bring):
    page.post("/demo/")
    assert "still being counted" in page.get("/overview/").text
    shown = page.post("/overview/count/", follow=True)
    while shown.context["behind"]:
        shown = page.post("/overview/count/", follow=True)
    report = shown.context["report"]
    assert all(each.cost > 0 for each in [*report.waste.values(), report.saved, report.lean])
    assert len(report.days) > 5 and len(report.models) > 2 and shown.context["active"]

    tiles = re.findall(r'href="([^"]+)">\s*<span>.*?<strong.*?>\s*(\S+?)[\s<]', shown.text, re.S)
    assert len(tiles) == 4
    for address, figure in tiles:
        assert f": {figure}</h1>" in page.get(unescape(address)).text

    page.post(f"/projects/{Project.objects.get().pk}/mode/", {"mode": "lean", "next": "/overview/"})
    assert not page.get("/overview/").context["offers"]
    # Made-up usage must not be added to real usage.
    bring(ClaudeLog().turn("Job").text)
    assert page.get("/overview/").context["report"].spending.requests == 2


@pytest.mark.parametrize(
    ("query", "problem"),
    [
        ("until=9999-12-31", "To: Ensure"),
        ("since=2026-03-02&until=2026-03-01", "before the first day"),
        ("since=2999-01-01&period=x", "No chat was active"),
    ],
)
def test_impossible_days_are_explained(page, bring, query, problem):
    bring(ClaudeLog().turn("Job").text)
    assert problem in page.post(f"/overview/count/?{query}", follow=True).text


@pytest.mark.parametrize(
    ("turns", "output", "is_cut", "idle", "step"),
    [
        (12, 1000, False, 1, "nothing"),
        (12, 1000, False, 90, "cut"),
        (3, 1000, True, 1, "nothing"),
        (3, 1000, True, 90, "resume"),
        (12, 1000, False, 1500, None),
        (3, 18_000, False, 1, "reincarnate"),
    ],
)
def test_the_step_depends_on_the_cache_and_the_room(
    bring, owner, turns, output, is_cut, idle, step
):
    log = ClaudeLog()
    for number in range(turns):
        log.turn(f"Job {number}", output)
    for row in log.rows:
        row["timestamp"] = (timezone.now() - timedelta(minutes=idle)).isoformat()
    conversation = bring(log.text).conversation
    if is_cut:
        quarantine_range(conversation, 0, 4)
    assert [chat.advice.step for chat in active_chats(Scope(owner))] == [step] * bool(step)


@pytest.mark.parametrize(("days", "step"), [(1, "day"), (200, "week"), (900, "month")])
def test_a_chart_holds_every_use_within_its_axis(days, step):
    first, epoch = date(2024, 2, 28), date(1970, 1, 1)
    uses = [
        Use((first - epoch).days + day, f"model {model}", "", Amount(10, 0.5))
        for day in range(days)
        for model in range(8)
    ]
    chart = chart_of(uses, first, first + timedelta(days - 1), lambda use: use.model, True)
    parts = [part for column in chart.columns for part in column.parts]
    assert (chart.step, len(chart.colours), chart.columns[0].first) == (step, 6, first)
    assert min(part.y for part in parts) >= -0.01
    drawn = sum(part.height for part in parts) / HEIGHT * chart.ticks[-1][0]
    assert drawn == pytest.approx(4 * days, rel=0.01)
