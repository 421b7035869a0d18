"""Take out of a text what must not reach other people.

That takes time in proportion to the text, and changes nothing when done again. `known` are the
secrets that the texts around it name: see `secrets_in`.
"""

from collections.abc import Callable, Collection, Iterable

from conversations.redaction.credentials import credentials_in, without_credentials, without_repeats
from conversations.redaction.keys import SECRET, without_keys
from conversations.redaction.personal import ADDRESS, without_addresses, without_homes

__all__ = ["ADDRESS", "SECRET", "redact", "secrets_in", "without_secrets"]

_MOST_ROUNDS = 5


def secrets_in(texts: Iterable[str]) -> set[str]:
    """Those that only their name gives away, and that may be repeated without it."""
    return {secret for text in texts for secret in credentials_in(text)}


def without_secrets(text: str, known: Collection[str] = ()) -> str:
    return _settled(text, known, without_keys, without_credentials)


def redact(text: str, known: Collection[str] = ()) -> str:
    """Without secrets, e-mail addresses and the names of home folders."""
    steps = without_keys, without_credentials, without_addresses, without_homes
    return _settled(text, known, *steps)


def _settled(text: str, known: Collection[str], *steps: Callable[[str], str]) -> str:
    """Taking one thing out can lay bare another that was glued to it."""
    for _ in range(_MOST_ROUNDS):
        before = text
        for step in steps:
            text = step(text)
        text = without_repeats(text, known)
        if text == before:
            break
    return text
