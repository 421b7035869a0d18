import gc
import os
import time
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import databases
from tests.installations import AIM, Command, Installation, connect_to_copy  # noqa: F401

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


SYSTEM = Path(__file__).with_name("system")
_numbers = count()


def pytest_itemcollected(item):
    if item.path.is_relative_to(SYSTEM) and not item.get_closest_marker("essential"):
        item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Leave out the tests that are about the other database engine, and start with the longest."""
    other = "sqlite" if databases.SERVER else "postgres"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]
    yield
    # A long test at the end would keep one core busy while the others have nothing left.
    items.sort(key=lambda item: not item.path.is_relative_to(SYSTEM / "browser"))


def pytest_collection_finish():
    # The modules and tests live until exit, so the garbage collector can skip them.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker):
    """Give this process a copy of the migrated database, which is far faster than migrating."""
    with django_db_blocker.unblock():
        remove = connect_to_copy()
    yield
    with django_db_blocker.unblock():
        remove()


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """What `fsync` does shows only after a power cut. The processes that tests start keep it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)
        yield


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    """As pytest's own, which however lists all earlier tests' folders to find a free number."""
    return tmp_path_factory.mktemp(f"{request.node.originalname[:30]}-{next(_numbers)}", False)


@pytest.fixture(autouse=True)
def home(settings, tmp_path, monkeypatch):
    """A data folder and a HOME for this test alone, also for the commands that it runs."""
    settings.AIM_HOME = tmp_path / "aim"
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("AIM_HOME", str(settings.AIM_HOME))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return settings.AIM_HOME


@pytest.fixture
def installations(tmp_path):
    """Makes further installations: `laptop = installations("laptop")`, then `laptop.aim(...)`."""
    made = []

    def make(name, **options):
        made.append(Installation(tmp_path / name, **options))
        return made[-1]

    yield make
    for each in made:
        each.remove()


@pytest.fixture(autouse=True)
def installation(request, home, installations, monkeypatch):
    """What this test's processes use. Start them with `env=installation.env`."""
    own = installations(home.name, migrated=not request.node.get_closest_marker("first_start"))
    monkeypatch.setattr(Installation, "current", own)
    if own.database:
        monkeypatch.setenv("DATABASE_URL", own.variables["DATABASE_URL"])
    return own


@pytest.fixture(autouse=True)
def empty_index_afterwards(request):
    """After a test that commits, Django empties the models' tables. The search index is none."""
    marker = request.node.get_closest_marker("django_db")
    if "transactional_db" in request.fixturenames or (marker and marker.kwargs.get("transaction")):
        from conversations.index.index import the_index

        request.getfixturevalue("transactional_db")
        request.addfinalizer(the_index().clear)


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
    from conversations.formats.files import files_at
    from conversations.importer.import_file import import_file

    def bring(content, name="chat", user=owner, project=""):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(path, (time.time(), time.time()))  # by the test's clock, if it has one
        (arrival,) = import_file(user, next(files_at(path)), project)
        return arrival

    return bring


@pytest.fixture
def aim(installation):
    return installation.aim
