from typing import Any

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import BaseUserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from aim_site.accounts.owner import the_owner, unclaimed_owner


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
