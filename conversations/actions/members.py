"""Who belongs to a project, and what each may do there."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from conversations.models import Conversation, Membership, Project

Role = Membership.Role


def role_of(user: User, project: Project) -> Membership.Role | None:
    """None for all who are not members, administrators too. Any member reads what is shared."""
    roles = Membership.objects.filter(user=user, project=project).values_list("role", flat=True)
    return next(map(Role, roles), None)


def may_edit(user: User, project: Project) -> bool:
    """Share with the project, and change what it holds in common."""
    return role_of(user, project) in (Role.OWNER, Role.EDITOR)


def may_manage(user: User, project: Project) -> bool:
    """Choose its members, name and settings."""
    return user.is_superuser or role_of(user, project) == Role.OWNER


def joined_projects(user: User) -> QuerySet[Project]:
    """Those whose shared things the person may read."""
    return Project.objects.filter(pk__in=Membership.objects.filter(user=user).values("project"))


def projects_of(user: User) -> QuerySet[Project]:
    """Those that the person can name. One who has left a project still has conversations in it."""
    joined = Membership.objects.filter(user=user).values("project")
    used = Conversation.objects.filter(owner=user).values("project")
    return Project.objects.filter(Q(pk__in=joined) | Q(pk__in=used))
