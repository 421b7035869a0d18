"""Keys for a working folder whose path is not known: a client's own name for it, or its last part.

A key is never an absolute path. Chats with one key are of one code base, and a path that is known
from other chats can be checked against it.
"""

import re
from hashlib import sha256

_WORKTREES = "worktrees/"
_CURSOR = "cursor/"
_CURSOR_HOME = re.compile(r"^cursor/(?:[a-z]-)?(?:home|users)-[^-]+-")
_CURSOR_WORKTREE = re.compile(r"-(?:cursor|windsurf)-worktrees-(.+)-[^-]+$")


def is_key(place: str) -> bool:
    return place.startswith((_WORKTREES, _CURSOR, "gemini/", "vscode/"))


def worktree_key(repository: str) -> str:
    """Return the key for a worktree of which only the repository's name is known."""
    return _WORKTREES + repository


def cursor_key(name: str) -> str:
    """Return the key for a path, or for the folder that Cursor names after that path."""
    return _CURSOR + re.sub(r"[\W_]+", "-", name).strip("-").lower()


def cursor_repository_key(name: str) -> str:
    """Like `cursor_key`, but give all of a repository's worktrees the same key."""
    worktree = _CURSOR_WORKTREE.search(name)
    return worktree_key(worktree[1]) if worktree else cursor_key(name)


def workspace_key(id: str) -> str:
    """Return the key for a workspace of VS Code, or of an editor that is built on it."""
    return f"vscode/workspace {id[:32]}" if id else ""


def gemini_key(project_hash: str) -> str:
    return f"gemini/Gemini folder {project_hash[:12]}"


def keys_of(folder: str) -> set[str]:
    """Return each key that a folder can go by."""
    spellings = {folder, folder.replace("/", "\\")}
    hashes = (sha256(each.encode(errors="replace")).hexdigest() for each in spellings)
    return {worktree_key(folder.rpartition("/")[2]), cursor_key(folder), *map(gemini_key, hashes)}


def readable(place: str) -> str:
    """Return a folder or a key without the part that makes a poor name for a project."""
    return _CURSOR_HOME.sub(_CURSOR, place)
