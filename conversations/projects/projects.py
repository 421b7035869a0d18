"""Find, create and merge projects, set their mode, and move conversations between them."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import PurePosixPath

from django.contrib.auth.models import User
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils.text import slugify

from conversations.errors import Refusal
from conversations.folder_keys import is_key, keys_of, readable
from conversations.formats.files import printable, without_controls
from conversations.graveyard.detection import rerun
from conversations.graveyard.mirror import mark_for_rebuild, write_graveyard
from conversations.models import (
    Conversation,
    JudgeRun,
    Membership,
    Phrase,
    Project,
    ProjectAlias,
    WatchedFolder,
    Workspace,
)
from conversations.projects.members import Role, lock_members, may_edit, may_manage, role_of
from conversations.projects.members import projects_of as projects_of
from conversations.runtime.git import plain_folder, plain_remote, repository_of, storable
from conversations.runtime.transactions import writing_for
from conversations.signals import conversation_moved, projects_merging
from conversations.storage.shares import end_sharing
from conversations.workspaces.files import GRAVEYARD, workspace_of

DEFAULT = "default"
NAME_LENGTH = 100
# Windows reserves these names, so a workspace's folder cannot have them.
_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d")


def checked_name(name: str) -> str:
    name = " ".join(printable(name).split())
    if not name or len(name) > NAME_LENGTH:
        raise Refusal(f"A project's name has 1 to {NAME_LENGTH} characters.")
    return name


def known_projects(user: User) -> QuerySet[Project]:
    """Return the person's projects, oldest membership first.

    Imports take the first match, so joining a project never redirects them.
    """
    joined = Membership.objects.filter(user=user, project=OuterRef("pk")).values("id")
    return projects_of(user).order_by(Subquery(joined).asc(nulls_last=True), "id")


def project_named(name: str, user: User | None = None) -> Project:
    """Return the person's project of this name, and create it if they have none.

    `user` defaults to the first administrator. Other people's projects are never considered, so a
    name gives no access to one and does not reveal that it exists.
    """
    name = checked_name(name)
    user = user or User.objects.filter(is_superuser=True).earliest("id")
    # The usual case, by a much cheaper query: an import asks this for each of its chats.
    joined = Membership.objects.filter(user=user, project__name=name).select_related("project")
    if membership := joined.first():
        return membership.project
    named = known_projects(user).filter(name=name)
    if project := named.first():
        return project
    with writing_for(user.pk):
        return named.first() or _create(name, user)


def create_project(user: User, name: str) -> Project:
    """Create an empty project that the person owns, unless they have one of that name."""
    name = checked_name(name)
    with writing_for(user.pk):
        if projects_of(user).filter(name=name).exists():
            raise Refusal(f"You already have a project called {name}.")
        return _create(name, user)


def _create(name: str, user: User) -> Project:
    stem = slugify(name.replace("/", " "))[:36] or "project"
    if _DEVICE.fullmatch(stem):
        stem += "-project"
    if not user.is_superuser:
        # Without this, the number below would reveal that others have a project of this name.
        stem += f"--{user.pk}"
    for number in count(1):
        slug = stem if number == 1 else f"{stem}-{number}"
        project, is_new = Project.objects.get_or_create(slug=slug, defaults={"name": name})
        if is_new:
            break
    Membership.objects.create(project=project, user=user, role=Role.OWNER)
    return project


def linked_project(owner: User, folder: str) -> Project | None:
    """Return the project of the innermost linked repository that contains the folder."""
    if not folder:
        return None
    here = PurePosixPath(plain_folder(folder))
    above = [str(path) for path in (here, *here.parents)]
    linked = Workspace.objects.filter(owner=owner, repository__in=above).order_by("-repository")
    workspace = linked.first()
    return workspace.project if workspace else None


def project_at(owner: User, folder: str) -> Project | None:
    """Return the project that an import would choose for a folder here, without creating one."""
    if not folder:
        return None
    if linked := linked_project(owner, folder):
        return linked
    repository = repository_of(folder, look_on_disk=True)
    aliases = ProjectAlias.objects.filter(project__in=known_projects(owner).order_by()).filter(
        Q(kind=ProjectAlias.Kind.REMOTE, value=repository.remote)
        | Q(kind=ProjectAlias.Kind.FOLDER, value=repository.root)
    )
    here = PurePosixPath(plain_folder(folder))
    chats = Conversation.objects.filter(owner=owner, folder=here)
    found = aliases.order_by("-kind", "id").first() or chats.first()
    return found.project if found else None


def project_for(owner: User, folder: str, remote: str, key: str = "") -> Project:
    """Return the project for a chat's working folder and git remote, creating it if needed.

    A linked repository wins, then the remote, then the main worktree's root, then the folder.
    The folder's `key` stands in for a path that is not known.
    """
    if linked := linked_project(owner, folder):
        return linked
    # Other people's folders are not on this machine, and they may not probe it for paths.
    repository = repository_of(folder, look_on_disk=owner.is_superuser)
    is_worktree = repository.root != plain_folder(folder)
    if is_worktree and (linked := linked_project(owner, repository.root)):
        return linked
    aliases = {
        ProjectAlias.Kind.REMOTE: storable(printable(plain_remote(remote) or repository.remote)),
        ProjectAlias.Kind.FOLDER: storable(without_controls(repository.root or key)),
    }
    aliases = {kind: value for kind, value in aliases.items() if value}
    if not aliases:
        return project_named(DEFAULT, owner)
    mine = known_projects(owner)
    known = [mine.filter(aliases__kind=k, aliases__value=v) for k, v in aliases.items()]
    if len(known) == 2:
        # One folder, such as a container's /workspace, can hold many repositories in turn. So it
        # does not lead to a project that has another remote.
        known[1] = known[1].exclude(aliases__kind=ProjectAlias.Kind.REMOTE)
    project = next((project for projects in known for project in projects), None)
    place = aliases.get(ProjectAlias.Kind.FOLDER, "")
    if project is None and place:
        eligible = mine.exclude(aliases__kind=ProjectAlias.Kind.REMOTE) if known[1:] else mine
        project = _project_by_key(owner, eligible, place, key)
        if project and is_key(place):
            # The key may turn out to fit another project too.
            del aliases[ProjectAlias.Kind.FOLDER]
    if project is None:
        remote_or_folder = next(iter(aliases.values()))
        project = project_named(_free_name(owner, readable(remote_or_folder)), owner)
    for kind, value in aliases.items():
        is_taken = mine.filter(aliases__kind=kind, aliases__value=value).exists()
        if not is_taken and may_edit(owner, project):
            project.aliases.get_or_create(kind=kind, value=value)
    return project


def _project_by_key(owner: User, among: QuerySet[Project], place: str, key: str) -> Project | None:
    """Return the one project whose path fits a key, or that has only a key that fits a path."""
    aliases = ProjectAlias.objects.filter(
        kind=ProjectAlias.Kind.FOLDER, project__in=among.order_by()
    )
    links = Workspace.objects.filter(owner=owner, project__in=among.order_by()).exclude(
        repository=""
    )
    known = [*aliases.values_list("project", "value"), *links.values_list("project", "repository")]
    paths = [(id, value) for id, value in known if not is_key(value)]
    if is_key(place):
        fitting = {id for id, path in paths if place in keys_of(path)}
    else:
        keys = {key, *keys_of(place)}
        fitting = {id for id, value in known if value in keys} - {id for id, _ in paths}
    return Project.objects.get(pk=fitting.pop()) if len(fitting) == 1 else None


def _free_name(owner: User, place: str) -> str:
    """Return an unused project name for a folder or remote.

    Two folders called "app" are separate projects until someone merges them.
    """
    return next(name for name in _names(place) if not projects_of(owner).filter(name=name).exists())


def _names(place: str) -> Iterator[str]:
    parts = [" ".join(part.split())[:40] for part in place.split("/") if part.strip()] or [DEFAULT]
    yield parts[-1]
    yield "/".join(parts[-2:])
    yield from (f"{parts[-1]} ({number})" for number in count(2))


def move_conversation(conversation: Conversation, project: Project) -> None:
    """Move a conversation with its subagents and graveyard entries, and stop sharing it."""
    if conversation.project_id == project.pk:
        return
    with writing_for(conversation.owner_id):
        workspaces = [workspace_of(conversation)]
        family = Conversation.objects.filter(Q(pk=conversation.pk) | Q(parent=conversation))
        needs_rerun = _detection_settings(conversation.project) != _detection_settings(project)
        left = conversation.project
        end_sharing(family)
        family.update(project=project)
        for moved in family:
            conversation_moved.send(Conversation, conversation=moved, left=left)
        conversation.project = project
        conversation.shared_at = None
        workspaces.append(workspace_of(conversation))
        for workspace in workspaces:
            mark_for_rebuild(workspace)
    if needs_rerun:
        for moved in family:
            rerun(moved)
    for workspace in workspaces:
        write_graveyard(workspace)


def _detection_settings(project: Project) -> tuple[str, set[tuple[str, str]]]:
    """Return the project's settings that affect detection."""
    return project.mode, set(project.own_phrases().entries)


