"""Find a conversation's spans and store them as suggestions. `detect` is the one entry.

Spans are stored under the write lock, together with the messages that they cover. The search for
them is slow and needs no database, so callers run it before the lock, with `find_early`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from django.db import transaction

from conversations.detect import find_dead_ends
from conversations.detect.finding import Finding
from conversations.detect.judge.findings import with_judgements
from conversations.detect.outputs import Output
from conversations.detect.phrases import NO_PHRASES, Phrases
from conversations.graveyard.stale_output import first_outputs, first_stale, save_stale
from conversations.graveyard.suggestions import (
    Key,
    drop_suggestions,
    first_spans,
    keys_of,
    save_findings,
)
from conversations.graveyard.totals import count_cuts, count_first_spans, count_growth
from conversations.models import Conversation, Project, Span, StaleScan
from conversations.runtime.second_process import in_background
from conversations.runtime.tasks import enqueue
from conversations.runtime.transactions import writing_for
from conversations.signals import spans_detected
from conversations.storage.judgements import judgements_of
from conversations.storage.messages import load_all
from conversations.timeline import Timeline
from conversations.transcript import Message

# In messages. Searching so many takes about a fifth of a second.
WORTH_A_CORE = 2500

# All of a message but where it is stored, which the detectors do not look at.
_content = attrgetter("role", "blocks", "uid", "at", "compacts", "continues")


@dataclass(frozen=True, slots=True)
class Scope:
    """The stored messages to detect in: a whole conversation, or its end."""

    timeline: Timeline
    # The same stretch as it was stored before this change.
    before: Sequence[Message] = ()
    # The position at which the timeline begins.
    offset: int = 0
    # Spans that close before this position are left as they are.
    since: int = 0
    # The conversation was just created, and has no spans.
    is_new: bool = False


@dataclass(frozen=True, slots=True)
class EarlyFindings:
    """What the detectors found before the write lock was taken, and what they were given."""

    messages: Sequence[Message]
    phrases: Phrases
    # A call, because a second process may still be working on them.
    dead_ends: Callable[[], list[Finding]]
    # For a new chat: its `first_outputs`.
    outputs: list[Output] | None = None

    def hold_for(self, messages: Sequence[Message], phrases: Phrases) -> bool:
        """Return whether the detectors would find the same with these messages and phrases."""
        if phrases != self.phrases:
            return False
        if messages is self.messages:
            return True
        return list(map(_content, messages)) == list(map(_content, self.messages))


def find_early(project: Project, messages: Sequence[Message]) -> EarlyFindings | None:
    """Search the messages for dead ends, unless the project has detection off."""
    if project.mode == Project.Mode.OFF:
        return None
    phrases = project.own_phrases()
    found = find_dead_ends(Timeline(messages), phrases)
    return EarlyFindings(messages, phrases, lambda: found)


def find_in_new(messages: Sequence[Message]) -> EarlyFindings:
    """Search a chat that has no project yet. A long one is searched while it is being stored.

    Its dead ends alone take as long as storing it, so its results are classified here.
    """
    timeline = Timeline(messages)
    found = in_background(lambda: find_dead_ends(timeline), is_long=len(messages) > WORTH_A_CORE)
    return EarlyFindings(messages, NO_PHRASES, found, first_outputs(timeline))


def detect(
    conversation: Conversation,
    scope: Scope,
    early: EarlyFindings | None = None,
    growth: int | None = None,
) -> None:
    """Bring a conversation's suggestions and token totals up to date, under the write lock.

    This cuts and restores nothing. If the `early` findings do not fit the messages or the
    project's phrases, the search is repeated here.

    `growth` is the number of tokens that the context gained, if nothing else has changed.
    It saves counting all the spans again when no span changes either.
    """
    project = conversation.project
    if project.mode == Project.Mode.OFF:
        drop_suggestions(conversation)
        StaleScan.objects.filter(conversation=conversation).delete()
        count_cuts(conversation)
        return

    phrases = project.own_phrases()
    if early and early.hold_for(scope.timeline.messages, phrases):
        found = early.dead_ends()
    else:
        found = find_dead_ends(scope.timeline, phrases)

    if scope.is_new:
        _save_first_spans(conversation, scope.timeline, found, early)
    elif _update_spans(conversation, scope, found, phrases) or growth is None:
        count_cuts(conversation)
    else:
        count_growth(conversation, growth)


def _save_first_spans(
    conversation: Conversation,
    timeline: Timeline,
    found: Sequence[Finding],
    early: EarlyFindings | None,
) -> None:
    """Store and count a new conversation's spans, without looking for earlier ones.

    `_update_spans` would store the same, but its queries add a fifth to an import of short chats.
    """
    if early and early.outputs is not None and early.messages is timeline.messages:
        outputs = early.outputs
    else:
        outputs = first_outputs(timeline)
    spans = first_spans(conversation, timeline, found)
    spans += first_stale(conversation, timeline, outputs)
    count_first_spans(conversation, Span.objects.bulk_create(spans))


def _update_spans(
    conversation: Conversation, scope: Scope, by_cues: Sequence[Finding], phrases: Phrases
) -> bool:
    """Update the stored spans from the cues and the judge. Return whether any changed."""
    timeline = scope.timeline
    judgements = judgements_of(conversation)
    found = with_judgements(timeline, by_cues, judgements)

    def found_before() -> set[Key]:
        if scope.before is timeline.messages:
            return keys_of(timeline, found)
        earlier = Timeline(scope.before)
        earlier_by_cues = find_dead_ends(earlier, phrases)
        return keys_of(earlier, with_judgements(earlier, earlier_by_cues, judgements))

    recent = [
        finding
        for finding in found
        if scope.offset + timeline.exchanges[finding.last_prompt].start >= scope.since
    ]
    dead_ends_changed = save_findings(
        conversation, timeline, recent, scope.since, found_before if scope.before else None
    )
    stale_changed = save_stale(conversation, timeline, scope.offset)
    return dead_ends_changed or stale_changed


class Search:
    """Detection over a whole stored conversation: searched here, and stored under the lock."""

    def __init__(self, conversation: Conversation) -> None:
        conversation.refresh_from_db()
        self.conversation = conversation
        self.revision = conversation.revision
        self.messages = load_all(conversation)
        self.early = find_early(conversation.project, self.messages)

    def store(self) -> None:
        """Update the spans. This may be part of a larger transaction."""
        conversation = self.conversation
        with writing_for(conversation.owner_id):
            conversation.refresh_from_db(from_queryset=Conversation.objects.select_for_update())
            is_unchanged = conversation.revision == self.revision
            messages = self.messages if is_unchanged else load_all(conversation)
            detect(conversation, Scope(Timeline(messages), before=messages), self.early)
            spans_detected.send(Conversation, conversation=conversation)


def rerun(conversation: Conversation) -> None:
    """Detect again in a whole conversation. This cuts and restores nothing, in any mode."""
    Search(conversation).store()


def rerun_project(project_id: int, owner_id: int | None = None) -> None:
    """Detect again in a project's conversations, or in one person's among them."""
    conversations = Conversation.objects.filter(project_id=project_id)
    if owner_id:
        conversations = conversations.filter(owner_id=owner_id)
    for conversation in conversations:
        rerun(conversation)


def queue_rerun(project: Project, owner_id: int | None = None) -> None:
    """Have the worker run `rerun_project`, once the current transaction is committed."""
    transaction.on_commit(lambda: enqueue(rerun_project, project.pk, owner_id))
