"""Facts, the messages that they cite, and the history of changes to memory."""

from django.db import models
from django.urls import reverse
from django.utils import timezone

from conversations.models import Conversation, MessageRow
from pipeline.distil.deltas import Saying, without_repeats
from pipeline.distil.replace_facts import State
from pipeline.engrams.models import Engram
from pipeline.harvest.notes import NoteKind
from pipeline.models.waterfall import Waterfall

FACT_LENGTH = 600
FACT_KINDS = {
    NoteKind.RULE.value: "Rule",
    NoteKind.DECISION.value: "Decision",
    NoteKind.SOLVED.value: "Solved",
    NoteKind.COMMAND.value: "Command",
}


class FactQuerySet(models.QuerySet["Fact"]):
    def current(self) -> "FactQuerySet":
        return self.filter(state=State.CURRENT)

    def candidates(self) -> "FactQuerySet":
        return self.filter(state=State.WAITING)

    def with_sources(self) -> "FactQuerySet":
        """Prefetch what `Fact.sources` needs."""
        sources = Citation.objects.counting().filter(forgets=False)
        sources = sources.select_related("conversation", "message")
        return self.prefetch_related(models.Prefetch("citations", sources, to_attr="counted"))


class Fact(models.Model):
    """A statement in memory, current or not. `distil.replace_facts` works out its state."""

    waterfall = models.ForeignKey(Waterfall, models.CASCADE, related_name="facts")
    kind = models.CharField(max_length=10, choices=FACT_KINDS)
    text = models.TextField()
    subject = models.CharField(max_length=200)
    # Its earlier texts, if a person has edited it.
    wordings = models.JSONField(default=list)
    pinned = models.BooleanField(default=False)
    rejected = models.BooleanField(default=False)
    retired_at = models.DateTimeField(null=True)
    # It was a candidate, and the person kept it.
    kept = models.BooleanField(default=False)
    # It was typed in, or an agent passed it on, so it needs no conversation as its source.
    is_added = models.BooleanField(default=False)
    # Each of these counts as a saying: when the person last added it or brought it back, when they
    # edited it to say something else, and when an agent passed it on.
    stated_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField(null=True)
    relayed_at = models.DateTimeField(null=True)

    # The remaining fields are derived from the citations and the fields above.
    state = models.CharField(
        max_length=10, choices={s.value: s.name.title() for s in State}, default=State.WAITING.value
    )
    replaced_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    said_at = models.DateTimeField()
    # It would not be current without an agent's word.
    unconfirmed = models.BooleanField(default=False)
    # The cues have compared its present text with the other facts.
    compared = models.BooleanField(default=False)
    engram = models.OneToOneField(Engram, models.SET_NULL, null=True, related_name="+")

    objects = FactQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["waterfall", "state"])]

    def __str__(self) -> str:
        return f"Fact {self.pk}"

    def get_absolute_url(self) -> str:
        return f"{reverse('memory')}?project={self.waterfall.project_id}#fact-{self.pk}"

    @property
    def is_curated(self) -> bool:
        """Whether a person has added, edited, shared or decided on the fact."""
        is_decided = self.pinned or self.rejected or self.retired_at or self.kept
        engram = self.engram
        is_edited = engram and not engram.erased and engram.content.solution != self.text
        is_worded = self.wordings or self.is_added
        return bool(is_decided or is_worded or is_edited or (engram and engram.is_shared))

    @property
    def sources(self) -> list["Citation"]:
        """Return the citations that state the fact, oldest first. Needs `with_sources()`."""
        by_saying = {each.saying: each for each in self.__dict__["counted"]}
        return [by_saying[saying] for saying in without_repeats(by_saying)]