def _merge_settings(
    user: User, target: Project, others: Sequence[Project], is_new: bool
) -> list[int]:
    """Merge the projects' modes and phrases into the target.

    Return the ids of the conversations whose detection settings changed as a result.
    """
    was = {project: _detection_settings(project) for project in (target, *others)}
    modes = {project.mode for project in others}
    if is_new and len(modes) == 1:
        target.mode = modes.pop()
        target.save(update_fields=["mode"])
    pooled = others if may_manage(user, target) else []
    for phrase in Phrase.objects.filter(project__in=pooled).order_by("id"):
        target.phrases.get_or_create(text=phrase.text, defaults={"meaning": phrase.meaning})
    now = _detection_settings(target)
    changed = [project for project in was if was[project] != now]
    return list(Conversation.objects.filter(project__in=changed).values_list("id", flat=True))


def _merge_aliases(user: User, target: Project, others: Sequence[Project]) -> None:
    taken = others if user.is_superuser or may_edit(user, target) else []
    for alias in ProjectAlias.objects.filter(project__in=taken).order_by("id"):
        target.aliases.get_or_create(kind=alias.kind, value=alias.value)


def _merge_members(
    user: User, target: Project, others: Sequence[Project], is_new: bool
) -> list[Project]:
    """Add the others' members to the target, and return the projects that gain readers.

    Someone who is already in the target keeps their role there.
    """
    before = {
        project: set(project.memberships.values_list("user", flat=True))
        for project in (target, *others)
    }
    everyone = set().union(*before.values())
    widened = [project for project, members in before.items() if members != everyone]
    if target in widened and not (is_new or may_manage(user, target)):
        raise Refusal(f"Only an owner of {target} can bring new members into it.")
    joining = Membership.objects.filter(project__in=others)
    for member in sorted(joining, key=lambda member: Role.values.index(member.role)):
        terms = {"role": member.role, "accepted": member.accepted}
        target.memberships.get_or_create(user_id=member.user_id, defaults=terms)
    return widened


