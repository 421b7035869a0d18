"""The repository that `aim init` is run in, and what git is to keep out of it."""

import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from aim_site.clients import wording
from aim_site.clients.additions import Section
from conversations.errors import Refusal


def repository_around(folder: Path) -> Path:
    """Outside git, the folder itself."""
    home = Path.home().resolve()
    roots = (path for path in (folder, *folder.parents) if (path / ".git").exists())
    root = next((path for path in roots if path != home), folder)
    # There the clients keep the settings for all projects.
    if home.is_relative_to(root):
        raise Refusal(f"Run `aim init` in a project's own folder, not in {root}.")
    return root


def tracked(root: Path, paths: Iterable[str]) -> list[str]:
    command = ["git", "-C", str(root), "--literal-pathspecs", "ls-files", "-z", "--"]
    wanted = list(paths)
    try:
        listed = subprocess.run([*command, *wanted], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return []
    return [path for path in wanted if path.encode() in listed.split(b"\0")]


def ignore_rules(root: Path, local: Iterable[str]) -> Iterator[Section]:
    """`local` are files that name paths of this machine."""
    yield Section(".gitignore", wording.IGNORED)
    # These also hold on a branch whose .gitignore is older.
    if (root / ".git").is_dir():
        rules = [wording.IGNORED.strip(), *(f"/{path}" for path in sorted(local))]
        yield Section(".git/info/exclude", "\n".join(rules))
