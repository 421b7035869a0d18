"""Mirror the graveyard into PRUNED_GRAVEYARD.jsonl: a line for each quarantine and restore."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from django.db.models import Q, QuerySet, Sum

from conversations.formats.jsontext import Json, dumps
from conversations.models import Cut, MessageRow, Workspace
from conversations.runtime.tasks import enqueue
from conversations.runtime.transactions import writing_for
from conversations.storage.sources import raw_stretches
from conversations.workspaces.files import GRAVEYARD, append_file, replace_file
from conversations.workspaces.placement import prepared_folder

# A cut has up to two events: its quarantine, and then its restore.
UNWRITTEN = Q(events_written=0) | Q(events_written=1, restored_at__isnull=False)
# In tokens. Writing the records of more would delay the answer to a click noticeably.
_MUCH = 250_000
_may_queue = ContextVar("may_queue", default=False)


@contextmanager
def leaving_much_to_the_worker() -> Iterator[None]:
    """Have `keep_up` queue a long write. This is for pages: a command may have no worker."""
    token = _may_queue.set(True)
    try:
        yield
    finally:
        _may_queue.reset(token)


def keep_up(workspace: Workspace) -> None:
    """Bring the graveyard file up to date after a change: now, or else through the worker."""
    new = _cuts_of(workspace).filter(events_written=0)
    if _may_queue.get() and new.aggregate(sum=Sum("tokens", default=0))["sum"] > _MUCH:
        enqueue(write_graveyard_of, workspace.pk)
    else:
        write_graveyard(workspace)


def write_graveyard_of(workspace_id: int) -> None:
    """Write a workspace's graveyard file. This is a task; if it fails, the repairs try again."""
    for workspace in Workspace.objects.filter(pk=workspace_id):
        write_graveyard(workspace)


def write_graveyard(workspace: Workspace) -> None:
    """Append the events that the graveyard file lacks. Call this after the commit.

    It is safe to call at any time. The file's length is recorded together with what was written, so
    a crash between the two neither loses nor doubles a line, and a file that was removed or
    truncated is rebuilt.
    """
    # This may run git, which is too slow to do while holding the write lock.
    path = prepared_folder(workspace) / GRAVEYARD
    with writing_for(workspace.owner_id):
        stored = Workspace.objects.filter(pk=workspace.pk).first()
        if stored is None:
            return  # Its project was merged into another, and the merge writes the new file.
        size = stored.graveyard_size
        cuts = _cuts_of(workspace)
        if size and _length(path) >= size:
            written = _listed(cuts.filter(UNWRITTEN))
            append_file(path, size, _lines(written, again=False))
        else:
            written = _listed(cuts)
            if written or _length(path):
                replace_file(path, _lines(written, again=True))
        for cut in written:
            cut.events_written = 2 if cut.restored_at else 1
        Cut.objects.bulk_update(written, ["events_written"])
        Workspace.objects.filter(pk=workspace.pk).update(graveyard_size=_length(path))


def mark_for_rebuild(workspace: Workspace) -> None:
    """Have the next write rebuild the file. Needed if entries changed, moved or were deleted."""
    Workspace.objects.filter(pk=workspace.pk).update(graveyard_size=None)


def _cuts_of(workspace: Workspace) -> QuerySet[Cut]:
    return Cut.objects.filter(
        conversation__project_id=workspace.project_id, conversation__owner_id=workspace.owner_id
    )


def _length(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _listed(cuts: QuerySet[Cut]) -> list[Cut]:
    return list(cuts.select_related("span", "conversation").order_by("id"))


def _lines(cuts: list[Cut], again: bool) -> Iterator[bytes]:
    """Yield the cuts' events in order of time. With `again`, include those already written."""
    events = [(cut.quarantined_at, cut, True) for cut in cuts if again or not cut.events_written]
    events += [(cut.restored_at, cut, False) for cut in cuts if cut.restored_at]
    for at, cut, is_quarantine in sorted(events, key=lambda event: event[0]):
        line: Json = {
            "event": "quarantine" if is_quarantine else "restore",
            "entry": cut.pk,
            "conversation": cut.conversation_id,
            "at": at.isoformat(),
        }
        if is_quarantine:
            line |= _contents(cut)
        yield dumps(line) + b"\n"


def _contents(cut: Cut) -> Json:
    indexes: defaultdict[int, list[int]] = defaultdict(list)
    for message_id, index, _ in cut.blocks:
        indexes[message_id].append(index)
    found = MessageRow.objects.only("source", "start", "end", "line").in_bulk(indexes)
    rows = [found[message_id] for message_id in indexes]
    # Several messages can share a record, which is written out once.
    stretches = list(dict.fromkeys((row.source_id, row.start, row.end) for row in rows))
    raws = dict(zip(stretches, raw_stretches(stretches), strict=True))
    records = [
        {
            "message": row.pk,
            "line": row.line,
            "blocks": indexes[row.pk],
            "raw": raws.pop((row.source_id, row.start, row.end), b"").decode(errors="replace"),
        }
        for row in rows
    ]
    return {
        "kind": cut.span.kind,
        "topic": cut.span.topic,
        "tokens": cut.tokens,
        "marker": cut.marker,
        "masks": cut.masks,
        "format": cut.conversation.format,
        "records": records,
    }
