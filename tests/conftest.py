import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")

AIM = str(Path(sys.executable).with_name("aim"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def home(settings, tmp_path, monkeypatch):
    """A data folder and a HOME for this test alone, also for the commands that it runs."""
    settings.AIM_HOME = tmp_path / "aim"
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("AIM_HOME", str(settings.AIM_HOME))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return settings.AIM_HOME


@pytest.fixture
def owner(db):
    from aim_site.accounts.owner import the_owner

    return the_owner()


@pytest.fixture
def outsider(django_user_model, owner):
    return django_user_model.objects.create_user("outsider")


@pytest.fixture
def page(client, owner):
    """Django's test client, logged in as the owner."""
    client.force_login(owner)
    return client


@pytest.fixture
def bring(owner, tmp_path):
    """Import content as a file, and return what became of its one conversation."""
    from conversations.actions.importing import import_file
    from conversations.files import files_at

    def bring(content, name="chat", user=owner, project=""):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        (arrival,) = import_file(user, next(files_at(path)), project)
        return arrival

    return bring


class Command:
    """The installed `aim`, in a process of its own."""

    def __call__(self, *arguments, stdin=b"", status=0):
        done = subprocess.run([AIM, *map(str, arguments)], input=stdin, capture_output=True)
        assert done.returncode == status, done.stderr.decode()
        assert b"Traceback" not in done.stderr
        return done

    def json(self, *arguments, **options):
        return [
            json.loads(line) for line in self(*arguments, "--json", **options).stdout.splitlines()
        ]


@pytest.fixture
def aim():
    return Command()
