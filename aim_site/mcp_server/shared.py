"""Describe teammates' shared conversations for the tools. Everything here is redacted."""

from collections.abc import Iterator
from itertools import zip_longest

from aim_site.mcp_server.answers import cite_conversation, label_entry, speaker_line
from aim_site.mcp_server.caller import Reach
from conversations.index.verbatim import Closeness
from conversations.models import Conversation, Cut
from conversations.sharing.read import SharedHit, search_shared
from conversations.sharing.share import as_shared, shared_entries

_GRAVEYARD_HITS = 30
_HITS_PER_ENTRY = 5

# The description of a match, with how closely that holds the query.
Item = tuple[Closeness, str]


def interleave(own: list[Item], shared: list[Item]) -> list[str]:
    """Alternate the items of two rankings, whose scores cannot be compared."""
    return closest_first([item for pair in zip_longest(own, shared) for item in pair if item])


def closest_first(items: list[Item]) -> list[str]:
    return [text for _, text in sorted(items, key=lambda item: -item[0])]


def shared_history(scope: Reach, query: str, limit: int) -> list[Item]:
    hits = search_shared(scope.shared, query, limit, quarantined=False)
    return [
        (hit.closeness, f"In {cite_shared(hit.message.conversation)}:\n{_line(hit)}")
        for hit in hits
    ]


def shared_graveyard(scope: Reach, question: str) -> list[Item]:
    by_entry: dict[Cut, list[SharedHit]] = {}
    for hit in search_shared(scope.shared, question, _GRAVEYARD_HITS, quarantined=True):
        assert hit.cut
        by_entry.setdefault(hit.cut, []).append(hit)
    return [
        (hits[0].closeness, "\n".join([f"{_heading(cut)}:", *map(_line, hits[:_HITS_PER_ENTRY])]))
        for cut, hits in by_entry.items()
    ]


def latest_shared_entries(scope: Reach, limit: int) -> Iterator[str]:
    cuts = list(shared_entries(scope.shared)[:limit])
    as_shared(cuts=cuts)
    return (f"{_heading(cut)}, from message {cut.message_ids[0]} on." for cut in cuts)


def cite_shared(conversation: Conversation) -> str:
    return f"{cite_conversation(conversation)}, which {conversation.owner} shared"


def _heading(cut: Cut) -> str:
    return f"{label_entry(cut)}, in {cite_shared(cut.conversation)}"


def _line(hit: SharedHit) -> str:
    return f"[message {hit.message.pk}] {speaker_line(hit.speaker, hit.snippet)}"
