from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

TABLE = """
    CREATE TABLE conversations_words (
        message_id bigint,
        piece integer,
        length integer NOT NULL,
        is_prose boolean NOT NULL,
        words tsvector NOT NULL,
        PRIMARY KEY (message_id, piece) INCLUDE (length)
    )
"""


def create(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute(TABLE)
        schema_editor.execute("CREATE INDEX ON conversations_words USING gin (words)")


def drop(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("DROP TABLE conversations_words")


class Migration(migrations.Migration):
    dependencies = [("conversations", "0007_project_owners")]

    operations = [migrations.RunPython(create, drop)]
