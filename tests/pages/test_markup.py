import re

import pytest

from conversations.display.markup import render_markdown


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
