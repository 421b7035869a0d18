"""Find a conversation's project; move conversations and merge projects."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import PurePosixPath

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.text import slugify

from conversations.actions.detecting import rerun
from conversations.errors import Refusal
from conversations.files import printable
from conversations.models import (
    Conversation,
    Phrase,
    Project,
    ProjectAlias,
    WatchedFolder,
    Workspace,
)
from conversations.repositories import plain_folder, plain_remote, repository_of
from conversations.signals import conversation_moved, projects_merging
from conversations.storage.graveyard_file import mark_for_rebuild, write_graveyard
from conversations.storage.workspaces import GRAVEYARD, workspace_of

DEFAULT = "default"
NAME_LENGTH = 100


def projects_of(user: User) -> QuerySet[Project]:
    return Project.objects.filter(pk__in=Conversation.objects.filter(owner=user).values("project"))


def checked_name(name: str) -> str:
    name = " ".join(printable(name).split())
    if not name or len(name) > NAME_LENGTH:
        raise Refusal(f"A project's name has 1 to {NAME_LENGTH} characters.")
    return name


def project_named(name: str) -> Project:
    name = checked_name(name)
    stem = slugify(name.replace("/", " "))[:40] or "project"
    slugs = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    if project := Project.objects.filter(name=name).first():
        return project
    slug = next(slug for slug in slugs if not Project.objects.filter(slug=slug).exists())
    return Project.objects.get_or_create(name=name, defaults={"slug": slug})[0]


def linked_project(owner: User, folder: str) -> Project | None:
    """That of the innermost linked repository which holds the folder."""
    here = PurePosixPath(plain_folder(folder))
    above = [str(path) for path in (here, *here.parents)] if folder else []
    linked = Workspace.objects.filter(owner=owner, repository__in=above).order_by("-repository")
    return workspace.project if (workspace := linked.first()) else None


def project_for(owner: User, folder: str, remote: str) -> Project:
    """By the linked repository, the git remote, the main worktree's root, or the folder."""
    if linked := linked_project(owner, folder):
        return linked
    # Other people's folders are not on this machine, and they may not probe it for paths.
    repository = repository_of(folder, look_on_disk=owner.is_superuser)
    aliases = {
        ProjectAlias.Kind.REMOTE: printable(plain_remote(remote) or repository.remote)[:1000],
        ProjectAlias.Kind.FOLDER: printable(repository.root)[:1000],
    }
    aliases = {kind: value for kind, value in aliases.items() if value}
    if not aliases:
        return project_named(DEFAULT)
    known = [Project.objects.filter(aliases__kind=k, aliases__value=v) for k, v in aliases.items()]
    if len(known) == 2:  # one folder, such as a container's /workspace, can host many remotes
        known[1] = known[1].exclude(aliases__kind=ProjectAlias.Kind.REMOTE)
    project = next((project for projects in known for project in projects), None)
    project = project or project_named(_free_name(next(iter(aliases.values()))))
    for kind, value in aliases.items():
        ProjectAlias.objects.get_or_create(kind=kind, value=value, defaults={"project": project})
    return project


def _free_name(place: str) -> str:
    """Two folders called "app" are two code bases until someone says otherwise."""
    return next(name for name in _names(place) if not Project.objects.filter(name=name).exists())


def _names(place: str) -> Iterator[str]:
    parts = [" ".join(part.split())[:40] for part in place.split("/") if part.strip()] or [DEFAULT]
    yield parts[-1]
    yield "/".join(parts[-2:])
    yield from (f"{parts[-1]} ({number})" for number in count(2))


def move_conversation(conversation: Conversation, project: Project) -> None:
    """Its subagents and its graveyard entries go with it."""
    if conversation.project_id == project.pk:
        return
    with transaction.atomic():
        workspaces = [workspace_of(conversation)]
        family = Conversation.objects.filter(Q(pk=conversation.pk) | Q(parent=conversation))
        differs = _detection(conversation.project) != _detection(project)
        left = conversation.project
        family.update(project=project)
        for moved in family:
            conversation_moved.send(Conversation, conversation=moved, left=left)
        conversation.project = project
        workspaces.append(workspace_of(conversation))
        for workspace in workspaces:
            mark_for_rebuild(workspace)
    for moved in family if differs else ():
        rerun(moved)
    for workspace in workspaces:
        write_graveyard(workspace)


def _detection(project: Project) -> tuple[str, set[tuple[str, str]]]:
    return project.mode, set(project.own_phrases().entries)


def _take_settings(target: Project, others: Sequence[Project], is_new: bool) -> list[int]:
    """Phrases are pooled. Returns the conversations that are now detected in another way."""
    was = {project: _detection(project) for project in (target, *others)}
    if is_new and len(modes := {project.mode for project in others}) == 1:
        target.mode = modes.pop()
        target.save(update_fields=["mode"])
    for phrase in Phrase.objects.filter(project__in=others).order_by("id"):
        target.phrases.get_or_create(text=phrase.text, defaults={"meaning": phrase.meaning})
    now = _detection(target)
    changed = [project for project in was if was[project] != now]
    return list(Conversation.objects.filter(project__in=changed).values_list("id", flat=True))


def merge_projects(user: User, projects: Sequence[Project], name: str) -> Project:
    """Make them one project of this name, new or not. Their folders and remotes lead to it."""
    with transaction.atomic():
        is_new = not Project.objects.filter(name=checked_name(name)).exists()
        target = project_named(name)
        others = [project for project in projects if project != target]
        moving = Conversation.objects.filter(project__in=others)
        if not user.is_superuser and moving.exclude(owner=user).exists():
            raise Refusal("Only an administrator can merge projects that other people use.")
        outdated = _take_settings(target, others, is_new)
        left = list(Workspace.objects.filter(project__in=others).select_related("project"))
        for model in (Conversation, ProjectAlias, WatchedFolder):
            model.objects.filter(project__in=others).update(project=target)
        for workspace in left:
            joined, _ = Workspace.objects.get_or_create(project=target, owner_id=workspace.owner_id)
            joined.repository = joined.repository or workspace.repository
            joined.graveyard_size = None
            joined.save()
        projects_merging.send(Project, target=target, others=others)
        Project.objects.filter(pk__in=[project.pk for project in others]).delete()
    for conversation in Conversation.objects.filter(pk__in=outdated):
        rerun(conversation)
    kept = Workspace.objects.filter(project=target)
    for workspace in kept:
        write_graveyard(workspace)
    # Only now are their entries in the merged project's file.
    for folder in {workspace.folder for workspace in left} - {
        workspace.folder for workspace in kept
    }:
        (folder / GRAVEYARD).unlink(missing_ok=True)
    return target