class Commit(models.Model):
    """One set of changes to memory, with a CommitLine for each fact that it changed."""

    class Author(models.TextChoices):
        ARCHIVIST = "archivist", "The Archivist"
        PERSON = "person", "You"
        AGENT = "agent", "Your agent"
        # A cited message was quarantined, restored, moved or deleted. Such a commit cannot be
        # rolled back; the person undoes it in the conversation.
        SOURCE = "source", "A change in a conversation"

    waterfall = models.ForeignKey(Waterfall, models.CASCADE, related_name="commits")
    author = models.CharField(max_length=10, choices=Author)
    created_at = models.DateTimeField(default=timezone.now)
    rolled_back = models.BooleanField(default=False)
    reverts = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Commit {self.pk}"

    @property
    def can_roll_back(self) -> bool:
        return not self.rolled_back and self.author != self.Author.SOURCE


class CommitLine(models.Model):
    class Op(models.TextChoices):
        ADD = "add"
        REMOVE = "remove"
        CONTRADICT = "contradict"
        CONFIRM = "confirm", "Said again"
        EDIT = "edit"
        PIN = "pin"
        UNPIN = "unpin"
        RETIRE = "retire"
        REJECT = "reject"
        REINSTATE = "reinstate", "Bring back"
        KEEP = "keep"
        BOTH_HOLD = "both", "Holds as well"
        REPLACED = "replaced"
        CARRY = "carry", "Carried over"
        REVERT = "revert", "Undo"

    commit = models.ForeignKey(Commit, models.CASCADE, related_name="lines")
    op = models.CharField(max_length=10, choices=Op)
    fact = models.ForeignKey(Fact, models.CASCADE, related_name="+")
    text = models.TextField()
    replaced = models.ForeignKey(Fact, models.SET_NULL, null=True, related_name="+")
    # The fields that a person set, with their previous and their new values, for rolling back.
    before = models.JSONField(default=dict)
    after = models.JSONField(default=dict)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Line {self.pk}"

    @property
    def old_text(self) -> str:
        old = str(self.replaced.text if self.replaced else self.before.get("text", ""))
        return "" if old == self.text else old


class Comparison(models.Model):
    """What somebody found of two facts. Unless they are compatible, only the later is current."""

    class Link(models.TextChoices):
        CONFLICT = "conflict"
        # They are about one subject and may both hold, so the Memory page asks.
        UNSURE = "unsure"
        SAME = "same"
        COMPATIBLE = "compatible"

    class By(models.IntegerChoices):
        """Each overrules those before it."""

        CUES = 1
        JUDGE = 2
        PERSON = 3

    fact = models.ForeignKey(Fact, models.CASCADE, related_name="+")
    other = models.ForeignKey(Fact, models.CASCADE, related_name="+")
    link = models.CharField(max_length=10, choices=Link)
    by = models.PositiveSmallIntegerField(choices=By)
    at = models.DateTimeField(default=timezone.now)
    # It lapses while this commit is rolled back.
    commit = models.ForeignKey(Commit, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"Comparison {self.pk}"


class CitationQuerySet(models.QuerySet["Citation"]):
    def counting(self) -> "CitationQuerySet":
        """Keep the citations that still count as evidence."""
        return self.filter(withdrawn=False, rolled_back=False)


class Citation(models.Model):
    """A message that states a fact, or asks for it to be forgotten."""

    fact = models.ForeignKey(Fact, models.CASCADE, related_name="citations")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    message = models.ForeignKey(MessageRow, models.CASCADE, related_name="+")
    forgets = models.BooleanField(default=False)
    data = models.JSONField()
    commit = models.ForeignKey(Commit, models.SET_NULL, null=True, related_name="citations")
    withdrawn = models.BooleanField(default=False)
    rolled_back = models.BooleanField(default=False)

    objects = CitationQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["fact", "message", "forgets"], name="one_citation")
        ]

    def __str__(self) -> str:
        return f"Citation {self.pk}"

    def get_absolute_url(self) -> str:
        return MessageRow(
            pk=self.message_id, conversation_id=self.conversation_id
        ).get_absolute_url()

    @property
    def saying(self) -> Saying:
        return Saying.from_json(self.data)
