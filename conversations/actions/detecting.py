"""Run the detectors over a stored conversation: as it arrives, or again on request."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone
from django_q.tasks import async_task

from conversations.actions.automatic import apply_mode
from conversations.actions.graveyard import changing
from conversations.detect import find_dead_ends
from conversations.models import Conversation, Project, StaleScan
from conversations.storage.messages import load_all
from conversations.storage.spans import Key, drop_suggestions, keys_of, save_findings
from conversations.storage.stale import save_stale
from conversations.storage.totals import count_cuts, count_messages
from conversations.timeline import Timeline
from conversations.transcript import Message


def finish(
    conversation: Conversation,
    timeline: Timeline,
    offset: int = 0,
    since: int = 0,
    before: Sequence[Message] = (),
) -> None:
    """Detect, count and apply the project's mode, once the messages are stored.

    The timeline may be only the end, from position `offset` on. Then spans that close before
    position `since` are left as they are. `before` is the same stretch as it was stored until now.
    """
    times = (message.at for message in reversed(timeline.messages) if message.at)
    conversation.active_at = next(times, None) or timezone.now()
    conversation.save(update_fields=["title", "warnings", "active_at"])
    count_messages(conversation)
    _detect(conversation, timeline, offset, since, before)
    count_cuts(conversation)
    if apply_mode(conversation):
        count_cuts(conversation)


def rerun(conversation: Conversation) -> None:
    """Bring the suggestions up to date. It cuts and restores nothing, in any mode."""
    with changing(conversation):
        messages = load_all(conversation)
        _detect(conversation, Timeline(messages), 0, 0, messages)


def rerun_project(project_id: int, owner_id: int | None = None) -> None:
    conversations = Conversation.objects.filter(project_id=project_id)
    for conversation in conversations.filter(owner_id=owner_id) if owner_id else conversations:
        rerun(conversation)


def queue_rerun(project: Project, owner_id: int | None = None) -> None:
    """Have the worker rerun a project's conversations, or one person's among them."""
    task = f"{__name__}.{rerun_project.__name__}"
    transaction.on_commit(lambda: async_task(task, project.pk, owner_id))


def _detect(
    conversation: Conversation,
    timeline: Timeline,
    offset: int,
    since: int,
    before: Sequence[Message],
) -> None:
    if conversation.project.mode == Project.Mode.OFF:
        drop_suggestions(conversation)
        StaleScan.objects.filter(conversation=conversation).delete()
        return
    phrases = conversation.project.own_phrases()
    found = find_dead_ends(timeline, phrases)

    def found_before() -> set[Key]:
        if before is timeline.messages:
            return keys_of(timeline, found)
        earlier = Timeline(before)
        return keys_of(earlier, find_dead_ends(earlier, phrases))

    recent = [f for f in found if offset + timeline.exchanges[f.last_prompt].start >= since]
    save_findings(conversation, timeline, recent, since, found_before if before else None)
    save_stale(conversation, timeline, offset)
