"""Load what decides whether each fact is current: its sayings, its rivals and the decisions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from pipeline.distil.deltas import Saying, without_repeats
from pipeline.distil.replace_facts import Evidence
from pipeline.harvest.claims import can_change_a_rule
from pipeline.memory.verdicts import compare_changed, rivalries
from pipeline.models import Citation, Fact, Waterfall

# The chat ids of sayings that come from no conversation.
_PERSON, _AGENT = -1, -2


def evidence_for(waterfall: Waterfall, facts: Sequence[Fact]) -> dict[int, Evidence]:
    """Load what `fact_statuses` needs to know about each fact, keyed by the fact's id."""
    said: dict[tuple[int, bool], list[Saying]] = defaultdict(list)
    for citation in Citation.objects.counting().filter(fact__waterfall=waterfall):
        said[citation.fact_id, citation.forgets].append(citation.saying)
    compare_changed(facts)
    opposed = rivalries(waterfall, facts)
    return {
        fact.pk: Evidence(
            stated=[*without_repeats(said[fact.pk, False]), *_said_outside_chats(fact)],
            forgotten=without_repeats(said[fact.pk, True]),
            rivals=list(opposed[fact.pk]),
            can_change_a_rule=bool(opposed[fact.pk]) and can_change_a_rule(fact.text),
            kept=fact.kept,
            pinned=fact.pinned,
            rejected=fact.rejected,
            retired_at=fact.retired_at,
        )
        for fact in facts
    }


def _said_outside_chats(fact: Fact) -> list[Saying]:
    """Return as sayings what the person did on the page, and what an agent passed on."""
    times: list[tuple[int, datetime | None]] = [
        (_PERSON, fact.stated_at),
        (_PERSON, fact.changed_at),
        # An agent has no say between two pinned facts.
        (_AGENT, None if fact.pinned else fact.relayed_at),
    ]
    return [Saying(0, 0, chat, at, is_rule=True) for chat, at in times if at]


def without_agents(evidence: dict[int, Evidence]) -> dict[int, Evidence]:
    """Return the evidence as it would be had no agent passed a fact on."""
    return {
        id: replace(each, stated=[saying for saying in each.stated if saying.chat != _AGENT])
        for id, each in evidence.items()
    }
