"""What a person decided about a fact holds, whatever happens next."""

import os
import random
from datetime import timedelta
from importlib import import_module
from itertools import combinations

import pytest
from django.apps import apps
from django.urls import reverse

from conversations.errors import Refusal
from conversations.projects.projects import merge_projects, move_conversation, project_named
from pipeline.memory import edit
from pipeline.memory.facts import committing
from pipeline.memory.remember import relay, remember
from pipeline.models import Commit, CommitLine, Fact, Stage
from pipeline.waterfall.items import waterfalls
from pipeline.waterfall.run import run_now
from tests.pipeline.words import BUN, PNPM, SEEDS

FIXTURES = "db/fixtures belongs to the data team"


def run_all(shop):
    for waterfall in waterfalls():
        shop.do(list, run_now(waterfall, Stage))


def told(project):
    facts = Fact.objects.current().filter(waterfall__project__name=project)
    return sorted(facts.values_list("text", flat=True))


def last_commit(shop):
    return shop.waterfall.commits.first()


def test_rolling_back_an_edit_brings_back_the_rule_that_it_displaced(shop):
    shop.chat(PNPM, SEEDS)
    shop.run()
    before = shop.facts
    shop.do(edit.edit_fact, shop.fact("seed"), "Never use pnpm")
    assert shop.facts == ["Never use pnpm"]
    shop.do(edit.roll_back, last_commit(shop))
    assert shop.facts == before


def test_rolling_back_an_old_edit_keeps_a_later_one(shop):
    shop.chat(SEEDS)
    shop.run()
    fact, commits = shop.fact("seed"), []
    for text in ("Leave the seed data alone", FIXTURES):
        shop.do(edit.edit_fact, fact, text)
        commits.append(last_commit(shop))
    shop.do(edit.roll_back, commits[0])
    assert shop.facts == [FIXTURES]
    shop.do(edit.roll_back, commits[1])
    assert shop.facts == [fact.text]


@pytest.fixture(params=["move", "merge"])
def bring_over(request, shop):
    """Give shop and till the same fact, and return a function that takes till's to shop."""
    shop.chat(SEEDS)
    chat = shop.chat("Hello", SEEDS, project="till")
    run_all(shop)
    if request.param == "move":
        return lambda: shop.do(move_conversation, chat, project_named("shop"))
    return lambda: shop.do(merge_projects, shop.owner, [chat.project], "shop")


def test_edited_wording_goes_along(shop, bring_over):
    shop.do(edit.edit_fact, Fact.objects.get(waterfall__project__name="till"), FIXTURES)
    bring_over()
    shop.run()
    assert shop.facts == [FIXTURES] and len(shop.fact("fixtures").sources) == 2


def test_of_two_edited_wordings_neither_is_lost(shop, bring_over):
    texts = FIXTURES, "Hands off the seed data, it is generated"
    for fact, text in zip(Fact.objects.all(), texts, strict=True):
        shop.do(edit.edit_fact, fact, text)
    bring_over()
    assert {fact.text for fact in shop.waterfall.facts.all()} == set(texts)
    assert len(shop.facts) == 1


@pytest.mark.parametrize(("old", "new"), [("black", "ruff"), ("frobnicator", "tidyall")])
def test_what_an_edit_took_back_is_no_source_of_it(shop, clock, old, new):
    shop.chat(f"Always format with {old}")
    shop.run()
    clock.shift(timedelta(days=5))
    shop.do(edit.edit_fact, shop.fact(old), f"Always format with {new}")
    shop.chat("Hello", f"Always format with {old}", day=3)
    shop.run()
    assert shop.facts == [f"Always format with {new}"]
    shop.chat("Hello again", f"Always format with {old}", day=6)
    shop.run()
    assert len(shop.fact(new).sources) == 1 and shop.facts == [shop.fact(old).text]


