"""Engrams, with their versions, approvals and search index.

A shared engram's row, index and tags hold only its redacted form, so nothing that reads them can
leak. Its earlier, private wording is only in revisions that are not `shared` and in a
`HiddenValue`. Its source conversation is named only in a `Forging`. All of an engram's text is
written by `store.py`.
"""

from uuid import uuid4

from django.conf import settings
from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from conversations.models import Conversation, Membership, Project, Span
from pipeline.engrams.content import LONGEST_TAG, LONGEST_TITLE, Content, EngramKind
from pipeline.engrams.index_terms import LONGEST_TERM
from pipeline.engrams.records import LONGEST_NAME, Version

KIND_LABELS = {
    EngramKind.FIX.value: "Fix",
    EngramKind.FACT.value: "Fact",
    EngramKind.DOCUMENT.value: "Document",
}
# The lender of an engram that came from a git remote.
GIT = "git"


class Visibility(models.TextChoices):
    PRIVATE = "private"
    PROJECT = "project"
    EVERYONE = "everyone"


class Via(models.TextChoices):
    """How an engram's current wording reached this installation."""

    HERE = "", "Written by an account here"
    SERVER = "server", "From the team's server"
    PROJECT_GIT = "project git", "From its project's git remote"
    GIT = "git", "From any other git remote"
    CARTRIDGE = "cartridge", "From a cartridge"


def _is_member(user: User, **terms: bool) -> Q:
    return Q(project__in=Membership.objects.filter(user=user, **terms).values("project"))


def _reaches(user: User, field: str) -> Q:
    """Match the engrams whose audience in `field` includes the person."""
    return Q(**{field: Visibility.EVERYONE}) | Q(**{field: Visibility.PROJECT}) & _is_member(user)


def _has_verdict(**verdict: object) -> Q:
    return Q(pk__in=Verdict.objects.filter(**verdict).values("engram"))


def _is_rejected(user: User) -> Q:
    """Match the engrams rejected for the person. Their own verdict beats the project owners'."""
    by_owners = _is_member(user) & _has_verdict(for_project=True, approved=False)
    return _has_verdict(user=user, approved=False) | by_owners & ~_has_verdict(
        user=user, approved=True
    )


def _is_approved(user: User) -> Q:
    # A fix or a document from inside the project needs no approval: agents get it as reference.
    is_reference = ~Q(kind=EngramKind.FACT) & Q(via__in=[Via.HERE, Via.PROJECT_GIT])
    for_members = is_reference | _has_verdict(for_project=True, approved=True) | Q(vouched=True)
    for_user = _has_verdict(user=user, approved=True) | Q(owner=user, vouched=True)
    return (for_user | _is_member(user, accepted=True) & for_members) & ~_is_rejected(user)


class EngramQuerySet(models.QuerySet["Engram"]):
    def shared(self) -> "EngramQuerySet":
        return self.exclude(visibility=Visibility.PRIVATE)

    def visible_to(self, user: User) -> "EngramQuerySet":
        return self.filter(Q(owner=user) | _reaches(user, "visibility"), erased=False)

    def for_agents(self, user: User) -> "EngramQuerySet":
        """Keep the engrams that the person's agents may get: visible, current and approved."""
        return self.visible_to(user).standing().approved_for(user)

    def approved_for(self, user: User) -> "EngramQuerySet":
        return self.filter(_is_approved(user))

    def rejected_for(self, user: User) -> "EngramQuerySet":
        return self.filter(_is_rejected(user))

    def waiting_for(self, user: User) -> "EngramQuerySet":
        """Keep the engrams that the person's agents would get once the person approves them."""
        return self.standing().exclude(_is_approved(user) | _is_rejected(user))

    def standing(self) -> "EngramQuerySet":
        """Keep the engrams that are neither outdated nor withdrawn."""
        return self.filter(outdated=False, withdrawn=False)

    def retracted_from(self, user: User) -> "EngramQuerySet":
        """Keep the engrams that the person could once see, and that are now private.

        Send only their `record_of`, which has no content.
        """
        once_seen = Q(owner=user, epoch__gt=0) | _reaches(user, "reached")
        return self.filter(once_seen, visibility=Visibility.PRIVATE)


