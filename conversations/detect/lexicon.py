"""Cue lists, read from the TOML files in `data/`.

A table is one cue, and its keys are languages. Each entry is a regular expression in which a
space stands for any white space and `{name}` for the same language's entries of another cue in
that file. Case and accents do not count, and an entry matches whole words. In a look-behind,
write a space as `\\s`.
"""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

_LATIN = "latin"
# A text is tried only against the languages whose script it holds.
_SCRIPTS = {
    _LATIN: re.compile(r"[a-z]"),
    "cyrillic": re.compile(r"[\u0400-\u04ff]"),
    "arabic": re.compile(r"[\u0600-\u06ff]"),
    "unspaced": re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"),
}
_SCRIPT_OF = {
    **dict.fromkeys(["ru", "uk"], "cyrillic"),
    **dict.fromkeys(["zh", "ja", "ko"], "unspaced"),
    "fa": "arabic",
}
# Chinese and Japanese put no space before a Latin word, so `\b` would not do.
_LETTER = r"[0-9a-z_\u00df-\u024f\u0400-\u04ff\u0620-\u064a\u066e-\u06d3]"
_EDGE = rf"(?!(?<={_LETTER}){_LETTER})"
_REFERENCE = re.compile(r"(?<!\\)\{([a-z_]+)\}")
_ESCAPE_OR_TEXT = re.compile(r"(\\.)|([^\\]+)", re.DOTALL)
_SAME = dict(zip("’‘´يكۀةآ\u200c\u00a0؟،。", "'''یکهها  ?,.", strict=True))


class _Folding(dict[int, str]):
    """A table for `str.translate` that works out each character's folded form on first use."""

    def __missing__(self, code: int) -> str:
        char = _SAME.get(chr(code)) or chr(code).lower()[0]
        # In Cyrillic and kana a mark makes another letter, but people write ё without its dots.
        if char < "\u0250" or char == "ё" or "\uff01" <= char <= "\uff5e":
            char = unicodedata.normalize("NFKD", char)[0]
        self[code] = char
        return char


_FOLDING = _Folding()


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """Return the text in lower case without accents, at the same length so offsets stay valid."""
    return text.lower() if text.isascii() else text.translate(_FOLDING)


def whole_words(source: str) -> str:
    return f"{_EDGE}(?:{source}){_EDGE}"


@cache
def table(file: str) -> dict[str, Any]:
    """Load a TOML file from `data/`. Name another package's file as `package/file`."""
    package, _, name = file.rpartition("/")
    path = files(package or __package__) / "data" / f"{name}.toml"
    return tomllib.loads(path.read_text("utf-8"))


@dataclass(frozen=True, slots=True)
class Cue:
    """One table of a data file. Matches are on the folded text, and have the original's offsets."""

    file: str
    # Join several names with `|` to match any of them, which is faster than trying each.
    name: str
    # Limits the cue to one language. Empty means all languages.
    language: str = ""
    # If True, `^` and `$` in the entries are ignored, so that they match anywhere.
    anywhere: bool = False

    def search(self, text: str) -> re.Match[str] | None:
        """Return the earliest match."""
        folded, patterns = self._prepare(text)
        if len(patterns) == 1:
            return patterns[0].search(folded)
        found = (each.search(folded) for each in patterns)
        return min(filter(None, found), key=re.Match.start, default=None)

    def match(self, text: str) -> re.Match[str] | None:
        """Return the longest match at the start of the text."""
        folded, patterns = self._prepare(text)
        if len(patterns) == 1:
            return patterns[0].match(folded)
        found = (each.match(folded) for each in patterns)
        return max(filter(None, found), key=re.Match.end, default=None)

    def fullmatch(self, text: str) -> bool:
        folded, patterns = self._prepare(text)
        return any(each.fullmatch(folded) for each in patterns)

    def finditer(self, text: str) -> list[re.Match[str]]:
        folded, patterns = self._prepare(text)
        found = (match for each in patterns for match in each.finditer(folded))
        return sorted(found, key=re.Match.start)

    def without(self, text: str) -> str:
        """Return the text with each match replaced by spaces."""
        for match in self.finditer(text):
            text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
        return text

    def _prepare(self, text: str) -> tuple[str, list[re.Pattern[str]]]:
        """Return the folded text, and a pattern for each script in it."""
        if text.isascii():
            return text.lower(), _patterns(self, (_LATIN,))
        return fold(text), _patterns(self, _scripts_in(text))


@cache
def _patterns(cue: Cue, scripts: tuple[str, ...]) -> list[re.Pattern[str]]:
    return list(filter(None, (_compiled(cue, script) for script in scripts)))


@lru_cache(maxsize=4096)
def _scripts_in(text: str) -> tuple[str, ...]:
    found = (script for script, letter in _SCRIPTS.items() if letter.search(fold(text)))
    return tuple(found) or (_LATIN,)


@cache
def _compiled(cue: Cue, script: str) -> re.Pattern[str] | None:
    """Compile a cue's entries for the languages of one script. Return None if it has none."""
    sources = [
        _source(cue.file, name, language)
        for name in cue.name.split("|")
        for language in table(cue.file)[name]
        if _SCRIPT_OF.get(language, _LATIN) == script and cue.language in ("", language)
    ]
    if not sources:
        return None
    source = _ESCAPE_OR_TEXT.sub(lambda part: part[1] or fold(part[2]), "|".join(sources))
    if cue.anywhere:
        source = re.sub(r"(?<![\[\\])\^|(?<!\\)\$", "", source)
    # Inside a character class, a space is itself.
    source = re.sub(r"(\\.|\[(?:\\.|[^\]\\])*\])| ", lambda part: part[1] or r"(?:\s+)", source)
    return re.compile(whole_words(source))


def _source(file: str, name: str, language: str) -> str:
    """Join a cue's entries for one language, expanding `{name}` references."""
    entries = "|".join(table(file)[name].get(language, ["(?!)"]))
    return _REFERENCE.sub(lambda other: f"(?:{_source(file, other[1], language)})", entries)
