from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

EMPTYING = {
    "sqlite": "INSERT INTO conversations_words(conversations_words) VALUES ('delete-all')",
    "postgresql": "TRUNCATE conversations_words",
}


def empty_index(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    schema_editor.execute(EMPTYING[schema_editor.connection.vendor])


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0036_stamps"),
    ]

    operations = [
        # It is set for every stored conversation, and for no later one.
        migrations.AddField(
            model_name="conversation",
            name="lacks_index",
            field=models.BooleanField(default=True),
        ),
        migrations.AlterField(
            model_name="conversation",
            name="lacks_index",
            field=models.BooleanField(default=False),
        ),
        migrations.RunPython(empty_index, migrations.RunPython.noop),
    ]
