from dataclasses import replace
from pathlib import Path

from django.contrib.auth.models import User

from conversations.formats.files import files_at
from conversations.importer.import_file import import_file
from conversations.models import Conversation

FOLDER = Path(__file__).resolve().parent.parent / "demo"
PROJECT = "demo"


def import_demo_files(owner: User) -> list[Conversation]:
    """Import the demo's undated chats. Importing them again adds nothing."""
    # The files are as old as the installation, which would tell nothing.
    return [
        imported.conversation
        for file in files_at(FOLDER)
        for imported in import_file(owner, replace(file, modified_at=None), project=PROJECT)
    ]
