"""Fill the index again from the sources, after an upgrade or a restore has emptied it.

SQLite removes an entry only if it is given the very words that were added. So a version that reads
other words cannot update the index: its migration empties it, and sets `Conversation.lacks_index`.
"""

import logging
import time
from math import inf

from django.db import transaction
from django.db.models import QuerySet

from conversations.errors import Refusal
from conversations.index.index import the_index
from conversations.index.texts import index_messages
from conversations.models import Conversation, MessageRow
from conversations.runtime.tasks import enqueue, shutdown
from conversations.runtime.transactions import paced, writing_for
from conversations.storage.messages import load

logger = logging.getLogger(__name__)

# The messages in one transaction.
_BATCH = 500
# After so long, the task lets the others in the queue have their turn.
_SECONDS = 2
# A search that may have no worker beside it spends so long on the index before it answers.
BEFORE_A_SEARCH = 5


def rebuild_index() -> None:
    """Empty the index and fill it, in one transaction."""
    with transaction.atomic():
        the_index().clear()
        for conversation in Conversation.objects.all():
            index_messages(load(conversation.messages.order_by("id")))
        Conversation.objects.filter(lacks_index=True).update(lacks_index=False)


def queue_refill() -> None:
    if Conversation.objects.filter(lacks_index=True).exists():
        enqueue(refill_some)


def refill_some() -> None:
    """Index conversations for a short while, and queue the rest. This is a task."""
    refill(Conversation.objects.all(), _SECONDS)
    queue_refill()


def refill(conversations: QuerySet[Conversation], seconds: float = inf) -> int:
    """Index those of the conversations that lack it, latest first. Return how many are left.

    It begins no conversation after so many seconds.
    """
    until = time.monotonic() + seconds
    due = list(conversations.filter(lacks_index=True).values_list("id", "owner"))
    for done, (id, owner_id) in enumerate(paced(due)):
        if time.monotonic() > until or shutdown.is_set():
            return len(due) - done
        rows = MessageRow.objects.filter(conversation=id).order_by("id")
        ids = list(rows.values_list("id", flat=True))
        for start in paced(range(0, len(ids), _BATCH)):
            _index_missing(owner_id, ids[start : start + _BATCH])
        Conversation.objects.filter(pk=id).update(lacks_index=False)
    return 0


def _index_missing(owner_id: int, ids: list[int]) -> None:
    """Index these messages, except those that an import or another process has just indexed."""
    try:
        with writing_for(owner_id):
            missing = set(ids) - the_index().holding(ids)
            index_messages(load(MessageRow.objects.filter(pk__in=missing).order_by("id")))
    except Refusal as refusal:
        logger.warning("Messages %s to %s could not be indexed: %s", ids[0], ids[-1], refusal)
