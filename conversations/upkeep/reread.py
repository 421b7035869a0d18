"""Read stored conversations again, after an upgrade has changed what their files mean.

A migration sets `Conversation.needs_rereading`, and the next start does the work.
"""

import logging
from collections.abc import Hashable, Sequence
from dataclasses import replace

from django.db import DatabaseError, transaction
from django.db.models import ManyToOneRel

from conversations.errors import Refusal
from conversations.formats import codex
from conversations.graveyard.detection import Scope
from conversations.graveyard.mirror import mark_for_rebuild
from conversations.graveyard.suggestions import drop_suggestions
from conversations.importer.finish import finish_import
from conversations.importer.import_file import after_arrival, save_transcript
from conversations.importer.read import location_of, stored_transcript
from conversations.importer.save import ImportedChat, ImportStatus
from conversations.importer.segments import conversations_of
from conversations.importer.update import update
from conversations.matching.dates import estimate_dates
from conversations.matching.match import adopt_ids, content_of
from conversations.models import Conversation, Pulse, Source, Span
from conversations.projects.projects import move_conversation
from conversations.runtime.transactions import writing_for
from conversations.sharing.share import unshare
from conversations.signals import conversation_reread
from conversations.storage.messages import live_rows, load_all
from conversations.storage.saved_outputs import store_late_outputs
from conversations.storage.segments import stored_segment
from conversations.stubs import has_stub
from conversations.timeline import Timeline
from conversations.transcript import Message, Transcript
from conversations.upkeep.restate import own_project, restate_rows
from conversations.upkeep.undated import date_undated
from conversations.workspaces.files import workspace_of

logger = logging.getLogger(__name__)

# In these formats, an edited prompt or a trimmed file used to make a second conversation.
_STORED_TWICE = ("aider", "chatgpt", "claude_ai")


def reread_due() -> None:
    """Reread each marked conversation in its own transaction, so that a stop loses no work."""
    due = Conversation.objects.filter(needs_rereading=True)
    for id, owner_id in list(due.order_by("id").values_list("id", "owner")):
        try:
            with writing_for(owner_id):
                conversation = due.filter(pk=id).first()
                imported = _reread(conversation) if conversation else None
                due.filter(pk=id).update(needs_rereading=False)
            if imported:
                after_arrival(imported)
        except Refusal as refusal:
            logger.warning("Conversation %s could not be read again: %s", id, refusal)
            due.filter(pk=id).update(needs_rereading=False)
        except DatabaseError as error:
            # The disk may be full. What is stored can still be used, and the next start goes on.
            logger.warning("Conversation %s could not be read again yet: %s", id, error)
            return


def _reread(conversation: Conversation) -> ImportedChat | None:
    """Read the source of the conversation's last message again, and store what differs."""
    date_undated(conversation)
    source = Source.objects.get(pk=live_rows(conversation).reverse().values("source_id")[:1])
    transcript = stored_transcript(source, conversation.active_at, location_of(source))
    if transcript is None:
        return None
    stored = load_all(conversation)
    if united := _unite_with_twin(conversation, stored, source, transcript):
        conversation_reread.send(Conversation, conversation=united.conversation)
        return united
    is_revert = source.format == codex.FORMAT.name and stored_segment(source).is_revert
    if is_revert:
        _unite(conversation, transcript.session)
    if is_revert or conversation.copies.filter(session=transcript.session).exists():
        imported = save_transcript(source, transcript, "", [source.pk])
    else:
        imported = ImportedChat(conversation, source, ImportStatus.UNCHANGED)
        if all(message.source_id == source.pk for message in stored):
            adopt_ids(stored, transcript.messages)
            estimate_dates(transcript.messages, stored, stored[-1].date or conversation.active_at)
            store_late_outputs(stored, transcript.messages)
            changed = update(conversation, source, transcript, stored, transcript.messages)
            if changed:
                finish_import(conversation, changed)
                imported.status = ImportStatus.UPDATED
                # Aider's sessions are named after their first prompt.
                Conversation.objects.filter(pk=conversation.pk, format="aider").update(
                    session=transcript.session
                )
            _restate(imported, transcript.messages, transcript)
        else:
            _restate(imported, stored)
    imported.belongs_in = imported.belongs_in or own_project(imported.conversation, transcript)
    if imported.status is ImportStatus.UNCHANGED and has_stub(stored):
        finish_import(imported.conversation, Scope(Timeline(load_all(imported.conversation))))
        imported.status = ImportStatus.UPDATED
    # Memory may still hold a rule from a turn that was rewound before the upgrade.
    conversation_reread.send(Conversation, conversation=imported.conversation)
    return imported


