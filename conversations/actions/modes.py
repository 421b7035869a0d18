"""Choose how much A.I.M. does in a project."""

from django.contrib.auth.models import User

from conversations.actions.members import may_manage
from conversations.errors import Refusal
from conversations.models import Project


def set_mode(user: User, project: Project, mode: str) -> bool:
    """True if that changed it. Then its conversations are due for a rerun."""
    if mode not in Project.Mode.values:
        raise Refusal(f"A project's mode is one of: {', '.join(Project.Mode.values)}.")
    if not may_manage(user, project):
        raise Refusal(f"Only an owner of {project} can set its mode.")
    project.mode = mode
    return bool(Project.objects.filter(pk=project.pk).exclude(mode=mode).update(mode=mode))
