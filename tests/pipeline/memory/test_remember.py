"""Facts that are added by hand or by an agent, candidates, and the page's questions."""

import pytest
from django.urls import reverse

from aim_site.hooks import chat_start
from aim_site.mcp_server.caller import Caller
from aim_site.mcp_server.protocol import call_tool
from conversations.errors import Refusal
from conversations.projects.projects import merge_projects, move_conversation, project_named
from pipeline.engrams.edit import mark_outdated
from pipeline.engrams.models import Engram
from pipeline.memory import edit
from pipeline.memory.facts import committing
from pipeline.memory.remember import remember
from pipeline.memory.undecided import undecided
from pipeline.models import Citation, Commit, CommitLine, Comparison, Fact
from tests.pipeline.words import LINT, PNPM, SEEDS
from tests.stories import Exchange, shell

BUN = "Always use bun"
UNCONFIRMED = "not confirmed by the person"


@pytest.fixture
def tool(shop):
    def tool(name, **arguments):
        return shop.do(call_tool, Caller(shop.owner), name, {"project": "shop", **arguments})

    return tool


@pytest.fixture
def pnpm(shop):
    shop.chat(PNPM)
    shop.run()
    return shop.fact("pnpm")


@pytest.fixture
def candidate(shop):
    """A fact that was said once, and would need a second chat."""
    shop.chat(SEEDS)
    shop.run()
    citation = Citation.objects.get(fact=shop.fact("seed"))
    citation.data |= {"needs": 2, "quote": "hands off <my> seeds"}
    citation.save()
    with shop.committing(), committing(shop.waterfall, Commit.Author.SOURCE):
        pass
    return shop.fact("seed")


def press(page, fact, action, **data):
    return page.post(reverse("act_on_fact", args=[fact.pk, action]), data, follow=True).text


def test_a_typed_fact_counts_at_once_and_is_added_once(shop, page, pnpm):
    for _ in range(2):
        shop.do(page.post, reverse("add_fact", args=[shop.waterfall.pk]), {"text": BUN})
    assert shop.facts == [BUN] and BUN in shop.memory and shop.waterfall.commits.count() == 2
    assert "<mark>bun</mark>" in page.get(reverse("search"), {"q": "bun"}).text
    shop.do(edit.roll_back, shop.waterfall.commits.first())
    assert shop.facts == [pnpm.text]


def test_a_typed_fact_needs_no_conversation(shop):
    chat = shop.chat(SEEDS)
    shop.do(remember, shop.owner, chat.project, BUN)
    shop.do(move_conversation, chat, project_named("till"))
    assert shop.facts == [BUN]
    till = shop.do(merge_projects, shop.owner, [project_named("shop")], "till")
    assert Fact.objects.current().get(waterfall__project=till).text == BUN


def test_a_typed_fact_outlasts_a_merge_with_a_project_that_dropped_it(shop, candidate):
    shop.do(edit.drop, candidate)
    shop.do(remember, shop.owner, project_named("till"), SEEDS)
    shop.do(merge_projects, shop.owner, [project_named("till")], "shop")
    assert shop.facts == [candidate.text]


@pytest.mark.parametrize("lead_in", ["From now on", "By the way"])
def test_a_lead_in_is_no_half_that_still_holds(shop, lead_in):
    for text in (f"{lead_in}, always use pnpm", BUN):
        shop.do(remember, shop.owner, project_named("shop"), text)
    assert shop.facts == [BUN]


def test_typing_a_fact_lifts_its_outdated_mark(shop, pnpm):
    shop.do(mark_outdated, shop.owner, pnpm.engram)
    shop.do(remember, shop.owner, pnpm.waterfall.project, pnpm.text)
    assert pnpm.text in shop.memory


def test_a_secret_that_is_named_later_leaves_typed_facts_and_quotes(shop, candidate):
    (source,) = candidate.sources
    Citation.objects.update(data=source.data | {"quote": "Seeds need Walrus42Tango"})
    shop.do(remember, shop.owner, source.conversation.project, "Give staging Walrus42Tango first")
    naming = Exchange(
        "Show the settings", "Here.", [shell("cat .env", "DB_PASSWORD=Walrus42Tango")]
    )
    shop.go_on(source.conversation, naming)
    stored = [list(model.objects.values()) for model in (Fact, Citation, CommitLine)]
    assert "Walrus" not in f"{stored} {shop.memory}" and "Give staging [secret]" in shop.memory