def _restate(
    imported: ImportedChat, messages: Sequence[Message], whole: Transcript | None = None
) -> None:
    """Follow a new reading of what the person typed. `whole` is the chat's file, if it has all."""
    conversation = imported.conversation
    if restate_rows(conversation, messages):
        if whole and conversation.sources.count() == 1:
            conversation.title = whole.title
        finish_import(conversation, Scope(Timeline(messages)))
        imported.status = ImportStatus.UPDATED


def _unite(conversation: Conversation, session: str) -> None:
    """Merge the conversations that were made from the separate files of one Codex chat."""
    first, *others = conversations_of(conversation.owner_id, session).order_by("id")
    # One that went on in a resumed copy has a history of its own.
    if first.session == session and _has_other_session(first, session):
        return
    for other in others:
        if not _has_other_session(other, session):
            _absorb(first, other)


def _unite_with_twin(
    conversation: Conversation, stored: Sequence[Message], source: Source, transcript: Transcript
) -> ImportedChat | None:
    """Merge a conversation into an earlier one of the same chat, unless a decision would be lost.

    Each has its own rows for the turns that they share, and only the earlier one's stay live.
    """
    if conversation.format not in _STORED_TWICE or not transcript.session:
        return None
    twins = Conversation.objects.filter(
        owner=conversation.owner_id,
        format=conversation.format,
        session=transcript.session,
        pk__lt=conversation.pk,
    )
    kept = twins.order_by("id").first()
    if kept is None or kept.project_id != conversation.project_id:
        return None
    if kept.shared_at or conversation.shared_at:
        return None

    kept_messages = load_all(kept)
    kept_contents = set(map(_identity, kept_messages))
    shared = {message.id for message in stored if _identity(message) in kept_contents}
    on_shared_turns = {
        span: decision
        for span, decision in _decisions(conversation, stored).items()
        if shared.intersection((span.first_id, span.last_id, *span.message_ids))
    }
    if not set(on_shared_turns.values()) <= set(_decisions(kept, kept_messages).values()):
        return None

    # Its own turns keep their rows, so the facts that cite them stay in memory.
    messages = [replace(message) for message in transcript.messages]
    adopt_ids(
        [message for message in stored if message.id not in shared],
        [message for message in messages if _identity(message) not in kept_contents],
    )
    with transaction.atomic():
        conversation.messages.update(rewound_at=None)
        Span.objects.filter(pk__in=[span.pk for span in on_shared_turns]).delete()
        _absorb(kept, Conversation.objects.get(pk=conversation.pk))
        arrival = save_transcript(source, replace(transcript, messages=messages), "", [])
        if arrival.conversation == kept:
            # Its graveyard has changed, even if its messages have not.
            arrival.status = ImportStatus.UPDATED
            return arrival
        # An import would make a fork of it today as well.
        transaction.set_rollback(True)
    return None


def _decisions(conversation: Conversation, messages: Sequence[Message]) -> dict[Span, Hashable]:
    """Describe each decided span without ids, so that two conversations can be compared."""
    contents = {message.id: _identity(message) for message in messages}
    return {
        span: (
            span.kind,
            span.status,
            contents.get(span.first_id),
            tuple((contents.get(id), index) for id, index, _ in span.blocks),
        )
        for span in conversation.spans.all()
        if span.is_decided
    }


def _identity(message: Message) -> Hashable:
    return message.at, content_of(message)


def _has_other_session(conversation: Conversation, session: str) -> bool:
    read_from = Source.objects.filter(pk__in=live_rows(conversation).values("source"))
    return any(stored_segment(source).session != session for source in read_from)


def _absorb(kept: Conversation, other: Conversation) -> None:
    """Move all that `other` has to `kept`. Its messages stay off the branch until it is saved."""
    if kept.shared_at and not (other.shared_at and other.project_id == kept.project_id):
        unshare(kept)
    move_conversation(other, kept.project)
    drop_suggestions(other)
    other.messages.update(position=None)
    kept.sources.add(*other.sources.all())
    if not Pulse.objects.filter(conversation=kept).exists():
        Pulse.objects.filter(conversation=other).update(conversation=kept)
    Conversation.objects.filter(pk=kept.pk, forked_from=other).update(forked_from=None)
    for relation in Conversation._meta.get_fields(include_hidden=True):
        # Also the rows of the layers above, such as a fact's citations, but not of a link table.
        if isinstance(relation, ManyToOneRel) and relation.one_to_many:
            model, name = relation.field.model, relation.field.name
            if not model._meta.auto_created:
                model._default_manager.filter(**{name: other}).update(**{name: kept})
    other.delete()
    mark_for_rebuild(workspace_of(kept))
