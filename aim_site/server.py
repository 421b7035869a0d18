"""`aim serve`: uvicorn in this process, the watcher in a thread, the worker in a child."""

import os
import socket
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

import uvicorn
from django.db import connection, connections

from aim_site.accounts.owner import the_owner, welcome_path
from aim_site.asgi import application
from aim_site.worker import running_worker
from conversations.actions.watching import ensure_inbox
from conversations.errors import Refusal
from conversations.watcher.loop import running_watcher

HOST = "127.0.0.1"


def serve(port: int, open_browser: bool, say: Callable[[str], None]) -> None:
    ensure_inbox(the_owner())
    with (
        _listen(port) as listener,
        suppress(KeyboardInterrupt),
        running_worker(),
        running_watcher(),
    ):
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        say(f"A.I.M. is running at {address}/ (Ctrl-C stops it).")
        if welcome := welcome_path():
            say(f"Create your account with this one-time link:\n\n    {address}{welcome}\n")
        connections.close_all()
        if open_browser:
            Thread(target=webbrowser.open, args=[address + (welcome or "/")], daemon=True).start()
        config = uvicorn.Config(
            application,
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=3,
        )
        uvicorn.Server(config).run([listener])
    # So that the database is one whole file again, for whoever copies it.
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _listen(port: int) -> socket.socket:
    """Bound before anything is announced, so that the printed link works at once."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise Refusal(
            f"Port {port} cannot be used: {cause}. Choose another with --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