def test_a_refused_form_keeps_what_was_typed(shop, page, pnpm):
    text = "Log in with DB_PASSWORD=hunter2hunter2"
    for address in (
        reverse("add_fact", args=[shop.waterfall.pk]),
        reverse("act_on_fact", args=[pnpm.pk, "edit"]),
        reverse("act_on_change", args=[999, "edit"]),
    ):
        assert f">{text}</textarea>" in page.post(address, {"text": text}).text
        assert page.post(address, {"text": text}, HTTP_HX_REQUEST="true")["HX-Reswap"] == "none"
    assert shop.facts == [pnpm.text]


def test_the_command_finds_the_project_by_its_folder(command, shop, tmp_path, monkeypatch):
    (folder := tmp_path / "garden").mkdir()
    monkeypatch.chdir(folder)
    (first,) = command("remember", "Always", "use", "pnpm")
    (second,) = shop.do(command, "remember", BUN)
    assert BUN in chat_start._memory_file(folder).read_text()
    assert (second["project"], second["replaced"]) == ("garden", [first["id"]])
    assert [row["text"] for row in command("memory")] == [BUN]
    assert "1 to 600" in command("remember", " ", "--project", "other", status=1)


def test_an_agents_fact_is_marked_until_it_is_confirmed(shop, page, command, tool, pnpm):
    assert pnpm.text in tool("remember", text=BUN)
    assert UNCONFIRMED in shop.memory and UNCONFIRMED in tool("read_memory")
    assert "not confirmed" in page.get(reverse("memory")).text
    assert not Engram.objects.for_agents(shop.owner).exists()
    (row,) = command("memory")
    assert row["unconfirmed"]
    shop.do(command, "memory", "keep", str(row["id"]))
    assert BUN in shop.memory and UNCONFIRMED not in shop.memory and shop.fact("bun").engram


def test_the_persons_own_words_confirm_an_agents_fact(shop, tool):
    shop.chat(SEEDS)
    tool("remember", text=SEEDS)
    shop.run()
    assert "seed" in shop.memory and UNCONFIRMED not in shop.memory


def test_an_agent_cannot_undo_a_drop_or_a_pin(shop, tool, pnpm):
    tool("remember", text=BUN)
    shop.do(edit.drop, shop.fact("bun"))
    with pytest.raises(Refusal, match="turned that down"):
        tool("remember", text=BUN)
    assert shop.facts == [pnpm.text]
    shop.do(edit.pin, pnpm)
    with pytest.raises(Refusal, match="pinned"):
        tool("remember", text="Always use yarn")
    with pytest.raises(Refusal, match="one project"):
        tool("remember", text=LINT, project="*")
    assert shop.facts == [pnpm.text] and Fact.objects.count() == 2


def test_a_candidate_reaches_no_agent_until_it_is_kept(shop, page, command, tool, candidate):
    assert "hands off &lt;my&gt; seeds" in page.get(reverse("memory")).text
    assert not command("memory") and not shop.memory and "seed" not in tool("read_memory")
    (row,) = command("memory", "candidates")
    assert row["sources"][0]["quote"] == "hands off <my> seeds"
    shop.do(press, page, candidate, "keep")
    assert "seed" in shop.memory and not command("memory", "candidates")


def test_a_dropped_candidate_stays_out_until_the_drop_is_undone(shop, page, candidate):
    def post(name, *arguments):
        return page.post(
            reverse(name, args=arguments), {"row": candidate.pk}, HTTP_HX_REQUEST="true"
        )

    row = post("act_on_fact", candidate.pk, "drop")
    drop = row.context["outcome"].commit
    assert reverse("roll_back", args=[drop.pk]) in row.text
    assert ">Keep<" in post("roll_back", drop.pk).text
    press(page, candidate, "drop")
    shop.chat("Hello", SEEDS)
    shop.run()
    assert not shop.facts and not undecided(shop.waterfall)


@pytest.mark.parametrize(("action", "facts"), [("both-hold", 2), ("replaced", 1)])
def test_the_page_asks_about_a_doubtful_pair_once(shop, page, action, facts):
    shop.chat(SEEDS, LINT)
    shop.run()
    earlier, later = shop.fact("seed"), shop.fact("linter")

    def doubt():
        with committing(shop.waterfall, Commit.Author.ARCHIVIST) as draft:
            draft.link(earlier, later, Comparison.Link.UNSURE, Comparison.By.JUDGE)

    doubt()
    assert shop.facts == [later.text] and "Both hold" in page.get(reverse("memory")).text
    press(page, earlier, action, rival=later.pk)
    answer = shop.waterfall.commits.first()
    doubt()
    assert len(shop.facts) == facts and not undecided(shop.waterfall)
    shop.do(edit.roll_back, answer)
    assert [each.rival for each in undecided(shop.waterfall)] == [later]
