import os
import tempfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django_q.models import OrmQ

from conversations.importer import uploads
from conversations.models import Conversation, Upload
from conversations.runtime.locks import lock
from tests.stories import BUTTON, antigravity


@pytest.fixture
def long_upload(owner, monkeypatch):
    monkeypatch.setattr(uploads, "INLINE_BYTES", 10)
    return uploads.receive(owner, [SimpleUploadedFile("long.md", antigravity(BUTTON).encode())])[0]


def test_each_file_gets_a_result_and_nothing_stays_staged(owner, home):
    files = [
        SimpleUploadedFile("notes.txt", b"milk"),
        SimpleUploadedFile("a.md", antigravity(BUTTON).encode()),
    ]
    outcomes = [upload.outcomes[0] for upload in uploads.receive(owner, files)]
    assert [(o["file"], o["status"]) for o in outcomes] == [
        ("notes.txt", "failed"),
        ("a.md", "new"),
    ]
    assert list((home / "uploads").iterdir()) == []


def test_a_long_import_waits_for_the_worker_and_runs_once(long_upload):
    assert (long_upload.state, OrmQ.objects.count(), Conversation.objects.count()) == (
        "waiting",
        1,
        0,
    )
    uploads.run_upload(long_upload.pk)
    uploads.run_upload(long_upload.pk)
    long_upload.refresh_from_db()
    assert (long_upload.percent, long_upload.outcomes[0]["status"]) == (100, "new")


@pytest.mark.parametrize(("attempts", "status"), [(1, "new"), (2, "failed")])
def test_an_interrupted_import_is_tried_once_more(long_upload, attempts, status):
    OrmQ.objects.all().delete()
    Upload.objects.update(state="running", attempts=attempts)
    uploads.resume_uploads()
    uploads.run_upload(*OrmQ.objects.get().task["args"])
    assert Upload.objects.get().outcomes[0]["status"] == status


def test_an_import_that_another_process_has_in_hand_is_left_alone(long_upload):
    Upload.objects.update(state="running", attempts=2)
    with lock(f"upload-{long_upload.pk.hex}"):
        uploads.run_upload(long_upload.pk)
    assert Upload.objects.get().state == "running"


def test_an_upload_that_never_reached_the_disk_asks_to_be_sent_again(long_upload):
    long_upload.staged.unlink()
    uploads.run_upload(long_upload.pk)
    assert "Send the file again" in Upload.objects.get().outcomes[0]["error"]


def test_what_a_killed_process_left_is_removed(long_upload, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("aim-store-old", "aim-store-busy"):
        (tmp_path / name).mkdir()
    os.utime(tmp_path / "aim-store-old", (0, 0))
    folder = long_upload.staged.parent
    Upload().staged.write_text("Finished, but not removed")
    (folder / f".{long_upload.staged.name}.x.tmp").write_text("Half staged")

    uploads.resume_uploads()
    assert long_upload.staged.exists()
    uploads.run_upload(long_upload.pk)

    assert list(folder.iterdir()) == []
    assert [path.name for path in tmp_path.glob("aim-store-*")] == ["aim-store-busy"]
