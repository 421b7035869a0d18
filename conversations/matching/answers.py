"""Tell whether two versions of a turn hold the same answer, or one that was generated again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from conversations.transcript import Block, BlockKind, Message, Role

Turn = Sequence[Message]
_NOT_A_LETTER = re.compile(r"[\W_]+")
# A client that shortens long values leaves at least this much of each.
_UNABRIDGED = 200


class Likeness(Enum):
    """How the new version of an answer compares with the old one."""

    SAME = auto()
    LONGER = auto()
    SHORTER = auto()
    OTHER = auto()


@dataclass(slots=True)
class _Step:
    """Something that the agent said or called, and the output that followed."""

    message: Message
    block: Block
    output: str = ""

    @property
    def words(self) -> str:
        return self.block.tool + "".join(self.block.text.split())

    @property
    def abridged(self) -> str:
        """Return the words, but only a call's time and beginning, as clients shorten arguments."""
        if self.message.at is None or self.block.kind is not BlockKind.CALL:
            return self.words
        return f"{self.message.at}{_NOT_A_LETTER.sub('', self.words)[:_UNABRIDGED]}"


def compare(old: Turn, new: Turn, *, prose_only: bool) -> Likeness:
    """Compare two versions of an answer. Pass `prose_only` if they may write calls differently."""
    before, after = _steps(old), _steps(new)
    if prose_only:
        return _by_beginning(_prose(before), _prose(after))
    if not before:
        return Likeness.LONGER if after else Likeness.SAME
    if not after:
        return Likeness.SHORTER
    if all(step.message.uid for step in (*before, *after)):
        return _by_ids([step.message.uid for step in before], [step.message.uid for step in after])
    # Clients trim old output, so only the last shared step's output is compared. If that differs,
    # the call was run again.
    last = min(len(before), len(after)) - 1
    if _by_beginning(before[last].output, after[last].output) is Likeness.OTHER:
        return Likeness.OTHER
    found = _by_beginning("".join(s.words for s in before), "".join(s.words for s in after))
    if found is not Likeness.OTHER:
        return found
    return _by_beginning("".join(s.abridged for s in before), "".join(s.abridged for s in after))


def prose_of(turn: Turn) -> str:
    """Return the letters and digits of what the agent said."""
    return _prose(_steps(turn))


def is_answered(turn: Turn) -> bool:
    return any(message.role is Role.ASSISTANT for message in turn)


def _steps(turn: Turn) -> list[_Step]:
    steps: list[_Step] = []
    for message in turn:
        for block in message.blocks:
            if block.kind is BlockKind.RESULT and steps:
                steps[-1].output += "".join(block.text.split())
            elif message.role is Role.ASSISTANT and block.kind in (BlockKind.TEXT, BlockKind.CALL):
                steps.append(_Step(message, block))
    return steps


def _prose(steps: list[_Step]) -> str:
    texts = (step.block.text for step in steps if step.block.kind is BlockKind.TEXT)
    return _NOT_A_LETTER.sub("", "".join(texts))


def _by_beginning(old: str, new: str) -> Likeness:
    if new.startswith(old):
        return Likeness.SAME if new == old else Likeness.LONGER
    return Likeness.SHORTER if old.startswith(new) else Likeness.OTHER


def _by_ids(old: list[str], new: list[str]) -> Likeness:
    """Compare two answers by their message ids, which stay the same when a message is edited."""
    if old[-1] in new:
        return Likeness.SAME if old[-1] == new[-1] else Likeness.LONGER
    return Likeness.SHORTER if new[-1] in old else Likeness.OTHER
