"""The PostgreSQL server that DATABASE_URL named when the tests began, if it named one.

Tests make databases of their own there. The one in the URL is only connected to, never changed.
"""

import os
from urllib.parse import urlsplit
from uuid import uuid4

# pytest-xdist's workers inherit the environment as this module leaves it.
SERVER = os.environ.pop("DATABASE_URL", "") or os.environ.get("AIM_TEST_SERVER", "")
os.environ["AIM_TEST_SERVER"] = SERVER


def new_name():
    return f"aim_test_{uuid4().hex}"


def url_of(name):
    return urlsplit(SERVER)._replace(path=f"/{name}").geturl()


def execute(sql, parameters=None, name=None):
    import psycopg

    with psycopg.connect(url_of(name) if name else SERVER, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else []


def create(name, template="template0"):
    execute(f"CREATE DATABASE {name} TEMPLATE {template}")


def drop(name):
    execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def disconnect(name, at_least=1):
    """End every connection to a database, as a restart of the server would. Returns how many.

    While fewer than `at_least` are open, none is ended.
    """
    sql = (
        "WITH open AS (SELECT pid FROM pg_stat_activity WHERE datname = %s)"
        " SELECT pg_terminate_backend(pid, 30000) FROM open WHERE (SELECT count(*) FROM open) >= %s"
    )
    return len(execute(sql, [name, at_least]))
