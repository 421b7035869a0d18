import html
import re

import pytest

from conversations.display.typed import render_typed
from conversations.text import with_relative_paths


def pieces(text):
    found = re.findall(r'<div class="plain">(.*?)</div>', render_typed(text), re.S)
    return [html.unescape(piece) for piece in found]


def test_a_pasted_log_is_shown_as_it_was_typed():
    log = "It fails:\n# shop/cart\n    __init__.py:3: <b>*x*</b>\n-----\n1. 2 * 3 * 4"
    assert pieces(log) == [log] and "<b>" not in render_typed(log)


@pytest.mark.parametrize("count", [1, 10, 13, 19])
def test_a_few_lines_are_not_folded(count):
    assert len(pieces("\n".join(["line"] * count))) == 1


def test_a_long_log_is_folded_between_its_opening_and_the_question_after_it():
    text = "\n".join(["See:", *(f"INFO step {n}" for n in range(200)), "Why?"])
    head, _, tail = shown = pieces(text)
    assert "\n".join(shown) == text and "<summary>189 more lines" in render_typed(text)
    assert head.startswith("See:") and tail.endswith("step 199\nWhy?")


@pytest.mark.parametrize("text", ["word " * 999 + "end", "字" * 5000])
def test_one_long_line_is_folded_too(text):
    assert len(pieces(text)) == 3 and "".join(pieces(text)) == text


@pytest.mark.parametrize(
    ("folder", "text", "shown"),
    [
        ("/srv/shop", "/srv/shop/a.py, /srv/shop/.env", "a.py, .env"),
        ("/srv/shop/", "cd /srv/shop && ls '/srv/shop/src' /srv/shop/", "cd . && ls 'src' ."),
        ("/srv/shop", "/srv/shop-old/a.py /mnt/srv/shop/a.py", None),
        ("C:\\My shop", "C:\\My shop\\src\\a.py C:/My shop/b.py", "src\\a.py b.py"),
        ("/", "/etc/hosts", None),
        ("", "/etc/hosts", None),
    ],
)
def test_paths_are_made_relative_only_inside_the_folder(folder, text, shown):
    assert with_relative_paths(folder, text) == (shown or text)
