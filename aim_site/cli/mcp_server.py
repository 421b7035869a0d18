import os
from pathlib import Path

import click

from aim_site.cli import lookup
from aim_site.home import use_clients_database


@click.command()
def mcp() -> None:
    """Serve MCP on standard input and output. An agent's client starts this."""
    use_clients_database()
    owner = lookup.owner()
    from aim_site.mcp_server.caller import Caller
    from aim_site.mcp_server.protocol import serve_stdio

    # Claude Code names its chat only here. Codex does so with each call.
    serve_stdio(Caller(owner, str(Path.cwd()), os.environ.get("CLAUDE_CODE_SESSION_ID", "")))
