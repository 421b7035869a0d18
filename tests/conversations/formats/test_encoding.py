import json

import pytest

from conversations.storage.messages import load_all
from tests.reading import read, read_one

PROMPT = "Größe → 日本語, café"


def log(*texts):
    rows = ({"role": "user", "content": text} for text in texts)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def prompts(data):
    return [message.typed for message in read_one(data).messages]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "damage",
    [b"\xff\n", b"\xe9\n", b'{"role": "\xe6\x97\n', bytes(4096) + b"\n"],
    ids=["invalid byte", "stray accent", "torn character", "zeros"],
)
def test_damage_far_into_utf8_costs_only_its_own_line(encoding, damage):
    data = log(*[PROMPT] * 50).encode(encoding) + damage + log("Größe").encode()
    assert prompts(data) == [*[PROMPT] * 50, "Größe"]


def test_warnings_name_a_legacy_encoding():
    data = log("Größe", "Next").encode("cp1252")
    assert read(data).warnings == []
    assert read(data + b"{torn\n").warnings[-1] == "It is not valid UTF-8, and was read as cp1252."


def test_a_log_that_was_cut_in_its_first_accent_is_read_right_once_it_grows(bring):
    data = log("First", "Next", PROMPT).encode()
    chat = bring(data[: data.index("ö".encode()) + 1]).conversation
    grown = bring(data).conversation
    assert grown.pk == chat.pk
    assert [message.typed for message in load_all(grown)] == ["First", "Next", PROMPT]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_a_log_may_end_in_the_middle_of_a_character(encoding):
    data = (log(PROMPT, "Next") + '{"role": "user", "content": "日').encode(encoding)
    assert prompts(data[:-1]) == [PROMPT, "Next"]


@pytest.mark.parametrize("padding", [1, 400_000])
@pytest.mark.parametrize(
    ("encoding", "prompt"),
    [
        ("utf-8", PROMPT),
        ("utf-32", PROMPT),
        ("cp1252", "Die Größe des Menüs ändert sich für jede Seite."),
        ("cp1251", "Почему корзина показывает неверную сумму после удаления товара?"),
        ("shift_jis", "商品を削除した後、カートの合計金額が正しく表示されません。"),
        ("gbk", "删除商品以后，购物车里显示的总金额不正确，请帮我修复这个问题。"),
    ],
)
def test_text_is_read_however_much_ascii_comes_before_it(encoding, prompt, padding):
    assert prompts(log("word " * padding, prompt).encode(encoding))[-1] == prompt


def test_a_quoted_charset_declaration_is_not_the_files_own():
    prompt = 'Why does <meta charset="koi8-r"> break the café page?'
    assert prompts(log(prompt, "Next").encode()) == [prompt, "Next"]


def test_colour_codes_at_the_start_do_not_make_it_binary():
    chat = "User: Why?\nAssistant: It says \x1b[31mfailed\x1b[0m and \x1b[1mstop\x1b[0m.\n"
    assert read(chat).format.name == "pasted"
