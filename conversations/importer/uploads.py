"""Import files uploaded in the browser: small ones at once, the rest in the worker."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain, repeat
from uuid import UUID

from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.db.models import F
from django.utils import timezone

from conversations.errors import NotATranscript, Refusal
from conversations.formats.files import File, files_at, without_controls
from conversations.formats.jsontext import Json
from conversations.formats.stores.database import remove_abandoned_copies
from conversations.importer.import_file import Outcome, import_files
from conversations.importer.job import Job
from conversations.models import Conversation, Upload
from conversations.projects.projects import DEFAULT, NAME_LENGTH, checked_name
from conversations.runtime.locks import claim, discard, lock
from conversations.runtime.tasks import enqueue
from conversations.runtime.transactions import writing_for
from conversations.workspaces.files import replace_file

logger = logging.getLogger(__name__)

# About a second's work.
INLINE_BYTES = 3 * 1024**2
_MOST_ATTEMPTS = 2


def receive(
    owner: User,
    files: Iterable[UploadedFile],
    project: str = "",
    times: Sequence[datetime | None] = (),
    zone: str = "",
) -> list[Upload]:
    """Save uploaded files to disk, and import each now or queue it for the worker.

    `times` has each file's time, and `zone` names the person's time zone, if the browser told them.
    """
    old = timezone.now() - timedelta(days=1)
    Upload.objects.filter(owner=owner, state=Upload.State.DONE, created_at__lt=old).delete()
    uploads, allowance = [], INLINE_BYTES
    for file, modified_at in zip(files, chain(times, repeat(None)), strict=False):
        name = without_controls(file.name or "upload")[-255:]
        upload = Upload(owner=owner, name=name, size=file.size or 0)
        upload.project_name = project[:NAME_LENGTH]
        upload.modified_at = modified_at
        upload.zone = without_controls(zone)[:64]
        uploads.append(upload)
        is_zip = file.read(2) == b"PK"
        # Hold the lock while staging, or a worker that starts now would think it interrupted.
        with lock(_lock_name(upload.pk)):
            upload.save()
            try:
                checked_name(project or DEFAULT)
                replace_file(upload.staged, file.chunks())
            except Refusal as failure:
                _finish(upload, [_failure(name, str(failure))])
                continue
        # A zip's size says little about the work inside it.
        if upload.size <= allowance and not is_zip:
            allowance -= upload.size
            run_upload(upload.pk)
            upload.refresh_from_db()
        else:
            enqueue(run_upload, upload.pk)
    return uploads


def _lock_name(upload_id: UUID) -> str:
    return f"upload-{upload_id.hex}"


def run_upload(upload_id: UUID) -> None:
    """Import a staged upload. One marked as running whose lock is free is retried."""
    unfinished = Upload.objects.select_related("owner").exclude(state=Upload.State.DONE)
    with claim(_lock_name(upload_id)) as is_mine:
        if not is_mine:
            return
        if upload := unfinished.filter(pk=upload_id).first():
            _finish(upload, _outcomes(upload))
    discard(_lock_name(upload_id))


def _outcomes(upload: Upload) -> list[Json]:
    """Import the staged file, and return the outcome of each chat and each refused file in it."""
    if not upload.staged.exists():
        return [_failure(upload.name, "The upload was interrupted. Send the file again.")]
    if upload.attempts >= _MOST_ATTEMPTS:
        error = "The import was interrupted twice. Try `aim import` on this file."
        return [_failure(upload.name, error)]
    row = Upload.objects.filter(pk=upload.pk)
    row.update(state=Upload.State.RUNNING, attempts=F("attempts") + 1)
    outcomes: list[Json] = []
    done = 0

    def advance(percent: int) -> None:
        # An attempt that gets further than the last is not stuck, so the count starts again.
        if percent > upload.percent:
            upload.percent = percent
            row.update(percent=percent, attempts=1)

    try:
        total = sum(1 for _ in files_at(upload.staged))
        modified_at = upload.modified_at or upload.created_at
        files = files_at(upload.staged, upload.name, modified_at=modified_at)
        job = Job(
            upload.owner,
            upload.project_name,
            upload.created_at,
            upload.zone,
            progress=lambda part: advance(int(100 * (done + part) / total)),
        )
        for file, outcome in import_files(job, files):
            outcomes += _described(file, outcome)
            done += 1
            if done < total:
                advance(100 * done // total)
    except Exception as error:
        # The person must be told, whatever went wrong.
        logger.exception("An upload could not be imported")
        outcomes.append(_failure(upload.name, f"A.I.M. failed on it: {error}."))
    return outcomes


def resume_uploads() -> None:
    """Queue every unfinished upload again. `run_upload` skips those that are still claimed."""
    # Listed first, as a new upload has its row before its file.
    staged = list(Upload().staged.parent.glob("*"))
    unfinished = list(Upload.objects.exclude(state=Upload.State.DONE).values_list("id", flat=True))
    for id in unfinished:
        enqueue(run_upload, id)
    # What a killed process left can be a client's store, with the login in it.
    for path in staged:
        if not any(id.hex in path.name for id in unfinished):
            with suppress(OSError):
                path.unlink()
    remove_abandoned_copies()


def _described(file: File, outcome: Outcome) -> list[Json]:
    if isinstance(outcome, Refusal):
        expected = file.incidental and isinstance(outcome, NotATranscript)
        return [] if expected else [_failure(file.name, str(outcome))]
    return [
        {
            "file": file.name,
            "status": imported.status,
            "id": imported.conversation.pk,
            "title": imported.conversation.title,
            "warnings": imported.warnings,
        }
        for imported in outcome
    ]


def _failure(name: str, error: str) -> Json:
    return {"file": name, "status": "failed", "error": error}


def _finish(upload: Upload, outcomes: list[Json]) -> None:
    outcomes = outcomes or [_failure(upload.name, "The zip holds no chat transcript.")]
    upload.state, upload.percent = Upload.State.DONE, 100
    with writing_for(upload.owner_id):
        # A chat that was deleted while the rest was imported must not leave its title here.
        ids = set(Conversation.objects.filter(owner=upload.owner_id).values_list("id", flat=True))
        upload.outcomes = [each for each in outcomes if "id" not in each or each["id"] in ids]
        upload.save(update_fields=["outcomes", "state", "percent"])
    # This also finds the part of a file whose staging was interrupted.
    for path in upload.staged.parent.glob(f"*{upload.staged.name}*"):
        path.unlink(missing_ok=True)
