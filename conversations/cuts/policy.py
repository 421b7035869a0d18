"""Decide whether to apply the cuts that are waiting, before a chat's next prompt.

A cut makes every later request smaller, but what stays behind it is written to the prompt cache
again, at ten to twenty times the price of reading it. So timing decides whether a cut pays.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from conversations.cuts.payback import Payback

# In tokens. Less is not worth moving a chat to a new copy.
LEAST_SAVING = 500
# A context gets about 30 more requests after a prompt, however old it is. A cut must be repaid in
# about half of them, since waiting may bring a larger cut for the same price, or a free one.
_REPAID_WITHIN = 16
# The most that may be lost if the next turn is the last, as a share of the context's cost so far.
_MOST_AT_RISK = 0.1
# Clients compact a chat at about this share of the model's window.
COMPACTS_AT = 0.8


class Reason(StrEnum):
    """Why the policy cuts, or does not. The values are printed by `aim replay --json`."""

    EXPIRED = "expired"
    FREE = "free"
    COMPACTION = "compaction"
    REPAID = "repaid"
    DEAD_END = "dead_end"
    NOTHING = "nothing"
    TOO_DEAR = "too_dear"
    BUSY = "busy"
    OVER = "over"
    MODE = "mode"

    @property
    def words(self) -> str:
        return _WORDS[self]


_WORDS = {
    Reason.EXPIRED: "the prompt cache had expired anyway",
    Reason.FREE: "another cut had cost the prompt cache anyway",
    Reason.COMPACTION: "it spares the chat a compaction",
    Reason.REPAID: "the lost prompt cache is likely to be repaid",
    Reason.DEAD_END: "a sure dead end misleads the agent",
    Reason.NOTHING: "too little is waiting",
    Reason.TOO_DEAR: "the lost prompt cache is not likely to be repaid",
    Reason.BUSY: "the agent is in the middle of a turn",
    Reason.OVER: "the chat is long over",
    Reason.MODE: "the project is not in lean mode",
}


@dataclass(frozen=True, slots=True)
class Outlook:
    """What is known of a chat between two turns. All tokens are real ones."""

    # Of the waiting cuts. It leaves out the cache that a cut already made will lose anyway.
    payback: Payback
    # What the next request would hold without them, and the model's window if it is known.
    context: int
    window: int | None
    # The requests that a turn has made on average, and the tokens that it has added.
    turn_requests: float
    turn_tokens: int
    # When the prompt cache expires, if the time of the last request is known.
    lapses_at: datetime | None
    # What the requests since the last compaction have cost, in plain input tokens.
    spent: float
    # True if a cut was made since the last request.
    is_changed: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    reason: Reason
    # If nothing happens until then, the answer turns into a cut.
    changes_at: datetime | None = None

    @property
    def cuts(self) -> bool:
        return self.reason in (Reason.EXPIRED, Reason.FREE, Reason.COMPACTION, Reason.REPAID)


def decide(outlook: Outlook, now: datetime | None) -> Verdict:
    """Return whether to apply the waiting cuts at this time, and why."""
    payback = outlook.payback
    if payback.saves < LEAST_SAVING:
        return Verdict(Reason.NOTHING)
    if now and outlook.lapses_at and now > outlook.lapses_at:
        return Verdict(Reason.EXPIRED)
    if outlook.is_changed and not payback.uncached:
        return Verdict(Reason.FREE)
    if _is_repaid(outlook):
        return Verdict(Reason.REPAID)
    if _spares_compaction(outlook):
        return Verdict(Reason.COMPACTION)
    return Verdict(Reason.TOO_DEAR, outlook.lapses_at)


def is_soon_repaid(payback: Payback) -> bool:
    """Return whether a chat is likely to go on for long enough to repay the lost cache."""
    return payback.cost <= payback.gain * _REPAID_WITHIN


def _is_repaid(outlook: Outlook) -> bool:
    """Return whether the cuts are likely to pay, and lose little if the chat ends soon."""
    cost, gain = outlook.payback.cost, outlook.payback.gain
    at_risk = cost - gain * outlook.turn_requests
    return is_soon_repaid(outlook.payback) and at_risk <= outlook.spent * _MOST_AT_RISK


def _spares_compaction(outlook: Outlook) -> bool:
    """Return whether the next turn is likely to bring a compaction, unless the cuts are made.

    They must leave room for several turns, or they would only put it off at the same price.
    """
    if outlook.window is None:
        return False
    room = outlook.window * COMPACTS_AT - outlook.context
    return room < outlook.turn_tokens and room + outlook.payback.saves > 3 * outlook.turn_tokens
