"""Choose how much A.I.M. does in a project."""

from django.contrib.auth.models import User

from conversations.errors import Refusal
from conversations.models import Project


def set_mode(user: User, project: Project, mode: str) -> bool:
    """True if that changed it. Then its conversations are due for a rerun."""
    if mode not in Project.Mode.values:
        raise Refusal(f"A project's mode is one of: {', '.join(Project.Mode.values)}.")
    if not user.is_superuser and project.conversations.exclude(owner=user).exists():
        raise Refusal("Only an administrator can set the mode of a project that other people use.")
    project.mode = mode
    return bool(Project.objects.filter(pk=project.pk).exclude(mode=mode).update(mode=mode))
