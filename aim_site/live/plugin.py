"""The Claude Code plugin, as files for `aim init` to write."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

# Claude Code loads a plugin from a trusted project's skills folder, with nothing installed.
FOLDER = ".claude/skills/aim"
_MANIFEST = {
    "name": "aim",
    "version": "1.0.0",
    "description": "Takes what A.I.M. quarantined out of the running chat.",
}


def plugin_files(
    command: Sequence[str], env: Mapping[str, str], repository: Path
) -> dict[str, str]:
    """By path within the repository. `command`, with `env`, starts `aim`."""
    launcher = {"command": [*command, "live"], "env": dict(env), "repository": str(repository)}
    files = {
        # The launcher holds this machine's paths.
        ".gitignore": "*\n",
        ".claude-plugin/plugin.json": json.dumps(_MANIFEST, indent=2) + "\n",
        "hooks/hooks.json": json.dumps({"modules": ["./register.js"]}) + "\n",
        "hooks/launcher.js": f"export const launcher = {json.dumps(launcher, indent=2)}\n",
        "hooks/register.js": Path(__file__).with_name("register.js").read_text("utf-8"),
    }
    return {f"{FOLDER}/{name}": content for name, content in files.items()}
