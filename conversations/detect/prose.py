"""A message's own sentences, apart from the code and quotations in it."""

import re
from functools import lru_cache

from conversations.detect.lexicon import fold, table
from conversations.formats.injected import with_pastes_fenced

# Only this many characters at the start and end of a prompt are read; the middle is usually pasted.
_HEAD, _TAIL = 1200, 400
_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}|~{3,})(.*)")
_INLINE_CODE = re.compile(r"(?<!`)(`{1,3})(?!`)([^\n]{1,400}?)(?<!`)\1(?!`)")
_HTML_CODE = re.compile(r"<(code|pre)\b[^>\n]{0,80}>(?:(?!<\1\b).){0,4000}?</\1>", re.DOTALL)
_QUOTATION = re.compile(
    r"\"[^\"\n]{1,200}\"|[“«「][^”»」\n]{1,200}[”»」]|(?<!\w)'[^'\n]{1,200}'(?!\w)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?…؟])\s+|(?<=[。！？])|\s*\n\s*")
# The same without `_UNSPACED_END`. It starts with a space, which `re` finds several times faster.
_SPACED_END = re.compile(r"\s(?:(?<=[.!?…؟]\s)|(?<=\n)|\s*\n)\s*")
_UNSPACED_END = re.compile(r"[。！？]")
# People paste without fences too: frames of a stack, lines of a log, a shell, a diff or code.
_PASTED = re.compile(
    r"""\s*(?:at\ \S+.*:\d|File\ ".*",\ line|\S+\ @\ \S+:\d|\[?\d{2,4}[-/:]\d\d[-/:]\d\d
          |\[[\w .:/-]{2,30}\]|(?:INFO|DEBUG|WARN(?:ING)?|TRACE|npm\ (?:ERR|WARN))\b|[$❯➜]\ |PS\ \w:
          |[─-╿]|@@|\+\+\+|//|/\*|\#include|</?\w+[^>]*>\s*$|\d+\ *[|│]
          |(?:import|from|const|let|var|def|function|class|export|return)\ .*[=({;'"])
      |.*(?:[{}]|[)\]'"];)\s*$""",
    re.VERBOSE,
)
_WORD = re.compile(r"[^\W_]+(?:'[a-z]+)?")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")
_STOP_WORDS = frozenset(fold(" ".join(table("stop_words")["spaced"].values())).split())
_PARTICLES = re.compile("|".join([*table("stop_words")["unspaced"]["zh"].split(), "[ぁ-ゟ]+"]))
_LONGEST_STEM = 5


def outside_code(text: str) -> str:
    """Remove fenced code, indented code and block quotes. Inline code stays."""
    kept: list[str] = []
    fence = ""
    indented = False
    for line in _HTML_CODE.sub(" code ", with_pastes_fenced(text)).split("\n"):
        match = _FENCE.match(line)
        if fence:
            closes = match and match[1].startswith(fence) and not match[2].strip()
            if closes:
                fence = ""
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


def masked(text: str) -> str:
    """Replace inline code and quotations with underscores, keeping all offsets valid."""
    for quoted in (_INLINE_CODE, _QUOTATION):
        text = quoted.sub(lambda match: "_" * len(match[0]), text)
    return text


def is_pasted(line: str) -> bool:
    return _PASTED.match(line) is not None


def _unpasted(text: str) -> str:
    return "\n".join("" if is_pasted(line) else line for line in text.split("\n"))


def without_pasted(prompt: str) -> str:
    """Remove blocks of code and pasted lines. Inline code and quotations stay."""
    return _unpasted(outside_code(prompt))


def holds_pasted(prompt: str) -> bool:
    return without_pasted(prompt).split() != prompt.split()


@lru_cache(maxsize=4096)
def _own_words(text: str) -> str:
    # A name in quotes is still a name; a phrase in quotes is only being mentioned.
    def name_only(match: re.Match[str]) -> str:
        inner = match[0].strip("`\"“”«»「」'")
        return "the quoted text" if " " in inner else f"_{inner}_"

    text = _unpasted(text).replace("’", "'").replace("**", "")
    return _QUOTATION.sub(name_only, _INLINE_CODE.sub(name_only, text)).strip()


def own_words(prompt: str) -> str:
    """Return what the person wrote themselves, without code, quotations and pasted output."""
    text = outside_code(prompt).strip()
    if len(text) > _HEAD + _TAIL:
        text = text[:_HEAD] + "\n" + text[-_TAIL:].partition("\n")[2]
    return _own_words(text)


def sentences(text: str) -> list[str]:
    end = _SENTENCE_END if _UNSPACED_END.search(text) else _SPACED_END
    return [sentence for sentence in end.split(text) if sentence.strip()]


@lru_cache(maxsize=4096)
def keywords(text: str) -> frozenset[str]:
    """Return the words that carry a subject, roughly stemmed.

    Chinese and Japanese have no spaces, so pairs of characters stand in for words.
    """
    text = fold(text)
    runs = [part for run in _UNSPACED.findall(text) for part in _PARTICLES.split(run)]
    pairs = {run[start : start + 2] for run in runs for start in range(len(run) - 1)}
    words = set(_WORD.findall(_UNSPACED.sub(" ", text))) - _STOP_WORDS
    return frozenset(pairs | {_stem(word.removesuffix("'s")) for word in words if len(word) > 1})


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    if not word.isascii():
        return word[:_LONGEST_STEM]
    for ending in ("ings", "ing", "ed", "es", "s", "e"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word
