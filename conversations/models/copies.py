from django.db import models
from django.urls import reverse

from conversations.models.conversations import Conversation


class Copy(models.Model):
    """A file that A.I.M. wrote for a client to resume, recorded to recognise it on import."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="copies")
    session = models.CharField(max_length=36, unique=True)
    # Empty for one that was only downloaded, or whose file was removed as superseded.
    path = models.TextField(blank=True)
    size = models.BigIntegerField()
    digest = models.CharField(max_length=64)
    # The conversation's messages at the time, and what each message in the file stands for.
    # See `copies/lineage.py`.
    message_ids = models.JSONField()
    manifest = models.JSONField()
    created_at = models.DateTimeField()

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "copies"

    def __str__(self) -> str:
        return self.session

    def get_absolute_url(self) -> str:
        return reverse("copy", args=[self.pk])
