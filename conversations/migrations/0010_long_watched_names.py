"""PostgreSQL's usual index refuses a key of more than 2,704 bytes, which a path can be."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

HASHED = """
    ALTER TABLE conversations_watchedfile DROP CONSTRAINT one_watched_file,
        ADD CONSTRAINT one_watched_file EXCLUDE USING hash ((folder_id::text || '/' || name) WITH =);
    CREATE INDEX IF NOT EXISTS watched_by_folder ON conversations_watchedfile (folder_id);
    CREATE INDEX IF NOT EXISTS watched_by_name ON conversations_watchedfile USING hash (name);
"""


def hash_names(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute(HASHED)


class Migration(migrations.Migration):
    dependencies = [("conversations", "0009_source_opening")]

    operations = [migrations.RunPython(hash_names, migrations.RunPython.noop)]
