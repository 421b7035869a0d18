"""A waterfall, the progress of its stages, and the items that pass between them."""

from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.text import capfirst

from conversations.models import Conversation, Project, Workspace
from pipeline.distil.deltas import Achievement, Batch, Delta, Line
from pipeline.distil.summary import contents

MEMORY = Path("memory/MEMORY.md")


class Stage(models.IntegerChoices):
    HARVESTER = 1
    PROPOSER = 2
    REFINER = 3
    CONSOLIDATOR = 4
    ARCHIVIST = 5

    @property
    def slug(self) -> str:
        return self.name.lower()

    @property
    def takes(self) -> str:
        return _ITEM_NAMES[self - 1]

    @property
    def makes(self) -> str:
        return _ITEM_NAMES[self]


_ITEM_NAMES = ("conversation", "report", "proposal", "Daily State", "milestone", "engram")


class Waterfall(models.Model):
    """One person's pipeline and memory for one project. Its row is the lock on both."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    # Until memory has its first fact, each stage runs as soon as it has input.
    first_pass = models.BooleanField(default=True)
    knowledge_items = models.BooleanField(default=False)
    # The last valid settings from a linked repository's own `core/CONFIG.json`.
    overrides = models.JSONField(default=dict)
    # Set with each change to memory, so that the files are still written after a crash.
    files_due = models.BooleanField(default=True)
    files_problem = models.TextField(blank=True)
    # The repository that holds its memory file; empty for the workspace's own folder.
    written_in = models.CharField(max_length=1000, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "owner"], name="one_waterfall")]

    def __str__(self) -> str:
        return f"{self.project} of {self.owner}"

    @property
    def memory_path(self) -> Path:
        own = Workspace(project=self.project, owner_id=self.owner_id).own_folder
        return Path(self.written_in or own) / MEMORY

    @property
    def conversations(self) -> models.QuerySet[Conversation]:
        """Return the conversations to harvest.

        Subagent chats are left out: no person typed their prompts, and the parent has the result.
        """
        mine = Conversation.objects.filter(project_id=self.project_id, owner_id=self.owner_id)
        return mine.filter(parent=None, parent_session="")


class Clock(models.Model):
    """When a stage last ran in a waterfall, and how that went."""

    waterfall = models.ForeignKey(Waterfall, models.CASCADE, related_name="clocks")
    stage = models.PositiveSmallIntegerField(choices=Stage)
    ran_at = models.DateTimeField(null=True)
    # A person asked for a run, which has not happened yet.
    requested = models.BooleanField(default=False)
    # In that run it is not to wait for the judge.
    without_judge = models.BooleanField(default=False)
    # Consecutive failures, up to the last run.
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    # Totals over all runs.
    consumed = models.PositiveIntegerField(default=0)
    produced = models.PositiveIntegerField(default=0)
    changes = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["stage"]
        constraints = [models.UniqueConstraint(fields=["waterfall", "stage"], name="one_clock")]

    def __str__(self) -> str:
        return self.get_stage_display()


class Run(models.Model):
    """A run that did work or failed. The admin sees it, so it holds no text of a conversation."""

    waterfall = models.ForeignKey(Waterfall, models.CASCADE, related_name="runs")
    stage = models.PositiveSmallIntegerField(choices=Stage)
    started_at = models.DateTimeField()
    seconds = models.FloatField()
    consumed = models.PositiveIntegerField()
    produced = models.PositiveIntegerField()
    failure = models.CharField(max_length=100, blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Run {self.pk}"


class Harvest(models.Model):
    """How far a conversation has been harvested."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, related_name="harvest")
    revision = models.PositiveIntegerField(default=0)
    message_count = models.PositiveIntegerField(default=0)
    # The highest message id harvested. Ids only grow, so this identifies the new messages even
    # after a rewind or a fuller export.
    newest_message = models.BigIntegerField(default=0)
    # How many answers the judge had given about it.
    answers = models.PositiveIntegerField(default=0)
    # The dead ends at the last harvest: [kind, first message id, last message id, confirmed].
    dead_ends = models.JSONField(default=list)
    # A checksum of each lasting line reported so far. It prevents duplicates when messages are read
    # again because their dead end changed.
    reported = models.JSONField(default=list)
    # The last rule stated, which is what "forget that rule" refers to.
    last_rule = models.TextField(blank=True)
    # Its report lines that ask to forget a rule. An older chat may bring that rule later.
    removals = models.JSONField(default=list)
    # Forks and other exports of one chat share `chat`, the id of its first conversation. `opening`
    # is a checksum of the first prompts, by which other exports are recognised.
    chat = models.BigIntegerField(null=True)
    opening = models.CharField(max_length=32, blank=True, db_index=True)

    def __str__(self) -> str:
        return f"Harvest of conversation {self.conversation_id}"

    @property
    def removal_lines(self) -> list[Line]:
        return [Line.from_json(line) for line in self.removals]


class ItemQuerySet(models.QuerySet["Item"]):
    def waiting(self) -> "ItemQuerySet":
        return self.filter(consumed_at=None)


class Item(models.Model):
    """What a stage made: a report, a proposal, a Daily State or a milestone."""

    waterfall = models.ForeignKey(Waterfall, models.CASCADE, related_name="items")
    stage = models.PositiveSmallIntegerField(choices=Stage)
    title = models.CharField(max_length=200, blank=True)
    # A report has `conversation` and `lines`. Other items have changes and achievements.
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="+")
    lines = models.JSONField(default=list)
    achievements = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)
    consumed_at = models.DateTimeField(null=True)
    # The items that it holds something of, and their number before any was purged or deleted.
    made_from = models.ManyToManyField("self", symmetrical=False, related_name="led_to")
    input_count = models.PositiveIntegerField(default=0)
    # For a milestone: the commit that took it into memory.
    commit = models.ForeignKey("Commit", models.SET_NULL, null=True, related_name="milestones")

    objects = ItemQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(
                fields=["waterfall", "stage"], condition=Q(consumed_at=None), name="waiting_items"
            )
        ]

    def __str__(self) -> str:
        return f"{capfirst(self.made_by.makes)} of {date_format(self.created_at, 'M j')}"

    def get_absolute_url(self) -> str:
        return reverse("item", args=[self.pk])

    @property
    def made_by(self) -> Stage:
        return Stage(self.stage)

    @property
    def label(self) -> str:
        """Return its title, or else what it holds."""
        return self.title or (
            str(self) if self.conversation_id else capfirst(contents([self.batch]))
        )

    @property
    def report(self) -> list[Line]:
        return [Line.from_json(line) for line in self.lines]

    @property
    def batch(self) -> Batch:
        deltas = tuple(change.delta for change in self.changes.all())
        return Batch(deltas, tuple(map(Achievement.from_json, self.achievements)), self.title)


class Change(models.Model):
    """An Add, Remove or Contradict. It is pending until its item is consumed."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="changes")
    data = models.JSONField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Change {self.pk}"

    @property
    def delta(self) -> Delta:
        return Delta.from_json(self.data)
