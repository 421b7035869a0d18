"""One person's machine: a client, its HOME, a repository, A.I.M., and the scripted model."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from tests.installations import AIM, Installation
from tests.serving import eventually
from tests.system.clients import shop
from tests.system.clients.isolation import isolated
from tests.system.clients.model.server import Model
from tests.system.clients.programs import ROOT, installed
from tests.system.clients.terminal import terminal


@dataclass(frozen=True)
class Session:
    id: str
    path: Path


@dataclass(frozen=True)
class Turn:
    session: Session
    requests: list  # what the model was sent during the turn, oldest first
    output: str


class Desk:
    def __init__(self, client, root, place, model):
        self.client, self.root, self.place, self.model = client, root, place, model
        self.home, self.folder, self.aim_home = root / "home", root / "shop", root / "aim"
        self.installation = Installation(self.aim_home)
        programs = [str(Path(shutil.which(name)).parent) for name in (AIM, "node", "git")]
        self.env = {
            "PATH": os.pathsep.join([*programs, "/usr/bin", "/bin"]),
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "AIM_HOME": str(self.aim_home),
            "PYTHONPATH": str(ROOT),
            **client.env(model.url),
        }

    def furnish(self):
        files = {self.folder / name: text for name, text in shop.FILES.items()}
        files |= {
            self.home / name: text for name, text in self.client.settings(self.folder).items()
        }
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        (self.root / "tmp").mkdir()
        self.run("git", "init", "--quiet", "--initial-branch=main")

    def say(self, prompt, resume=None, flags=(), status=0):
        """Run one headless turn, in a new chat or in the one whose id is `resume`."""
        known, start = self.sessions(), len(self.model.requests)
        done = self.run(
            *self.command(), *self.client.headless(prompt, resume, flags), status=status
        )
        if resume:
            session = self.session(resume)
        else:
            session = next(session for session in self.sessions() if session not in known)
        return Turn(session, self.model.requests[start:], done.stdout + done.stderr)

    def tell(self, *prompts, flags=()):
        """Run several turns of one new chat."""
        session = None
        for prompt in prompts:
            session = self.say(prompt, session and session.id, flags).session
        return session

    def interactive(self, *flags, subfolder=""):
        """The client's terminal interface, as a context manager."""
        folder = self.folder / subfolder
        return terminal(self.place.command([*self.command(), *flags], folder), folder, self.env)

    def sessions(self):
        """The client's transcripts, in the order of their last change."""
        paths = sorted(self.home.glob(self.client.transcripts), key=os.path.getmtime)
        return [Session(self.client.session_id(path), path) for path in paths]

    def session(self, id):
        return [session for session in self.sessions() if session.id == id][-1]

    def aim(self, *arguments, **options):
        # As in a person's shell. The clients are not told of the database.
        self.installation.prepare()
        database = f"DATABASE_URL={self.installation.variables['DATABASE_URL']}"
        done = self.run("env", database, AIM, *arguments, **options)
        assert "Traceback" not in done.stderr
        return done

    def aim_json(self, *arguments, **options):
        lines = self.aim(*arguments, "--json", **options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def settle(self):
        """Wait for the work that hooks handed over, which would go on in the next test's desk."""
        if (hooks := self.aim_home / "hooks").exists():
            eventually(lambda: not any(hooks.glob("jobs/*.json")))
            with FileLock(hooks / "jobs.lock", timeout=60):
                pass

    def command(self):
        return [str(installed(self.client)), *self.client.flags(self.model.url)]

    def run(self, *command, stdin="", status=0):
        with self.start(*command) as process:
            output, errors = process.communicate(stdin, timeout=180)
        assert status in (None, process.returncode), output + errors
        return subprocess.CompletedProcess(command, status, output, errors)

    @contextmanager
    def start(self, *command):
        """A process in the repository, which ends with the block, as does its group."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"env": self.env, "start_new_session": True}
        command = self.place.command(command, self.folder)
        with subprocess.Popen(command, encoding="utf-8", **pipes, **options) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def open_desk(client, root):
    with (
        isolated() as place,
        Model(place.listener, shop.SCRIPT, root / "shop").running() as model,
    ):
        desk = Desk(client, root, place, model)
        try:
            yield desk
            desk.settle()
        finally:
            desk.installation.remove()
