from dataclasses import replace
from pathlib import Path

from django.contrib.auth.models import User

from conversations.formats.files import files_at
from conversations.importer.import_file import import_file
from conversations.models import Conversation
from conversations.signals import demo_loaded

FOLDER = Path(__file__).resolve().parent.parent / "demo"


def load_demo(owner: User) -> list[Conversation]:
    """Import the conversations written for the demo. Loading it again adds nothing."""
    # The files are as old as the installation, which would tell nothing.
    conversations = [
        imported.conversation
        for file in files_at(FOLDER)
        for imported in import_file(owner, replace(file, modified_at=None), project="demo")
    ]
    demo_loaded.send(Conversation, owner=owner, project=conversations[0].project)
    return conversations
