"""The search index. It holds words but no text: snippets are rebuilt from the sources."""

import json
from collections.abc import Collection

from django.db import connection
from django.db.models import BooleanField, QuerySet
from django.db.models.expressions import RawSQL

from conversations.index.interface import Index
from conversations.index.postgres import PostgresIndex
from conversations.index.sqlite import SqliteIndex
from conversations.models import MessageRow


def the_index() -> Index:
    """Return the index for the database engine in use."""
    return SqliteIndex() if connection.vendor == "sqlite" else PostgresIndex()


def messages_among(ids: Collection[int], as_scope: bool = True) -> QuerySet[MessageRow]:
    """Return a query for the messages with these ids, however many there are.

    It is made to be the scope of a search. To read its rows, set `as_scope` to False.
    """
    if connection.vendor != "sqlite":
        return MessageRow.objects.filter(pk__in=[0, *ids])  # Django has no SQL for an empty list
    # The ids are one parameter, since SQLite limits how many a query has. The plus makes it
    # test each match against the ids, instead of looking each id up.
    plus = "+" if as_scope else ""
    among = f"{plus}{MessageRow._meta.db_table}.id IN (SELECT value FROM json_each(%s))"
    return MessageRow.objects.filter(RawSQL(among, [json.dumps([*ids])], BooleanField()))
