"""Write every workspace's files again from the database."""

from conversations.actions.mending import rewrite_continuity
from conversations.errors import Refusal
from conversations.models import Workspace
from pipeline.engrams.files import mend_files
from pipeline.models import Waterfall
from pipeline.storage.memory_file import queue_files


def rewrite_workspaces() -> list[str]:
    """Returns what could not be written."""
    problems = []
    for workspace in Workspace.objects.select_related("project"):
        try:
            rewrite_continuity(workspace)
        except Refusal as refusal:
            problems.append(str(refusal))
    for waterfall in Waterfall.objects.all():
        queue_files(waterfall)
        problems.append(waterfall.files_problem)
    mend_files()
    return list(filter(None, problems))
