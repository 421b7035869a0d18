"""What the web chats' data exports share: many conversations a file, each one a tree."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from conversations.formats.base import located
from conversations.formats.document import Document
from conversations.formats.jsontext import members
from conversations.formats.layout import (
    BREAKS_OFF,
    Entry,
    Fields,
    entries,
    is_array,
    opening,
    top_level,
)
from conversations.transcript import Message, Transcript

MOST_NAMED = 10
_UNDATED = datetime.min.replace(tzinfo=UTC)


class Node(NamedTuple):
    # Empty for a root.
    parent: str
    at: datetime | None
    messages: list[Message]


def node(parent: str, at: datetime | None, messages: list[Message], start: int, end: int) -> Node:
    return Node(parent, at, list(located(messages, start, end)))


def holds(document: Document, key: str, is_conversation: Callable[[bytes, Fields], bool]) -> bool:
    """Whether any entry is a conversation: exports can open with entries that are not."""
    data = opening(document)
    if f'"{key}"'.encode() not in data:
        return False
    objects = (members(data, entry.start) for entry in _entries(data))
    return any(key in fields and is_conversation(data, fields) for fields in objects)


def read_each(
    document: Document, key: str, read: Callable[[bytes, Fields], Transcript]
) -> Iterator[Transcript]:
    """One transcript for each entry; an empty one where the entry has no `key`."""
    data = document.data
    others = 0
    for number, entry in enumerate(_entries(data), 1):
        fields = members(data, entry.start)
        transcript = read(data, fields) if key in fields else Transcript([])
        if not entry.whole:
            transcript.warnings.append(BREAKS_OFF)
        elif key not in fields and (others := others + 1) <= MOST_NAMED:
            transcript.warnings.append(f"Entry {number} is not a conversation.")
        yield transcript


def _entries(data: bytes) -> Iterator[Entry]:
    return entries(data) if is_array(data) else top_level(data)


def live_branch(nodes: dict[str, Node], leaf: str) -> Transcript:
    """The messages from the root to `leaf`, or to the newest leaf if there is no such node."""
    order = sorted(nodes, key=lambda name: nodes[name].at or _UNDATED)
    earlier = {name: previous for previous, name in pairwise(order)}
    if leaf not in nodes:
        parents = {each.parent for each in nodes.values()}
        leaf = ([name for name in order if name not in parents] or order or [""])[-1]
    branch: dict[str, Node] = {}
    bridged = False
    while leaf in nodes and leaf not in branch:
        branch[leaf] = nodes[leaf]
        parent = nodes[leaf].parent
        if parent and parent not in nodes and leaf in earlier:
            parent, bridged = earlier[leaf], True
        leaf = parent
    messages = [message for each in reversed(branch.values()) for message in each.messages]
    warnings = ["A message is missing; the gap was bridged in order of time."] if bridged else []
    return Transcript(messages, warnings=warnings)
