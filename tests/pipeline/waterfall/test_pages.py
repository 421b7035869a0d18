import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from pipeline.engrams.facts import discard_fact
from pipeline.engrams.models import Engram
from pipeline.memory import edit
from pipeline.models import Item, Stage
from pipeline.waterfall import config, schedules
from pipeline.waterfall.items import waterfalls
from pipeline.waterfall.run import run_now
from tests.pipeline.words import BUN, LINT, PNPM, REDIS, SEEDS, TESTS, TOTAL
from tests.stories import EUREKA

H, P, R, C, A = Stage


@pytest.mark.parametrize("name", ["waterfall", "memory"])
def test_an_empty_page_says_what_to_do(page, name):
    assert "Import a conversation" in page.get(reverse(name)).text


def test_the_waterfall_shows_input_times_errors_and_output(page, shop):
    shop.chat(SEEDS, TOTAL)
    shop.run(H)
    shop.waterfall.clocks.filter(stage=R).update(error="The disk is full.", failures=1)
    config.config_path().write_text('{"memory_pipeline": {"cleanup_mode": 3}}')
    text = page.get(reverse("waterfall")).text
    assert "<strong>1</strong> report waiting" in text and "The disk is full." in text
    assert "in 59\xa0minutes" in text and "memory_pipeline.cleanup_mode" in text
    assert Item.objects.get().get_absolute_url() in text


def test_run_now_is_queued_and_then_done(page, shop):
    shop.chat(SEEDS)
    address = reverse("run_stages", args=[shop.waterfall.pk])
    assert page.post(address, {"stage": "all"}, follow=True).text.count("queued") == 5
    schedules.fire(A, shop.waterfall.pk)
    assert "queued" not in page.get(reverse("waterfall")).text and shop.facts
    assert "no such stage" in page.post(address, {"stage": "x"}, follow=True).text


def test_archived_items_can_be_browsed_and_their_text_stays_text(page, shop):
    shop.chat("Never use the <script>alert(1)</script> tag in `<b>` templates", TOTAL)
    shop.run()
    for stage in (H, P, R, C):
        listed = page.get(reverse("stage_output", args=[shop.waterfall.pk, stage.slug]))
        texts = [page.get(item.get_absolute_url()).text for item in listed.context["page"]]
        assert "Waiting" not in listed.text and "&lt;script&gt;alert" in "".join(texts)
        assert "<script>alert" not in "".join(texts) and "<b>" not in "".join(texts)


def test_memory_shows_facts_with_sources_a_diff_and_history(page, shop):
    shop.chat(PNPM)
    shop.run()
    shop.chat(BUN)
    shop.run(H, P)
    fact, text = shop.fact("pnpm"), page.get(reverse("memory")).text
    assert fact.sources[0].get_absolute_url() in text
    assert f"<del>{fact.text}</del>" in text and "Contradict" in text and "Roll back" in text


@pytest.mark.slow
def test_every_button_of_the_memory_page_works_as_a_plain_post(page, shop):
    def press(name, *arguments, **data):
        return page.post(reverse(name, args=arguments), data, follow=True).text

    shop.chat(SEEDS)
    shop.run()
    shop.chat(LINT, PNPM)
    shop.run(H, P)
    lint, pnpm = (each.change.pk for each in edit.pending(shop.waterfall))
    id = shop.fact("seed").pk
    assert "Rejected." in press("act_on_change", pnpm, "reject")
    assert "moved on" in press("act_on_change", pnpm, "reject")
    assert "<ins>Lint first</ins>" in press("act_on_change", lint, "edit", text="Lint first")
    assert "Unpin" in press("act_on_fact", id, "pin")
    assert "1 to 600" in press("act_on_fact", id, "edit", text="")
    press("act_on_fact", id, "edit", text="Seeds stay")
    press("act_on_fact", id, "retire")
    assert shop.facts == []
    press("roll_back", shop.waterfall.commits.first().pk)
    assert shop.facts == ["Seeds stay"]
    assert "Stop writing" in press("knowledge_items", shop.waterfall.pk, wanted="yes")


def test_the_admin_lists_runs(page, shop):
    shop.chat(SEEDS)
    shop.run()
    listed = page.get(reverse("admin:pipeline_run_changelist"))
    assert listed.context["cl"].result_count == 5 and "seed" not in listed.text


@pytest.mark.slow
@pytest.mark.parametrize("name", ["waterfall", "memory"])
def test_queries_do_not_grow_with_rows(page, shop, name):
    def queries(*prompts):
        for prompt in prompts:
            shop.chat(prompt, TESTS)
            shop.run()
        shop.chat(f"Hello {prompts[0]}", REDIS, TESTS)
        shop.run(H, P)
        page.get(reverse(name))
        with CaptureQueriesContext(connection) as made:
            page.get(reverse(name))
        return len(made)

    few = queries(PNPM, BUN)
    shop.chat(*EUREKA)
    assert queries(SEEDS, LINT, "Never push to the main branch") == few


def test_a_search_finds_a_current_fact_once_under_memory(page, shop, outsider):
    shop.chat(PNPM, SEEDS)
    shop.chat(BUN)
    shop.chat("Always install pnpm with corepack", project="shop", user=outsider)
    for each in waterfalls():
        list(run_now(each, Stage))
    fact = shop.fact("bun")

    def found(query, **filters):
        sections = page.get(reverse("search"), {"q": query, **filters}).context["sections"]
        return [(section.title, result.url) for section in sections for result in section.results]

    assert "<mark>pnpm</mark>" in page.get(reverse("search"), {"q": "pnpm"}).text
    assert found("pnpm") == found("why did we stop using pnpm?")
    assert found("pnpm") == [("Memory", fact.get_absolute_url())]
    assert found("pnpm", until="2026-01-01") == found('"pnpm bun"') == []
    Engram.objects.filter(pk=fact.engram_id).update(visibility="project")
    assert len(found("pnpm")) == 1
    shop.do(discard_fact, shop.fact("seed").engram)
    assert found("seeds") == [("Memory", shop.fact("seed").get_absolute_url())]
