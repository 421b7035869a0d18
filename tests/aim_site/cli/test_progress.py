"""Long commands show progress to a person at a terminal, and to nobody else."""

import os
import subprocess
from contextlib import suppress

import pytest

from tests.conftest import AIM
from tests.stories import EUREKA, claude_code

pytestmark = pytest.mark.slow

pty = pytest.importorskip("pty")


@pytest.fixture
def on_terminal(installation):
    def run(*arguments, stdout=None):
        screen, terminal = pty.openpty()
        env, shown = installation.env | {"TERM": "xterm", "COLUMNS": "200"}, b""
        streams = {"stdout": stdout or terminal, "stderr": terminal}
        with subprocess.Popen([AIM, *arguments], env=env, **streams) as process:
            os.close(terminal)
            with suppress(OSError):  # how Linux says that the terminal was closed
                while part := os.read(screen, 4096):
                    shown += part
        os.close(screen)
        assert process.returncode == 0, shown
        return shown.decode()

    return run


@pytest.fixture
def chats(tmp_path):
    # Neither rich's markup nor an escape code in a name may take effect.
    folder = tmp_path / "[/b]\x1b[9m"
    folder.mkdir(parents=True)
    for name in "ab":
        (folder / f"{name}.jsonl").write_text(claude_code(EUREKA, session=name))
    return folder


def test_each_long_command_says_what_it_is_doing(on_terminal, chats, tmp_path):
    cartridge = tmp_path / "all.engram"
    for command, words in [
        (["inspect", chats], ["Inspecting"]),
        (["import", chats], ["Importing", "100%"]),
        (["detect"], ["Detecting", "50%"]),
        (["waterfall", "run", "--all"], ["Distilling", "1 of 1"]),
        (["backup", "create", tmp_path / "backup"], ["━"]),
        (["engram", "export", cartridge], []),
        (["engram", "import", cartridge], ["Importing", "100%"]),
    ]:
        shown = on_terminal(*command)
        assert all(word in shown for word in words) and "\x1b[9m" not in shown, shown


def test_json_and_pipes_get_the_results_alone(on_terminal, chats):
    assert on_terminal("import", chats, stdout=subprocess.DEVNULL) == ""
    assert [line[:6] for line in on_terminal("detect", "--json").splitlines()] == ['{"id":'] * 2
