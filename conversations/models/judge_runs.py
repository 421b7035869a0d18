from django.conf import settings
from django.db import models
from django.utils import timezone

from conversations.models.conversations import Conversation
from conversations.models.judge_requests import JudgeRequest
from conversations.models.projects import Project


class JudgeConsent(models.Model):
    """A person's leave to send outlines of their own chats to one recipient."""

    class Route(models.TextChoices):
        CLAUDE = "claude", "Claude Code"
        CODEX = "codex", "Codex"
        COMMAND = "command", "Your command"
        ENDPOINT = "endpoint", "The endpoint"
        CHAT = "chat", "Your agent, from inside a chat"

    DEFAULT_BUDGET = 200_000

    owner = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    route = models.CharField(max_length=10, choices=Route)
    # For a client. Empty leaves the choice to it.
    model = models.CharField(max_length=200, blank=True)
    # Of the recipient that the person was shown. The consent holds for no other.
    fingerprint = models.CharField(max_length=64)
    daily_budget = models.PositiveIntegerField(default=DEFAULT_BUDGET)
    # Chats that were active after this are judged unasked. None if only those asked for are.
    new_since = models.DateTimeField(null=True)
    # Set by a failure that will not pass. Nothing is sent unasked until the person asks again.
    is_halted = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Consent of person {self.owner_id}"


class JudgeRun(models.Model):
    """The work of judging some of a person's conversations, one request after another."""

    class Kind(models.TextChoices):
        # In the order in which they are served.
        CHAT = "chat", "One chat"
        NEW = "new", "New chats"
        HISTORY = "history", "History"

    class State(models.TextChoices):
        RUNNING = "running"
        DONE = "done"
        STOPPED = "stopped"
        FAILED = "failed"

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=10, choices=Kind)
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="+")
    # Narrows a run over the history.
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")
    # The ids of the conversations that were ticked, or that the project had before a merge.
    asked_for = models.JSONField(null=True)
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)
    # How many conversations it has dealt with, and how many it has yet to.
    chats_done = models.PositiveIntegerField(default=0)
    chats_left = models.PositiveIntegerField(default=0)
    # When its next step is due. Of two that are due, the earlier goes first.
    due_at = models.DateTimeField(default=timezone.now)
    # Temporary failures in a row. Each lengthens the wait.
    setbacks = models.PositiveIntegerField(default=0)
    # Why it waits or has ended. It can quote the recipient, so only its owner may read it.
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Judge run {self.pk}"

    @property
    def is_running(self) -> bool:
        return self.state == self.State.RUNNING

    @property
    def is_waiting(self) -> bool:
        return self.is_running and self.due_at > timezone.now()

    @property
    def chats(self) -> int:
        return self.chats_done + self.chats_left


class JudgeCall(models.Model):
    """One sending of a request, and its cost. It holds no text, and outlives the conversation."""

    class State(models.TextChoices):
        OPEN = "open"
        ANSWERED = "answered"
        FAILED = "failed"
        # Stopped, killed, or never answered from inside a chat.
        INTERRUPTED = "interrupted"

    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False
    )
    request = models.ForeignKey(JudgeRequest, models.SET_NULL, null=True, related_name="calls")
    run = models.ForeignKey(JudgeRun, models.SET_NULL, null=True, related_name="calls")
    route = models.CharField(max_length=10, choices=JudgeConsent.Route)
    model = models.CharField(max_length=200, blank=True)
    state = models.CharField(max_length=12, choices=State, default=State.OPEN, db_index=True)
    started_at = models.DateTimeField(default=timezone.now)
    # While it is open, nobody else is handed its request before this.
    expires_at = models.DateTimeField()
    # The most that it was expected to cost.
    most_tokens = models.PositiveIntegerField()
    # What counts against the budget: the reservation, until the real cost is known.
    tokens = models.BigIntegerField()

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["owner", "started_at"])]

    def __str__(self) -> str:
        return f"Judge call {self.pk}"
