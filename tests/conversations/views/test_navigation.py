import re

import pytest

from conversations.index.snippets import snippet
from conversations.templatetags.aim import excerpt
from pipeline.models import Stage
from pipeline.waterfall.schedules import fire
from tests.stories import BUTTON, claude_code


def test_the_top_bar_shows_where_a_page_lies(page, bring):
    conversation = bring(claude_code(BUTTON)).conversation
    for address, label in {
        "/": "Conversations",
        "/overview/stale/": "Overview",
        conversation.get_absolute_url(): "Conversations",
        "/projects/": "Conversations",
        "/shared/graveyard/": "Graveyard",
        "/engrams/new/": "Engrams",
        "/sync/": "Engrams",
        "/tokens/": None,
    }.items():
        bar = page.get(address).text.partition("</nav>")[0]
        assert re.findall(r'aria-current="\w+">(\w+)', bar) == [label] * bool(label)


def test_the_demo_has_facts_and_an_engram_at_once(page, bring):
    page.post("/demo/")
    assert page.get("/waterfall/").text.count("A run is queued") == len(Stage)
    fire(Stage.ARCHIVIST)
    memory = page.get("/memory/").text
    assert "Never change the base image" in memory and "Always store amounts" in memory
    assert "<h3>Solution</h3>" in page.get("/engrams/").text
    bring(claude_code(BUTTON), project="shop")
    assert page.get("/memory/").context["waterfall"].project.name == "shop"


@pytest.mark.parametrize(
    ("text", "matches", "html"),
    [
        ("**Fix:** run `a <b>`", [], "<b>Fix:</b> run <code>a &lt;b&gt;</code>"),
        ("run `make test`", [(10, 14)], "run <code>make <mark>test</mark></code>"),
        ("run `make test`", [(0, 9)], "<mark>run `make</mark> test`"),
        ("f(**a, **b) is 2**3**4", [], "f(**a, **b) is 2**3**4"),
        ("So: ```python x = 1 ``` ran", [], "So: <code>x = 1</code> ran"),
        ("``` make test ```", [(9, 13)], "<code>make <mark>test</mark></code>"),
        ("`f(**kwargs)`", [], "<code>f(**kwargs)</code>"),
    ],
)
def test_an_excerpt_sets_code_and_bold_and_escapes_the_rest(text, matches, html):
    assert excerpt(snippet(text, matches)) == html
