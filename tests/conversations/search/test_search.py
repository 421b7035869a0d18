from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conversations.graveyard.quarantine import prune
from conversations.search.messages import search
from conversations.search.refill import rebuild_index
from tests.stories import EVERYTHING, Exchange, antigravity, claude_code, cursor, shell, story

TEXTS = [
    "Rename fetch_user_by_id in src/shop/cart.py",
    "The foo-bar flag is ignored",
    "The bar is next to the foo",
    "Le café est fermé",
    "请修复数据库连接超时的问题",
    "数学题的证据在仓库里",
    "Call getBasketTotal() first",
    'It says "NOT FOUND" again',
    "Исправь ошибку в корзине",
    "Die Straße nach Łódź: Größe",
    "Ещё одна ёлка",
    "Σφάλμα σύνδεσης",
    "这个端口被占用了",
    "Use getUserById and parseHTTPResponse",
]


@pytest.fixture
def found(owner):
    return lambda query, **filters: [str(hit.snippet) for hit in search(owner, query, **filters)]


@pytest.fixture
def texts(bring):
    bring(claude_code(story(*TEXTS)))


@pytest.mark.parametrize(
    ("query", "index"),
    [
        ("fetch_user_by_id", 0),
        ("src/shop/cart.py", 0),
        ("cart.py", 0),
        ("foo-bar", 1),
        ('"next to the foo"', 2),
        ("CAFE", 3),
        ("ferme\u0301", 3),
        ("数据库", 4),
        ("超时", 4),
        ("getBasketTotal", 6),
        ("getbasket", 6),
        ("NOT", 7),
        ("ОШИБКУ", 8),
        ("ignoring flags", 1),
        ("src/shop/cart.py:42", 0),
        ("cart.py#L4-L9", 0),
        ("/home/ann/work/src/shop/cart.py:42:7", 0),
        ("C:\\work\\shop\\cart.py", 0),
        ("STRASSE", 9),
        ("lodz", 9),
        ("größe", 9),
        ("елка", 10),
        ("ΣΥΝΔΕΣΗΣ", 11),
        ("σφαλμα", 11),
        ("端口占用", 12),
        ("端口号", 12),
        ("getuserbyid", 13),
        ("HTTPResponse", 13),
        ("parse_http", 13),
    ],
)
def test_a_query_finds_what_it_should_and_no_more(texts, found, query, index):
    assert found(query) == [TEXTS[index]]


def test_a_chinese_question_finds_its_words(texts, found):
    assert found("为什么数据库连接会超时？")[0] == TEXTS[4]


@pytest.mark.parametrize(
    ("query", "marked"),
    [
        ("cafe", ["café"]),
        ("数据库 问题", ["数据库", "问题"]),
        ("ignoring", ["ignored"]),
        ("strasse lodz grosse", ["Straße", "Łódź", "Größe"]),
        ("BasketTotal", ["BasketTotal"]),
        ("getBasketTotal", ["getBasketTotal"]),
    ],
)
def test_matches_are_marked(texts, owner, query, marked):
    (hit,) = search(owner, query)
    assert [text for text, is_match in hit.snippet.parts if is_match] == marked


@given(st.text(max_size=40) | st.text("\"'*^:(){}-+ANDORNOTnear\\%\0\x1f中²_ ß/.#aB", max_size=20))
def test_no_query_is_a_syntax_error(texts, found, query):
    assert set(found(query)) <= {*TEXTS, *(f"Done ({n})." for n in range(len(TEXTS)))}


def test_commands_and_output_are_found_and_prose_outranks_them(bring, owner):
    essay = "Some other words. " * 400 + "It was a deadlock."
    bring(claude_code([Exchange("Why?", essay, [shell("grep deadlock", "deadlock " * 30)])]))
    hits = search(owner, "deadlock")
    assert (hits[0].speaker, {hit.speaker for hit in hits[1:]}) == ("Agent", {"Bash", "Result"})
    assert str(hits[0].snippet).endswith("It was a deadlock.")


def test_a_question_also_finds_the_answer_that_repeats_none_of_its_words(bring, found):
    steps = story("Write docs", ("Which port does staging use?", "8443."), "What is it that we do?")
    bring(cursor(steps))
    assert "8443." in found("what is the port that staging uses?")[:3]
    assert found("staging port") == [steps[1].prompt]


def test_words_in_the_next_turn_lift_a_message(bring, found):
    steps = story(
        ("The upload hangs", "A proxy timeout."), "Tea", "Cake", ("The upload hangs too", "Hm.")
    )
    bring(cursor(steps + story("Jam", "Raise the proxy limit", "Scones")))
    assert set(found("upload hangs proxy")[:2]) == {"The upload hangs", "A proxy timeout."}


def test_the_graveyard_is_searched_and_links_to_its_entry(bring, owner):
    button, _ = prune(bring(antigravity(EVERYTHING)).conversation)
    (hit,) = search(owner, "#2e6bff")
    assert (hit.cut, hit.message.line) == (button, 29)
    assert hit.url.startswith(button.get_absolute_url())


def test_filters(bring, owner, outsider):
    dated = bring(claude_code(story("Fix the mailer")), "a").conversation
    undated = bring(cursor(story("Fix the mailer")), "b").conversation
    bring(antigravity(story("Fix the mailer")), "c", user=outsider)

    def conversations(**filters):
        return {hit.message.conversation for hit in search(owner, "mailer", **filters)}

    assert conversations() == {dated, undated}
    assert (
        conversations(project=dated.project)
        == conversations(until=date(2026, 3, 1), formats=["claude_code"])
        == {dated}
    )
    assert conversations(formats=["cursor"]) == {undated}
    assert conversations(since=date(2026, 3, 1), until=date(2026, 3, 1)) == {dated, undated}
    assert conversations(since=date(2026, 3, 2)) == set()


def test_a_message_is_found_once_after_growth_and_after_a_rebuild(bring, found):
    bring(cursor(story("Fix the mailer")))
    bring(cursor(story("Fix the mailer", "Test the mailer")), "longer")
    assert len(found("mailer")) == 2
    rebuild_index()
    assert len(found("mailer")) == 2


@pytest.mark.parametrize(
    ("query", "literal", "loose"),
    [
        ("C++", "Port the parser from Rust to C++, please", "Plan C"),
        ("c#", "The service is written in C#.", "C or C++"),
        ('"C#" service', "The service is written in C#.", "C service"),
        ("__init__", "Look at what Cart.__init__ does to the total", "git init"),
        ("__init__.py", "Look at what shop/__init__.py does", "init.py"),
        ("--force", "Push it again, with --force this time", "Force it"),
        ("cart.py:42", "It fails in the call at cart.py:42", "See cart.py"),
        ("UserById", "Rename the class that is called UserById", "getUserById"),
        ("端口占用", "请检查一下是不是有端口占用的问题", "端口被占用"),
    ],
)
def test_what_has_the_query_as_typed_comes_first(bring, found, query, literal, loose):
    bring(cursor(story(literal, *[loose] * 310)))
    assert found(query)[:2] == [literal, loose]


def test_a_chinese_word_is_not_found_across_punctuation(bring, owner):
    bring(cursor(story("数据，库存", "好的，请看看，这个数据库为什么很慢")))
    (hit,) = search(owner, "数据库")
    assert [text for text, is_match in hit.snippet.parts if is_match] == ["数据库"]
