"""Keep a chat that comes from a client's store cheap, however often the store is read."""

from collections.abc import Sequence

from django.contrib.auth.models import User

from conversations.formats.files import File
from conversations.importer.save import ImportedChat, ImportStatus
from conversations.models import Blob, Source
from conversations.runtime.transactions import writing_for


def unchanged_chats(owner: User, file: File) -> list[ImportedChat]:
    """Return the results for a chat whose stamp is known, without reading it. Else return []."""
    if file.stamp is None:
        return []
    return [
        ImportedChat(conversation, source, ImportStatus.UNCHANGED)
        for source in Source.objects.filter(owner=owner, stamp=file.stamp)
        for conversation in source.conversations.order_by("id")
    ]


def note_stamp(file: File, imported_chats: Sequence[ImportedChat]) -> None:
    """Remember the chat's stamp, and drop its earlier states from which no message is read.

    A chat that is watched would otherwise leave a source behind every few seconds.
    """
    if file.stamp is None:
        return
    for imported in imported_chats:
        source, conversation = imported.source, imported.conversation
        if source.stamp == file.stamp:
            continue
        with writing_for(source.owner_id):
            Source.objects.filter(pk=source.pk).update(stamp=file.stamp)
            if imported.status is ImportStatus.NEW:
                continue
            earlier = conversation.sources.filter(path=file.path, pk__lt=source.pk)
            for state in earlier.filter(stamp__isnull=False, messages=None):
                if state.conversations.count() == 1:
                    blobs = list(state.chunks.values_list("blob", flat=True))
                    state.delete()
                    Blob.objects.filter(pk__in=blobs, chunks=None).only("id").delete()
