"""Take out of a text what must not reach other people.

Both functions take time in proportion to the text, and change nothing when applied again.
"""

from collections.abc import Callable

from conversations.redaction.credentials import without_credentials
from conversations.redaction.keys import SECRET, without_keys
from conversations.redaction.personal import ADDRESS, without_addresses, without_homes

__all__ = ["ADDRESS", "SECRET", "redact", "without_secrets"]

_MOST_ROUNDS = 5


def without_secrets(text: str) -> str:
    return _settled(text, without_keys, without_credentials)


def redact(text: str) -> str:
    """Without secrets, e-mail addresses and the names of home folders."""
    return _settled(text, without_keys, without_credentials, without_addresses, without_homes)


def _settled(text: str, *steps: Callable[[str], str]) -> str:
    """Taking one thing out can lay bare another that was glued to it."""
    for _ in range(_MOST_ROUNDS):
        before = text
        for step in steps:
            text = step(text)
        if text == before:
            break
    return text
