from pathlib import Path
from urllib.parse import unquote

from django.conf import settings
from django.db import models

from conversations.formats.files import without_controls
from conversations.models.projects import Project
from conversations.models.sources import Source


class WatchedFolder(models.Model):
    """A folder whose transcripts are imported as they appear and grow. Its files stay in place."""

    # Empty for the inbox, which lies in AIM_HOME wherever that is moved.
    path = models.CharField("folder", max_length=1000, unique=True)
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        related_name="+",
        help_text="Whose conversations its files become.",
    )
    project = models.ForeignKey(
        Project,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="Leave empty to go by each transcript's working folder.",
    )
    # Why it could not be read at the last scan.
    problem = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["path"]

    def __str__(self) -> str:
        return str(self.folder)

    @property
    def is_inbox(self) -> bool:
        return not self.path

    @property
    def folder(self) -> Path:
        return settings.AIM_HOME / "inbox" if self.is_inbox else Path(self.path)


class WatchedFile(models.Model):
    """A file as it was when last read, so that it is not read again until it changes."""

    folder = models.ForeignKey(WatchedFolder, models.CASCADE, related_name="files", db_index=False)
    # Relative to the folder, and percent-encoded, as a name can hold any bytes.
    name = models.TextField()
    size = models.BigIntegerField()
    modified_ns = models.BigIntegerField()
    # None for a file that is no transcript, and for a zip. For a store, that of one chat.
    source = models.ForeignKey(Source, models.SET_NULL, null=True, related_name="watched_as")
    problem = models.TextField(blank=True)
    # For a client's store: the stamps of the chats that need no reading until they change.
    stamps = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["folder", "name"], name="one_watched_file")]

    def __str__(self) -> str:
        return without_controls(unquote(self.name))
