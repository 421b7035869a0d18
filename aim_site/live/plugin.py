"""The files of the Claude Code plugin, which `aim init` writes."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from aim_site.hooks.mailbox import path_hash

# Claude Code loads a plugin from a trusted project's skills folder, with nothing installed.
FOLDER = ".claude/skills/aim"
MARKETPLACES = "extraKnownMarketplaces"
_MANIFEST = {
    "name": "aim",
    "version": "1.0.0",
    "description": "Takes what A.I.M. quarantined out of the running chat.",
}


def plugin_files(
    command: Sequence[str], env: Mapping[str, str], repository: Path
) -> dict[str, str]:
    """Return each file's content by its path in the repository.

    `command` and `env` are how the plugin will start `aim`.
    """
    launcher = {"command": [*command, "live"], "env": dict(env), "repository": str(repository)}
    listing = {
        "name": _marketplace(repository),
        "owner": {"name": "A.I.M."},
        "plugins": [{"name": _MANIFEST["name"], "source": "./"}],
    }
    files = {
        # Keep the plugin out of git, as launcher.js holds paths of this machine.
        ".gitignore": "*\n",
        ".claude-plugin/plugin.json": json.dumps(_MANIFEST, indent=2) + "\n",
        ".claude-plugin/marketplace.json": json.dumps(listing, indent=2) + "\n",
        "hooks/hooks.json": json.dumps({"modules": ["./register.js"]}) + "\n",
        "hooks/launcher.js": f"export const launcher = {json.dumps(launcher, indent=2)}\n",
        "hooks/register.js": Path(__file__).with_name("register.js").read_text("utf-8"),
    }
    return {f"{FOLDER}/{name}": content for name, content in files.items()}


def plugin_settings(repository: Path) -> list[tuple[list[str], Any]]:
    """Return the keys and values of the local settings that load the plugin in a subfolder.

    Claude Code looks for the skills folder only where it was started, but reads these settings from
    the top of the repository.
    """
    name = _marketplace(repository)
    source = {"source": "directory", "path": str(repository / FOLDER)}
    return [
        ([MARKETPLACES, name], {"source": source}),
        (["enabledPlugins", f"{_MANIFEST['name']}@{name}"], True),
    ]


def _marketplace(repository: Path) -> str:
    """Return a name of the repository's own, as Claude Code has one list for all of them."""
    return f"aim-{path_hash(repository)[:8]}"
