"""Read the usage of conversations that were stored by a version that did not.

Unlike a rereading, this changes no message, so the worker does it while A.I.M. is in use.
"""

import logging
import time

from django.db.models import F, QuerySet

from conversations.errors import Refusal
from conversations.formats import FORMATS, read_document
from conversations.models import Conversation, MessageRow, Source
from conversations.runtime.tasks import enqueue, shutdown
from conversations.runtime.transactions import paced, writing_for
from conversations.storage.messages import live_rows
from conversations.storage.segments import stored_document
from conversations.storage.usage import Place, save_usage
from conversations.transcript import Transcript

logger = logging.getLogger(__name__)

# After so long, the task lets the others in the queue have their turn.
_SECONDS = 2


def lacking_usage() -> QuerySet[Conversation]:
    return Conversation.objects.filter(lacks_usage=True)


def queue_missing_usage() -> None:
    if lacking_usage().exists():
        enqueue(read_some_usage)


def read_some_usage() -> None:
    """Read usage for a short while, and queue the rest. This is a task."""
    until = time.monotonic() + _SECONDS
    # In the order of their arrival, so that a chat and not its fork counts what they share.
    for id in paced(list(lacking_usage().order_by("id").values_list("id", flat=True))):
        read_missing_usage(id)
        if time.monotonic() > until or shutdown.is_set():
            break
    queue_missing_usage()


def read_missing_usage(conversation_id: int) -> None:
    """Read a conversation's usage from its sources, unless that is done already."""
    due = lacking_usage().filter(pk=conversation_id)
    while before := due.first():
        sources = list(before.sources.order_by("id"))
        transcripts = [each for source in sources for each in _transcripts_in(source, before)]
        with writing_for(before.owner_id):
            conversation = due.first()
            now = [(each.pk, each.digest) for each in before.sources.order_by("id")]
            # If the chat grew while it was read, read it again.
            if conversation and now == [(each.pk, each.digest) for each in sources]:
                _save(conversation, transcripts)
                due.update(lacks_usage=False, revision=F("revision") + 1)


def _transcripts_in(source: Source, conversation: Conversation) -> list[Transcript]:
    try:
        found = read_document(stored_document(source), FORMATS[source.format]).transcripts
    except Refusal as refusal:
        logger.warning("The usage of %s could not be read: %s", conversation, refusal)
        return []
    own = [each for each in found if len(found) == 1 or each.session == conversation.session]
    for transcript in own:
        for message in transcript.messages:
            message.source_id = source.pk
    return own


def _save(conversation: Conversation, transcripts: list[Transcript]) -> None:
    rows = list(live_rows(conversation).values_list("source", "start", "part", "position", "id"))
    places: dict[Place, int] = {row[:3]: row[3] or 0 for row in rows}
    ids: dict[Place, int] = {row[:3]: row[4] for row in rows}
    weighed = []
    for transcript in transcripts:
        save_usage(conversation, transcript, places)
        for message in transcript.messages:
            id = ids.get((message.source_id, message.start, message.part))
            if id and message.extra_tokens:
                weighed.append(MessageRow(pk=id, extra_tokens=message.extra_tokens))
    MessageRow.objects.bulk_update(weighed, ["extra_tokens"], batch_size=200)
