"""`aim live`: answer the plugin's question. Django starts only if there may be work to do."""

import json
import os
import sqlite3
import sys
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

from aim_site.home import DATABASE, aim_home, use_clients_database
from aim_site.live.protocol import Answer, Memo, Question

_MODE_QUERY = """
    SELECT mode FROM conversations_project AS project
    JOIN conversations_workspace AS workspace ON workspace.project_id = project.id
    WHERE repository = {}
"""


def main() -> None:
    try:
        given = json.loads(sys.stdin.buffer.read())
        question = Question(**{**given, "memo": Memo(**given.get("memo", {}))})
    except (ValueError, TypeError, AttributeError) as error:
        sys.exit(f"`aim live` takes the plugin's question on standard input: {error}.")
    use_clients_database()
    print(json.dumps(asdict(_answer(question))))


def _answer(question: Question) -> Answer:
    if not (question.is_asked_for or question.missed or may_be_auto(Path(question.repository))):
        return Answer()
    from aim_site.bootstrap import start_django

    start_django()
    from aim_site.accounts.owner import the_owner
    from aim_site.live.switch import decide

    return decide(the_owner(), question)


def may_be_auto(repository: Path) -> bool:
    """Return whether the repository's project may cut by itself, without starting Django.

    If the database cannot be read or does not know the repository, return True.
    """
    url = os.environ.get("DATABASE_URL")
    modes = _modes_in_postgresql(url, repository) if url else _modes_in_sqlite(repository)
    return not modes or ("auto",) in modes or ("lean",) in modes


def _modes_in_sqlite(repository: Path) -> list[tuple[str]]:
    address = f"{(aim_home() / DATABASE).as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute(_MODE_QUERY.format("?"), [repository.as_posix()]).fetchall()
    return []


def _modes_in_postgresql(url: str, repository: Path) -> list[tuple[str]]:
    with suppress(ImportError):
        import psycopg

        with suppress(psycopg.Error), psycopg.connect(url, connect_timeout=5) as database:
            return database.execute(_MODE_QUERY.format("%s"), [repository.as_posix()]).fetchall()
    return []