def test_what_is_brought_back_counts_again_unless_a_pin_forbids_it(shop, page):
    def bring_back():
        return page.post(reverse("act_on_fact", args=[pnpm.pk, "reinstate"]), follow=True).text

    shop.chat(PNPM)
    shop.run()
    pnpm = shop.fact("pnpm")
    shop.do(edit.retire, pnpm)
    shop.chat(BUN)
    shop.run()
    bun = shop.fact("bun")
    shop.do(edit.pin, bun)
    assert "It counts again" not in bring_back() and shop.facts == [bun.text]
    shop.do(edit.unpin, bun)
    assert "It counts again. It replaces" in bring_back() and shop.facts == [pnpm.text]


@pytest.mark.parametrize("prompt", [BUN, "Forget the rule about pnpm"])
def test_a_pending_change_does_not_show_a_pinned_fact_as_going(shop, page, prompt):
    shop.chat(PNPM)
    shop.run()
    shop.chat("Hello", prompt)
    shop.run(Stage.HARVESTER, Stage.PROPOSER)
    assert "<del>" in page.get(reverse("memory")).text
    shop.do(edit.pin, shop.fact("pnpm"))
    text = page.get(reverse("memory")).text
    assert "<del>" not in text and "This stays, as it is pinned" in text


def test_decisions_stored_by_the_first_release_roll_back_alone(shop):
    shop.chat(SEEDS)
    shop.run()
    fact = shop.fact("seed")
    shop.do(edit.edit_fact, fact, "Leave the seed data alone")
    first = last_commit(shop)
    shop.do(edit.edit_fact, fact, FIXTURES)
    shop.do(edit.retire, fact)
    retiring = last_commit(shop)
    retiring.lines.update(before={"retired_at": None})
    CommitLine.objects.update(after={})
    import_module("pipeline.migrations.0004_decided_values").record_values(apps, None)
    shop.do(edit.roll_back, first)
    assert shop.facts == []
    shop.do(edit.roll_back, retiring)
    assert shop.facts == [FIXTURES]


# The rules of a subject exclude each other. Most have two wordings.
SUBJECTS = [
    [(f"Always use {tool}", f"From now on, always use {tool}") for tool in ("pnpm", "bun", "yarn")],
    [("Always squash commits", "Please always squash commits"), ("Never squash commits",)],
]
MEANING = {
    text: (subject, rule)
    for subject, rules in enumerate(SUBJECTS)
    for rule, wordings in enumerate(rules)
    for text in wordings
}
PROJECTS = ["shop", "till"]


def standing():
    """Return all that a person sees of the facts that count."""
    return set(Fact.objects.current().values_list("id", "text", "pinned", "unconfirmed"))


