import pytest

from conversations.cuts.injection import wrap
from conversations.graveyard import review
from conversations.graveyard.quarantine import prune, quarantine, quarantine_range, restore
from conversations.projects.projects import project_named, set_mode
from conversations.storage.messages import load
from conversations.upkeep.delete import delete_conversation
from pipeline.engrams.models import Engram
from pipeline.memory.edit import pending
from pipeline.models import Fact, Item, Stage
from pipeline.waterfall.items import waterfalls
from tests.pipeline.conftest import START
from tests.pipeline.words import BUN, LINT, NEVERMIND, PNPM, REDIS, SEEDS, TESTS, TOTAL
from tests.stored import span_of
from tests.stories import BUTTON, EUREKA, Exchange, cursor, edit, shell, story, survey

ONE_OFF = story("Fix the parser, don't change the lexer", PNPM)


def test_a_fact_is_dated_and_links_to_its_message(shop):
    shop.chat(TOTAL, SEEDS)
    shop.run()
    fact = shop.fact("seed")
    assert fact.said_at.date() == START.date()
    assert [message.typed for message in load(s.message for s in fact.sources)] == [SEEDS]
    assert f"{fact.text} (2026-03-02, message {fact.sources[0].message_id})" in shop.memory


@pytest.mark.slow
@pytest.mark.parametrize("between", range(6))
@pytest.mark.parametrize("order", [[(0, PNPM), (1, BUN)], [(1, BUN), (0, PNPM)]])
def test_the_later_word_wins_in_any_order_of_import_and_at_any_stage(shop, order, between):
    for day, prompt in order:
        shop.chat(prompt, day=day)
        if between:
            shop.run(*list(Stage)[:between])
    shop.run()
    bun, pnpm = shop.fact("bun"), shop.fact("never npm")
    assert shop.facts == [bun.text] and "never npm" not in shop.memory
    assert (pnpm.state, pnpm.replaced_by, len(pnpm.sources)) == ("replaced", bun, 1)


@pytest.mark.slow
@pytest.mark.parametrize("at_once", [True, False])
def test_going_back_to_a_rule_makes_it_current_again(shop, at_once):
    for prompt in (PNPM, BUN, PNPM):
        shop.chat(prompt, f"Note {len(shop.chats)}")
        if not at_once:
            shop.run()
    shop.run()
    assert shop.facts == [shop.fact("never npm").text]
    assert len(shop.fact("never npm").sources) == 2


@pytest.mark.slow
@pytest.mark.parametrize("at_once", [True, False])
def test_a_rule_said_in_three_chats_is_one_fact_with_three_sources(shop, at_once):
    chats = []
    for prompt in (SEEDS, "never edit the seed data!", f"Add a footer. {SEEDS}."):
        chats.append(shop.chat(prompt))
        if not at_once:
            shop.run()
    shop.run()
    assert len(shop.facts) == 1
    assert [source.conversation for source in shop.fact("seed").sources] == chats


@pytest.mark.slow
@pytest.mark.parametrize("between", range(1, 6))
def test_forget_that_rule_removes_it_wherever_it_has_got_to(shop, between):
    chat = shop.chat(LINT, SEEDS)
    shop.run(*list(Stage)[:between])
    shop.go_on(chat, "Forget that rule")
    shop.run()
    assert shop.facts == [shop.fact("linter").text] and "seed" not in shop.memory


def test_that_rule_may_lie_far_back(shop):
    chat = shop.chat(SEEDS, *survey(15))
    shop.run()
    shop.go_on(chat, "Forget that rule")
    shop.run()
    assert shop.fact("seed").state == "forgotten" and not shop.memory


def test_a_rule_is_forgotten_by_name_from_another_chat_and_can_be_said_anew(shop):
    shop.chat(SEEDS, LINT)
    shop.run()
    shop.chat("Forget the rule about the seed data")
    shop.run()
    assert shop.facts == [shop.fact("linter").text]
    shop.chat(TOTAL, SEEDS)
    shop.run()
    assert len(shop.facts) == 2


def test_forgetting_a_rule_does_not_bring_back_the_one_it_replaced(shop):
    shop.chat(PNPM)
    shop.run()
    shop.chat(BUN, "Forget that rule")
    shop.run()
    assert shop.facts == []


def ran(shop, command, day):
    for opening in (f"Good morning, {command}", f"Good evening, {command}"):
        shop.chat(opening, Exchange("Check it", "Fine.", [shell(command, "9 passed")]), day=day)


def test_an_export_in_another_format_is_no_second_chat_and_no_later_word(shop, bring):
    shop.chat(*ONE_OFF)
    shop.chat(BUN)
    shop.run()
    bring(cursor(ONE_OFF), "again.md", project="shop")
    shop.run()
    assert shop.facts == [shop.fact("bun").text]
    assert [len(shop.fact(word).sources) for word in ("lexer", "never npm")] == [1, 1]


def test_a_fork_of_a_fork_is_the_same_chat_also_once_the_original_is_gone(shop, bring):
    def fork(*prompts):
        steps = story(*ONE_OFF, *prompts)
        return bring(cursor(steps), f"{prompts[-1]}.md", project="shop").conversation

    original, second = fork("Add a header"), fork("Add a footer", "Add a logo")
    third = fork("Add a footer", "Add a menu")
    assert (second.forked_from, third.forked_from) == (original, second)
    shop.run()
    assert len(shop.facts) == len(shop.fact("pnpm").sources) == 1
    shop.do(delete_conversation, original)
    fork("Add a footer", "Add a menu", "Don't change the lexer, just add a link")
    shop.run()
    assert len(shop.facts) == len(shop.fact("pnpm").sources) == 1


