from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.db import models


class Source(models.Model):
    """The bytes of one chat as a client wrote them: a file, or its part of a file of several."""

    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", db_index=False
    )
    # The file's name, and where it was last seen.
    name = models.CharField(max_length=255)
    path = models.TextField()
    format = models.CharField(max_length=32)
    encoding = models.CharField(max_length=32)
    size = models.BigIntegerField()
    # `chain` is the digest up to the last whole block, so that a grown file's can continue it.
    digest = models.CharField(max_length=64)
    chain = models.CharField(max_length=64, blank=True)
    # A checksum of its first bytes, to find the sources that a file may have grown from.
    opening = models.BigIntegerField(default=0)
    # For a chat that was taken out of a client's store: its `File.stamp` there.
    stamp = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "digest"], name="one_source")]
        indexes = [
            models.Index(fields=["owner", "name"]),
            models.Index(fields=["owner", "opening"]),
            models.Index(fields=["stamp"], name="stamped", condition=models.Q(stamp__isnull=False)),
        ]

    def __str__(self) -> str:
        return self.name


class Blob(models.Model):
    """Compressed bytes. Versions of a file that its client rewrites share most of theirs."""

    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, related_name="+", db_index=False
    )
    digest = models.CharField(max_length=64)
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "digest"], name="one_blob")]

    def __str__(self) -> str:
        return self.digest


class Chunk(models.Model):
    """A small stretch of a source, which can be read alone."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="chunks", db_index=False)
    start = models.BigIntegerField()
    blob = models.ForeignKey(Blob, models.PROTECT, related_name="chunks")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "start"], name="one_chunk")]

    def __str__(self) -> str:
        return f"{self.source_id}@{self.start}"


class Upload(models.Model):
    """A file uploaded in the browser, and the state of its import."""

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"

    id = models.UUIDField(primary_key=True, default=uuid4)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = models.CharField(max_length=255)
    size = models.BigIntegerField()
    # What the browser told of the file's time, and of the person's time zone.
    modified_at = models.DateTimeField(null=True)
    zone = models.CharField(max_length=64, blank=True)
    project_name = models.CharField(max_length=100, blank=True)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    percent = models.PositiveSmallIntegerField(default=0)
    attempts = models.PositiveSmallIntegerField(default=0)
    outcomes = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.name

    @property
    def staged(self) -> Path:
        return settings.AIM_HOME / "uploads" / self.id.hex
