"""Tell the start hook which memory file belongs to which working folder."""

import json
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import Q

from aim_site.accounts.owner import the_owner
from aim_site.hooks import mailbox
from conversations.models import Conversation, Workspace
from conversations.storage.workspaces import WriteFailure
from pipeline.models import Waterfall


def list_memories(waterfall: Waterfall, **_: Any) -> None:
    """A worktree or second checkout gets the memory of the project that its last chat was in."""
    # Hooks act as the owner, and a teammate's folder may well have the same path.
    if waterfall.owner != the_owner():
        return
    mine = Waterfall.objects.filter(owner=waterfall.owner).select_related("project")
    files = {each.project_id: _place(each.memory_path) for each in mine}
    chats = Conversation.objects.filter(~Q(folder=""), owner=waterfall.owner).reverse()
    links = Workspace.objects.filter(~Q(repository=""), owner=waterfall.owner)
    projects = dict(chats.values_list("folder", "project"))
    projects |= dict(links.values_list("repository", "project"))
    listed = {
        mailbox.name_of(folder): files[project]
        for folder, project in projects.items()
        if project in files and Path(folder).is_absolute()
    }
    try:
        mailbox.write(mailbox.memories_path(), json.dumps(listed))
    except OSError as error:
        raise WriteFailure(mailbox.memories_path(), error) from error


def _place(path: Path) -> str:
    """Relative where it can be, as the data folder may be moved or copied."""
    home = settings.AIM_HOME
    return str(path.relative_to(home) if path.is_relative_to(home) else path)
