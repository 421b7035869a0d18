"""What `aim init` adds for each client. Nothing is written outside the repository."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aim_site.agent_setup import instructions, shells, wording
from aim_site.agent_setup.additions import Addition, Setting, TextBlock, WholeFile
from aim_site.live import plugin_files, plugin_settings
from conversations.runtime.client_folders import (
    antigravity_home,
    claude_home,
    codex_home,
    gemini_home,
)

# In seconds. Only a typed command ever takes more than a moment.
_TIMEOUT, _COMMAND_TIMEOUT = 10, 120
IS_WINDOWS = os.name == "nt"


@dataclass(frozen=True, slots=True)
class Launcher:
    """How a client starts this installation's `aim`, whatever its PATH and environment are."""

    program: Sequence[str]
    home: Path
    repository: Path
    # Whether the prompt hook gives engrams to the agent.
    recall: bool = False

    def command(self, client: str, *arguments: str) -> dict[str, Any]:
        """Return the keys of a hook that runs `aim` in the shell which this client uses."""
        words = [*self.program, *arguments, "--home", str(self.home)]
        if not IS_WINDOWS:
            return {"command": shlex.join(words)}
        if client == "claude":
            # Claude Code may pick Git Bash or PowerShell. Given `args`, it uses no shell at all.
            return {"command": words[0], "args": words[1:]}
        if client == "gemini":
            return {"command": shells.powershell_line(words)}
        return {"command": shells.powershell_or_cmd_line(words)}

    @property
    def mcp_server(self) -> dict[str, Any]:
        command, *arguments = *self.program, "mcp"
        return {"command": command, "args": arguments, "env": {"AIM_HOME": str(self.home)}}


@dataclass(frozen=True, slots=True)
class ClientSetup:
    name: str
    label: str
    # A folder that exists once the client has run.
    folder: Callable[[], Path]
    additions: Callable[[Launcher], Iterator[Addition]]
    # What the person still has to do.
    advice: str

    @property
    def is_installed(self) -> bool:
        return bool(shutil.which(self.name)) or self.folder().exists()


def _hooks(
    launcher: Launcher, client: str, path: str, events: Mapping[str, str], per_second: int = 1
) -> Iterator[Setting]:
    """Yield a client's four hooks.

    `events` maps Claude Code's event names to this client's, where they differ. `per_second`
    converts seconds to the client's unit for timeouts.
    """
    for event in ("SessionStart", "UserPromptSubmit", "Stop", "PreCompact"):
        is_prompt = event == "UserPromptSubmit"
        flags = ["--commands"] if is_prompt else []
        if is_prompt and launcher.recall:
            flags.append("--recall")
        handler = {
            "type": "command",
            **launcher.command(client, "hook", "--client", client, *flags),
            "timeout": (_COMMAND_TIMEOUT if is_prompt else _TIMEOUT) * per_second,
        }
        keys = ["hooks", events.get(event, event)]
        yield Setting(
            path, keys, {"hooks": [handler]}, listed=True, replaces=_own_hook_pattern(launcher)
        )


def _own_hook_pattern(launcher: Launcher) -> str:
    """Return a pattern for the JSON of a hook that calls this data folder, however it is quoted.

    It finds hooks that no receipt lists, as in a new clone. A teammate's hooks name another data
    folder, and do not match.
    """
    home = re.escape(json.dumps(str(launcher.home))[1:-1])
    quote = r"""(?:'|\\")?"""
    command = rf'"command": "(?:[^"\\]|\\.)* hook --client [\w -]+ --home {quote}{home}{quote}"'
    return rf'^{{"hooks": \[{{[^{{}}]*{command}[^{{}}]*}}\]}}$'


def _claude(launcher: Launcher) -> Iterator[Addition]:
    yield TextBlock(instructions.claude_file(launcher.repository), wording.MANDATE)
    yield from _hooks(launcher, "claude", ".claude/settings.local.json", {})
    yield Setting(".mcp.json", ["mcpServers", "aim"], launcher.mcp_server)
    yield Setting(".claude/settings.local.json", ["enabledMcpjsonServers"], "aim", listed=True)
    for name, purpose in wording.COMMANDS.items():
        head = f"---\ndescription: {purpose}\ndisable-model-invocation: true\n---\n"
        yield WholeFile(f".claude/commands/{name}.md", head + wording.command(name, "$ARGUMENTS"))
    plugin = plugin_files(launcher.program, {"AIM_HOME": str(launcher.home)}, launcher.repository)
    yield from (WholeFile(path, content) for path, content in plugin.items())
    for keys, value in plugin_settings(launcher.repository):
        yield Setting(".claude/settings.local.json", keys, value)


def _codex(launcher: Launcher) -> Iterator[Addition]:
    # Where no file can safely hold the mandate, the start hook gives it.
    if file := instructions.codex_file(launcher.repository):
        yield TextBlock(file, wording.MANDATE)
    yield from _hooks(launcher, "codex", ".codex/hooks.json", {})
    server = launcher.mcp_server
    values = {"command": server["command"], "args": server["args"], "env.AIM_HOME": launcher.home}
    lines = (f"{k} = {json.dumps(v, ensure_ascii=False, default=str)}" for k, v in values.items())
    yield TextBlock(".codex/config.toml", "\n".join(["[mcp_servers.aim]", *lines]))
    for name, purpose in wording.COMMANDS.items():
        head = f"---\nname: {name}\ndescription: {purpose}. Only when the person types it.\n---\n"
        yield WholeFile(f".codex/skills/{name}/SKILL.md", head + wording.command(name, ""))


def _gemini(launcher: Launcher) -> Iterator[Addition]:
    settings = ".gemini/settings.json"
    events = {"UserPromptSubmit": "BeforeAgent", "Stop": "AfterAgent", "PreCompact": "PreCompress"}
    if file := instructions.gemini_file(launcher.repository):
        yield TextBlock(file, wording.MANDATE)
    yield from _hooks(launcher, "gemini", settings, events, per_second=1000)
    yield Setting(settings, ["mcpServers", "aim"], launcher.mcp_server)
    for name, purpose in wording.COMMANDS.items():
        prompt = json.dumps(wording.command(name, "{{args}}"))
        yield WholeFile(
            f".gemini/commands/{name}.toml", f'description = "{purpose}"\nprompt = {prompt}\n'
        )


def _antigravity(launcher: Launcher) -> Iterator[Addition]:
    if instructions.may_use_gemini_md(launcher.repository):
        yield TextBlock("GEMINI.md", wording.MANDATE)
    else:
        yield WholeFile(".agents/rules/aim.md", f"---\ntrigger: always_on\n---\n{wording.MANDATE}")
    line = launcher.command("antigravity", "reincarnate", "--newest-export")["command"]
    workflow = wording.workflow(line)
    yield WholeFile(".agents/workflows/reincarnate.md", workflow)


CLIENTS = {
    client.name: client
    for client in (
        ClientSetup("claude", "Claude Code", claude_home, _claude, "Start a new chat."),
        ClientSetup(
            "codex",
            "Codex",
            codex_home,
            _codex,
            "Trust this folder and its hooks when asked. Type $reincarnate and $unprune there.",
        ),
        ClientSetup(
            "gemini",
            "Gemini CLI",
            lambda: gemini_home() / "tmp",
            _gemini,
            "Trust this folder when asked.",
        ),
        ClientSetup(
            "antigravity",
            "Antigravity",
            antigravity_home,
            _antigravity,
            "/reincarnate asks you to press Export first.",
        ),
    )
}
