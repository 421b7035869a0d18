"""Tidy what someone said into the text of a note, and check that it makes sense alone."""

import re

from conversations.detect.prose import keywords, masked
from conversations.text import one_line
from pipeline.harvest.cues import cues_in

LONGEST = 280

_own_words = cues_in("own_words")
_PRONOUN, _POINTER, _COMMONPLACE = map(_own_words, ("pronoun", "pointer", "commonplace"))
# An opening that leaves the choice open, or continues a sentence that is not there.
_OPEN = re.compile(r"(?:which|who|whatever|something|anything)\b", re.IGNORECASE)
_HOME = re.compile(
    r"(?<![\w.])(?:/(?:home|Users|root|tmp|private|var/folders)|[A-Za-z]:[\\/]Users|~)[\\/][^\s`'\"),;]*"
)
_TEMPORARY_ID = re.compile(
    r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0):\d{5}|\b(?:pid|process) \d{3,}|\.ngrok|\.trycloudflare"
    r"|\b[0-9a-f]{8}-[0-9a-f]{4}-|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b|\d{9}",
    re.IGNORECASE,
)
_DECORATION = re.compile(
    r"\*\*|[\x00-\x08\u2600-\u27bf\u2b50\ufe0f\U0001f000-\U0001faff]|\s[:;]-?[)(D]"
)
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:['’][a-z]+)?[,:]?(?:\s|$)")
_ENDS_IN_CJK = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]$")
_EMPHASIS = keywords("always never ever must anything")


def plain(text: str) -> str:
    """Return the text on one line, without emoji, bold marks or paths specific to one machine."""
    text = _HOME.sub(_without_home, _DECORATION.sub("", text[: 8 * LONGEST]))
    return one_line(text)


def _without_home(path: re.Match[str]) -> str:
    # A tool's own folder, such as ~/.ssh, is the same for everybody.
    if path[0].startswith("~/."):
        return path[0]
    return re.split(r"[\\/]", path[0].rstrip("\\/"))[-1]


def as_sentence(text: str) -> str:
    text = plain(text).strip(" ,;:-—–，").rstrip(".! ")
    if text.count(")") > text.count("("):
        text = text.removesuffix(")")
    if _PLAIN_WORD.match(text) and text.split()[0].islower():
        text = text[0].upper() + text[1:]
    if not text or text.endswith(("?", "…", "。", "！", "？")):
        return text
    return f"{text}。" if _ENDS_IN_CJK.search(text) else f"{text}."


def has_temporary_id(text: str) -> bool:
    """Return whether the text holds an id or an address that will mean nothing tomorrow."""
    return _TEMPORARY_ID.search(text) is not None


def points_elsewhere(text: str) -> bool:
    """Return whether the text refers to something else in the chat, such as "the above"."""
    return _POINTER.search(masked(text)) is not None


def lacks_antecedent(text: str) -> bool:
    """Return whether a pronoun has nothing to refer to, as in "Never edit it"."""
    pronoun = _PRONOUN.search(masked(text))
    return pronoun is not None and len(keywords(text[: pronoun.start()]) - _EMPHASIS) <= 1


def is_vague(text: str) -> bool:
    """Return whether the text names nothing specific to the project, like "Always be careful"."""
    is_named = keywords(_COMMONPLACE.without(text)) or "`" in text
    return bool(_OPEN.match(text)) or not is_named


def stands_alone(text: str) -> bool:
    """Return whether the text is short enough, and clear without its conversation."""
    return not (
        len(text) > LONGEST
        or has_temporary_id(text)
        or points_elsewhere(text)
        or lacks_antecedent(text)
    )