class Curator:
    """Does one random thing after another, and checks what each must achieve."""

    def __init__(self, shop, seed):
        self.shop, self.random, self.chats = shop, random.Random(seed), []

    def step(self):
        actions = [self.chat, self.add, self.relay, self.move, self.merge, self.reinstate]
        actions += [self.edit, self.pin, self.retire, self.roll_back] * 2
        action = self.random.choice(actions)
        before = standing()
        try:
            action()
        except Refusal as refusal:
            assert "pinned" in str(refusal) and standing() == before
        return action.__name__

    def any_fact(self, **filters):
        facts = Fact.objects.filter(**filters)
        return self.random.choice(facts or Fact.objects.all())

    def any_text(self):
        return self.random.choice(list(MEANING))

    def any_project(self):
        return project_named(self.random.choice(PROJECTS))

    def undoably(self, action, *arguments):
        """Do it, and check that rolling it back and forth gives what was there each time."""
        before, newest = standing(), Commit.objects.first()
        self.shop.do(action, *arguments)
        after = standing()
        if Commit.objects.first() != newest and self.random.random() < 0.4:
            for expected in (before, after):
                self.shop.do(edit.roll_back, Commit.objects.first())
                assert standing() == expected

    def chat(self):
        pinned = {each for each in standing() if each[2]}
        rules = [self.random.choice(rules)[0] for rules in SUBJECTS]
        opening = f"Hello, this is chat {len(self.chats)}"
        self.chats.append(self.shop.chat(opening, *rules, project=self.any_project().name))
        run_all(self.shop)
        assert pinned <= standing()

    def add(self):
        project, text = self.any_project(), self.any_text()
        self.undoably(remember, self.shop.owner, project, text)
        assert text in told(project.name)

    def relay(self):
        pinned = {each for each in standing() if each[2]}
        self.undoably(relay, self.shop.owner, self.any_project(), self.any_text())
        assert pinned <= standing()

    def edit(self):
        fact, text = self.any_fact(state="current"), self.any_text()
        self.undoably(edit.edit_fact, fact, text)
        assert fact.state != "current" or text in told(fact.waterfall.project.name)

    def pin(self):
        fact = self.any_fact()
        self.undoably(edit.unpin if fact.pinned else edit.pin, fact)
        assert fact.pinned or (fact.pk, fact.text, True, False) in standing()

    def retire(self):
        fact = self.any_fact(state="current")
        self.undoably(edit.retire, fact)
        assert not Fact.objects.current().filter(pk=fact.pk)

    def reinstate(self):
        fact = self.any_fact()
        self.undoably(edit.reinstate, fact)
        assert Fact.objects.current().filter(pk=fact.pk)

    def roll_back(self):
        commits = [each for each in Commit.objects.all() if each.can_roll_back]
        if not commits:
            return
        commit = self.random.choice(commits)
        later = Commit.objects.filter(pk__gt=commit.pk, rolled_back=False, lines__op="edit")
        edited = later.values("lines__fact")
        wordings = set(Fact.objects.filter(pk__in=edited).values_list("id", "text"))
        self.undoably(edit.roll_back, commit)
        if not commit.reverts:
            assert wordings <= set(Fact.objects.values_list("id", "text"))

    def move(self):
        chat = self.random.choice(self.chats)
        chat.refresh_from_db()
        target = self.any_project()
        self.carrying(
            Fact.objects.filter(citations__conversation=chat),
            target.name,
            lambda: self.shop.do(move_conversation, chat, target),
        )

    def merge(self):
        self.carrying(
            Fact.objects.all(),
            "shop",
            lambda: self.shop.do(merge_projects, self.shop.owner, [project_named("till")], "shop"),
        )

    def carrying(self, facts, project, action):
        """Check that these facts reach the project with their edits and pins."""
        carried = list(facts)
        action()
        run_all(self.shop)
        arrived = list(Fact.objects.filter(waterfall__project__name=project))
        for fact in carried:
            alike = [each for each in arrived if meaning(each) == meaning(fact)]
            assert alike and any(each.pinned or not fact.pinned for each in alike)
            assert not fact.wordings or any(fact.text in (e.text, *e.wordings) for e in alike)


def meaning(fact):
    return MEANING[fact.text.rstrip(".")]


def check_memory(shop):
    before = standing()
    for waterfall in waterfalls():
        current = list(waterfall.facts.current())
        for one, other in combinations(current, 2):
            assert meaning(one)[0] != meaning(other)[0]
        path = waterfall.memory_path
        lines = path.read_text().splitlines() if path.exists() else []
        written = [line[2:].partition(" (")[0] for line in lines if line.startswith("- ")]
        assert sorted(written) == sorted(fact.text for fact in current)
        for fact in waterfall.facts.all():
            if fact.state == "replaced":
                assert meaning(fact.replaced_by)[0] == meaning(fact)[0]
                assert fact.replaced_by.pinned or not fact.pinned
            shown = fact.engram.text if fact.engram and not fact.engram.withdrawn else None
            assert shown == (fact.text if fact in current and not fact.unconfirmed else None)
        # Comparing every fact afresh changes nothing.
        waterfall.facts.update(compared=False)
        with committing(waterfall, Commit.Author.SOURCE):
            pass
    assert standing() == before


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("AIM_TEST_SEEDS", "2"))))
def test_decisions_hold_through_any_sequence_of_actions(shop, seed):
    curator = Curator(shop, seed)
    curator.chat()
    curator.chat()
    for _ in range(20):
        print(curator.step())
        check_memory(shop)