class Engram(models.Model):
    class Origin(models.TextChoices):
        FORGED = "forged", "From a Eureka"
        WRITTEN = "written", "Written by a person"
        ARCHIVED = "archived", "From memory"
        IMPORTED = "imported", "From a cartridge"
        RECEIVED = "received", "From another installation"
        KEPT = "kept", "From a former member"

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    project = models.ForeignKey(Project, models.PROTECT, related_name="engrams")
    # Identifies it across installations. Each owner has their own row for a uid.
    uid = models.UUIDField(default=uuid4)
    # Its previous uid, if it was given a new one. A cartridge with the old uid is still recognised.
    former_uid = models.UUIDField(null=True, editable=False, db_index=True)
    origin = models.CharField(max_length=10, choices=Origin)
    # The server's address, or "git", if the owner only holds it for a teammate elsewhere.
    lender = models.TextField(blank=True)
    author = models.CharField(max_length=LONGEST_NAME)
    created_at = models.DateTimeField(default=timezone.now)
    # When anything about it last changed in this installation.
    changed_at = models.DateTimeField(auto_now=True, db_index=True)

    visibility = models.CharField(max_length=10, choices=Visibility, default=Visibility.PRIVATE)
    # The widest visibility that it has ever had, which is how far a retraction must be sent.
    reached = models.CharField(max_length=10, choices=Visibility, default=Visibility.PRIVATE)
    # Rises with each sharing and retraction. It is 0 for an engram that was never shared.
    epoch = models.PositiveIntegerField(default=0)
    # Deleted, or retracted by its author elsewhere. The empty row keeps it from coming back.
    erased = models.BooleanField(default=False)
    # The digest of the content that A.I.M. last generated for it. It shows if a person edited it.
    basis = models.CharField(max_length=64, blank=True)

    # Where its current wording came from, and who wrote that, if not the author.
    via = models.CharField(max_length=12, choices=Via, blank=True)
    editor = models.CharField(max_length=LONGEST_NAME, blank=True)
    # The wording needs no approval: it is the owner's private text, or a server approved it.
    vouched = models.BooleanField(default=False)

    # The remaining fields describe its current version.
    version = models.CharField(max_length=16)
    body = models.JSONField(default=dict)
    kind = models.CharField(max_length=10, choices=KIND_LABELS)
    title = models.CharField(max_length=LONGEST_TITLE)
    text = models.TextField()
    outdated = models.BooleanField(default=False)
    withdrawn = models.BooleanField(default=False)
    has_conflict = models.BooleanField(default=False)
    # The sum of its terms' weights.
    length = models.PositiveIntegerField(default=0)
    # The errors that it is about, one on each line. See clues.py.
    clues = models.TextField(blank=True)

    objects = EngramQuerySet.as_manager()

    class Meta:
        ordering = ["-changed_at", "-id"]
        constraints = [models.UniqueConstraint(fields=["uid", "owner"], name="one_engram_a_uid")]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("engram", args=[self.pk])

    @property
    def content(self) -> Content:
        return Content.from_json(self.body)

    @property
    def is_shared(self) -> bool:
        return self.visibility != Visibility.PRIVATE

    def is_approved_for(self, user: User) -> bool:
        return Engram.objects.filter(pk=self.pk).approved_for(user).exists()

    def is_by(self, user: User) -> bool:
        """Return whether the person is its author, and does not just hold it for someone else."""
        is_held = self.is_shared and (self.lender or self.origin == Engram.Origin.KEPT)
        return self.owner_id == user.pk and not is_held

    @property
    def is_from_git(self) -> bool:
        """Whether it came through git, where anyone who can push can claim any author's name."""
        return self.lender == GIT or self.via in (Via.GIT, Via.PROJECT_GIT)

    @property
    def byline(self) -> str:
        """Who wrote it, or where it came from if the author's name cannot be verified."""
        is_imported = self.origin == Engram.Origin.IMPORTED and not self.epoch
        if self.is_from_git or is_imported:
            source = "a git remote" if self.is_from_git else "a cartridge"
            claim = f', under the unverified name "{self.author}"' if self.author else ""
            return f"from {source}{claim}"
        return f"by {self.author}" + (f", last changed by {self.editor}" if self.editor else "")


