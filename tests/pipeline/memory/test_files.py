import json
import subprocess
from datetime import date
from pathlib import Path

import pytest

from aim_site.hooks import chat_start
from aim_site.mcp_server.caller import Caller
from aim_site.mcp_server.memory import ReadMemory
from conversations.errors import Refusal
from conversations.models import Membership
from conversations.projects import link
from conversations.transcript import estimate_tokens
from pipeline.distil.render import Remembered, render
from pipeline.engrams import edit as editing
from pipeline.engrams import share
from pipeline.memory import edit
from pipeline.waterfall import config, schedules
from pipeline.waterfall.items import waterfalls
from tests.pipeline.words import LINT, PNPM, SEEDS


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "shop"
    subprocess.run(["git", "init", "-q", root], check=True)
    (root / ".gitignore").write_text("/continuity/\n/memory/MEMORY.md\n/engrams/\n")
    return root


@pytest.mark.parametrize("budget", [200, 777, 2000])
def test_memory_keeps_to_its_budget_with_whole_facts_and_the_weightiest(budget):
    facts = [
        Remembered(
            f"Règle {n}: {'très ' * (n % 9)}sûre", f"Part {n % 7}", date(2026, 3, 2), "pinned"
        )
        for n in range(300)
    ]
    text = render("shop", facts, budget)
    shown = [line for line in text.splitlines() if line.startswith("- ")]
    assert 0.9 * budget < estimate_tokens(text) <= budget
    assert str(facts[0]) in shown and set(shown) < set(map(str, facts))
    assert f"{300 - len(shown)} more" in text


def test_a_pinned_fact_is_the_last_to_give_way(shop):
    shop.chat(SEEDS, LINT)
    shop.run()
    config.save({"memory_budget": 200})
    for word in ("seed", "linter"):
        shop.do(edit.edit_fact, shop.fact(word), f"{word} " * (400 // len(f"{word} ")))
    assert "linter" in shop.memory and "seed" not in shop.memory
    shop.do(edit.pin, shop.fact("seed"))
    assert "seed" in shop.memory and "linter" not in shop.memory
    assert "linter" in ReadMemory.call(Caller(shop.owner), {"project": "shop"})


def test_memory_follows_the_link_and_reaches_the_start_hook(shop, repository):
    shop.chat(SEEDS)
    shop.run()
    own = shop.waterfall.memory_path
    assert "seed data" in chat_start.context("claude", "/srv/shop", {})
    assert chat_start.context("claude", "/srv/shop/elsewhere", {}) == ""
    shop.do(link.link, shop.owner, repository, "shop")
    assert "seed data" in (repository / "memory/MEMORY.md").read_text() and not own.exists()
    assert "seed data" in chat_start.context("claude", str(repository / "src"), {})
    shop.do(link.unlink, shop.owner, repository)
    assert own.exists() and not (repository / "memory").exists()


@pytest.mark.parametrize("name", ["memory/MEMORY.md", ".gitignore"])
def test_it_replaces_no_file_of_the_persons_and_goes_nowhere_that_git_sees(shop, repository, name):
    (repository / name).parent.mkdir(exist_ok=True)
    (repository / name).write_text("mine\n")
    before = set(repository.glob("memory/*"))
    shop.do(link.link, shop.owner, repository, "shop")
    shop.chat(SEEDS, project="shop")
    shop.run()
    assert (repository / name).read_text() == "mine\n" and set(
        repository.glob("memory/*")
    ) == before
    assert "seed data" in chat_start.context("claude", str(repository), {})


def test_the_start_hook_finds_memory_in_a_data_folder_that_was_moved(shop, home, monkeypatch):
    shop.chat(SEEDS)
    shop.run()
    monkeypatch.setenv("AIM_HOME", str(home.rename(home.with_name("moved"))))
    assert "seed data" in chat_start.context("claude", "/srv/shop", {})


def test_a_file_that_cannot_be_written_is_reported_and_made_good(shop):
    shop.chat(SEEDS)
    folder = shop.waterfall.memory_path.parent
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.write_text("in the way")
    shop.run()
    assert "MEMORY.md could not be written" in shop.waterfall.files_problem and shop.facts
    folder.unlink()
    schedules.plan()
    assert "seed data" in shop.memory and not shop.waterfall.files_problem


def test_a_knowledge_item_is_written_only_on_request(shop, outsider):
    knowledge = Path.home() / ".gemini/antigravity/knowledge"
    shop.chat(SEEDS)
    shop.chat(LINT, user=outsider)
    shop.run()
    assert not knowledge.exists()
    shop.do(edit.want_knowledge_items, shop.waterfall, True)
    metadata = json.loads((knowledge / "aim-shop/metadata.json").read_text())
    assert list(metadata) == ["summary", "created_at", "updated_at", "sources"]
    shop.chat(PNPM)
    shop.run()
    schedules.plan()
    assert (knowledge / "aim-shop/artifacts/content.md").read_text() == shop.memory
    shop.do(edit.want_knowledge_items, shop.waterfall, False)
    assert list(knowledge.iterdir()) == []
    with pytest.raises(Refusal, match="only its owner"):
        edit.want_knowledge_items(waterfalls(outsider.pk).get(), True)


def test_a_fact_reaches_a_teammate_only_while_it_is_shared(shop, outsider):
    shop.chat(SEEDS, LINT)
    shop.run()
    member = Membership.objects.create(project=shop.waterfall.project, user=outsider, role="viewer")
    theirs = waterfalls(outsider.pk).get().memory_path
    assert "Nothing is remembered" in ReadMemory.call(Caller(outsider), {})
    engram = shop.fact("seed").engram
    shop.do(share.share, shop.owner, engram, "project", share.preview(engram).digest)
    for told in (theirs.read_text(), ReadMemory.call(Caller(outsider), {})):
        assert (
            "seed data" in told and "linter" not in told and "message" not in told.split("\n\n")[1]
        )
    shop.do(share.retract, shop.owner, engram)
    assert not theirs.exists()
    shop.do(share.share, shop.owner, engram, "project", share.preview(engram).digest)
    shop.do(member.delete)
    assert not theirs.exists()


def test_a_fact_whose_engram_is_outdated_is_kept_from_agents(shop):
    shop.chat(SEEDS, LINT)
    shop.run()
    shop.do(editing.mark_outdated, shop.owner, shop.fact("seed").engram)
    assert "linter" in shop.memory and "seed" not in shop.memory
