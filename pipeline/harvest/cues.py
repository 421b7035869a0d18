"""The harvest's own cue lists, in `data/`."""

from collections.abc import Callable
from functools import partial

from conversations.detect.lexicon import Cue

PAUSE = " \t\n*,.!:;-—–…，。！、：،¡"


def file_named(name: str) -> str:
    return f"{__package__}/{name}"


def cues_in(name: str) -> Callable[..., Cue]:
    return partial(_cue, file_named(name))


def _cue(file: str, name: str, language: str = "") -> Cue:
    return Cue(file, name, language)


def after(cue: Cue, text: str) -> str:
    """The text less the matches that it opens with."""
    while (found := cue.match(text)) and found.end():
        rest = text[found.end() :]
        # Neither ".env" nor "well-known" is a cue and a pause.
        if rest[:1] in (".", "-") and rest[1:2].isalnum():
            break
        word = rest.lstrip(PAUSE)
        text = f".{word}" if rest.endswith(f" .{word}") and word else word
    return text
