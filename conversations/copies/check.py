"""Check a pruned copy before it is saved, by reading it back and comparing it with its source."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import zip_longest
from typing import IO, NamedTuple

from conversations.cuts.marker import mask_key
from conversations.errors import Refusal
from conversations.formats.base import Format
from conversations.formats.document import Document
from conversations.matching.match import substance_of
from conversations.transcript import Block, BlockKind, Message, Passage, Role, Transcript


class VisibleItem(NamedTuple):
    """A marker, or the uncut part of a message. Thinking is left out, as a copy may drop it."""

    content: Hashable
    # The message itself or, for a marker, the message that follows it.
    message: Message
    is_marker: bool = False


class InvalidCopy(Refusal):
    def __init__(self, fault: str) -> None:
        super().__init__(
            f"No copy was written, because {fault}. Nothing was changed."
            " Restore a cut and try again, or use Reincarnate."
        )


def shown(passages: Iterable[Passage]) -> Iterator[VisibleItem]:
    """Yield the markers and messages that a copy of these passages must hold, in order."""
    for passage in passages:
        for marker in passage.markers:
            content = _content(Role.USER, [Block(BlockKind.TEXT, marker)])
            yield VisibleItem(content, passage.message, is_marker=True)
        if has_visible_blocks(passage.blocks):
            yield VisibleItem(_content(passage.message.role, passage.blocks), passage.message)


def has_visible_blocks(blocks: Sequence[Block]) -> bool:
    """Return whether any of the blocks is something other than thinking."""
    return any(block.kind is not BlockKind.THINKING for block in blocks)


def _content(role: Role, blocks: Sequence[Block]) -> Hashable:
    said = (block for block in blocks if block.kind is not BlockKind.THINKING)
    return role, tuple(substance_of(replace(b, text=mask_key(b.text))) for b in said)


def digest_of(item: VisibleItem) -> bytes:
    """Return a checksum of an item's content, which can be kept when the text cannot."""
    return blake2b(repr(item.content).encode(), digest_size=16).digest()


@dataclass(frozen=True, slots=True)
class Expected:
    """What a copy of some passages must hold, without their text."""

    digests: list[bytes]
    unpaired_call_ids: set[str]
    thinking: int

    @classmethod
    def of(cls, passages: Sequence[Passage]) -> "Expected":
        return cls(
            [digest_of(item) for item in shown(passages)],
            _unpaired_call_ids([passage.message for passage in passages]),
            _count_thinking(block for passage in passages for block in passage.blocks),
        )


def read_back(format: Format, copy: IO[bytes], expected: Expected, session: str) -> Transcript:
    """Parse the copy as the client would. Raise InvalidCopy if it is not as expected."""
    document = Document(copy)
    found = list(format.read(document)) if format.recognise(document) else []
    if len(found) != 1 or document.warnings or found[0].session != session:
        raise InvalidCopy(f"it does not read back as one {format.client} session")
    messages = found[0].messages
    if not messages:
        raise InvalidCopy("it would hold no messages")
    _check_links(document)
    _check_messages(map(digest_of, shown(map(Passage, messages))), expected.digests)
    if _unpaired_call_ids(messages) - expected.unpaired_call_ids:
        raise InvalidCopy("a tool call and its result would be parted")
    if _count_thinking(b for message in messages for b in message.blocks) > expected.thinking:
        raise InvalidCopy("it would hold thinking that a cut has made invalid")
    return found[0]


def _check_links(document: Document) -> None:
    """Check that the chain of `parentUuid` links from the last message is unbroken.

    Claude Code silently drops everything before a missing parent.
    """
    parents: dict[str, object] = {}
    uid = None
    for row in (record.value for record in document.records() if "parentUuid" in record.value):
        parents.setdefault(str(row.get("uuid")), row["parentUuid"])
        if "message" in row and not row.get("isSidechain"):
            uid = row.get("uuid")
    while uid:
        if str(uid) not in parents:
            raise InvalidCopy("a link between its messages is broken")
        uid = parents.pop(str(uid))


def _check_messages(copy: Iterable[bytes], digests: Iterable[bytes]) -> None:
    for number, (found, wanted) in enumerate(zip_longest(copy, digests), 1):
        if found is None:
            raise InvalidCopy("it would lack the latest messages")
        if found != wanted:
            raise InvalidCopy(f"its message {number} would differ from the conversation")


def _unpaired_call_ids(messages: Sequence[Message]) -> set[str]:
    """Return the ids of tool calls that lack a result, and of results that lack a call."""
    blocks = [block for message in messages for block in message.blocks]
    calls, results = (
        {block.call_id for block in blocks if block.kind is kind}
        for kind in (BlockKind.CALL, BlockKind.RESULT)
    )
    # An id starting with "@" was made up by our reader from a file offset, so it differs in a copy.
    return {"" if id.startswith("@") else id for id in calls ^ results}


def _count_thinking(blocks: Iterable[Block]) -> int:
    return sum(block.kind is BlockKind.THINKING for block in blocks)
