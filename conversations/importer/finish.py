"""The last step of every import: detect, apply the project's mode, and announce the change."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from conversations.graveyard.decisions import release_originals
from conversations.graveyard.detection import EarlyFindings, Scope, detect, find_early, find_in_new
from conversations.graveyard.quarantine import apply_mode
from conversations.graveyard.totals import MESSAGE_TOTALS, count_cuts, count_messages
from conversations.importer.candidates import likely_relatives
from conversations.index.texts import Words, words_in
from conversations.matching.stitch import is_pruned
from conversations.models import Conversation, StaleScan
from conversations.signals import conversation_imported
from conversations.storage.messages import load_all
from conversations.stubs import has_stub
from conversations.timeline import Timeline
from conversations.transcript import Message, Transcript


@dataclass(frozen=True, slots=True)
class HeadStart:
    """Work that was done before the write lock. What it lacks is done under the lock."""

    findings: EarlyFindings | None = None
    # For a new conversation: its messages, and the words to index for each. Working these out
    # under the lock would hold it a sixth longer for a long chat.
    messages: Sequence[Message] = ()
    words: Sequence[Words | None] = ()

    def words_for(self, messages: Sequence[Message]) -> Sequence[Words | None]:
        return self.words if messages is self.messages else ()


NO_HEAD_START = HeadStart()


def get_head_start(owner_id: int, transcript: Transcript) -> HeadStart:
    """Run the detectors over a chat that looks new or grown. A wrong guess costs only time."""
    messages = transcript.messages
    relatives = likely_relatives(owner_id, transcript)
    if not relatives:
        return start_on_new(transcript)
    longest = relatives[0]
    # A pruned chat is stored with its cuts put back, so detecting in it as it is would be wasted.
    if len(messages) > longest.message_count and not is_pruned(messages):
        return HeadStart(find_early(longest.project, messages))
    return NO_HEAD_START


def start_on_new(transcript: Transcript) -> HeadStart:
    messages = transcript.messages
    return HeadStart(find_in_new(messages), messages, [words_in(message) for message in messages])


def finish_import(
    conversation: Conversation,
    scope: Scope,
    early: EarlyFindings | None = None,
    decisions_changed: bool = True,
) -> None:
    """Update a conversation's spans, cuts and totals, in the transaction that stored its messages.

    `decisions_changed` is false if the new messages are known to have changed no decided span.
    """
    growth = None
    if not scope.is_new:
        context_start, tokens = conversation.context_start, conversation.tokens
        measure(conversation, scope)
        conversation.save(update_fields=["title", "warnings", "active_at", *MESSAGE_TOTALS])
        if _release_reads_for_new_stubs(conversation, scope):
            decisions_changed = True
        if not decisions_changed and conversation.context_start == context_start:
            growth = conversation.tokens - tokens

    detect(conversation, scope, early, growth)

    # A new conversation has no automatic cuts to take back, so only auto mode has work there.
    if not scope.is_new or conversation.project.cuts_by_itself:
        cuts_changed = apply_mode(conversation)
        if cuts_changed:
            count_cuts(conversation)
    conversation_imported.send(Conversation, conversation=conversation, is_new=scope.is_new)


def measure(conversation: Conversation, scope: Scope) -> None:
    """Set the fields that follow from the messages alone, without saving them."""
    dates = (message.date for message in reversed(scope.timeline.messages) if message.date)
    conversation.active_at = next(dates, None) or timezone.now()
    count_messages(conversation, scope.timeline, scope.offset, scope.before)


def _release_reads_for_new_stubs(conversation: Conversation, scope: Scope) -> bool:
    """Bring back the reads that new "file unchanged" stubs point at. Return False if none is new.

    A stub can point at any earlier read, even one that was thought stale or is cut.
    """
    known = {message.id for message in scope.before}
    if not has_stub([message for message in scope.timeline.messages if message.id not in known]):
        return False
    whole = Timeline(load_all(conversation)) if scope.offset else scope.timeline
    release_originals(conversation, whole)
    StaleScan.objects.filter(conversation=conversation).delete()
    return True
