from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def merge_less_often(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Each import adds a segment. Merging four at a time, the default, is a quarter of indexing."""
    if schema_editor.connection.vendor == "sqlite":
        schema_editor.execute(
            "INSERT INTO conversations_words(conversations_words, rank) VALUES ('automerge', 16)"
        )


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0008_postgres_index"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="source",
            name="opening",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddIndex(
            model_name="source",
            index=models.Index(fields=["owner", "opening"], name="conversatio_owner_i_e34a26_idx"),
        ),
        migrations.RunPython(merge_less_often, migrations.RunPython.noop),
    ]
