from typing import Any

from django.db import migrations, models


def redact_afresh(apps: Any, schema_editor: Any) -> None:
    apps.get_model("conversations", "Share").objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("conversations", "0012_shares")]

    operations = [
        migrations.AddField(
            model_name="share", name="naming", field=models.JSONField(default=list)
        ),
        migrations.RunPython(redact_afresh, migrations.RunPython.noop),
    ]
