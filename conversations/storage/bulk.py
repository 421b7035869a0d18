"""Plain statements for what an import repeats for every chat or message.

The ORM spends ten times as long on building one of these as the database does on running it.
None of them sends a model's signals.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Field, Model

# SQLite before 3.32 takes at most 999 parameters.
_BATCH = 900


def insert_rows(
    model: type[Model],
    names: Sequence[str],
    rows: Iterable[Sequence[Any]],
    ignore_conflicts: bool = False,
) -> None:
    """Insert rows of the named columns. Values must be in the database's own form already."""
    sql, remaining = _insert_sql(model, tuple(names)), iter(rows)
    if ignore_conflicts:
        sql += " ON CONFLICT DO NOTHING"
    while batch := list(islice(remaining, _BATCH)):
        with connection.cursor() as cursor:
            cursor.executemany(sql, batch)


def select_rows(
    model: type[Model], names: Sequence[str], column: str, values: Iterable[Any], **equal: Any
) -> list[tuple[Any, ...]]:
    """Return the named columns of the rows whose `column` has one of the values, in no order.

    Each keyword names a further column, and the value that it must have.
    """
    conditions = "".join(f"{_listed((name,))} = %s AND " for name in equal)
    sql = f"SELECT {_listed(tuple(names))} FROM {_table(model)} WHERE {conditions}"
    rows, remaining = [], iter(values)
    while batch := list(islice(remaining, _BATCH)):
        among = f"{_listed((column,))} IN ({_slots(len(batch))})"
        with connection.cursor() as cursor:
            cursor.execute(sql + among, [*equal.values(), *batch])
            rows += cursor.fetchall()
    return rows


def insert(instance: Model) -> None:
    """Save a new instance and give it its id, as `save` does."""
    fields = [field for field in instance._meta.concrete_fields if not field.primary_key]
    sql = _insert_sql(type(instance), tuple(str(field.column) for field in fields))
    returns_id = connection.vendor != "sqlite"
    with connection.cursor() as cursor:
        cursor.execute(f"{sql} RETURNING id" if returns_id else sql, _values(instance, fields))
        instance.pk = cursor.fetchone()[0] if returns_id else cursor.lastrowid
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS


def update(instance: Model, names: Sequence[str]) -> None:
    """Save the named fields of a stored instance, as `save(update_fields=names)` does."""
    fields = [field for field in instance._meta.concrete_fields if field.name in names]
    changes = ", ".join(f"{_listed((str(field.column),))} = %s" for field in fields)
    with connection.cursor() as cursor:
        sql = f"UPDATE {_table(type(instance))} SET {changes} WHERE id = %s"
        cursor.execute(sql, [*_values(instance, fields), instance.pk])


def _values(instance: Model, fields: Iterable["Field[Any, Any]"]) -> list[Any]:
    database, is_new = connections[DEFAULT_DB_ALIAS], instance._state.adding
    return [field.get_db_prep_save(field.pre_save(instance, is_new), database) for field in fields]


@cache
def _insert_sql(model: type[Model], names: tuple[str, ...]) -> str:
    return f"INSERT INTO {_table(model)} ({_listed(names)}) VALUES ({_slots(len(names))})"


def _table(model: type[Model]) -> str:
    return _listed((model._meta.db_table,))


@cache
def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(map(connection.ops.quote_name, names))


def _slots(count: int) -> str:
    return ", ".join(["%s"] * count)
