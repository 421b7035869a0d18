"""Remove a conversation's secrets from text derived from it. Paths and addresses stay."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from conversations.redaction import SECRET, secrets_in, without_secrets
from conversations.redaction.messages import Labels, words_of
from conversations.redaction.repeats import repeats_in
from conversations.transcript import Block, BlockKind, Message

# The last word before the mark with which an excerpt or the pulse shortens a text.
_CLIPPED = re.compile(r"(?<!\S)\S++(?=(?:\n```)?\n\[…)|(?<![^\s…])[^\s…]++(?=…)")
_SHORTEST_START = 4
_SHORTEST_WORD = 6
_LONGEST_REWORDED = 200


class SecretFilter:
    """Hides secrets, including those `known` from anywhere in a conversation.

    `prompts` loads the conversation's prompts, and is called only to filter a title or a topic.
    """

    def __init__(self, known: Collection[str], prompts: Callable[[], Iterable[str]] = list) -> None:
        self.known, self._prompts = known, prompts

    def with_those_in(self, text: str) -> "SecretFilter":
        return SecretFilter({*self.known, *secrets_in([text])}, self._prompts)

    def text(self, text: str) -> str:
        """Filter text that is still whole. Prefer this: filter first, then clip or reword."""
        return text and without_secrets(text, self.known)

    def messages(self, messages: Sequence[Message], output: bool = True) -> list[Message]:
        """Filter all that can be quoted from messages.

        Tool output is most of a chat. Without `output` it is left as it is, except for the
        person's answers to an agent's questions.
        """
        blocks = (block for message in messages for block in message.blocks)
        asking = {block.call_id for block in blocks if "questions" in (block.arguments or {})}

        def filtered(block: Block) -> Block:
            if output or block.kind is BlockKind.TEXT or block.call_id in asking:
                block = self._with_text(block)
            edits = tuple(replace(edit, path=self.text(edit.path)) for edit in block.edits)
            return replace(block, command=self.text(block.command), edits=edits)

        return [replace(each, blocks=list(map(filtered, each.blocks))) for each in messages]

    def label(self, label: str) -> str:
        """Filter a title or a topic."""
        return self._labels.redact(self.remains(label))

    def excerpt(self, text: str) -> str:
        """Filter text that was clipped or reworded before its secrets were known."""
        return self.remains(self.text(text))

    def remains(self, text: str) -> str:
        """Hide only the known secrets, even if shortened, or without their case or symbols."""
        if not self.known:
            return text
        parts, done = [], 0
        for start, end in sorted(repeats_in(text, self.known)):
            parts += [text[done:start], SECRET] if start >= done else []
            done = max(done, end)
        text = "".join([*parts, text[done:]])
        text = _CLIPPED.sub(lambda word: self._without_start(word[0]), text)
        return self._reworded.sub(SECRET, text) if self._reworded else text

    def _with_text(self, block: Block) -> Block:
        text = self.text(block.text)
        typed = text if block.typed == block.text else self.text(block.typed)
        # Drop an edit's arguments: they are long, and derived text never quotes them.
        arguments = None if block.edits else self._value(block.arguments)
        return replace(block, text=text, typed=typed, arguments=arguments, saved="")

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._value(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._value(each) for each in value]
        return self.text(value) if isinstance(value, str) else value

    def _without_start(self, word: str) -> str:
        """Hide the start of a secret with which a clipped word ends."""
        for start in range(max(0, len(word) - _LONGEST_REWORDED), len(word) - _SHORTEST_START + 1):
            if any(secret.startswith(word[start:]) for secret in self.known):
                return word[:start] + SECRET
        return word

    @cached_property
    def _labels(self) -> Labels:
        return Labels([*self._prompts(), *self.known], self.known, without_secrets)

    @cached_property
    def _reworded(self) -> re.Pattern[str] | None:
        forms = {form for secret in self.known for form in _reworded_forms(secret)}
        choice = "|".join(sorted(forms, key=len, reverse=True))
        return re.compile(rf"(?<![^\W_])(?:{choice})(?![^\W_])", re.I) if forms else None


def _reworded_forms(secret: str) -> Iterator[str]:
    """Yield patterns for a secret's words in a row, and for each that is no ordinary word."""
    words = words_of(secret[:_LONGEST_REWORDED])
    if len(words) > 1 and sum(map(len, words)) >= 2 * _SHORTEST_START:
        yield r"[\W_]{0,3}".join(map(re.escape, words))
    for word in words:
        if len(word) >= _SHORTEST_WORD and not (word.isalpha() or word.isdigit()):
            yield re.escape(word)
