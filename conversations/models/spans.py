from collections.abc import Sequence
from functools import cached_property
from typing import Any

from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone

from conversations.formats.jsontext import loads
from conversations.models.conversations import Conversation, MessageRow
from conversations.models.projects import Project
from conversations.transcript import Confidence, Finder, SpanKind, Spot

KIND_LABELS = {
    SpanKind.FLIPFLOP.value: "Flip-flop",
    SpanKind.EUREKA.value: "Eureka",
    SpanKind.LOOP.value: "Loop",
    SpanKind.STALE.value: "Stale output",
    SpanKind.FINISHED.value: "Finished work",
    SpanKind.MANUAL.value: "Manual",
}
# The kinds that are only old. Cutting one says nothing against the work in it.
OLD_WORK = (SpanKind.STALE, SpanKind.FINISHED)
# The kinds that are never suggested: their spans are made when they are cut.
_ON_REQUEST = (SpanKind.FINISHED, SpanKind.MANUAL)
FINDER_LABELS = {
    Finder.CUES.value: "found by the cues",
    Finder.JUDGE.value: "found by the judge",
    Finder.PERSON.value: "marked by hand",
}


class BlocksField(models.JSONField):
    """JSON that is parsed by orjson, as a page of a long chat loads thousands of blocks."""

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return loads(value) if isinstance(value, str) else value

    def deconstruct(self) -> Any:
        """Stand for a plain JSONField in migrations: what is stored is the same."""
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.JSONField", args, kwargs


class Cover(models.Model):
    """A set of blocks, and the marker that stands in for them."""

    # Each is [message id, block index, tokens].
    blocks = BlocksField(default=list)
    tokens = models.BigIntegerField(default=0)
    marker = models.TextField(blank=True)
    marker_before = models.ForeignKey(MessageRow, models.RESTRICT, null=True, related_name="+")
    # The blocks are results, each replaced by a line of its own. Then the marker is empty.
    masks = models.BooleanField(default=False)

    class Meta:
        abstract = True

    @property
    def covered(self) -> frozenset[tuple[int, int]]:
        return frozenset((message, index) for message, index, _ in self.blocks)

    @property
    def message_ids(self) -> list[int]:
        return list(dict.fromkeys(block[0] for block in self.blocks))

    @cached_property
    def real_tokens(self) -> int:
        """Its size as it is billed: calibrated by the recorded usage, with thinking and images."""
        return _real_tokens([self])[0]


def prefetch_real_tokens(covers: Sequence[Cover]) -> None:
    """Set `real_tokens` on many spans or cuts with one query. Select their conversations first."""
    for cover, tokens in zip(covers, _real_tokens(covers), strict=True):
        cover.real_tokens = tokens


def _real_tokens(covers: Sequence[Any]) -> list[int]:
    ids = {cover.conversation_id for cover in covers}
    rows = MessageRow.objects.filter(conversation__in=ids, extra_tokens__gt=0)
    extras = {id: (role, n) for id, role, n in rows.values_list("id", "role", "extra_tokens")}
    sizes = []
    for cover in covers:
        gauge = cover.conversation.gauge
        touched = (extras[id] for id in cover.message_ids if id in extras)
        sizes.append(gauge.real(cover.tokens + sum(gauge.weigh(role, 0, n) for role, n in touched)))
    return sizes


class SpanQuerySet(models.QuerySet["Span"]):
    def cuttable(self) -> "SpanQuerySet":
        """Return the detected spans that are neither cut nor dismissed."""
        return self.filter(
            state__in=[Span.State.SUGGESTED, Span.State.RESTORED],
            in_context=True,
            withdrawn=False,
            marker_before__isnull=False,
        ).exclude(Q(kind__in=_ON_REQUEST) | Q(conversation__project__mode=Project.Mode.OFF))

    def open(self) -> "SpanQuerySet":
        """Return the suggestions that still wait for a decision."""
        return self.cuttable().filter(accepted_at=None, hidden=False)

    def to_review(self) -> "SpanQuerySet":
        """Return the `open` spans, and the undecided Eurekas that can be kept but not cut."""
        lessons = self.filter(
            kind=SpanKind.EUREKA,
            state=Span.State.SUGGESTED,
            accepted_at=None,
            withdrawn=False,
            hidden=False,
            first__position__isnull=False,
        )
        return self.open() | lessons.exclude(conversation__project__mode=Project.Mode.OFF)

    def standing(self) -> "SpanQuerySet":
        """Return the spans on the live branch that are sure or accepted, and still hold."""
        return (
            self.filter(Q(confidence=Confidence.SURE) | Q(accepted_at__isnull=False))
            .filter(withdrawn=False, first__position__isnull=False)
            .exclude(state=Span.State.DISMISSED)
        )

    def trusted(self) -> "SpanQuerySet":
        """Return the `standing` spans, and those that a judge did not doubt and still hold."""
        clear = self.filter(clear=True, withdrawn=False, first__position__isnull=False)
        return self.standing() | clear.exclude(state=Span.State.DISMISSED)

    def believed(self) -> "SpanQuerySet":
        """Return the `standing` spans and the quarantined ones, as quarantining also confirms."""
        return self.standing() | self.filter(state=Span.State.QUARANTINED, withdrawn=False)

    def on_the_page(self) -> "SpanQuerySet":
        """Return the spans on the live branch, in order, each with its `positions`."""
        live = self.filter(first__position__isnull=False, last__position__isnull=False)
        placed = live.annotate(
            first_position=F("first__position"), last_position=F("last__position")
        )
        return placed.order_by("first__position", "-last__position")


