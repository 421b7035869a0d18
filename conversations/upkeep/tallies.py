"""Keep each conversation's tallies up to date: its waste, and its real and possible savings.

They take a reading of the whole chat, so no import or page waits for them. The worker makes them,
and so does whoever asks for figures that are behind.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from functools import cache
from importlib.metadata import version

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from conversations.errors import Refusal
from conversations.ledger.requests import Entry, Measure
from conversations.models import Conversation, Ledger, Tally
from conversations.runtime.tasks import enqueue, keep_schedule, shutdown
from conversations.runtime.transactions import paced, writing_for
from conversations.storage.bulk import insert_rows
from conversations.storage.usage import QUARTER, storable
from conversations.upkeep.books import Books
from conversations.upkeep.usage import read_missing_usage

logger = logging.getLogger(__name__)

# Raise this when the ledger or the policy gives other figures, and all chats are tallied again.
_RULES = 2
# The worker looks this often, and leaves a chat alone that has grown since.
_MINUTES = 5
# After so long, the task lets the others in the queue have their turn.
_SECONDS = 2


def behind(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    """Keep the conversations whose tallies are missing or out of date."""
    is_current = Q(ledger__revision=F("revision"), ledger__rules=_rules(), lacks_usage=False)
    return conversations.exclude(is_current)


def catch_up(conversations: QuerySet[Conversation], seconds: float | None = None) -> bool:
    """Tally those that are behind, the latest first. Return False if the time ran out."""
    began = time.monotonic()
    ids = list(behind(conversations).values_list("id", flat=True))
    for id in paced(ids):
        tally(id)
        is_late = seconds is not None and time.monotonic() - began > seconds
        if (is_late or shutdown.is_set()) and id != ids[-1]:
            return False
    return True


def schedule_tallies() -> None:
    keep_schedule("Tallies", tally_quiet_chats, minutes=_MINUTES, next_run=timezone.now())


def tally_quiet_chats() -> None:
    """Tally for a short while, and queue the rest. This is a scheduled task."""
    now = timezone.now()
    quiet = Conversation.objects.exclude(active_at__range=(now - timedelta(minutes=_MINUTES), now))
    if not catch_up(quiet, _SECONDS):
        enqueue(tally_quiet_chats)


def tally(conversation_id: int) -> None:
    """Replace a conversation's tallies. If it changes meanwhile, they are behind again."""
    read_missing_usage(conversation_id)
    found = Conversation.objects.filter(pk=conversation_id)
    conversation = found.select_related("project").first()
    if conversation is None:
        return
    try:
        rows = _rows(conversation, Books(conversation).entries())
    except Refusal as refusal:
        logger.warning("%s could not be tallied: %s", conversation, refusal)
        rows = []
    with writing_for(conversation.owner_id):
        if found.exists():
            Tally.objects.filter(conversation=conversation).delete()
            insert_rows(Tally, _COLUMNS, rows)
            Ledger(conversation=conversation, revision=conversation.revision, rules=_rules()).save()


@cache
def _rules() -> str:
    return f"{_RULES}/{version('genai-prices')}"


_COLUMNS = ("conversation_id", "at", "measure", "span", "model", "is_estimate", "tokens", "cost")


def _rows(conversation: Conversation, entries: Iterable[Entry]) -> list[tuple[object, ...]]:
    """Add up the entries by quarter of an hour. Only what was not recorded keeps its model."""
    groups = defaultdict(list)
    for entry in entries:
        request, at = entry.request, int(entry.request.at.timestamp())
        model = request.usage.model if entry.measure is Measure.UNRECORDED else ""
        key = at - at % QUARTER, entry.measure.value, entry.span, storable(model)
        groups[*key, request.is_estimate].append(entry)
    rows: list[tuple[object, ...]] = []
    for group, each in groups.items():
        costs = [entry.cost for entry in each if entry.cost is not None]
        tokens = sum(entry.tokens for entry in each)
        if tokens or any(costs):
            rows.append((conversation.pk, *group, tokens, sum(costs) if costs else None))
    return rows
