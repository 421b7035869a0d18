"""Rewrite an older backup for this version, by way of a scratch SQLite database.

It takes a process of its own, as migrations work on the default database.
"""

import os
import subprocess
import sys
from pathlib import Path

import django


def upgrade(old: Path, scratch: Path) -> Path:
    new = scratch / "upgraded.zip"
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, old, new],
        env=os.environ | {"AIM_HOME": str(scratch), "DATABASE_URL": ""},
        capture_output=True,
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(f"it could not be brought up to this version: {cause}")
    return new


def main(old: Path, new: Path) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "aim_site.settings"
    django.setup()
    from django.core.management import call_command
    from django.db import connection, transaction
    from django.db.migrations.executor import MigrationExecutor

    from aim_site.backup.archive import Archive
    from aim_site.backup.creating import create_backup

    archive, executor = Archive(old), MigrationExecutor(connection)
    applied = set(archive.manifest.migrations)
    whole = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [step for step in whole if (step[0].app_label, step[0].name) in applied]
    state = executor.migrate(None, plan)
    with transaction.atomic():
        archive.load(state.apps, lambda *_: None)
    call_command("migrate", verbosity=0, interactive=False)
    create_backup(new, lambda *_: None)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
