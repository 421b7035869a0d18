"""Ask before a POST does what cannot be taken back."""

from collections.abc import Sequence

from django.http import HttpResponse
from django.shortcuts import render

from conversations.views.access import Request


def is_confirmed(request: Request) -> bool:
    return "confirmed" in request.POST


def ask_first(
    request: Request, question: str, effect: str, button: str, back: str, items: Sequence[str] = ()
) -> HttpResponse:
    """Show a question whose button sends the same form again, confirmed. Cancel leads `back`.

    `items` names the things that it concerns.
    """
    context = {"question": question, "effect": effect, "button": button, "back": back}
    return render(request, "confirm.html", context | {"items": items})
