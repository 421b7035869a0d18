"""Remove the copies that later ones have replaced, so that they do not pile up in the client.

Only the file goes. The row stays, as it tells which conversation the stored bytes belong to.
"""

import logging
from hashlib import sha256
from itertools import groupby
from pathlib import Path

from django.db.models import QuerySet

from conversations.copies.clients import CLIENTS
from conversations.errors import Refusal
from conversations.formats.files import files_at
from conversations.importer.import_file import import_file
from conversations.models import Conversation, Copy, Source
from conversations.runtime.locks import claim
from conversations.storage.messages import live_rows
from conversations.storage.sources import aligned_blocks, digest_stream

logger = logging.getLogger(__name__)


def remove_superseded(among: QuerySet[Copy] | None = None) -> None:
    """Remove each of these copies, or of all, that is superseded and safe to remove."""
    written = (Copy.objects.all() if among is None else among).exclude(path="")
    ordered = written.defer("message_ids", "manifest").order_by("conversation_id", "id")
    with claim("superseded") as is_mine:
        for _, group in groupby(ordered if is_mine else (), lambda copy: copy.conversation_id):
            copies = [copy for copy in group if Path(copy.path).is_file()]
            for number, copy in enumerate(copies[:-1], 1):
                try:
                    _remove_if_superseded(copy, copies[number:])
                except (Refusal, OSError) as error:
                    logger.warning("Could not clear away the copy %s: %s", copy.path, error)


def remove_unopened(copy: Copy) -> None:
    """Remove a copy that nobody was told of, unless a client has written to it."""
    if copy.path and Path(copy.path).stat().st_size == copy.size and _begins_as_written(copy):
        _remove(copy, None)


def _begins_as_written(copy: Copy) -> bool:
    digest = sha256()
    with Path(copy.path).open("rb") as stream:
        for block in aligned_blocks(stream, 0, copy.size):
            digest.update(block)
    return digest.hexdigest() == copy.digest


def _remove_if_superseded(copy: Copy, later: list[Copy]) -> None:
    path, client = Path(copy.path), CLIENTS[copy.conversation.format]
    before = path.stat()
    was_used = before.st_size != copy.size
    if was_used:
        # Until the person has moved on to a later copy, this is the chat that they know.
        later = [each for each in later if Path(each.path).stat().st_size != each.size]
    if not later or _has_fork(copy):
        return
    if client.may_need(path, copy.session, copy.created_at, was_used):
        return
    successor = later[-1]
    # Clients only append. Any other change is somebody's own work.
    if not _begins_as_written(copy):
        return
    if was_used and not _is_held_by(successor, copy):
        return
    after = path.stat()
    if (before.st_size, before.st_mtime_ns) == (after.st_size, after.st_mtime_ns):
        _remove(copy, Path(successor.path))


def _has_fork(copy: Copy) -> bool:
    """Return whether the copy has become the file of a conversation of its own."""
    return Conversation.objects.filter(owner=copy.conversation.owner, session=copy.session).exists()


def _is_held_by(successor: Copy, copy: Copy) -> bool:
    """Store what a client added to a copy. Return whether the successor stands for all of it."""
    conversation = copy.conversation
    with Path(copy.path).open("rb") as stream:
        digest = digest_stream(stream)
    stored = Source.objects.filter(conversations=conversation, digest=digest.value)
    if not stored.exists():
        import_file(conversation.owner, next(files_at(Path(copy.path))), asked=False)
    if _has_fork(copy) or not stored.exists():
        return False
    # An upload of the file has the same name, and another path.
    own = live_rows(conversation).filter(source__name=Path(copy.path).name)
    own |= live_rows(conversation).filter(source__in=stored)
    return set(own.values_list("id", flat=True)) <= set(successor.message_ids)


def _remove(copy: Copy, successor: Path | None) -> None:
    path = Path(copy.path)
    # The file goes first, while what was just checked still holds.
    path.unlink()
    Copy.objects.filter(pk=copy.pk).update(path="")
    CLIENTS[copy.conversation.format].clear_side_files(path, copy.created_at, successor)