def refuse_widening(project: Project) -> Refusal:
    """Return the error for a merge that would show the project's shared things to more people."""
    return Refusal(
        f"Merging would show what was shared with {project} to people who are not its members."
        " Make them members first, or stop sharing it."
    )


def _check_merge(user: User, target: Project, others: Sequence[Project]) -> None:
    for project in others:
        if not may_manage(user, project):
            raise Refusal(f"Only an owner of {project} can merge or rename it.")
    if not (role_of(user, target) or may_manage(user, target)):
        raise Refusal(f"You are no longer a member of {target}. Choose another name.")


def _rename(user: User, project: Project, name: str) -> Project:
    _check_merge(user, project, [project])
    project.name = checked_name(name)
    project.save(update_fields=["name"])
    return project


def would_merge(user: User, projects: Sequence[Project], name: str) -> set[Project]:
    """Return the projects that `merge_projects` would make one. It only renames a single one."""
    return {*projects, *known_projects(user).filter(name=checked_name(name))[:1]}


def merge_projects(user: User, projects: Sequence[Project], name: str) -> Project:
    """Merge projects into the one called `name`, which is created if needed.

    Later imports from their folders and remotes go to the merged project.
    """
    is_new = not projects_of(user).filter(name=checked_name(name)).exists()
    if is_new and len(set(projects)) == 1:
        return _rename(user, projects[0], name)
    # Lock every account, since anybody may be importing into one of the projects.
    with writing_for(*User.objects.values_list("id", flat=True)):
        target = project_named(name, user)
        others = [project for project in projects if project != target]
        lock_members([target, *others])
        _check_merge(user, target, others)
        if is_new:  # Creating the target must not make an administrator a member of it.
            target.memberships.all().delete()
        widened = _merge_members(user, target, others, is_new)
        if shared := Conversation.objects.filter(project__in=widened).exclude(shared_at=None)[:1]:
            raise refuse_widening(shared[0].project)
        outdated = _merge_settings(user, target, others, is_new)
        _merge_aliases(user, target, others)
        left = list(Workspace.objects.filter(project__in=others).select_related("project"))
        _narrow_judge_runs([target, *others])
        for model in (Conversation, WatchedFolder, JudgeRun):
            model.objects.filter(project__in=others).update(project=target)
        for workspace in left:
            joined, _ = Workspace.objects.get_or_create(project=target, owner_id=workspace.owner_id)
            if not joined.repository:
                joined.repository = workspace.repository
                joined.ignore_files = workspace.ignore_files
            joined.graveyard_size = None
            joined.save()
        projects_merging.send(
            Project,
            target=target,
            others=others,
            widened=widened,
            is_new=is_new,
            may_admit=is_new or may_manage(user, target),
        )
        Project.objects.filter(pk__in=[project.pk for project in others]).delete()
    for conversation in Conversation.objects.filter(pk__in=outdated):
        rerun(conversation)
    kept = Workspace.objects.filter(project=target)
    for workspace in kept:
        write_graveyard(workspace)
    # Delete the old files last, once their entries are in the merged project's file.
    old_folders = {workspace.folder for workspace in left}
    kept_folders = {workspace.folder for workspace in kept}
    for folder in old_folders - kept_folders:
        (folder / GRAVEYARD).unlink(missing_ok=True)
    return target


def _narrow_judge_runs(projects: Sequence[Project]) -> None:
    """Hold each run over a project's history to the conversations that it was asked for."""
    runs = JudgeRun.objects.filter(project__in=projects, state=JudgeRun.State.RUNNING)
    for run in runs.filter(asked_for__isnull=True):
        chats = Conversation.objects.filter(project=run.project_id, owner=run.owner_id)
        run.asked_for = list(chats.values_list("id", flat=True))
        run.save(update_fields=["asked_for"])


def set_mode(user: User, project: Project, mode: str) -> bool:
    """Set the project's mode. Return True if it changed, in which case rerun its detection."""
    if mode not in Project.Mode.values:
        raise Refusal(f"A project's mode is one of: {', '.join(Project.Mode.values)}.")
    if not may_manage(user, project):
        raise Refusal(f"Only an owner of {project} can set its mode.")
    project.mode = mode
    return bool(Project.objects.filter(pk=project.pk).exclude(mode=mode).update(mode=mode))
