"""Run the detectors over a stored conversation."""

from django.utils import timezone

from conversations.detect import detect
from conversations.models import Conversation
from conversations.storage.spans import save_findings
from conversations.storage.totals import count_cuts, count_messages
from conversations.timeline import Timeline


def finish(conversation: Conversation, timeline: Timeline, offset: int = 0, since: int = 0) -> None:
    """Detect and count, once the messages are stored.

    The timeline may be only the end, from position `offset` on. Then spans that close before
    position `since` are left as they are.
    """
    times = (message.at for message in reversed(timeline.messages) if message.at)
    conversation.active_at = next(times, None) or timezone.now()
    conversation.save(update_fields=["title", "warnings", "active_at"])
    recent = [
        f for f in detect(timeline) if offset + timeline.exchanges[f.last_prompt].start >= since
    ]
    save_findings(conversation, timeline, recent, since)
    count_messages(conversation)
    count_cuts(conversation)
