"""API tokens: create and revoke them, and authenticate a request by one."""

import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import OperationalError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from aim_site.accounts.models import ApiToken
from conversations.errors import Refusal
from conversations.formats.files import printable

# A fixed prefix lets people and secret scanners recognise a token.
PREFIX = "aim_"
NAME_LENGTH = 100
# Record a token's use at most this often, or every read would take the database's write lock.
_LAST_USE_STEP = timedelta(minutes=1)


def tokens_of(user: User) -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(user=user)


def create_token(user: User, name: str, random: str = "") -> tuple[ApiToken, str]:
    """Create a token, and return it with its secret, which cannot be looked up later."""
    name = " ".join(printable(name).split())
    if not name or len(name) > NAME_LENGTH:
        raise Refusal(f"A token's name has 1 to {NAME_LENGTH} characters.")
    secret = PREFIX + (random or secrets.token_urlsafe(32))
    token, is_new = ApiToken.objects.get_or_create(
        user=user, name=name, defaults={"digest": digest_of(secret)}
    )
    if not is_new:
        raise Refusal(f"You have a token called {name}. Revoke it, or choose another name.")
    return token, secret


def revoke_token(token: ApiToken) -> None:
    ApiToken.objects.filter(pk=token.pk).delete()


def user_of_token(request: HttpRequest) -> User | None:
    """Return the user whose token is in the Authorization header. Cookies are ignored."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return None
    matching = ApiToken.objects.filter(digest=digest_of(secret.strip()), user__is_active=True)
    token = matching.select_related("user").first()
    if token is None:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > _LAST_USE_STEP:
        # A full disk is no reason to refuse a read.
        with suppress(OperationalError):
            ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token.user


def digest_of(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
