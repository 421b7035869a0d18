"""Let administrators browse the engrams that they may read. The admin pages change nothing."""

from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest

from pipeline.engrams.models import Engram, Tag


class TagFilter(admin.SimpleListFilter):
    """Filter by the tags of visible engrams. Django's own filter would list private ones too."""

    title = parameter_name = "tag"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        tags = Tag.objects.filter(engram__in=model_admin.get_queryset(request).values("id"))
        return list(tags.order_by("name").values_list("name", "name").distinct())

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(tags__name=self.value()) if self.value() else queryset


@admin.register(Engram)
class EngramAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["title", "kind", "project", "author", "visibility", "state", "changed_at"]
    list_filter = [
        "kind",
        "visibility",
        ("project", admin.RelatedOnlyFieldListFilter),
        TagFilter,
        "author",
        "origin",
        "outdated",
        "withdrawn",
        "changed_at",
    ]
    list_select_related = ["project"]
    search_fields = ["title", "text"]
    fields = [
        "title",
        "text",
        ("kind", "origin"),
        ("project", "author", "visibility"),
        ("via", "outdated", "withdrawn"),
        ("created_at", "changed_at"),
        "uid",
    ]
    view_on_site = False

    @admin.display(ordering="withdrawn")
    def state(self, engram: Engram) -> str:
        return "Withdrawn" if engram.withdrawn else "Outdated" if engram.outdated else "Current"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Engram]:
        return Engram.objects.visible_to(cast(User, request.user))

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Refuse filters on private data, which would reveal redacted text one guess at a time."""
        is_private = lookup.startswith(("revisions", "forgings", "verdicts", "hidden", "basis"))
        return not is_private and super().lookup_allowed(lookup, value, request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False
