"""Search in one very long message. `make bench ARGS=long` has the timings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conversations.graveyard.quarantine import quarantine_range
from conversations.index import fts
from conversations.index.query import parse
from conversations.models import Conversation
from conversations.search.for_agents import recall, recall_entries
from conversations.search.graveyard import quote_matches, search_entries
from conversations.search.matches import matches_in
from conversations.search.messages import search
from tests.stories import Exchange, claude_code, shell, story

LOG = "".join(f"{number} error: login failed\n" for number in range(10_000))
LOG += "." * 500 + " the zebrafish log is closed"


def marked(snippet):
    return {part for part, is_match in snippet.parts if is_match}


@pytest.fixture
def highlighted_sizes(monkeypatch):
    """The length of each text that is prepared for FTS5's `highlight()`."""
    sizes, parts_of = [], fts.parts_of
    monkeypatch.setattr(
        fts, "parts_of", lambda text, *rest: sizes.append(len(text)) or parts_of(text, *rest)
    )
    return sizes


def test_every_search_shows_the_match_and_highlights_little(owner, bring, highlighted_sizes):
    steps = story(Exchange("Run it", "It ran.", [shell("make", LOG)]), "Thanks")
    conversation = bring(claude_code(steps)).conversation
    wanted = {"zebrafish": "zebrafish", "error": "error", "error zebrafish": "zebrafish"}
    for query, word in (wanted | {"logs": "log", '"log is closed"': "log is closed"}).items():
        assert marked(search(owner, query)[0].snippet) == {word}
        assert marked(recall(Conversation.objects.all(), query, 1)[0].snippet) == {word}

    cut = quarantine_range(conversation, 0, 3)
    for query, word in wanted.items():
        assert marked(recall_entries(Conversation.objects.all(), query)[cut][0].snippet) == {word}
        (entry,) = quote_matches(search_entries(conversation.cuts.all(), query))
        assert marked(entry.quotes[0].snippet) == {word}
    assert max(highlighted_sizes) < 1000 and sum(highlighted_sizes) < len(LOG) / 4


WORDS = """
    try tried TRIES hoping hope usability usable log login catalog LogIn getUsersById user_by_id
    parseHTTPResponse http Größe GROSSE café cafe\u0301 CAFE Łódź lodz ﬁle file œuvre oeuvre
    İstanbul ıslak ΣΦΆΛΜΑ σύνδεσης ёлка елка мой мои 数据库 连接 한국어 ｆｕｌｌ full tiệc tiec
    10.0.0.7 0.0 a is tests s C++ src/cart.py cart
""".split()  # noqa: SIM905
words = st.sampled_from(WORDS)


@settings(max_examples=100)
@given(st.lists(st.tuples(words, st.sampled_from([" ", "-", "_", ",\n  "])), min_size=1), st.data())
def test_a_long_text_has_the_matches_that_a_short_one_has(pairs, data):
    start = data.draw(st.integers(0, len(pairs) - 1))
    quotation = '"{}"'.format(" ".join(word for word, _ in pairs[start : start + 3]))
    terms = parse(data.draw(words | st.just(quotation) | st.just(pairs[start][0]))).terms
    # Twice and far apart, as whatever is near the first match is highlighted in the usual way.
    text = (" zz " * 120).join([" " + "".join(map("".join, pairs))] * 2)
    short, long = matches_in([text, text + " " * 10_000], terms)
    assert long == short
