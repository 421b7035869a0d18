import subprocess

import pytest


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A git repository, which is the working folder."""
    root = tmp_path / "my shop"
    root.mkdir()
    monkeypatch.chdir(root)
    for name in ("XDG_CONFIG_HOME", "XDG_DOWNLOAD_DIR"):
        monkeypatch.delenv(name, raising=False)
    subprocess.run(["git", "init", "--quiet"], check=True)
    return root
