"""Check a pruned copy before it is saved, by reading it back and comparing it with its source."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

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


def shown(passages: Sequence[Passage]) -> Iterator[VisibleItem]:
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


def read_back(format: Format, data: bytes, passages: Sequence[Passage], session: str) -> Transcript:
    """Parse the copy as the client would. Raise InvalidCopy if it differs from the passages."""
    document = Document.of(data)
    found = list(format.read(document)) if format.recognise(document) else []
    if len(found) != 1 or document.warnings or found[0].session != session:
        raise InvalidCopy(f"it does not read back as one {format.client} session")
    if not found[0].messages:
        raise InvalidCopy("it would hold no messages")
    copy = [Passage(message) for message in found[0].messages]
    _check_links(document)
    _check_messages(copy, passages)
    if _unpaired_call_ids(copy) - _unpaired_call_ids(
        [Passage(passage.message) for passage in passages]
    ):
        raise InvalidCopy("a tool call and its result would be parted")
    if _count_thinking(copy) > _count_thinking(passages):
        raise InvalidCopy("it would hold thinking that a cut has made invalid")
    return found[0]


def _check_links(document: Document) -> None:
    """Check that the chain of `parentUuid` links from the last message is unbroken.

    Claude Code silently drops everything before a missing parent.
    """
    rows = [record.value for record in document.records() if "parentUuid" in record.value]
    parents = {str(row.get("uuid")): row["parentUuid"] for row in reversed(rows)}
    spoken = (row for row in reversed(rows) if "message" in row and not row.get("isSidechain"))
    uid = next((row.get("uuid") for row in spoken), None)
    while uid:
        if str(uid) not in parents:
            raise InvalidCopy("a link between its messages is broken")
        uid = parents.pop(str(uid))


def _check_messages(copy: Sequence[Passage], passages: Sequence[Passage]) -> None:
    for number, (found, wanted) in enumerate(zip_longest(shown(copy), shown(passages)), 1):
        if found is None:
            raise InvalidCopy("it would lack the latest messages")
        if wanted is None or found.content != wanted.content:
            raise InvalidCopy(f"its message {number} would differ from the conversation")


def _unpaired_call_ids(passages: Sequence[Passage]) -> set[str]:
    """Return the ids of tool calls that lack a result, and of results that lack a call."""
    blocks = [block for passage in passages for block in passage.blocks]
    calls, results = (
        {block.call_id for block in blocks if block.kind is kind}
        for kind in (BlockKind.CALL, BlockKind.RESULT)
    )
    # An id starting with "@" was made up by our reader from a file offset, so it differs in a copy.
    return {"" if id.startswith("@") else id for id in calls ^ results}


def _count_thinking(passages: Sequence[Passage]) -> int:
    return sum(block.kind is BlockKind.THINKING for p in passages for block in p.blocks)
