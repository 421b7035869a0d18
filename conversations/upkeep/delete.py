"""Delete a conversation for good. Files that A.I.M. only read are never touched."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db.models import Max, Q, QuerySet

from conversations.formats import FORMATS
from conversations.formats.parts import beginning_of
from conversations.graveyard.mirror import mark_for_rebuild
from conversations.graveyard.quarantine import mirror_graveyard
from conversations.index.texts import unindex_messages
from conversations.models import Blob, Conversation, Copy, MessageRow, Source, Upload
from conversations.projects.members import owns_this_machine
from conversations.runtime.transactions import writing_for
from conversations.signals import conversation_deleting
from conversations.storage.messages import load
from conversations.storage.sources import raw_stretches, replace_source, store_like
from conversations.storage.tombstones import record_deletion
from conversations.storage.usage import hand_over_usage
from conversations.workspaces.files import workspace_of
from conversations.workspaces.leftovers import remove, remove_from_workspaces

_BATCH = 2000


@dataclass(frozen=True, slots=True)
class DeletionScope:
    """What a deletion removes, and what it leaves."""

    # The conversation first, then its subagents.
    leaving: list[Conversation]
    # Forks that are read from the same files. What they have in common with it stays.
    sharing: list[Conversation]
    # The client's own files, and copies that were handed to it.
    files: list[str]


def extent_of(conversation: Conversation, with_sharing: bool = False) -> DeletionScope:
    """Work out what deleting this conversation would remove.

    With `with_sharing`, the forks that are read from the same files are removed too.
    """
    mine = Conversation.objects.filter(owner_id=conversation.owner_id).order_by("id")
    leaving = {conversation.pk: conversation}
    while True:
        sharing = _conversations_using(mine, _sources(list(leaving))).exclude(pk__in=leaving)
        more = list(mine.filter(parent__in=leaving).exclude(pk__in=leaving))
        if with_sharing:
            more += sharing
        if not more:
            return DeletionScope(
                [*leaving.values()], list(sharing), _files(conversation, [*leaving])
            )
        leaving |= {each.pk: each for each in more}


def delete_conversation(conversation: Conversation, with_sharing: bool = False) -> DeletionScope:
    """Delete a conversation and its subagents. Call `scrub` afterwards to erase the text."""
    # Files first: if one cannot be removed, the conversation is still there to try again.
    _remove_files(extent_of(conversation, with_sharing).leaving)
    with writing_for(conversation.owner_id):
        scope = extent_of(conversation, with_sharing)
        ids = [each.pk for each in scope.leaving]
        # Another request may have deleted it while this one waited.
        leaving = list(Conversation.objects.select_for_update().filter(pk__in=ids))
        for each in leaving:
            record_deletion(each, leaving)
        # `reach` is the offset at which their last message in that source ends.
        own_rows = Q(messages__conversation__in=ids)
        sources = list(_sources(ids).annotate(reach=Max("messages__end", filter=own_rows)))
        for each in leaving:
            conversation_deleting.send(Conversation, conversation=each)
            mark_for_rebuild(workspace_of(each))
            _unindex(each)
        hand_over_usage(ids)
        Conversation.objects.filter(pk__in=ids).delete()
        for source in sources:
            _drop_source(source, vars(source)["reach"] or 0)
        # Delete every unused blob, as an interrupted import of this chat may have left some.
        Blob.objects.filter(owner_id=conversation.owner_id, chunks=None).only("id").delete()
        _drop_outcomes(conversation.owner_id, ids)
    one_per_project = {each.project_id: each for each in leaving}
    for each in one_per_project.values():
        mirror_graveyard(each)
    return scope


def _sources(ids: Sequence[int]) -> QuerySet[Source]:
    """Return the sources that these conversations are linked to or read from."""
    linked = Conversation.sources.through.objects.filter(conversation__in=ids).values("source")
    read = MessageRow.objects.filter(conversation__in=ids).values("source")
    return Source.objects.filter(Q(pk__in=linked) | Q(pk__in=read))


def _conversations_using(
    among: QuerySet[Conversation], sources: QuerySet[Source]
) -> QuerySet[Conversation]:
    """Return the conversations that are linked to or read from these sources."""
    linked = Conversation.sources.through.objects.filter(source__in=sources).values("conversation")
    reading = MessageRow.objects.filter(source__in=sources).values("conversation")
    return among.filter(Q(pk__in=linked) | Q(pk__in=reading))


def _files(conversation: Conversation, ids: Sequence[int]) -> list[str]:
    """Return the paths on this machine that still hold the chat, and that we do not delete."""
    if not owns_this_machine(conversation.owner):
        return []
    paths = {*_sources(ids).values_list("path", flat=True), *_copies(ids)} - {*_own_copies(ids)}
    # An upload has only a name, which says nothing about this machine.
    return sorted(path for path in paths if Path(path).is_absolute() and os.path.isfile(path))  # noqa: PTH113


def _copies(ids: Sequence[int]) -> list[str]:
    return list(Copy.objects.filter(conversation__in=ids).values_list("path", flat=True))


def _own_copies(ids: Sequence[int]) -> Iterator[str]:
    """Yield the resume copies in the data folder. Go by name, as the folder may have moved."""
    spare = settings.AIM_HOME / "copies"
    return (str(spare / Path(path).name) for path in _copies(ids) if path)


def _remove_files(leaving: Sequence[Conversation]) -> None:
    remove_from_workspaces(leaving)
    for path in _own_copies([each.pk for each in leaving]):
        remove(Path(path))


def _unindex(conversation: Conversation) -> None:
    rows = conversation.messages.order_by("id")
    after = 0
    while batch := list(rows.filter(pk__gt=after)[:_BATCH]):
        unindex_messages(load(batch))
        after = batch[-1].pk


def _drop_source(source: Source, reach: int) -> None:
    """Remove a deleted chat's source, except for the beginning that a fork is read from."""
    needed = source.messages.aggregate(end=Max("end"))["end"]
    if needed is None:
        source.delete()
        return
    (data,) = raw_stretches([(source.pk, 0, None)])
    beginning = beginning_of(data, FORMATS[source.format], needed, reach)
    if beginning != data:
        replace_source(source, store_like(source, beginning))


def _drop_outcomes(owner_id: int, ids: Sequence[int]) -> None:
    """Delete the uploads of these conversations, as they hold the title and the file's name."""
    for upload in Upload.objects.filter(owner_id=owner_id, state=Upload.State.DONE):
        if any(outcome.get("id") in ids for outcome in upload.outcomes):
            upload.delete()
