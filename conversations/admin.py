"""Conversations are private, so nothing that holds their text is registered here."""

from django.contrib import admin

from conversations.models import Project, ProjectAlias


class AliasInline(admin.TabularInline):  # type: ignore[type-arg]
    model = ProjectAlias
    extra = 1


@admin.register(Project)
class ProjectAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["name", "created_at"]
    inlines = [AliasInline]

    def has_add_permission(self, request: object) -> bool:
        """A project comes into being with its first conversation."""
        return False
