"""Invite links: create, revoke, accept."""

import secrets
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from aim_site.accounts.models import Invite
from aim_site.accounts.people import check_administrator
from aim_site.accounts.tokens import digest_of
from conversations.errors import Refusal
from conversations.formats.files import printable
from conversations.models import Project
from conversations.projects.members import Role, checked_role, join

DEFAULT_DAYS = 7
MAX_DAYS = 30
NOTE_LENGTH = 100


def open_invites() -> QuerySet[Invite]:
    """Return the unexpired invites whose maker is still an active administrator."""
    return Invite.objects.filter(
        expires_at__gt=timezone.now(), invited_by__is_active=True, invited_by__is_superuser=True
    ).select_related("project", "invited_by")


def create_invite(
    user: User,
    note: str = "",
    project: Project | None = None,
    role: str = Role.EDITOR,
    days: int = DEFAULT_DAYS,
    secret: str = "",
) -> tuple[Invite, str]:
    """Create an invite, and return it with its link's path, which cannot be looked up later."""
    check_administrator(user)
    if not 1 <= days <= MAX_DAYS:
        raise Refusal(f"An invite lasts 1 to {MAX_DAYS} days.")
    note = " ".join(printable(note).split())
    if len(note) > NOTE_LENGTH:
        raise Refusal(f"An invite's note has at most {NOTE_LENGTH} characters.")
    secret = secret or secrets.token_urlsafe(32)
    now = timezone.now()
    Invite.objects.filter(expires_at__lte=now).delete()
    invite = Invite.objects.create(
        digest=digest_of(secret),
        note=note,
        invited_by=user,
        project=project,
        role=checked_role(role),
        expires_at=now + timedelta(days=days),
    )
    return invite, reverse("join", args=[secret])


def revoke_invite(user: User, id: int) -> None:
    check_administrator(user)
    deleted, _ = Invite.objects.filter(pk=id).delete()
    if not deleted:
        raise Refusal(f"There is no invite {id}. It may have been used already.")


def move_invites(target: Project, others: Collection[Project], may_admit: bool, **_: Any) -> None:
    """Let the open invites to projects that are being merged lead to the merged one."""
    moving = open_invites().filter(project__in=others)
    if moving.exists() and not may_admit:
        raise Refusal(
            f"An invite is still open, and only an owner of {target} can bring new members into it."
        )
    moving.update(project=target)


def invite_for(secret: str) -> Invite | None:
    return open_invites().filter(digest=digest_of(secret)).first()


def accept_invite(invite: Invite, person: User) -> None:
    """Use up the invite and add `person` to its project. An unsaved new account is saved."""
    with transaction.atomic():
        # If two people use the link at once, only one of them deletes the row.
        deleted, _ = Invite.objects.filter(pk=invite.pk).delete()
        if not deleted:
            raise Refusal("This invite has just been used or revoked. Ask for a new one.")
        if person.pk is None:
            person.save()
        if invite.project:
            join(person, invite.project, Role(invite.role))
