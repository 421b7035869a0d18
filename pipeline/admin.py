"""Admin pages for the waterfall's settings and runs. Items and facts are private."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from conversations.errors import Refusal
from pipeline.models import Configuration, Run
from pipeline.waterfall import config


@admin.register(Configuration)
class ConfigurationAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    fieldsets = [
        (
            "Hours between runs",
            {
                "fields": ["tier1", "tier2", "tier3", "tier4", "tier5"],
                "description": "This page and core/CONFIG.json in the data folder reflect each"
                " other. A change takes effect within a minute.",
            },
        ),
        ("Keeping", {"fields": ["cleanup_mode", "memory_budget"]}),
    ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:pipeline_configuration_change", 1)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        problems = config.current().problems
        if request.method == "GET" and self.has_view_permission(request):
            for problem in problems:
                messages.error(request, problem)
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Refusal as refusal:
            messages.error(request, str(refusal))
            return self.changelist_view(request)

    def formfield_for_dbfield(self, *args: Any, **kwargs: Any) -> Any:
        """Send back what each field first showed, as the file may change while the form is open."""
        return super().formfield_for_dbfield(*args, show_hidden_initial=True, **kwargs)

    def save_model(self, request: HttpRequest, obj: Configuration, form: Any, change: bool) -> None:
        if form.changed_data:
            config.save({name: obj.values[name] for name in form.changed_data})

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False


@admin.register(Run)
class RunAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = [
        "started_at",
        "waterfall",
        "stage",
        "consumed",
        "produced",
        "seconds",
        "failure",
    ]
    list_filter = ["stage", ("failure", admin.EmptyFieldListFilter), "waterfall__project"]
    list_select_related = ["waterfall__project", "waterfall__owner"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return False
