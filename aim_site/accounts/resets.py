"""Password resets: who may make one, what it revokes, and the log that the person sees."""

import secrets
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from aim_site.accounts.models import Reset
from aim_site.accounts.owner import the_owner
from aim_site.accounts.people import check_administrator
from aim_site.accounts.revoke import revoke_credentials, revoke_reset_links, still_logged_in
from aim_site.accounts.throttle import clear_failed_logins
from aim_site.accounts.tokens import digest_of
from conversations.errors import Refusal
from conversations.models import Conversation
from conversations.runtime.transactions import writing_for
from conversations.storage.shares import end_sharing

# How long a reset is announced, and a change of password counts as a recovery from it.
RECENT = timedelta(days=30)
# The session's key for the id of the newest reset that this browser was shown.
_SEEN = "seen_reset"


def link_from_administrator(user: User, person: User, secret: str = "") -> str:
    """Log a reset and return the path of its link, which cannot be looked up later."""
    check_administrator(user)
    if person == the_owner():
        raise Refusal(
            f"{person} owns this installation."
            " Only `aim user reset`, on the server, resets that password."
        )
    if person == user:
        raise Refusal("Change your own password in the account menu.")
    return _create_link(person, made_by=user, secret=secret)


def link_from_command_line(person: User) -> str:
    return _create_link(person, made_by=None)


def _create_link(person: User, made_by: User | None, secret: str = "") -> str:
    check_active(person)
    secret = secret or secrets.token_urlsafe(32)
    Reset.objects.create(person=person, made_by=made_by, digest=digest_of(secret))
    return reverse("reset", args=[person.pk, secret])


def check_active(person: User) -> None:
    if not person.is_active:
        raise Refusal(f"{person} is deactivated. Activate the account first.")


def reset_for(person_id: int, secret: str) -> Reset | None:
    """Return the reset of a link that still works."""
    resets = Reset.objects.filter(person=person_id, digest=digest_of(secret))
    reset = resets.select_related("person").first()
    return reset if reset and reset.is_open else None


def use_link(reset: Reset, password: str) -> None:
    """Set the new password, unless the link was used or revoked meanwhile."""
    person = reset.person
    person.set_password(password)
    with writing_for(person.pk):
        still_open = Reset.objects.filter(pk=reset.pk).exclude(digest="")
        if not still_open.update(used_at=timezone.now()):
            raise Refusal("This link has just been used or ended. Ask for a new one.")
        _recover(person)


def reset_from_command_line(person: User, password: str) -> None:
    person.set_password(password)
    with writing_for(person.pk):
        Reset.objects.create(person=person, used_at=timezone.now())
        _recover(person)


def _recover(person: User) -> None:
    """Store the new password, and revoke every other way into the account."""
    person.save(update_fields=["password"])
    revoke_credentials(person)
    clear_failed_logins(person)
    if since := possible_takeover(person):
        # An intruder may have shared conversations, and would keep seeing their new messages.
        end_sharing(Conversation.objects.filter(owner=person, shared_at__gt=since))


def change_password(user: User, password: str) -> None:
    """Change one's own password. Soon after an administrator's reset, this counts as a recovery.

    Whoever used the link may have made a token, and then told the person the new password.
    """
    with still_logged_in(user):
        user.set_password(password)
        if possible_takeover(user):
            _recover(user)
        else:
            user.save(update_fields=["password"])
            revoke_reset_links(user)


def possible_takeover(person: User) -> datetime | None:
    """Return when a reset link from an administrator was first used in the RECENT period.

    We cannot tell who used it, so the account may have been taken over at that time.
    """
    used = Reset.objects.filter(person=person, used_at__gt=timezone.now() - RECENT)
    times = used.exclude(made_by=None).order_by("used_at").values_list("used_at", flat=True)
    return times.first()


def reset_log() -> QuerySet[Reset]:
    return Reset.objects.select_related("person", "made_by")


def mark_seen(request: HttpRequest, newest: Reset) -> None:
    """Stop announcing resets in this browser only, as it may be an intruder's."""
    request.session[_SEEN] = newest.pk


def for_templates(request: HttpRequest) -> dict[str, object]:
    """Add the reset to announce to the template context. The query runs only if it is used."""

    def unseen_reset() -> Reset | None:
        seen = request.session.get(_SEEN, 0)
        since = timezone.now() - RECENT
        return Reset.objects.filter(person=request.user.pk, pk__gt=seen, made_at__gt=since).first()

    return {"unseen_reset": unseen_reset}
