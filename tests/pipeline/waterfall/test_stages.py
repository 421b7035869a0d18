import pytest

from conversations.graveyard.quarantine import prune
from pipeline.distil.deltas import Op
from pipeline.engrams.models import Engram
from pipeline.harvest.notes import NoteKind
from pipeline.models import Citation, Item, Stage
from pipeline.waterfall import config, reports, run, stages
from pipeline.waterfall.run import run_now
from tests.pipeline.words import BUN, LINT, PNPM, SEEDS, TESTS, TOTAL
from tests.stored import exported
from tests.stories import BUTTON, EUREKA

H, P, R, C, A = Stage


def made(stage):
    return list(Item.objects.waiting().filter(stage=stage))


def operations(stage):
    return [delta.op for item in made(stage) for delta in item.batch.deltas]


def test_a_report_has_every_kind_of_line(shop):
    shop.chat(SEEDS, TOTAL, "Let's go with Postgres for the orders", *BUTTON, *EUREKA, TESTS)
    assert shop.run(H) == [(1, 1)]
    assert {line.kind for line in made(H)[0].report} == set(NoteKind) - {NoteKind.FORGET}


def test_only_the_new_part_is_harvested(shop):
    chat = shop.chat(SEEDS, TOTAL)
    shop.run(H)
    assert shop.run(H) == [(0, 0)]
    old = set(chat.messages.values_list("id", flat=True))
    shop.go_on(chat, LINT)
    assert shop.run(H) == [(1, 1)]
    lines = made(H)[1].report
    assert any("linter" in line.text for line in lines)
    assert old.isdisjoint(line.saying.message for line in lines)


def test_a_long_chat_is_read_in_windows_with_the_same_result(shop, monkeypatch):
    steps = [SEEDS, TOTAL, *BUTTON, PNPM, *EUREKA, TESTS, LINT]
    shop.chat(*steps)
    shop.run(H)
    whole = [(line.kind, line.text) for line in made(H)[0].report if line.is_lasting]
    monkeypatch.setattr(reports, "_WINDOW", 2)
    shop.chat("Good morning", *steps)
    shop.run(H)
    pieces = [(line.kind, line.text) for line in made(H)[1].report if line.is_lasting]
    assert len(whole) == 3 and sorted(pieces) == sorted(whole)


def test_a_stage_with_no_input_makes_nothing(shop):
    shop.chat(SEEDS)
    assert shop.run(P, R, C, A) == [(0, 0)] * 4
    assert not Item.objects.exists() and not shop.waterfall.commits.exists() and not shop.memory


def test_each_stage_does_its_own_work(shop):
    shop.chat(PNPM)
    shop.run()
    for prompt in (SEEDS, SEEDS + ", please", BUN):
        shop.chat(prompt, TOTAL)
    assert shop.run(H, P) == [(3, 3), (3, 1)]
    assert operations(P) == [Op.ADD, Op.ADD, Op.CONTRADICT]
    assert shop.run(R) == [(1, 1)]
    assert [len(delta.sayings) for delta in made(R)[0].batch.deltas] == [2, 1]
    shop.run(C)
    assert len(made(C)) > 1 and sum(len(item.achievements) for item in made(C)) == 3
    for item in made(C):
        batch = item.batch
        [subject] = {each.subject for each in (*batch.deltas, *batch.achievements)}
        assert subject == "General" or item.title.startswith(f"{subject}: ")
    assert "bun" not in shop.memory
    assert shop.run(A)[0][1] == 2
    assert "bun" in shop.memory
    assert {each.text for each in Engram.objects.for_agents(shop.owner)} == set(shop.facts)


def test_changes_that_cancel_are_dropped(shop):
    shop.chat(SEEDS, "Forget that rule")
    shop.run(H, P)
    assert operations(P) == [Op.ADD, Op.REMOVE]
    assert shop.run(R) == [(1, 0)]


def test_what_a_later_day_took_back_does_not_last(shop):
    chat = shop.chat(SEEDS, LINT)
    shop.run(H, P, R)
    shop.go_on(chat, "Forget that rule")
    shop.run(H, P, R)
    assert operations(R) == [Op.ADD, Op.ADD, Op.REMOVE]
    shop.run(C)
    assert ["seed" in delta.text for item in made(C) for delta in item.batch.deltas] == [True]


@pytest.mark.parametrize(("mode", "kept"), [("archive", {H, P, R, C}), ("delete", set())])
def test_consumed_items_are_kept_or_purged_and_nothing_else_is(shop, mode, kept):
    config.save({"cleanup_mode": mode})
    chat = shop.chat(SEEDS, *BUTTON)
    (cut,) = prune(chat)
    before = exported(chat, "original"), exported(chat)
    shop.run()
    assert set(Item.objects.values_list("stage", flat=True)) == kept
    assert not Item.objects.waiting().exists()
    assert (exported(chat, "original"), exported(chat)) == before
    assert list(chat.cuts.all()) == [cut]
    assert len(shop.fact("seed").sources) == 1


@pytest.mark.slow
@pytest.mark.parametrize("stage", Stage)
def test_a_stage_that_breaks_after_its_output_loses_and_repeats_nothing(shop, monkeypatch, stage):
    def break_down(*_, **__):
        raise OSError("the plug was pulled")

    shop.chat(SEEDS)
    if earlier := [each for each in Stage if each < stage]:
        shop.run(*earlier)
    before = list(Item.objects.values())
    with monkeypatch.context() as patch:
        patch.setattr(stages, "consume", break_down)
        patch.setattr(stages, "consume", break_down)
        if stage is H:
            patch.setattr(Item, "save", break_down)
        ((_, tally),) = run_now(shop.waterfall, [stage])
    assert "the plug was pulled" in run.error_of(tally)
    assert list(Item.objects.values()) == before and not shop.facts
    shop.run()
    assert len(shop.facts) == Citation.objects.count() == 1 and Item.objects.count() == 4


def test_a_run_that_ends_before_it_is_recorded_has_counted_its_work(shop):
    shop.chat(SEEDS)
    for work in run.STAGES.values():
        work(shop.waterfall, config.current())
    assert shop.run() == [(0, 0)] * 5
    assert list(shop.waterfall.clocks.values_list("consumed", "produced")) == [(1, 1)] * 5


def test_a_harvest_that_another_run_overtook_is_thrown_away(shop, monkeypatch):
    class Overtaken(reports.ConversationReader):
        def lines(self):
            monkeypatch.setattr(stages, "ConversationReader", reports.ConversationReader)
            assert shop.run(H) == [(1, 1)]
            return super().lines()

    shop.chat(SEEDS)
    monkeypatch.setattr(stages, "ConversationReader", Overtaken)
    assert shop.run(H) == [(0, 0)]
    assert len(made(H)) == 1


def test_one_unreadable_conversation_holds_up_no_other(shop, monkeypatch):
    class Unreadable(reports.ConversationReader):
        def lines(self):
            if self.conversation == bad:
                raise ValueError("torn")
            return super().lines()

    bad, _ = shop.chat(SEEDS), shop.chat(LINT)
    with monkeypatch.context() as patch:
        patch.setattr(stages, "ConversationReader", Unreadable)
        list(run_now(shop.waterfall, Stage))
    assert shop.waterfall.clocks.first().error == f"Conversation {bad.pk}: ValueError: torn."
    assert len(shop.facts) == 1
    shop.run()
    assert len(shop.facts) == 2 and not shop.waterfall.clocks.first().error
