"""Conversations travel as their sources, one chat to a file, and only to the same person."""

from contextlib import nullcontext
from datetime import datetime
from typing import IO

from django.contrib.auth.models import User
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from conversations.errors import Refusal, WasDeleted
from conversations.formats.files import File, without_controls
from conversations.formats.identity import path_parts
from conversations.formats.limits import MIB
from conversations.importer.import_file import import_file
from conversations.importer.save import ImportedChat
from conversations.models import Conversation, MessageRow, Project, Source
from conversations.projects.members import projects_of
from conversations.storage import sources
from pipeline.exchange.parcels import Place
from pipeline.exchange.places import add_remotes, find_project, free_name, place_of

LARGEST = 512 * MIB
# Some clients keep a chat's id only in the name of a folder, this far up at most.
_FOLDERS = 4


def originals_of(owner: User) -> QuerySet[Source]:
    """Return the owner's sources, oldest first: the order in which they must be imported."""
    dates = MessageRow.objects.filter(source=OuterRef("pk")).order_by("-id")
    holders = Conversation.objects.filter(sources=OuterRef("pk")).order_by("id")
    found = Source.objects.filter(owner=owner).order_by("id")
    found = found.annotate(
        project_id=Subquery(holders.values("project")[:1]),
        last_said=Subquery(dates.values(date=Coalesce("at", "estimated_at"))[:1]),
    )
    return found.filter(project_id__isnull=False)


def with_places(originals: QuerySet[Source]) -> list[tuple[Source, Place]]:
    pairs = [(source, vars(source)["project_id"]) for source in originals]
    projects = Project.objects.prefetch_related("aliases").in_bulk({id for _, id in pairs})
    return [(source, place_of(projects[id])) for source, id in pairs]


def last_said(source: Source) -> datetime | None:
    """Return the date of the last message in one of `originals_of`, to send as its time."""
    date: datetime | None = vars(source)["last_said"]
    return date


def label(path: str) -> str:
    """Return the end of a path. It is never absolute, so it names no file on this machine."""
    parts = [without_controls(part).replace(":", "")[-255:] for part in path_parts(path)]
    return "/".join([part for part in parts if part.strip(". ")][-1 - _FOLDERS :]) or "chat"


def take_original(
    owner: User,
    stream: IO[bytes],
    name: str,
    digest: str,
    place: Place,
    modified_at: datetime | None,
) -> list[ImportedChat]:
    """Import a source from another installation.

    Return [] if it is only the beginning of a file that is here, or was deleted here.
    """
    name, found = label(name), sources.digest_stream(stream)
    if found.value != digest:
        raise Refusal("The file does not match its digest, so it was not stored.")
    given = Source(digest=found.value, chain=found.chain, size=found.size)
    longer = originals_of(owner).filter(name=name.rpartition("/")[2], size__gt=found.size)
    if found.size >= sources.LONGEST_OPENING:  # the chats of one export all have its name
        longer = longer.filter(opening__in=sources.possible_openings(stream))
    if any(sources.begins_with(source, given) for source in longer):
        return []
    file = File(name, name, lambda: nullcontext(stream), modified_at=modified_at)
    # A new project is made only once a conversation goes into it.
    known = find_project(owner, place)
    project = known.name if known else free_name(owner, place)
    try:
        imported_chats = import_file(owner, file, project, move=False, asked=False)
    except WasDeleted:
        return []
    if not known and (made := projects_of(owner).filter(name=project).first()):
        add_remotes(made, place)
    return imported_chats
