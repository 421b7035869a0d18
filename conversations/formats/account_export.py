"""Shared code for the web chats' data exports: many conversations in a file, each a tree."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice, pairwise
from typing import NamedTuple

from conversations.formats.base import located
from conversations.formats.document import Document
from conversations.formats.json_records import BREAKS_OFF, Outline
from conversations.transcript import Message, Transcript

MAX_ENTRY_WARNINGS = 10
MAX_ENTRIES_TRIED = 1000
_WRAPPER_DEPTH = 3
_UNDATED = datetime.min.replace(tzinfo=UTC)


class Node(NamedTuple):
    # Empty for a root.
    parent: str
    at: datetime | None
    messages: list[Message]


def node(parent: str, at: datetime | None, messages: list[Message], start: int, end: int) -> Node:
    """Build a node, and record the offsets of its record on its messages."""
    return Node(parent, at, list(located(messages, start, end)))


def holds(document: Document, key: str, is_conversation: Callable[[Outline], bool]) -> bool:
    """Return whether any early entry is a conversation. Exports can start with other entries."""
    entries = islice(_entries([document.outline(f'"{key}"'.encode())], key), MAX_ENTRIES_TRIED)
    return any(key in entry and is_conversation(entry) for entry in entries)


def read_each(
    document: Document, key: str, read: Callable[[Outline], Transcript]
) -> Iterator[Transcript]:
    """Yield a transcript for each entry. It is empty if the entry has no `key`."""
    others = 0
    for number, entry in enumerate(_entries(document.outlines(), key), 1):
        transcript = read(entry) if key in entry else Transcript([])
        if not entry.whole and BREAKS_OFF not in transcript.warnings:
            transcript.warnings.append(BREAKS_OFF)
        elif key not in entry:
            others += 1
            if others <= MAX_ENTRY_WARNINGS:
                transcript.warnings.append(f"Entry {number} is not a conversation.")
        transcript.extent = entry.start, entry.end
        yield transcript


def _entries(values: Iterable[Outline], key: str) -> Iterator[Outline]:
    for value in values:
        yield from _listed(value, key, _WRAPPER_DEPTH) or [value]


def _listed(value: Outline, key: str, depth: int) -> Iterable[Outline] | None:
    """Return the entries of an array, or those that an object wraps, under whatever name."""
    if value.is_array:
        return value.entries()
    if key in value or not depth:
        return None
    for member in value.members.values():
        if member.is_array:
            if any(key in entry for entry in islice(member.entries(), MAX_ENTRIES_TRIED)):
                return member.entries()
        elif key in member:
            return [each for each in value.members.values() if key in each]
        elif found := _listed(member, key, depth - 1):
            return found
    return None


def live_branch(nodes: dict[str, Node], leaf: str) -> Transcript:
    """Return the branch from the root to `leaf`, or to the newest leaf if that is unknown."""
    order = sorted(nodes, key=lambda name: nodes[name].at or _UNDATED)
    earlier = {name: previous for previous, name in pairwise(order)}
    if leaf not in nodes:
        parents = {each.parent for each in nodes.values()}
        leaves = [name for name in order if name not in parents] or order
        leaf = leaves[-1] if leaves else ""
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
    return Transcript(messages, warnings=warnings, rewound=_other_branches(nodes, order, branch))


def _other_branches(
    nodes: dict[str, Node], order: list[str], live: dict[str, Node]
) -> list[Message]:
    """Return the messages that are off the live branch, one branch after another."""
    children = defaultdict(list)
    for name in order:
        if name not in live:
            parent = nodes[name].parent
            children[parent if parent in nodes else None].append(name)
    rewound, position = [], 0
    for fork in (None, *reversed(live)):
        if fork is not None:
            position += len(live[fork].messages)
        waiting = children[fork][::-1]
        while waiting:
            name = waiting.pop()
            waiting += children[name][::-1]
            for message in nodes[name].messages:
                message.rewound_at = position
                rewound.append(message)
    return rewound
