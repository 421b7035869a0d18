"""Put text on one line, and shorten it or a path."""

import re
from string import ascii_letters, digits, punctuation

_WITHIN_A_WORD = ascii_letters + digits + punctuation


def one_line(text: str) -> str:
    """Replace each run of white space with one space."""
    return " ".join(text.split())


def shortened(text: str, length: int) -> str:
    """Shorten a text to `length`, ending with an ellipsis.

    It never cuts inside a word, because half a secret would no longer be recognised as one.
    """
    if len(text) <= length:
        return text
    kept = text[: length - 1]
    if not text[length - 1].isspace():
        kept = kept.rstrip(_WITHIN_A_WORD)
    return kept.rstrip() + "…"


def relative_path(folder: str, path: str) -> str:
    """Return the path relative to the conversation's folder, if it is inside that."""
    root = folder.replace("\\", "/").rstrip("/")
    return path.replace("\\", "/").removeprefix(f"{root}/") if root else path


def with_relative_paths(folder: str, text: str) -> str:
    """Make the paths in a command or a list relative to the folder, which itself becomes a dot."""
    names = re.split(r"[/\\]", folder.rstrip("/\\"))
    if not any(names):
        return text
    root = r"[/\\]".join(map(re.escape, names))
    pattern = rf"(?<![^\s'\"=(]){root}(?:([/\\])(?=[\w.*])|[/\\]?(?![^\s'\",;)]))"
    return re.sub(pattern, lambda match: "" if match[1] else ".", text)
