"""What the Waterfall page tells of the flow, and the links from an item to its inputs."""

from importlib import import_module

from django.apps import apps
from django.urls import reverse

from conversations.projects.projects import merge_projects
from conversations.upkeep.delete import delete_conversation
from pipeline.models import Clock, Harvest, Item, Stage
from pipeline.waterfall import config, schedules
from pipeline.waterfall.flow import Flow, flow_of, last_learned
from pipeline.waterfall.items import waterfalls
from pipeline.waterfall.provenance import provenance_of
from pipeline.waterfall.run import run_now
from tests.pipeline.waterfall.test_judged import judged
from tests.pipeline.words import BUN, PNPM, SEEDS

H, P, R, C, A = Stage


def sentences(shop):
    return [last_learned(shop.waterfall)[stage].sentence for stage in Stage]


def holding(stage, word):
    items = Item.objects.filter(stage=stage)
    return next(item for item in items if any(word in each.text for each in item.batch.deltas))


def test_the_page_counts_what_flowed_and_says_what_each_stage_last_learned(page, shop):
    shop.chat(PNPM)
    assert flow_of(shop.waterfall) == Flow(1, 0, 0, 0, 0, 0, 0)
    assert last_learned(shop.waterfall) == {}
    shop.run()
    shop.chat(BUN)
    shop.chat(SEEDS)
    shop.run()
    shop.run()
    assert flow_of(shop.waterfall) == Flow(3, 3, 3, 3, pending=0, facts=2, candidates=0)
    assert sentences(shop) == [
        "Read 2 conversations and wrote 2 reports.",
        "Read 2 reports and proposed 1 new fact and 1 replacement.",
        "Read 1 proposal and passed on 1 new fact and 1 replacement.",
        "Read 1 Daily State and made 2 milestones, with 1 new fact and 1 replacement.",
        "Wrote 1 new fact and 1 replacement to memory.",
    ]
    text = page.get(reverse("waterfall")).text
    assert all(sentence in text for sentence in sentences(shop))
    quotes = [each.quote for each in last_learned(shop.waterfall).values() if each.quote]
    assert sorted(quotes) == sorted(shop.facts)
    assert "<strong>2</strong> facts" in text and "<strong>0</strong>" not in text


def test_links_lead_from_a_commit_to_the_chat_through_only_the_items_that_held_it(page, shop):
    chat = shop.chat(SEEDS)
    shop.chat("Good morning, how are you?")
    shop.run(H, P, R)
    shop.chat(PNPM)
    shop.run()
    item = holding(C, "seed")
    commits = page.get(reverse("stage_output", args=[shop.waterfall.pk, A.slug])).text
    assert item.get_absolute_url() in commits and item.commit == shop.waterfall.commits.get()
    while item.stage > H:
        (source,) = item.made_from.all()
        assert source.get_absolute_url() in page.get(item.get_absolute_url()).text
        assert item.get_absolute_url() in page.get(source.get_absolute_url()).text
        item = source
    assert item.conversation == chat


def test_the_upgrade_finds_the_same_links_and_totals(shop):
    def recorded():
        items = Item.objects.values_list("id", "made_from", "input_count", "commit")
        removals = Harvest.objects.values_list("removals", flat=True)
        return set(items), flow_of(shop.waterfall), sorted(removals, key=str)

    for prompts in ((SEEDS, PNPM), (BUN, "Forget the rule about the seed data")):
        for prompt in prompts:
            shop.chat(prompt)
        shop.run()
    before = recorded()
    Item.made_from.through.objects.all().delete()
    Item.objects.update(input_count=0, commit=None)
    Clock.objects.update(changes=0)
    Harvest.objects.update(removals=[])
    import_module("pipeline.migrations.0007_trace_stored_items").trace_items(apps, None)
    assert recorded() == before


def test_purging_leaves_the_totals_and_the_way_to_the_chats(page, shop):
    config.save({"cleanup_mode": "delete"})
    chat = shop.chat(SEEDS)
    shop.run(H, P)
    text = page.get(Item.objects.get().get_absolute_url()).text
    assert "no longer kept" in text and f'href="{chat.get_absolute_url()}"' in text
    shop.run()
    assert flow_of(shop.waterfall) == Flow(1, 1, 1, 1, pending=0, facts=1, candidates=0)
    assert sentences(shop)[1] == "Read 1 report and made 1 proposal, no longer kept."
    assert last_learned(shop.waterfall)[A].quote == shop.fact("seed").text


def test_a_deleted_chat_leaves_no_word_and_no_link(page, shop):
    kept, deleted = shop.chat(PNPM), shop.chat(SEEDS)
    shop.run()
    assert "seed" in page.get(reverse("waterfall")).text
    shop.do(delete_conversation, deleted)
    addresses = [reverse("stage_output", args=[shop.waterfall.pk, each.slug]) for each in Stage]
    addresses += [reverse("waterfall"), *(item.get_absolute_url() for item in Item.objects.all())]
    assert not [each for each in addresses if "seed" in page.get(each).text]
    provenance = provenance_of(holding(P, "pnpm"))
    assert (len(provenance.made_from), provenance.gone, provenance.chats) == (1, 1, [kept])


def test_merged_projects_add_up_their_totals(shop):
    chats = shop.chat(PNPM), shop.chat(SEEDS, project="till")
    for each in waterfalls():
        shop.do(list, run_now(each, Stage))
    shop.do(merge_projects, shop.owner, [chat.project for chat in chats], "shop")
    assert flow_of(shop.waterfall) == Flow(2, 2, 2, 2, pending=0, facts=2, candidates=0)


def test_a_stage_that_waits_for_the_judge_says_so_and_can_go_on(page, shop):
    judged(shop, "bun it is", "The project runs on Bun.")
    judged(shop, "hands off the fixtures", "Leave the seed data alone.")
    shop.run()
    text = page.get(reverse("waterfall")).text
    assert "waits for the judge" in text and 'name="without_judge"' in text
    address = reverse("run_stages", args=[shop.waterfall.pk])
    page.post(address, {"stage": "all", "without_judge": "yes"})
    shop.do(schedules.fire, A, shop.waterfall.pk)
    assert len(shop.facts) == 2 and "for the judge" not in page.get(reverse("waterfall")).text


def test_the_admins_engram_list_marks_the_withdrawn(page, shop):
    for prompt in (PNPM, BUN):
        shop.chat(prompt)
        shop.run()
    rows = page.get(reverse("admin:engrams_engram_changelist")).text.split("<tr")
    (withdrawn,) = (row for row in rows if 'field-state">Withdrawn' in row)
    assert "never npm" in withdrawn
