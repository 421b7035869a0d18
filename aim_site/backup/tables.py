"""The rows of any model as lines of JSON, and back."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.apps.registry import Apps
from django.db import connection, connections, models

Table = type[models.Model]

# Logins and queued work belong to a running installation. A task can also name any function,
# which a backup must not be able to run.
_PASSING_APPS = {"sessions", "django_q"}
_ROWS_AT_ONCE = 100
_BYTES_AT_ONCE = 2 * 1024**2


def all_tables(apps: Apps) -> list[Table]:
    found = apps.get_models(include_auto_created=True)
    return [model for model in found if model._meta.managed and not model._meta.proxy]


def kept_tables(apps: Apps) -> dict[str, Table]:
    kept = (table for table in all_tables(apps) if table._meta.app_label not in _PASSING_APPS)
    return {table._meta.db_table: table for table in kept}


def columns_of(table: Table) -> dict[str, "models.Field[Any, Any]"]:
    fields = table._meta.local_concrete_fields
    return {field.column: field for field in fields if not field.generated}


def lines_of(table: Table) -> Iterator[bytes]:
    names = [field.attname for field in columns_of(table).values()]
    for row in table._base_manager.order_by("pk").values_list(*names).iterator(_ROWS_AT_ONCE):
        yield json.dumps(row, default=_as_text, separators=(",", ":")).encode() + b"\n"


def _as_text(value: object) -> str:
    return b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def empty(tables: Iterable[Table]) -> None:
    with connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(table._meta.db_table)}")


def insert(table: Table, columns: Sequence[str], lines: Iterable[bytes]) -> Iterator[int]:
    """Yields the size of each batch. It is plain SQL, as saving a model changes its times."""
    database = connections["default"]
    quote, fields = database.ops.quote_name, [columns_of(table)[name] for name in columns]
    sql = (
        f"INSERT INTO {quote(table._meta.db_table)} ({', '.join(map(quote, columns))})"
        f" VALUES ({', '.join(['%s'] * len(columns))})"
    )
    for batch in _batches(lines):
        rows = [zip(fields, json.loads(line), strict=True) for line in batch]
        with database.cursor() as cursor:
            cursor.executemany(sql, [[_stored(*cell, database) for cell in row] for row in rows])
        yield len(batch)


def _batches(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        if (size := size + len(line) + 500) > _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _stored(field: "models.Field[Any, Any]", value: Any, database: Any) -> Any:
    if isinstance(field, models.JSONField) and not field.null:
        return field.get_db_prep_value(value, database)  # None is JSON's null there
    if value is None:
        return None
    value = b64decode(value) if isinstance(field, models.BinaryField) else field.to_python(value)
    return field.get_db_prep_save(value, database)