class Verdict(models.Model):
    """A person's approval or rejection of an engram's wording. A new wording deletes it."""

    engram = models.ForeignKey(Engram, models.CASCADE, related_name="verdicts", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    approved = models.BooleanField()
    # True if a project owner gave it. It then applies to members without a verdict of their own.
    for_project = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["engram", "user"], name="one_verdict")]

    def __str__(self) -> str:
        return f"Verdict on engram {self.engram_id}"


class Revision(models.Model):
    """One version of an engram. Only its author sees those that are not the latest."""

    engram = models.ForeignKey(Engram, models.CASCADE, related_name="revisions", db_index=False)
    version = models.CharField(max_length=16)
    ancestors = models.JSONField(default=list)
    at = models.DateTimeField()
    editor = models.CharField(max_length=LONGEST_NAME)
    body = models.JSONField()
    outdated = models.BooleanField()
    withdrawn = models.BooleanField()
    shared = models.BooleanField()
    # Values in its text that look like secrets, and that a person put back in a preview.
    shown = models.JSONField(default=list)
    # True if no version descends from it: it is the current one, or in conflict with that.
    is_latest = models.BooleanField(default=True)

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["engram", "version"], name="one_revision")]

    def __str__(self) -> str:
        return self.version

    @property
    def content(self) -> Content:
        return Content.from_json(self.body)

    def as_version(self) -> Version:
        return Version(
            self.version,
            tuple(self.ancestors),
            self.at,
            self.editor,
            self.content,
            self.outdated,
            self.withdrawn,
            tuple(self.shown),
        )


class HiddenValue(models.Model):
    """A value that a person chose to hide in a preview. Only their own edits are checked for it."""

    engram = models.ForeignKey(Engram, models.CASCADE, related_name="hidden_values")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    text = models.TextField()

    def __str__(self) -> str:
        return f"Hidden value of engram {self.engram_id}"


class Term(models.Model):
    """A row of the engram search index, which works the same on every database."""

    engram = models.ForeignKey(Engram, models.CASCADE, related_name="terms")
    text = models.CharField(max_length=LONGEST_TERM)
    weight = models.PositiveIntegerField()

    class Meta:
        indexes = [models.Index(fields=["text", "engram", "weight"])]

    def __str__(self) -> str:
        return self.text


class Tag(models.Model):
    engram = models.ForeignKey(Engram, models.CASCADE, related_name="tags")
    name = models.CharField(max_length=LONGEST_TAG, db_index=True)

    def __str__(self) -> str:
        return self.name


class Forging(models.Model):
    """A link from an engram to a Eureka that it came from. Forks and merges give it several."""

    # None if the chat does not say what fixed it.
    engram = models.ForeignKey(Engram, models.CASCADE, null=True, related_name="forgings")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    # None once the detectors no longer find it.
    span = models.OneToOneField(Span, models.SET_NULL, null=True, related_name="forging")
    # The span when it was last forged: its ends, its corrections, and whether it still held.
    first_id = models.BigIntegerField()
    last_id = models.BigIntegerField()
    corrections = models.PositiveIntegerField(default=0)
    stands = models.BooleanField(default=True)

    def __str__(self) -> str:
        return f"Forging of engram {self.engram_id}"


class Visit(models.Model):
    """When a person last opened the library, and the time before that."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    at = models.DateTimeField()
    before = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Visit of user {self.user_id}"
