from datetime import datetime

from django.conf import settings
from django.db import models
from django.urls import reverse

from conversations.copies.clients import CLIENTS
from conversations.formats import FORMATS
from conversations.models.projects import Project
from conversations.models.sources import Source
from conversations.usage.gauge import Gauge


class Conversation(models.Model):
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    project = models.ForeignKey(Project, models.PROTECT, related_name="conversations")
    sources = models.ManyToManyField(Source, related_name="conversations")
    title = models.CharField(max_length=200)
    format = models.CharField(max_length=32)
    # The client's ids for this chat and, for a subagent, for the chat that started it.
    session = models.CharField(max_length=200, blank=True)
    parent_session = models.CharField(max_length=200, blank=True)
    parent = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, related_name="subagents"
    )
    forked_from = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, related_name="forks"
    )
    folder = models.CharField(max_length=1000, blank=True)
    warnings = models.JSONField(default=list, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    # The date of its last message.
    active_at = models.DateTimeField()
    # Since when its project's members may read it, redacted.
    shared_at = models.DateTimeField(null=True, blank=True)
    # Set by a migration, when a new version reads its files differently.
    needs_rereading = models.BooleanField(default=False)
    # Set by a migration, until its usage has been read from its sources.
    lacks_usage = models.BooleanField(default=False)
    # Set by a migration that empties the search index, until its messages are in there again.
    lacks_index = models.BooleanField(default=False)
    # The id of its last message when requests to the judge were last planned.
    judge_planned_to = models.BigIntegerField(null=True, blank=True)

    # The rest is derived, and kept here so that lists need not read messages.
    message_count = models.PositiveIntegerField(default=0)
    prompt_count = models.PositiveIntegerField(default=0)
    context_start = models.PositiveIntegerField(default=0)
    # The context since the last compaction: uncut, as it is now, and after the open suggestions.
    tokens = models.BigIntegerField(default=0)
    active_tokens = models.BigIntegerField(default=0)
    lean_tokens = models.BigIntegerField(default=0)
    # The `Gauge` of the file that it ends with, as that is `now` and was before its last `turn`.
    gauges = models.JSONField(default=dict, blank=True)
    ready_to_reincarnate = models.BooleanField(default=False)
    # Counts changes, so that an open page can tell that it is out of date.
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["-active_at", "-id"]
        indexes = [
            models.Index(fields=["owner", "-active_at", "-id"]),
            models.Index(fields=["owner", "session"]),
            models.Index(fields=["owner", "parent_session"]),
            models.Index(fields=["id"], condition=models.Q(needs_rereading=True), name="to_reread"),
        ]

    def __str__(self) -> str:
        """Leave out the title: the admin shows this name to people who may not read the chat."""
        return f"Conversation {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("conversation", args=[self.pk])

    @property
    def client(self) -> str:
        return FORMATS[self.format].client

    @property
    def format_label(self) -> str:
        return FORMATS[self.format].label

    @property
    def has_writable_format(self) -> bool:
        """Whether an export with cuts can keep the client's format. If not, it is Markdown."""
        return FORMATS[self.format].write is not None

    @property
    def can_resume(self) -> bool:
        """Whether its client can go on with a pruned copy."""
        return self.format in CLIENTS and not self.parent_session

    @property
    def gauge(self) -> Gauge:
        return Gauge(**self.gauges.get("now", {}))

    def roughly_saved(self, tokens: int) -> int:
        """Return what cutting this much text really saves, without a query.

        `graveyard.costs` also knows which thinking and images leave.
        """
        gauge = self.gauge
        return max(0, gauge.real(tokens) - gauge.cleared)

    @property
    def rough_context(self) -> int:
        gauge = self.gauge
        if not gauge.is_recorded:
            return self.active_tokens
        return gauge.context - self.roughly_saved(gauge.tokens - self.active_tokens)

    @property
    def rough_to_win(self) -> int:
        return self.roughly_saved(self.tokens_to_win)

    @property
    def tokens_to_win(self) -> int:
        return max(0, self.active_tokens - self.lean_tokens)


class MessageRow(models.Model):
    """Where a message lies in its source. The text is read from there, never stored again."""

    conversation = models.ForeignKey(
        Conversation, models.CASCADE, related_name="messages", db_index=False
    )
    # Its place on the live branch; None once a rewind or a fuller export has replaced it.
    position = models.PositiveIntegerField(null=True)
    # If a rewind removed it: the position on the live branch where that happened.
    rewound_at = models.PositiveIntegerField(null=True)
    # A prompt is one turn, and the messages that answer it are the next.
    turn = models.PositiveIntegerField(default=0)
    source = models.ForeignKey(Source, models.PROTECT, related_name="messages")
    start = models.BigIntegerField()
    end = models.BigIntegerField()
    part = models.PositiveIntegerField(default=0)
    line = models.PositiveIntegerField(null=True)
    role = models.CharField(max_length=10)
    # Only a prompt has one. It finds the conversation that a re-export belongs to.
    fingerprint = models.BigIntegerField(null=True)
    compacts = models.BooleanField(default=False)
    # The time that the transcript records or, where it has none, an estimate.
    at = models.DateTimeField(null=True)
    estimated_at = models.DateTimeField(null=True)
    tokens = models.PositiveIntegerField()
    extra_tokens = models.PositiveIntegerField(default=0)
    # One for each block, empty unless it is a call or a result. They are stored because some
    # formats pair calls with results by order, which one record alone does not show.
    call_ids = models.JSONField()
    # Output that the client kept in files of their own, compressed. See `storage.saved_outputs`.
    saved_output = models.BinaryField(null=True)

    class Meta:
        db_table = "conversations_message"
        verbose_name = "message"
        indexes = [
            models.Index(fields=["conversation", "position", "tokens"]),
            models.Index(
                fields=["fingerprint"],
                condition=models.Q(fingerprint__isnull=False),
                name="prompts_by_fingerprint",
            ),
        ]

    def __str__(self) -> str:
        return f"Message {self.pk}"

    def get_absolute_url(self) -> str:
        return f"{reverse('conversation', args=[self.conversation_id])}?at={self.pk}#m{self.pk}"

    @property
    def date(self) -> datetime | None:
        return self.at or self.estimated_at


class Pulse(models.Model):
    """A conversation's latest hand-off. It belongs to that conversation's project and owner."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, related_name="pulse")
    intent = models.TextField(blank=True)
    # What a fresh chat is given, with the person's edits.
    text = models.TextField()
    # Its body as A.I.M. wrote it, if the person has edited that.
    unedited = models.TextField(blank=True)
    # By span id: whether the person ticked that Eureka in or out.
    ticks = models.JSONField(default=dict, blank=True)
    written_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"Pulse of conversation {self.conversation_id}"


class SecretScan(models.Model):
    """How far a conversation has been searched for secrets. It holds none of them."""

    conversation = models.OneToOneField(
        Conversation, models.CASCADE, primary_key=True, related_name="secret_scan"
    )
    # By source id, the offset up to which its messages have been searched.
    ends = models.JSONField(default=dict)
    # The ids of messages that together contain all of the conversation's secrets.
    naming = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Secret scan of conversation {self.conversation_id}"
