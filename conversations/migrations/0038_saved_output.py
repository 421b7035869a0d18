"""Make room for saved tool output, and have every chat read again under the new readers."""

from django.apps.registry import Apps
from django.db import migrations, models


def mark_for_rereading(apps: Apps, _: object) -> None:
    apps.get_model("conversations", "Conversation").objects.update(needs_rereading=True)
    # These hold the words of shared chats, and are made again when they are next needed.
    apps.get_model("conversations", "Share").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("conversations", "0037_refill_index")]

    operations = [
        migrations.AddField(
            model_name="messagerow", name="saved_output", field=models.BinaryField(null=True)
        ),
        migrations.RunPython(mark_for_rereading, migrations.RunPython.noop),
    ]
