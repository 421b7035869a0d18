from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from conversations.display.previews import previews
from conversations.models import Span
from conversations.views.access import Request

PAGE_SIZE = 30


@require_safe
def review(request: Request) -> HttpResponse:
    spans = Span.objects.open().filter(conversation__owner=request.user).order_by("-tokens", "id")
    found = spans.select_related("conversation__project")
    page = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "review/review.html", {"page": page, "cards": previews(list(page))})
