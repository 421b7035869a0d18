"""Restore a backup. One transaction does it, so a failure at any point changes nothing."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.utils import timezone

from aim_site.accounts.models import ApiToken
from aim_site.backup import tables
from aim_site.backup.archive import Archive, Manifest, Progress, known_migrations
from aim_site.backup.create import create_backup
from aim_site.backup.revocations import keep_access_revoked
from aim_site.backup.upgrade import upgraded
from aim_site.serve.processes import is_running
from aim_site.workspaces import replacing_database, rewrite_after_restore
from conversations.errors import Refusal
from conversations.index.index import the_index
from conversations.judge.consent import withdraw_every_consent
from conversations.models import Project, Rewrite, WatchedFolder
from conversations.search.refill import rebuild_index

_BAD_ROWS = (ValueError, KeyError, TypeError, ValidationError, IntegrityError, DataError)


@dataclass(slots=True)
class Restored:
    manifest: Manifest
    # A backup of what was replaced, if anything was.
    earlier: Path | None = None
    warnings: list[str] = field(default_factory=list)


def restore_backup(path: Path, replace: bool, progress: Progress) -> Restored:
    """Load a backup. With `replace`, any data that is here is backed up and then replaced."""
    progress("Checking", 0, 0)
    archive = Archive(path)
    if is_running():
        raise Refusal("Stop `aim serve`, `aim web` and `aim worker` first. Nothing was changed.")
    restored = Restored(archive.manifest)
    if _holds_data():
        if not replace:
            raise Refusal(
                "This installation has data already. Restore into a new AIM_HOME or database, or"
                " add --replace, which first backs up what is here."
            )
        restored.earlier = _folder_for_earlier() / "backup.zip"
    earlier = restored.earlier and restored.earlier.parent
    with replacing_database() as restored.warnings:
        try:
            if restored.earlier:
                create_backup(restored.earlier, progress)
            _replace_rows(archive, earlier, progress)
        except _BAD_ROWS as error:
            if earlier:
                shutil.rmtree(earlier)
            raise archive.refusal(" ".join(str(error).split()).rstrip(".")[:300]) from error
        progress("Writing the workspaces", 0, 0)
    return restored


def _holds_data() -> bool:
    """Return whether there is more than the owner and inbox that any first command creates."""
    users = list(User.objects.all()[:2])
    # All other data belongs to an account or a project.
    return (
        len(users) > 1
        or any(user.has_usable_password() for user in users)
        or Project.objects.exists()
        or WatchedFolder.objects.exclude(path="").exists()
        or ApiToken.objects.exists()
    )


def _folder_for_earlier() -> Path:
    """Create a folder to keep the data that a restore replaces."""
    parent = settings.AIM_HOME / "replaced"
    parent.mkdir(mode=0o700, exist_ok=True)
    return Path(mkdtemp(prefix=f"{timezone.now():%Y-%m-%d-%H%M%S}-", dir=parent))


def _replace_rows(archive: Archive, earlier: Path | None, progress: Progress) -> None:
    with ExitStack() as scratch:
        if set(archive.manifest.migrations) != known_migrations():
            progress("Bringing it up to this version", 0, 0)
            archive = Archive(archive.path, scratch.enter_context(upgraded(archive.path)))
        # Before the rows change, as it lists the files of the workspaces that are replaced.
        rewrite = rewrite_after_restore(archive.files(), earlier)
        with transaction.atomic():
            the_index().clear()
            with keep_access_revoked():
                archive.load(apps, progress)
            withdraw_every_consent()
            progress("Building the search index", 0, 0)
            rebuild_index()
            # Last, as PostgreSQL does not roll a sequence back.
            with connection.cursor() as cursor:
                for sql in connection.ops.sequence_reset_sql(no_style(), tables.all_tables(apps)):
                    cursor.execute(sql)
            # Saved with the rows, so that the next start rewrites the files if we are killed.
            Rewrite.objects.all().delete()
            rewrite.save()
