"""A message's own sentences, apart from the code and quotations in it."""

import re
from functools import lru_cache

# What a person means stands at the start or the end; the middle of a long prompt is pasted.
_HEAD, _TAIL = 1200, 400
_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}|~{3,})(.*)")
_INLINE_CODE = re.compile(r"(?<!`)(`{1,3})(?!`)([^\n]{1,400}?)(?<!`)\1(?!`)")
_HTML_CODE = re.compile(r"<(code|pre)\b[^>\n]{0,80}>.{0,4000}?</\1>", re.DOTALL)
_QUOTATION = re.compile(r"\"[^\"\n]{1,200}\"|“[^”\n]{1,200}”|(?<!\w)'[^'\n]{1,200}'(?!\w)")
_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|\s*\n\s*")
_WORD = re.compile(r"[^\W_]+(?:'[a-z]+)?")
_STOP_WORDS = frozenset(
    """
    a about actually after again all also an and any are as at back be been before but by can
    can't could did didn't do does doesn't don't dont else for from get gets getting go got had has
    have here how i i'd i'm i've if in instead into is isn't it it's its just let let's lets like
    make me more my need no not now of off ok okay on one only or our out please really same see
    should so some still than thanks that that's the their them then there these they thing things
    this those to too try up us use using very want was we were what when where which while why will
    with would yes you your
    """.split()  # noqa: SIM905
)


def outside_code(text: str) -> str:
    """The text without fenced and indented code and block quotes; inline code stays."""
    kept: list[str] = []
    fence = ""
    indented = False
    for line in _HTML_CODE.sub(" code ", text).split("\n"):
        match = _FENCE.match(line)
        if fence:
            closes = match and match[1].startswith(fence) and not match[2].strip()
            fence = "" if closes else fence
        elif match and match[1] not in match[2]:
            fence = match[1]
            kept.append("")
        else:
            after_blank = bool(kept) and not kept[-1].strip()
            indented = line.startswith(("    ", "\t")) and (indented or after_blank)
            kept.append("" if indented or line.lstrip().startswith(">") else line)
    return "\n".join(kept)


def without_inline_code(text: str) -> str:
    return _INLINE_CODE.sub("code", text)


@lru_cache(maxsize=1024)
def _own_words(text: str) -> str:
    # A name in quotes is still a name; a phrase in quotes is only being mentioned.
    def name_only(match: re.Match[str]) -> str:
        inner = match[0].strip("`\"“”'")
        return "the quoted text" if " " in inner else f"_{inner}_"

    text = text.replace("’", "'").replace("**", "")
    return _QUOTATION.sub(name_only, _INLINE_CODE.sub(name_only, text)).strip()


def own_words(prompt: str) -> str:
    """What the person says in their own voice."""
    text = outside_code(prompt).strip()
    if len(text) > _HEAD + _TAIL:
        text = text[:_HEAD] + "\n" + text[-_TAIL:].partition("\n")[2]
    return _own_words(text)


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def keywords(text: str) -> frozenset[str]:
    """The words that carry a subject, roughly stemmed."""
    words = (
        word.removesuffix("'s") for word in _WORD.findall(text.lower()) if word not in _STOP_WORDS
    )
    return frozenset(_stem(word) for word in words if len(word) > 1)


def _stem(word: str) -> str:
    for ending in ("ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word
