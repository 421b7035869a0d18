"""Look at stored conversations."""

import json

from conversations.actions.exporting import Form, export
from conversations.storage.messages import load_all
from conversations.storage.workspaces import GRAVEYARD, workspace_of


def exported(conversation, form="active"):
    conversation.refresh_from_db()
    return b"".join(export(conversation, Form(form)).parts)


def typed(conversation):
    return [message.typed for message in load_all(conversation) if message.is_prompt]


def span_of(conversation, kind):
    return conversation.spans.get(kind=kind)


def graveyard_path(conversation):
    return workspace_of(conversation).folder / GRAVEYARD


def graveyard_lines(conversation):
    return [json.loads(line) for line in graveyard_path(conversation).read_bytes().splitlines()]
