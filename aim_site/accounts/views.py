from typing import Any

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import BaseUserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from aim_site.accounts.owner import the_owner, unclaimed_owner
from aim_site.accounts.tokens import NAME_LENGTH, create_token, revoke_token, tokens_of
from conversations.errors import Refusal
from conversations.views.access import Request


class Login(LoginView):
    template_name = "accounts/login.html"
    redirect_authenticated_user = True

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(unclaimed=not the_owner().has_usable_password(), **kwargs)


@login_not_required
def welcome(request: HttpRequest, token: str) -> HttpResponse:
    owner = unclaimed_owner(token)
    if owner is None:
        return render(request, "accounts/welcome.html", status=404)
    form: BaseUserCreationForm[User] = BaseUserCreationForm(
        request.POST or None, instance=owner, initial={"username": ""}
    )
    if form.is_valid():
        login(request, form.save())
        return redirect("conversations")
    return render(request, "accounts/welcome.html", {"form": form})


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
            context["new"], context["secret"] = create_token(
                request.user, request.POST.get("name", "")
            )
        except Refusal as refusal:
            context["problem"] = str(refusal)
    return render(request, "accounts/tokens.html", context)


@require_POST
def revoke(request: Request, id: int) -> HttpResponse:
    revoke_token(get_object_or_404(tokens_of(request.user), pk=id))
    messages.success(request, "Revoked. It no longer works.")
    return redirect("tokens")
