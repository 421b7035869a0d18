"""Where the clients keep their settings and transcripts. Finding a folder does not read it."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")


def client_folders() -> list[tuple[str, Path]]:
    """Return the name and transcript folder of each client that has one on this machine."""
    return [(client, folder) for client, folder in _candidates() if os.path.isdir(folder)]  # noqa: PTH112


def claude_home() -> Path:
    return _named_by("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def codex_home() -> Path:
    return _named_by("CODEX_HOME", Path.home() / ".codex")


def gemini_home() -> Path:
    """Return Gemini CLI's folder. Its variable names the parent, unlike the other clients'."""
    return _named_by("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def antigravity_home() -> Path:
    """Return Antigravity's folder, which GEMINI_CLI_HOME does not move."""
    return Path.home() / ".gemini/antigravity"


def on_this_machine(usual: str) -> str:
    """Return a usual path such as `~/.codex/sessions`, or where a variable has moved it."""
    homes = {".claude": claude_home(), ".codex": codex_home(), ".gemini": gemini_home()}
    _, name, rest = usual.split("/", 2)
    return usual if homes[name] == Path.home() / name else str(homes[name] / rest)


def _named_by(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).absolute()


def _candidates() -> Iterator[tuple[str, Path]]:
    home = Path.home()
    yield "Claude Code", claude_home() / "projects"
    yield "Codex", codex_home() / "sessions"
    yield "Codex (archived)", codex_home() / "archived_sessions"
    yield "Gemini CLI", gemini_home() / "tmp"
    yield from (("Antigravity", path) for path in sorted(home.glob(".gemini/antigravity*/brain")))
    yield "Cursor", home / ".cursor/projects"
    yield "Cursor's editor", _editor_settings(home) / "Cursor/User/globalStorage"
    # OpenCode uses this place on every system.
    opencode = _named_by("XDG_DATA_HOME", home / ".local/share") / "opencode"
    if any(opencode.glob("*.db")):
        yield "OpenCode", opencode
    yield "Copilot CLI", _named_by("COPILOT_HOME", home / ".copilot") / "session-state"
    yield "Pi", _named_by("PI_CODING_AGENT_DIR", home / ".pi/agent") / "sessions"
    yield "Kiro CLI", _named_by("KIRO_HOME", home / ".kiro") / "sessions/cli"
    qwen = _named_by("QWEN_RUNTIME_DIR", _named_by("QWEN_HOME", home / ".qwen"))
    yield "Qwen Code", qwen / "projects"
    yield "Mistral Vibe", _named_by("VIBE_HOME", home / ".vibe") / "logs/session"
    yield "Cline", home / ".cline/data/sessions"
    for editor in _EDITORS:
        user = _editor_settings(home) / editor / "User"
        yield f"Cline in {editor}", user / "globalStorage/saoudrizwan.claude-dev/tasks"
        yield f"Roo Code in {editor}", user / "globalStorage/rooveterinaryinc.roo-cline/tasks"
        if editor.startswith("Code"):
            yield f"Copilot Chat in {editor}", user / "workspaceStorage"


def _editor_settings(home: Path) -> Path:
    if sys.platform == "darwin":
        return home / "Library/Application Support"
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or home / "AppData/Roaming")
    return Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
