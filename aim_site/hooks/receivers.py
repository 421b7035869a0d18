"""Signal receivers that keep the hooks' mailbox in step with the database."""

import json
import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import Q

from aim_site.accounts.owner import the_owner
from aim_site.hooks import mailbox
from conversations.handoff.pulse.edits import without_secrets_in_pulse
from conversations.models import Conversation, ProjectAlias, Pulse, Workspace
from conversations.projects.members import accepted_projects
from conversations.redaction.secret_filter import SecretFilter
from conversations.workspaces.files import WriteFailure, workspace_of
from conversations.workspaces.leftovers import remove
from pipeline.models import Waterfall


def delete_letters(conversation: Conversation, **_: Any) -> None:
    """Delete all letters about a conversation that is being deleted."""
    if conversation.owner_id != the_owner().pk:
        return
    paths = {
        *conversation.sources.values_list("path", flat=True),
        *conversation.copies.exclude(path="").values_list("path", flat=True),
    }
    for kind in ("jobs", "notices", "told"):
        for path in paths:
            for letter in mailbox.waiting(kind, path):
                remove(letter)
    for kind in ("pulses", "told"):
        for letter in mailbox.waiting(kind):
            if letter.name.endswith(f".{conversation.pk}.json"):
                remove(letter)


def index_memory_files(waterfall: Waterfall, **_: Any) -> None:
    """Tell the start hook which memory file belongs to which working folder.

    A worktree or second checkout gets the memory of the project that its last chat was in.
    """
    # Hooks act as the owner, and a teammate's folder may well have the same path.
    if waterfall.owner != the_owner():
        return
    mine = Waterfall.objects.filter(owner=waterfall.owner).select_related("project")
    files = {each.project_id: _portable_path(each.memory_path) for each in mine}
    chats = Conversation.objects.filter(~Q(folder=""), owner=waterfall.owner).reverse()
    links = Workspace.objects.filter(~Q(repository=""), owner=waterfall.owner)
    # `aim remember` can give a folder a memory before it has any chat.
    aliases = ProjectAlias.objects.filter(kind=ProjectAlias.Kind.FOLDER, project__in=files)
    accepted = aliases.filter(project__in=accepted_projects(waterfall.owner))
    projects = dict(accepted.values_list("value", "project"))
    projects |= dict(chats.values_list("folder", "project"))
    projects |= dict(links.values_list("repository", "project"))
    listed = {
        mailbox.path_hash(folder): files[project]
        for folder, project in projects.items()
        if project in files and Path(folder).is_absolute()
    }
    try:
        mailbox.write(mailbox.memories_path(), json.dumps(listed))
    except OSError as error:
        raise WriteFailure(mailbox.memories_path(), error) from error


def _portable_path(path: Path) -> str:
    """Return the path relative to the data folder if possible, as that may be moved or copied."""
    home = settings.AIM_HOME
    return str(path.relative_to(home) if path.is_relative_to(home) else path)


def leave_pulse_for_next_chat(pulse: Pulse, path: Path, **_: Any) -> None:
    """Put a new pulse where the start hook finds it."""
    conversation = pulse.conversation
    folder = conversation.folder or workspace_of(conversation).repository
    # Hooks act as the owner, and a teammate's folder may well have the same path.
    if conversation.owner_id != the_owner().pk or not Path(folder).is_absolute():
        return
    letter = mailbox.box("pulses", folder, str(conversation.pk))
    try:
        mailbox.post(letter, {"text": pulse.text, "path": str(path)})
    except OSError as error:
        raise WriteFailure(letter, error) from error


def clean_waiting_pulse(conversation: Conversation, secrets: SecretFilter, **_: Any) -> None:
    """Remove newly found secrets from a pulse that no chat has taken yet."""
    for path in mailbox.waiting("pulses"):
        if not path.name.endswith(f".{conversation.pk}.json"):
            continue
        try:
            # Take it before rewriting it, so that a pulse which a chat gets meanwhile is not
            # posted again. Keep its times, so that it expires as before.
            posted = path.stat()
            if letter := mailbox.take(path):
                text = without_secrets_in_pulse(letter["text"], secrets.excerpt)
                mailbox.post(path, letter | {"text": text})
                os.utime(path, ns=(posted.st_atime_ns, posted.st_mtime_ns))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise WriteFailure(path, error) from error