class Span(Cover):
    """A part of a conversation that could be cut, or a loop.

    A loop is never cut. It covers no block, and its `tokens` are its size, not a saving.
    """

    class State(models.TextChoices):
        SUGGESTED = "suggested"
        QUARANTINED = "quarantined"
        RESTORED = "restored"
        DISMISSED = "dismissed"

    class Restorer(models.TextChoices):
        PERSON = "person"
        # `aim unprune -`, which only undoes `aim prune -` and does not judge the span.
        FILTER = "filter"
        # A.I.M. restored it, because the conversation changed.
        DAEMON = "daemon"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="spans")
    kind = models.CharField(max_length=10, choices=KIND_LABELS)
    confidence = models.CharField(max_length=10, choices={c.value: c.value for c in Confidence})
    found_by = models.CharField(max_length=10, choices=FINDER_LABELS, default=Finder.CUES.value)
    # A judge found it and did not doubt it. That never cuts it.
    clear = models.BooleanField(default=False)
    topic = models.TextField()
    reason = models.TextField()
    first = models.ForeignKey(MessageRow, models.RESTRICT, related_name="+")
    last = models.ForeignKey(MessageRow, models.RESTRICT, related_name="+")
    # The prompt at which a detector closed it. Detecting again finds the span by this, so a
    # decision outlives growth and better detectors. Manual spans and old work have none.
    anchor = models.ForeignKey(MessageRow, models.RESTRICT, null=True, related_name="+")
    # For a Eureka: the prompt that states the problem, if a judge or a person chose one.
    problem = models.ForeignKey(MessageRow, models.SET_NULL, null=True, related_name="+")
    # For a Eureka: [message id, block index] of the words that state the solution.
    solution = models.JSONField(default=list)
    # A judge or a person pointed at the solution, so it stays when an end of the span is moved.
    solution_chosen = models.BooleanField(default=False)
    # For a Eureka: excerpts of the `error`, the `files` changed and the `check` that passed.
    fix = models.JSONField(null=True)
    # The files that were edited in the span and not reverted.
    files = models.JSONField(default=list)

    state = models.CharField(max_length=12, choices=State, default=State.SUGGESTED)
    restored_by = models.CharField(max_length=10, choices=Restorer, default=Restorer.PERSON)
    accepted_at = models.DateTimeField(null=True)
    # A person marked or corrected it, so no detector may change it.
    adjusted = models.BooleanField(default=False)
    # Counts the corrections, by which what was derived from the span knows that it is behind.
    corrections = models.PositiveIntegerField(default=0)
    # The conversation went on to contradict it, after the person had acted on it.
    withdrawn = models.BooleanField(default=False)
    in_context = models.BooleanField(default=True)
    # Other cuts hide all of it, so there is nothing to decide until one of them is restored.
    hidden = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = SpanQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["conversation", "kind", "anchor"],
                condition=~Q(found_by=Finder.PERSON.value),
                name="one_span",
            )
        ]

    def __str__(self) -> str:
        return f"Span {self.pk}"

    def get_absolute_url(self) -> str:
        page = reverse("conversation", args=[self.conversation_id])
        return f"{page}?at={self.first_id}#span-{self.pk}"

    @property
    def status(self) -> str:
        """Return its state, or "accepted" for a Eureka that was kept without being cut."""
        uncut = self.state in (self.State.SUGGESTED, self.State.RESTORED)
        return "accepted" if uncut and self.accepted_at else self.state

    @property
    def is_decided(self) -> bool:
        return self.status != self.State.SUGGESTED or self.adjusted

    @property
    def positions(self) -> tuple[int, int]:
        """Return the positions of its first and last message. Only `on_the_page` sets them."""
        return self.__dict__["first_position"], self.__dict__["last_position"]

    @property
    def saving(self) -> int:
        return self.tokens if self.in_context and self.kind != SpanKind.LOOP else 0

    @property
    def is_old_work(self) -> bool:
        return self.kind in OLD_WORK

    @property
    def is_marked(self) -> bool:
        """Whether it is a Eureka or a flip-flop that a person marked."""
        return self.found_by == Finder.PERSON and self.kind != SpanKind.MANUAL

    @property
    def keeps_first_prompt(self) -> bool:
        return all(block[0] != self.first_id for block in self.blocks)

    @property
    def chosen_fix(self) -> Spot | None:
        """The position and index of the block that was chosen as the fix, if it is still live."""
        if not (self.solution_chosen and self.solution):
            return None
        id, index = self.solution[0]
        position = MessageRow.objects.get(pk=id).position
        return None if position is None else (position, index)


class Cut(Cover):
    """A graveyard entry. Its blocks are hidden or masked until it is restored, never deleted."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="cuts")
    span = models.ForeignKey(Span, models.CASCADE, related_name="cuts")
    quarantined_at = models.DateTimeField(default=timezone.now)
    restored_at = models.DateTimeField(null=True)
    # Made by the project's auto mode, or by a loop that prunes before each request.
    automatic = models.BooleanField(default=False)
    # How many of its two events, quarantine and restore, the graveyard file has.
    events_written = models.PositiveSmallIntegerField(default=0)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["span"], condition=Q(restored_at=None), name="one_cut")
        ]

    def __str__(self) -> str:
        return f"Entry {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("entry", args=[self.pk])


class StaleScan(models.Model):
    """How far a conversation was scanned for stale output, so that only new results are read."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, related_name="+")
    # The position and id of the last message that was read.
    position = models.PositiveIntegerField()
    message_id = models.BigIntegerField()
    # Each is [position, message id, block index, tokens].
    stale = models.JSONField(default=list)
    # The fields of each `Output` that may yet become stale.
    waiting = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Scan of conversation {self.conversation_id}"
