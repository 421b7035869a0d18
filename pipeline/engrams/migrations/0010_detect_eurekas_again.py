"""Have the worker detect again where a Eureka waits, as its error may be of another matter."""

from django.apps.registry import Apps
from django.db import migrations


def schedule_detection(apps: Apps, schema_editor: object) -> None:
    spans = apps.get_model("conversations", "Span").objects
    waiting = spans.filter(kind="eureka", state="suggested", accepted_at=None, adjusted=False)
    for project in set(waiting.values_list("conversation__project", flat=True)):
        apps.get_model("django_q", "Schedule").objects.create(
            name=f"Detect again in project {project}",
            func="conversations.graveyard.detection.rerun_project",
            args=repr((project,)),
            schedule_type="O",
        )


class Migration(migrations.Migration):
    dependencies = [
        ("engrams", "0009_index_without_redactions"),
        ("conversations", "0027_clear_spans"),
        ("django_q", "0018_task_success_index"),
    ]

    operations = [migrations.RunPython(schedule_detection, migrations.RunPython.noop)]
