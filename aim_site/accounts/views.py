"""The pages for logging in, joining, passwords and API tokens."""

from functools import partial
from typing import Any

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import (
    AuthenticationForm,
    BaseUserCreationForm,
    SetPasswordForm,
    UserCreationForm,
)
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.core.exceptions import NON_FIELD_ERRORS
from django.db import IntegrityError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from aim_site.accounts import resets, throttle
from aim_site.accounts.forms import ChangePasswordForm, LoginForm
from aim_site.accounts.invites import accept_invite, invite_for
from aim_site.accounts.owner import the_owner, unclaimed_owner
from aim_site.accounts.revoke import still_logged_in
from aim_site.accounts.tokens import (
    NAME_LENGTH,
    PREFIX,
    create_token,
    digest_of,
    revoke_token,
    tokens_of,
)
from conversations.errors import Refusal
from conversations.models import Conversation
from conversations.projects.members import role_of
from conversations.views.access import Request
from conversations.views.once import with_secret


class LoginPage(LoginView):
    template_name = "accounts/login.html"
    form_class = LoginForm
    redirect_authenticated_user = True

    def get_success_url(self) -> str:
        # Someone who came by the server's bare address asked for no page in particular.
        asked = self.get_redirect_url()
        return asked if asked not in ("", "/") else _landing(self.request)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_valid(form)
        throttle.remember_browser(self.request, response, form.get_user())
        return response

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error(NON_FIELD_ERRORS, throttle.THROTTLED):
            response.status_code = 429
            response["Retry-After"] = 60 * throttle.MINUTES
        return response

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(unclaimed=not the_owner().has_usable_password(), **kwargs)


def _landing(request: HttpRequest) -> str:
    """Return the Overview's address or, for someone with no chats, that of the first-run help."""
    has_chats = Conversation.objects.filter(owner=request.user.pk).exists()
    return reverse("overview" if has_chats else "conversations")


def _log_in(request: HttpRequest, person: User) -> HttpResponse:
    """Log the person in, remember their browser, and redirect to their first page."""
    login(request, person)
    response = redirect(_landing(request))
    throttle.remember_browser(request, response, person)
    return response


@login_not_required
def welcome(request: HttpRequest, token: str) -> HttpResponse:
    """Let the owner choose a name and a password, at the one-time link."""
    owner = unclaimed_owner(token)
    if owner is None:
        return render(request, "accounts/welcome.html", status=404)
    form: BaseUserCreationForm[User] = BaseUserCreationForm(
        request.POST or None, instance=owner, initial={"username": ""}
    )
    if form.is_valid():
        return _log_in(request, form.save())
    return render(request, "accounts/welcome.html", {"form": form})


@login_not_required
@sensitive_post_parameters()
def join(request: HttpRequest, token: str) -> HttpResponse:
    """Accept an invite, with the account that is logged in or with a new one."""
    invite = invite_for(token)
    if invite is None:
        return render(request, "accounts/join.html", status=404)
    context: dict[str, Any] = {"invite": invite}
    user = request.user
    try:
        if isinstance(user, User):
            context["can_join"] = invite.project and not role_of(user, invite.project)
            if context["can_join"] and request.method == "POST":
                accept_invite(invite, user)
                return redirect("members", invite.project_id)
        else:
            form: UserCreationForm[User] = UserCreationForm(request.POST or None)
            context["form"] = form
            if form.is_valid():
                person = form.save(commit=False)
                accept_invite(invite, person)
                return _log_in(request, person)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    except IntegrityError:
        messages.error(request, "Someone has just taken that username. Choose another.")
    return render(request, "accounts/join.html", context)


@login_not_required
@sensitive_post_parameters()
def reset(request: HttpRequest, id: int, token: str) -> HttpResponse:
    """Set a new password at a reset link."""
    found = resets.reset_for(id, token)
    if found is None:
        return render(request, "accounts/password.html", status=404)
    form = SetPasswordForm(found.person, request.POST or None)
    if form.is_valid():
        try:
            resets.use_link(found, form.cleaned_data["new_password1"])
        except Refusal:
            return render(request, "accounts/password.html", status=404)
        return _log_in(request, found.person)
    context = {
        "form": form,
        "resets": resets.reset_log().filter(person=found.person),
        "is_reset": True,
        "takeover": resets.possible_takeover(found.person),
    }
    return render(request, "accounts/password.html", context)


@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def password(request: Request) -> HttpResponse:
    """Change one's own password, and show the log of its resets."""
    form = ChangePasswordForm(request)
    if form.is_valid():
        resets.change_password(request.user, form.cleaned_data["new_password1"])
        update_session_auth_hash(request, request.user)
        messages.success(request, "Your password is changed.")
        return redirect("conversations")
    log = resets.reset_log().filter(person=request.user)
    if log:
        resets.mark_seen(request, log[0])
    context = {"form": form, "resets": log, "takeover": resets.possible_takeover(request.user)}
    return render(request, "accounts/password.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def tokens(request: Request) -> HttpResponse:
    context: dict[str, Any] = {
        "tokens": tokens_of(request.user),
        "address": request.build_absolute_uri(reverse("mcp")),
        "name_length": NAME_LENGTH,
    }
    if request.method == "POST":
        # No redirect follows: the secret would have to wait in the session, unhashed.
        try:
            with still_logged_in(request.user):
                name = request.POST.get("name", "")
                secret = PREFIX + with_secret(request, partial(create_token, request.user, name))
            # A token that was revoked since is not shown again.
            if new := tokens_of(request.user).filter(digest=digest_of(secret)).first():
                context |= {"new": new, "secret": secret}
        except Refusal as refusal:
            context |= {"problem": str(refusal), "typed_name": name}
    return render(request, "accounts/tokens.html", context)


@require_POST
def revoke(request: Request, id: int) -> HttpResponse:
    revoke_token(get_object_or_404(tokens_of(request.user), pk=id))
    messages.success(request, "Revoked. It no longer works.")
    return redirect("tokens")


def not_found(request: Request, **_: str) -> HttpResponse:
    raise Http404
