"""Look at git repositories: which one a folder belongs to, and which files git sees in it."""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from conversations.folder_keys import worktree_key


def tracked(root: Path, paths: Iterable[str]) -> list[str]:
    """Return those of the paths that git tracks."""
    wanted = list(paths)
    listed = _git(root, "--literal-pathspecs", "ls-files", "-z", "--", *wanted).split("\0")
    return [path for path in wanted if path in listed]


def listed(root: Path, pattern: str, untracked: bool = True) -> list[str]:
    """Return the files that match a pattern and are not ignored. `*` also matches slashes."""
    others = ["--others", "--exclude-standard"] if untracked else []
    return _git(root, "ls-files", "-z", "--cached", *others, "--", pattern).split("\0")[:-1]


def would_see(root: Path, paths: Iterable[Path]) -> bool:
    """Return whether any of these files could be committed. If git fails, assume so."""
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return False
    wanted = [path.as_posix() for path in paths]
    return _git(root, "check-ignore", "--", *wanted).splitlines() != wanted


def own_file(root: Path, name: str) -> Path | None:
    """Return where git keeps a file of this name for this worktree, or None outside git."""
    if not (root / ".git").exists():
        return None
    found = _git(root, "rev-parse", "--git-path", name).strip()
    return (root / found).resolve() if found else None


def _git(root: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", str(root), *arguments], capture_output=True)
    except OSError:
        return ""
    return os.fsdecode(done.stdout)


# Where agents and people conventionally put worktrees: in the repository, or in a folder beside it.
_WORKTREE = re.compile(
    r"(?:/\.[\w-]+/worktrees|/\.(?:\w+-)?worktrees|/\.trees|/\.conductor|(?<=[^/])\.worktrees)/.*"
)
# Agents also gather the worktrees of all repositories in one place, where a path has only the name.
_HOME = r"(?:(?:[A-Za-z]:|/mnt/[a-z])?/(?:home|Users)/[^/]+|/root)"
_GATHERED = re.compile(
    r"(?:.*/(?:\.codex|\.?vibe-kanban)/worktrees/(?:[^/]+/)?"
    r"|.*/(?:\.cursor/worktrees|\.windsurf/worktrees|conductor/workspaces|copilot-worktrees"
    r"|opencode/worktree)/"
    rf"|{_HOME}/(?:\.[\w-]+/worktrees|\.(?:\w+-)?worktrees)/)([^/]+)"
)
_ORIGIN = re.compile(r'^\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S+)', re.M)
_REMOTE = re.compile(
    r"(?:[a-z+]+://)?(?:[^@/]+@)?([^:/]+)(?::\d+(?=/))?[:/]+(.+?)(?:\.git)?/*", re.I
)


@dataclass(frozen=True, slots=True)
class Repository:
    root: str
    remote: str = ""


def plain_folder(folder: str) -> str:
    return folder.replace("\\", "/").rstrip("/")


def storable(place: str) -> str:
    """Shorten a folder or remote to fit its column, and PostgreSQL's index on that."""
    return place[:1000].encode(errors="replace")[:2500].decode(errors="ignore")


def plain_remote(url: str) -> str:
    """Reduce a remote's URL to `host/owner/name`, the same for SSH and HTTPS, with no login."""
    match = _REMOTE.fullmatch(url.strip())
    # A remote can also be a local path, which does not identify a repository across machines.
    is_url = "://" in url or "@" in url or "." in url.partition("/")[0].strip(".")
    return f"{match[1]}/{match[2]}".lower() if match and is_url else ""


def repository_of(folder: str, look_on_disk: bool) -> Repository:
    """Find a folder's repository, without running git.

    A worktree that is gone, or not looked for on disk, is recognised by its path. If that gives
    only its repository's name, the root is a key from `folder_keys`.
    """
    folder = plain_folder(folder)
    if look_on_disk and (found := repository_on_disk(folder)):
        return found
    if gathered := _GATHERED.match(folder):
        return Repository(worktree_key(gathered[1]))
    root = _WORKTREE.sub("", folder)
    # The repository may still be here, and name its remote.
    found = repository_on_disk(root) if look_on_disk and root != folder else None
    return found or Repository(root)


def repository_on_disk(folder: str) -> Repository | None:
    """Return the repository on this machine that the folder lies in, if there is one."""
    # Merely looking at a network share would be a network call.
    if plain_folder(folder).startswith("//") or not Path(folder).is_absolute():
        return None
    try:
        return _on_disk(Path(folder))
    except (OSError, ValueError):
        return None


def _on_disk(folder: Path) -> Repository | None:
    if not folder.is_dir():
        return None
    # A home folder under version control is not the project of everything inside it.
    roots = [folder, *(path for path in folder.parents if path != Path.home())]
    root = next((path for path in roots if (path / ".git").exists()), None)
    if root is None:
        return None
    git = root / ".git"
    if git.is_file():
        git = (root / git.read_text("utf-8").removeprefix("gitdir:").strip()).resolve()
        if git.parent.name == "worktrees":
            git = git.parent.parent
            root = git.parent if git.name == ".git" else git
    config = git / "config"
    origin = _ORIGIN.search(config.read_text("utf-8", "replace")) if config.is_file() else None
    return Repository(plain_folder(str(root)), plain_remote(origin[1]) if origin else "")


def repository_holding(path: str) -> str:
    """Return the folder that holds an Aider or SpecStory history, which is its repository."""
    match = re.match(r"(.+)/(?:\.specstory/|\.aider\.chat\.history\.md$)", plain_folder(path))
    return match[1] if match else ""
