"""The data folder. No Django here, so that light commands can find it too."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

DATABASE = "aim.sqlite3"


def aim_home() -> Path:
    given = os.environ.get("AIM_HOME")
    return Path(given).expanduser().absolute() if given else user_data_path("aim", appauthor=False)


def setup_lock(home: Path) -> FileLock:
    """Two commands may be the first to use a folder at the same time."""
    return FileLock(home / "setup.lock")


def prepare_home() -> tuple[Path, str]:
    """The folder, made private on first use, and its secret key."""
    home = aim_home()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    key_file = home / "secret_key"
    if not key_file.exists():
        with setup_lock(home):
            if not key_file.exists():
                # SQLite gives its journals the permissions of the database.
                (home / DATABASE).touch(mode=0o600)
                draft = key_file.with_suffix(".new")
                draft.touch(mode=0o600)
                draft.write_text(secrets.token_urlsafe(50))
                draft.replace(key_file)
    return home, key_file.read_text().strip()
