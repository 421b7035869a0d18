"""A network with nothing but loopback, where the machine allows one.

Run as a script, this file holds the namespace open and hands out a socket that listens in it.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
ROOT = os.geteuid() == 0
UNSHARE = ["unshare", "--net", *([] if ROOT else ["--map-root-user"])]
ENTER = ["nsenter", "--net", *([] if ROOT else ["--user", "--preserve-credentials"])]


@dataclass
class Network:
    listener: socket.socket  # for the model
    enter: list[str]  # goes before a command that is to run in this network
    env: dict[str, str]


@cache
def can_isolate():
    if os.environ.get("AIM_TEST_NAMESPACE") == "off":
        return False
    probe = [*UNSHARE, "sh", "-c", "command -v nsenter"]
    try:
        return subprocess.run(probe, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def loopback_only():
    return _namespace() if can_isolate() else _proxied()


@contextmanager
def _namespace():
    ours, theirs = socket.socketpair()
    with subprocess.Popen([*UNSHARE, sys.executable, "-I", __file__], stdin=theirs) as holder, ours:
        theirs.close()
        _, (descriptor,), _, _ = socket.recv_fds(ours, 1, 1)
        with socket.socket(fileno=descriptor) as listener:
            yield Network(listener, [*ENTER, f"--target={holder.pid}"], {})


@contextmanager
def _proxied():
    """The model poses as the proxy for every other host, and passes nothing on."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = "http://{}:{}".format(*listener.getsockname())
        env = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1,localhost"}
        yield Network(listener, [], env)


if __name__ == "__main__":
    with socket.socket(fileno=0) as parent, socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            socket.send_fds(parent, [b"."], [listener.fileno()])
        parent.recv(1)
