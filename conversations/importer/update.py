"""Bring a stored conversation up to date with a file that was matched to it."""

from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from django.db.models import F

from conversations.cuts.plan import Plan
from conversations.export.export import Form, export
from conversations.formats import FORMATS, message_array, title_of
from conversations.graveyard.decisions import refit_decisions
from conversations.graveyard.detection import Scope
from conversations.graveyard.mirror import mark_for_rebuild
from conversations.importer.read import stored_change_time
from conversations.index.texts import reindex
from conversations.models import Conversation, Source
from conversations.runtime.transactions import writing_for
from conversations.storage.covers import cover_fields
from conversations.storage.messages import save_branch
from conversations.storage.rewinds import revive_decided, save_rewound
from conversations.storage.sources import digest_stream
from conversations.timeline import Timeline
from conversations.transcript import Message, Transcript
from conversations.workspaces.files import workspace_of


def update(
    conversation: Conversation,
    source: Source,
    transcript: Transcript,
    stored: Sequence[Message],
    merged: Sequence[Message],
) -> Scope | None:
    """Store `merged` as the live branch. Return what to detect in, or None if nothing changed."""
    conversation.sources.add(source)
    revive_decided(conversation, merged)
    if _outline(merged) == _outline(stored):
        _take_newer_file(conversation, source, transcript, stored, merged)
        # An older or shorter file cannot tell where in the conversation its rewinds lie.
        if merged[-1].source_id == transcript.messages[-1].source_id:
            save_rewound(conversation, transcript, merged)
        return None

    conversation.title = _title(conversation, transcript, stored, merged)
    conversation.warnings = transcript.warnings
    save_branch(conversation, merged)
    if transcript.forgets_rewinds and not transcript.rewound:
        transcript = replace(transcript, rewound=_forgotten(stored, merged))
    save_rewound(conversation, transcript, merged)
    if stored and stored[-1].id == merged[-1].id:
        # The judge tells a change by the last message, but this one lies before it.
        Conversation.objects.filter(pk=conversation.pk).update(judge_planned_to=None)
    timeline = Timeline(merged)
    _take_in_new_blocks(conversation, stored, timeline)
    refit_decisions(conversation, stored, timeline)
    return Scope(timeline, before=stored)


def _forgotten(stored: Sequence[Message], merged: Sequence[Message]) -> list[Message]:
    """Return the stored messages that a rewind took back, each with the place where it lay.

    A reply that has only given way to its finished form is not one of them.
    """
    ids, uids = {message.id for message in merged}, {message.uid for message in merged}
    forgotten, place = [], 0
    for message in stored:
        if message.id in ids or (message.uid in uids and not message.is_prompt):
            place += 1
        else:
            forgotten.append(replace(message, rewound_at=place))
    return forgotten


def follow_renaming(conversation: Conversation, location: Path | None) -> None:
    """Take the title from beside an unchanged log, where some clients keep a new name."""
    read_beside = FORMATS[conversation.format].read_beside
    if not (location and read_beside):
        return
    named = Transcript([], session=conversation.session)
    read_beside(named, location)
    if named.title and (title := title_of(named, "")) != conversation.title:
        conversation.title = title
        with writing_for(conversation.owner_id):
            same = Conversation.objects.filter(pk=conversation.pk)
            same.update(title=title, revision=F("revision") + 1)


def _outline(messages: Sequence[Message]) -> list[tuple[int | None, int, bool]]:
    return [(message.id, len(message.blocks), message.compacts) for message in messages]


def _take_newer_file(
    conversation: Conversation,
    source: Source,
    transcript: Transcript,
    stored: Sequence[Message],
    merged: Sequence[Message],
) -> None:
    """Make a file that adds no message the conversation's original, if it is newer and whole."""
    if _is_older(source, transcript, stored):
        return
    changes: dict[str, object] = {}
    if all(message.source_id == source.pk for message in merged):
        if any(message.source_id != source.pk for message in stored):
            if _is_our_export(conversation, source, stored):
                return
            save_branch(conversation, merged)
            changes["revision"] = F("revision") + 1
        conversation.warnings = transcript.warnings
        changes["warnings"] = transcript.warnings
    if transcript.is_titled and merged[-1].source_id == source.pk:
        conversation.title = transcript.title
        changes["title"] = transcript.title
    Conversation.objects.filter(pk=conversation.pk).update(**changes)


def _is_older(source: Source, transcript: Transcript, stored: Sequence[Message]) -> bool:
    """Return whether the file dates its chat earlier than the present original does."""
    if transcript.changed_at is None or stored[-1].source_id == source.pk:
        return False
    present = stored_change_time(stored[-1].source_id, transcript.session)
    return present is not None and present > transcript.changed_at


def _is_our_export(conversation: Conversation, source: Source, stored: Sequence[Message]) -> bool:
    """Return whether A.I.M. exported this file. It must not replace what the client wrote."""
    forms = [Form.MESSAGES] if source.format == message_array.FORMAT.name else []
    if len({message.source_id for message in stored}) > 1:
        forms.append(Form.ACTIVE)
    exports = (BytesIO(b"".join(export(conversation, form).parts)) for form in forms)
    return any(digest_stream(each).value == source.digest for each in exports)


def _title(
    conversation: Conversation,
    transcript: Transcript,
    stored: Sequence[Message],
    merged: Sequence[Message],
) -> str:
    """Return the title to keep. One that A.I.M. made up is made again from the longer chat."""
    if transcript.is_titled:
        return transcript.title
    before, after = (
        Transcript(list(messages), parent_session=conversation.parent_session)
        for messages in (stored, merged)
    )
    for name in conversation.sources.values_list("name", flat=True).distinct():
        if title_of(before, name) == conversation.title:
            return title_of(after, name)
    return conversation.title


def _take_in_new_blocks(
    conversation: Conversation, stored: Sequence[Message], timeline: Timeline
) -> None:
    """Add the blocks that a message gained to the index, and to the covers that hide it whole.

    A prompt can gain the context that was sent with it.
    """
    before = {message.id: message for message in stored}
    for position, message in enumerate(timeline.messages):
        old = before.get(message.id)
        if old is None or len(old.blocks) >= len(message.blocks):
            continue
        reindex(old, message)
        spots = frozenset((position, i) for i in range(len(old.blocks), len(message.blocks)))
        added = cover_fields(timeline, Plan(spots, "", 0))
        for cover in (*conversation.spans.all(), *conversation.cuts.filter(restored_at=None)):
            hidden = frozenset() if cover.masks else cover.covered
            if hidden and all((old.id, index) in hidden for index in range(len(old.blocks))):
                cover.blocks += added["blocks"]
                cover.tokens += added["tokens"]
                cover.save(update_fields=["blocks", "tokens"])
                mark_for_rebuild(workspace_of(conversation))
