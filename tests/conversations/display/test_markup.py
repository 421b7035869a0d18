import re
from itertools import count

import pytest

from conversations.display import markup
from conversations.display.markup import render_markdown
from conversations.display.rows import rows_of
from conversations.transcript import Block, BlockKind, Message, Passage, Role


def tags(text):
    return " ".join(re.findall(r"<(/?(?!span|br|div|p\b)\w+)", render_markdown(text)))


@pytest.mark.parametrize(
    "html",
    [
        "<script>alert(1)</script>",
        "<EUREKA>",
        '<img src=x onerror="a()">',
        "<div>\n\nb\n\n</div>",
        "<!-- c -->",
    ],
)
def test_html_shows_as_text(html):
    rendered = render_markdown(html)
    assert rendered.count("&lt;") == html.count("<")
    assert tags(html) == ""


@pytest.mark.parametrize(
    "link", ["javascript:alert(1)", "/logout/", "//other.example/x", "file:///etc"]
)
def test_only_web_links_are_live(link):
    assert "href" not in render_markdown(f"[a]({link})")
    assert 'href="https://example.org"' in render_markdown("[a](https://example.org)")


def test_an_image_is_not_fetched():
    assert "<img" not in render_markdown("![a](https://example.org/a.png)")


def test_a_fence_cannot_set_ids_or_classes():
    assert not re.search(
        r'id=|class="[^"]*toast', render_markdown("```{.python .toast #main}\nx\n```")
    )


@pytest.mark.parametrize("info", ["python", "12:14:shop/cart.py", "python:shop/cart.py"])
def test_code_is_highlighted(info):
    assert '<span class="k">return</span>' in render_markdown(f"```{info}\nreturn 1\n```")


@pytest.mark.parametrize(
    ("text", "structure"),
    [
        ("Steps:\n- a\n- b", "ul li /li li /li /ul"),
        ("1. a\n   - b\n2. c", "ol li ul li /li /ul /li li /li /ol"),
        ("- a\n  - b\n- c", "ul li ul li /li /ul /li li /li /ul"),
        ("1. a\n   ```sh\n   ls\n   ```\n2. b", "ol li pre code /code /pre /li li /li /ol"),
        (
            "See:\n| a |\n|---|\n| b |",
            "table thead tr th /th /tr /thead tbody tr td /td /tr /tbody /table",
        ),
        ("```\nnever closed", "pre code /code /pre"),
        ("````\n```\n- x\n```\n````", "pre code /code /pre"),
        ("# Title\n#12 is fixed", "h3 /h3"),
    ],
)
def test_markdown_as_models_write_it(text, structure):
    assert tags(text) == structure


@pytest.mark.parametrize("text", ["[a](" * 4000, "*a " * 5000, "x" * 40_000, ">" * 5000 + " deep"])
def test_costly_text_is_shown_plain(text):
    assert render_markdown(text).startswith('<div class="plain">')


COSTLY = {
    "a wide table of short rows": "|a" * 150 + "|\n" + "|-" * 150 + "|\n" + "|\n" * 500,
    "many fences": "```\na\n```\n" * 100,
    "many lines": "- a\n" * 2000,
    "deep quotes": ">" * 40 + " a\n" + "a\n" * 500,
    "deep lists": "- " * 200 + "a",
    "open brackets before long text": "[a](" * 70 + "x " * 10_000,
}


@pytest.mark.parametrize("name", COSTLY)
def test_costly_structure_is_shown_plain(name):
    assert render_markdown(COSTLY[name]).startswith('<div class="plain">')


@pytest.mark.parametrize(
    "code", ["/*a\n" * 3000, "return" + " " * 2000 + "1"], ids=["long", "wide"]
)
def test_code_that_could_stall_a_lexer_is_code_without_colours(code):
    html = render_markdown(f"**See**\n```c\n{code}\n```")
    assert "<strong>" in html and code.strip() in html and "<span class" not in html


def test_a_page_that_has_spent_its_time_shows_the_rest_plain(monkeypatch):
    monkeypatch.setattr(markup, "thread_time", count(step=0.6 * markup.ALLOWANCE).__next__)
    reply = Passage(Message(Role.ASSISTANT, [Block(BlockKind.TEXT, "**Done**")]))
    shown = [row.parts[0].html for row in rows_of([reply] * 3, "")]
    assert ["<strong>" in html for html in shown] == [True, True, False]
