"""Messages as a teammate may see them, and the titles and topics that were cut from prompts."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace

from conversations.redaction import redact
from conversations.transcript import Block, Edit, Message

_WORD = re.compile(r"[^\W_]+")
_LEFT_OUT = "[…]"


def redacted(message: Message) -> Message:
    return replace(message, blocks=[_redacted_block(block) for block in message.blocks])


def _redacted_block(block: Block) -> Block:
    """Built anew, so that a field which blocks gain later is left out until it is named here."""
    text = redact(block.text)
    # A folded call's line shows one of these. The text has all of its arguments.
    given = (block.arguments or {}).items()
    short = {name: value for name, value in given if isinstance(value, str) and len(value) < 1000}
    return Block(
        block.kind,
        text,
        typed=text if block.typed == block.text else redact(block.typed),
        call_id=block.call_id,
        tool=redact(block.tool),
        arguments={name: redact(value) for name, value in short.items()},
        command=redact(block.command),
        edits=tuple(Edit(redact(edit.path)) for edit in block.edits),
        failed=block.failed,
    )


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


class Labels:
    """Redacts titles and topics. Cut short or reworded, a secret in one no longer looks like one.

    So a word also goes if redaction took it, or a word that it begins, out of the prompts.
    """

    def __init__(self, prompts: Iterable[str]) -> None:
        self._kept: set[str] = set()
        said: set[str] = set()
        for prompt in prompts:
            said.update(words_of(prompt))
            self._kept.update(words_of(redact(prompt)))
        self._taken = sorted(said - self._kept)

    def redact(self, label: str) -> str:
        pieces = redact(label).split()
        return " ".join(_LEFT_OUT if any(map(self._went, words_of(p))) else p for p in pieces)

    def _went(self, word: str) -> bool:
        place = bisect_left(self._taken, word)
        begins = place < len(self._taken) and self._taken[place].startswith(word)
        return begins and word not in self._kept
