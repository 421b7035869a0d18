"""What an administrator does to an account."""

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.urls import reverse

from aim_site.accounts.owner import the_owner
from conversations.errors import Refusal


def check_administrator(user: User) -> None:
    if not user.is_superuser:
        raise Refusal("Only an administrator can do that.")


def reset_path(user: User, person: User) -> str:
    """A link at which the person chooses a new password. Their next login ends it."""
    check_administrator(user)
    if not person.is_active:
        raise Refusal(f"{person} is deactivated. Activate the account first.")
    return reverse("reset", args=[person.pk, default_token_generator.make_token(person)])


def person_to_reset(id: int, token: str) -> User | None:
    person = User.objects.filter(pk=id, is_active=True).first()
    return person if default_token_generator.check_token(person, token) else None


def set_active(user: User, person: User, is_active: bool) -> None:
    """Deactivating stops their sessions, tokens and invites at once. Their data stays."""
    _check_change(user, person, takes_away=not is_active)
    person.is_active = is_active
    person.save(update_fields=["is_active"])


def set_administrator(user: User, person: User, is_administrator: bool) -> None:
    _check_change(user, person, takes_away=not is_administrator)
    person.is_superuser = person.is_staff = is_administrator
    person.save(update_fields=["is_superuser", "is_staff"])


def _check_change(user: User, person: User, takes_away: bool) -> None:
    check_administrator(user)
    if takes_away and person == the_owner():
        raise Refusal(f"{person} owns this installation, and stays an active administrator.")
    if takes_away and person == user:
        raise Refusal("Another administrator must do that to your account.")
