"""The real `aim serve`, on a free port."""

import re
import signal
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.installations import AIM, Installation


@dataclass
class Server:
    process: subprocess.Popen
    address: str

    def welcome_link(self):
        return next(line.strip() for line in self.process.stdout if "/welcome/" in line)


@contextmanager
def serving(installation=None, command="serve"):
    command = [AIM, command, "--port", "0", *["--no-browser"] * (command == "serve")]
    env = (installation or Installation.current).env
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield Server(process, re.search(r"http://[\d.:]+", process.stdout.readline())[0])
        finally:
            process.send_signal(signal.SIGTERM)


def request(url, body=None, headers=()):
    """The response, whatever its status, with its `body` read. Redirects are not followed."""
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc, timeout=120)) as connection:
        target = url.removeprefix(f"http://{parts.netloc}")
        connection.request("GET" if body is None else "POST", target, body, dict(headers))
        response = connection.getresponse()
        response.body = response.read()
        return response


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def living():
    """Each running process, with its parent."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = map(str.split, table.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def family(pid):
    parents, found = living(), {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found