def test_chats_that_only_open_alike_are_each_a_source(shop, bring):
    for task in ("Add a header", "Add a footer", "Add a logo"):
        bring(cursor(story(SEEDS, task)), f"{task}.md", project="shop")
    shop.run()
    assert len(shop.fact("seed").sources) == 3


@pytest.mark.parametrize("mode", ["suggest", "auto", "off"])
def test_withdrawn_work_gives_no_fact(shop, mode):
    set_mode(shop.owner, project_named("shop"), mode)
    shop.chat(TOTAL, REDIS, NEVERMIND, project="shop")
    shop.run()
    assert not Fact.objects.exists()
    assert "dropped" in [line.kind for line in Item.objects.get(stage=1).report]


def test_a_rule_inside_withdrawn_work_counts_and_outlives_its_quarantine(shop):
    red, blue, gone = BUTTON
    chat = shop.chat(red, Exchange(f"{blue.prompt}. {SEEDS}.", blue.reply, blue.tools), gone)
    shop.run()
    assert shop.do(prune, chat, True)
    assert shop.facts == [shop.fact("seed").text]


def test_quarantine_withdraws_what_came_only_from_a_flipflop_and_restore_brings_it_back(shop):
    chat = shop.chat(SEEDS, REDIS)
    shop.run()
    before = shop.memory
    assert "Redis" in before
    shop.go_on(chat, NEVERMIND)
    cut = shop.do(quarantine, span_of(chat, "flipflop"))
    assert "Redis" not in shop.memory and shop.facts == [shop.fact("seed").text]
    assert shop.fact("Redis").engram not in Engram.objects.for_agents(shop.owner)
    shop.run()
    shop.do(restore, cut)
    assert shop.memory == before
    assert shop.fact("Redis").engram in Engram.objects.for_agents(shop.owner)


def test_a_fact_with_another_source_outlives_a_quarantine(shop):
    chat, other = shop.chat(TOTAL, REDIS), shop.chat(REDIS)
    shop.run()
    shop.do(prune, shop.go_on(chat, NEVERMIND), True)
    assert [source.conversation for source in shop.fact("Redis").sources] == [other]
    assert "Redis" in shop.memory


def test_a_quarantine_also_stops_a_change_that_is_on_its_way(shop):
    chat = shop.chat(TOTAL, REDIS)
    shop.run(Stage.HARVESTER, Stage.PROPOSER)
    assert len(pending(shop.waterfall)) == 1
    cut = shop.do(quarantine_range, chat, 0, chat.message_count - 1)
    assert pending(shop.waterfall) == []
    shop.run()
    assert shop.facts == []
    shop.do(restore, cut)
    assert "Redis" in shop.memory


def test_a_flipflop_that_is_dismissed_is_harvested_after_all(shop):
    chat = shop.chat(TOTAL, REDIS, Exchange("Nevermind, undo that", "Undone.", NEVERMIND.tools))
    shop.run()
    assert shop.facts == []
    shop.do(review.dismiss, span_of(chat, "flipflop"))
    shop.run()
    assert "Redis" in shop.memory


def test_neither_a_fix_nor_a_command_that_passed_makes_a_fact(shop):
    for opening in ("Good morning", "Good evening"):
        shop.do(prune, shop.chat(opening, *EUREKA, TESTS))
    shop.run()
    assert not Fact.objects.exists()


def test_stale_output_cuts_change_no_fact(shop):
    for opening in ("Good morning", "Good evening"):
        chat = shop.chat(opening, REDIS, TESTS, *survey(25))
    shop.run()
    before = shop.memory, list(Fact.objects.values())
    assert [cut.masks for cut in shop.do(prune, chat, True)] == [True]
    assert shop.run() == [(0, 0)] * 5
    assert (shop.memory, list(Fact.objects.values())) == before and len(before[1]) == 1


@pytest.mark.parametrize(
    "step",
    [
        Exchange(
            "The export crashes", "The root cause was the cache. Fixed!", [edit("a", "b", "c")]
        ),
        "Look at this:\n```\nERROR: you must never call flush() twice\n```",
        "Don't write any code yet",
        f"Add a footer\n{wrap('memory', '- ' + SEEDS)}",
    ],
)
def test_noise_gives_no_fact(shop, step):
    shop.chat(step)
    shop.run()
    assert shop.facts == []


def test_no_secret_enters_a_report_or_a_fact(shop):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    for opening in (f"Use {key} now", f"Try {key} again"):
        shop.chat(
            opening,
            f"Always deploy with the token {key}",
            Exchange("Run the tests", "Fine.", [shell(f"TOKEN={key} make test", "3 passed")]),
        )
    shop.run()
    stored = str([*Item.objects.values("title", "lines", "changes__data"), *Fact.objects.values()])
    assert "deploy" in stored and key[:12] not in stored and "token" not in shop.memory


def test_each_owner_has_a_memory_of_their_own(shop, outsider):
    shop.chat(SEEDS, project="shop")
    shop.chat(LINT, project="shop", user=outsider)
    shop.run()
    assert shop.facts == [shop.fact("seed").text]
    assert waterfalls(outsider.pk).get().conversations.count() == 1
