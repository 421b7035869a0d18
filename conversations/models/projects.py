from pathlib import Path

from django.conf import settings
from django.db import models

from conversations.detect.phrases import Meaning, Phrases


class Project(models.Model):
    """One code base."""

    class Mode(models.TextChoices):
        SUGGEST = "suggest"
        AUTO = "auto"
        LEAN = "lean"
        OFF = "off"

    # People who do not work together can each have a project of the same name.
    name = models.CharField(max_length=100, db_index=True)
    # Names the project's folders on disk, so it stays when the project is renamed.
    slug = models.SlugField(unique=True, editable=False)
    mode = models.CharField(
        max_length=10,
        choices=Mode,
        default=Mode.SUGGEST,
        help_text="Auto quarantines sure flip-flops and Eurekas as they arrive."
        " Lean also sets old work aside whenever that pays. Off suggests nothing.",
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def cuts_by_itself(self) -> bool:
        return self.mode in (self.Mode.AUTO, self.Mode.LEAN)

    def own_phrases(self) -> Phrases:
        # Sorted here, so that an import can prefetch them.
        rows = sorted(self.phrases.all(), key=lambda row: row.pk)
        return Phrases(tuple((Meaning(row.meaning), row.text) for row in rows))


class Phrase(models.Model):
    """A project's own phrase, which the detectors use in addition to the built-in ones."""

    MEANINGS = {
        Meaning.REVERSAL.value: "Withdraws earlier work",
        Meaning.NO_REVERSAL.value: "Withdraws nothing",
        Meaning.SOLVED.value: "The problem is solved",
        Meaning.STILL_BROKEN.value: "The problem is still there",
    }

    project = models.ForeignKey(Project, models.CASCADE, related_name="phrases")
    text = models.CharField(
        max_length=200, help_text="Plain words, as typed in a prompt. Case does not count."
    )
    meaning = models.CharField(max_length=20, choices=MEANINGS)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "text"], name="one_meaning")]

    def __str__(self) -> str:
        return self.text


class ProjectAlias(models.Model):
    """A working folder or git remote whose conversations belong to a project."""

    class Kind(models.TextChoices):
        FOLDER = "folder"
        REMOTE = "remote"

    project = models.ForeignKey(Project, models.CASCADE, related_name="aliases")
    kind = models.CharField(max_length=10, choices=Kind)
    value = models.CharField(max_length=1000)

    class Meta:
        verbose_name_plural = "project aliases"
        constraints = [
            models.UniqueConstraint(fields=["project", "kind", "value"], name="one_alias")
        ]

    def __str__(self) -> str:
        return self.value


class Workspace(models.Model):
    """Where one person's files for one project are written."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="workspaces")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    # A linked repository. Empty means a folder under AIM_HOME, wherever that is moved.
    repository = models.CharField(max_length=1000, blank=True)
    # How much of the graveyard file is known to be right; None calls for a rebuild.
    graveyard_size = models.BigIntegerField(null=True, default=0, editable=False)
    # The repository's Docker ignore files that need our lines and did not have them already.
    ignore_files = models.JSONField(default=list, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "owner"], name="one_workspace")]

    def __str__(self) -> str:
        return str(self.folder)

    @property
    def folder(self) -> Path:
        return Path(self.repository) if self.repository else self.own_folder

    @property
    def own_folder(self) -> Path:
        return settings.AIM_HOME / "workspaces" / str(self.owner_id) / self.project.slug


class Rewrite(models.Model):
    """While this row exists, workspace files may not agree with the database.

    A restore or a migration adds it in its own transaction. The next start does the work.
    """

    # What a restore has yet to do first. See `aim_site/workspaces.py`.
    restore = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"Rewrite {self.pk}"
