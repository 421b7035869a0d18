from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from conversations.models import Conversation, Project, Workspace
from pipeline.distil.deltas import Achievement, Batch, Delta, Line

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
        return _GOODS[self - 1]

    @property
    def makes(self) -> str:
        return _GOODS[self]


_GOODS = ("conversation", "report", "proposal", "Daily State", "milestone", "engram")


class Waterfall(models.Model):
    """One person's pipeline and memory for one project. Its row is the lock on both."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    # Until memory has something, what is harvested runs straight through.
    first_pass = models.BooleanField(default=True)
    knowledge_items = models.BooleanField(default=False)
    # The last good settings of a linked repository's own `core/CONFIG.json`.
    overrides = models.JSONField(default=dict)
    # Set with each change of memory, so that a crash before its files are written is made good.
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
        """A subagent's prompts are no person's words, and its parent has its result."""
        mine = Conversation.objects.filter(project_id=self.project_id, owner_id=self.owner_id)
        return mine.filter(parent=None, parent_session="")


class Clock(models.Model):
    """When a stage last ran in a waterfall, and how that went."""

    waterfall = models.ForeignKey(Waterfall, models.CASCADE, related_name="clocks")
    stage = models.PositiveSmallIntegerField(choices=Stage)
    ran_at = models.DateTimeField(null=True)
    # A person asked for a run, which has not happened yet.
    requested = models.BooleanField(default=False)
    # In a row, up to the last run.
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    # Over all its runs.
    consumed = models.PositiveIntegerField(default=0)
    produced = models.PositiveIntegerField(default=0)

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
    # Ids only grow, so they tell the new messages even after a rewind or a fuller export.
    newest_message = models.BigIntegerField(default=0)
    # Each dead end as it was taken: [kind, id of its first and last message, confirmed].
    dead_ends = models.JSONField(default=list)
    # A checksum of each lasting line, as a stretch is read again when its dead end changes.
    reported = models.JSONField(default=list)
    # What a bare "forget that rule" means.
    last_rule = models.TextField(blank=True)
    # The id of the chat's first telling, and a checksum by which its other exports are known.
    chat = models.BigIntegerField(null=True)
    opening = models.CharField(max_length=32, blank=True, db_index=True)

    def __str__(self) -> str:
        return f"Harvest of conversation {self.conversation_id}"


class ItemQuerySet(models.QuerySet["Item"]):
    def waiting(self) -> "ItemQuerySet":
        return self.filter(consumed_at=None)


class Item(models.Model):
    """What a stage made: a report, a proposal, a Daily State or a milestone."""

    waterfall = models.ForeignKey(Waterfall, models.CASCADE, related_name="items")
    stage = models.PositiveSmallIntegerField(choices=Stage)
    title = models.CharField(max_length=200, blank=True)
    # A report has these two; the others have changes and achievements.
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="+")
    lines = models.JSONField(default=list)
    achievements = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)
    consumed_at = models.DateTimeField(null=True)

    objects = ItemQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [
            models.Index(
                fields=["waterfall", "stage"], condition=Q(consumed_at=None), name="waiting_items"
            )
        ]

    def __str__(self) -> str:
        noun = Stage(self.stage).makes
        return f"{noun[0].upper()}{noun[1:]} {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("item", args=[self.pk])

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
