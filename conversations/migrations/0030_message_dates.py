from typing import Any

from django.db import migrations, models
from django.db.models import Exists, OuterRef


def mark_undated(apps: Any, schema_editor: Any) -> None:
    """Have the next start date the messages that have no time."""
    messages = apps.get_model("conversations", "MessageRow").objects
    # Aider writes local times, which were read as UTC.
    messages.filter(source__format="aider").update(at=None)
    undated = messages.filter(conversation=OuterRef("pk"), position__isnull=False, at=None)
    conversations = apps.get_model("conversations", "Conversation").objects
    conversations.filter(Exists(undated)).update(needs_rereading=True)


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0029_judge_questions"),
    ]

    operations = [
        migrations.AddField(
            model_name="messagerow",
            name="estimated_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="upload",
            name="modified_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="upload",
            name="zone",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.RunPython(mark_undated, migrations.RunPython.noop),
    ]
