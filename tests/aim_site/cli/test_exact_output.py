"""A terminal gets no escape codes from a transcript. Programs get text and paths as they are."""

import json
import logging
import sys
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

import pytest
from click.testing import CliRunner
from django.apps import apps

import conversations
from aim_site.cli import main, output
from conversations.models import Conversation, Project, ProjectAlias, Source
from tests.stories import claude_code, story

CODES = "\x1b]0;title\x07 \x9b2J"
# A Persian word with its non-joiner, and the spaces of macOS and Japanese.
ODD = "می\u200cروم\u202fAM\u3000x"


@pytest.fixture
def run(owner):
    def run(*arguments):
        done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        return done.stdout_bytes.decode()

    return run


def as_terminal(monkeypatch):
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True, raising=False)


@pytest.mark.parametrize("form", ["markdown", "messages", "original", "active"])
def test_an_export_is_exact_in_a_pipe_and_harmless_on_a_terminal(run, bring, monkeypatch, form):
    chat = claude_code(story(("Show it", f"Größe {CODES} done"))).replace("\\u009b", "\x9b")
    export = ("export", bring(chat).conversation.pk, "--as", form)
    piped = run(*export)
    # Markdown is for reading, so it alone leaves out a whole escape sequence.
    assert "\x9b2J" in piped and ("]0;title" in piped) == (form != "markdown")
    as_terminal(monkeypatch)
    assert run(*export) == piped.translate(dict.fromkeys(b"\x1b\x07\x9b", "?"))


def test_a_terminal_gets_characters_and_line_ends_that_straddle_parts(monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.print_bytes(bytes([byte]) for byte in "é\r\n\x9b".encode())
    assert capsys.readouterr().out == "é\n?"


def test_json_holds_controls_only_as_escapes(capsys):
    output.print_json({"text": CODES})
    line = capsys.readouterr().out
    assert line.rstrip("\n").isprintable() and json.loads(line) == {"text": CODES}


def test_a_logged_error_passes_no_escape_codes():
    (handler,) = (each for each in logging.getLogger().handlers if each.name == "stderr")
    record = logging.makeLogRecord({"msg": CODES, "exc_info": (Exception, Exception(CODES), None)})
    assert handler.format(record) == "?]0;title? ?2J\nException: ?]0;title? ?2J"


@pytest.mark.parametrize("name", [ODD, "a\tb\nc\x1b", "caf\udce9"])
def test_json_gives_a_files_path_as_it_is(run, tmp_path, name):
    path = tmp_path / f"{name}.jsonl"
    path.write_text(claude_code(story("Hello")))
    for command in ("inspect", "import"):
        assert json.loads(run(command, path, "--json"))["file"] == str(path)


def test_json_gives_a_zip_members_name_as_it_is(run, tmp_path):
    with ZipFile(path := tmp_path / "chats.zip", "w") as archive:
        archive.writestr(f"{ODD}.jsonl", claude_code(story("Hello")))
    assert json.loads(run("import", path, "--json"))["file"] == f"{path}/{ODD}.jsonl"


@pytest.mark.django_db(transaction=True)
def test_json_gives_a_backups_path_as_it_is(run, tmp_path):
    path = tmp_path / f"{ODD}.zip"
    assert json.loads(run("backup", "create", path, "--json"))["file"] == str(path)


def test_folders_are_stored_and_given_as_they_are(run, tmp_path):
    (folder := tmp_path / ODD).mkdir()
    (folder / "chat.jsonl").write_text(claude_code(story("Hello"), cwd=str(folder)))
    run("import", folder)
    conversation = Conversation.objects.get()
    assert conversation.folder == conversation.project.aliases.get().value == str(folder)
    assert conversation.sources.get().path == str(folder / "chat.jsonl")
    assert conversation.project.name == "می\u200cروم AM x"
    run("watch", "add", folder)
    assert str(folder) in run("watch", "list", "--json")
    assert f"{folder} is watched" in run("doctor", "--json")


def test_the_upgrade_puts_back_what_was_stored_as_a_question_mark(run, tmp_path):
    (folder := tmp_path / ODD).mkdir()
    (tmp_path / "می-روم-AM-x").mkdir()
    (chat := folder / f"{ODD}.jsonl").write_text(claude_code(story("Hello"), cwd=str(folder)))
    run("import", chat)
    stored = tmp_path / "می?روم?AM?x"
    Conversation.objects.update(folder=stored)
    ProjectAlias.objects.update(value=stored)
    Project.objects.update(name=stored.name)
    Source.objects.update(name=f"{stored.name}.jsonl", path=stored / f"{stored.name}.jsonl")

    (migration,) = Path(conversations.__file__).parent.glob("migrations/*_exact_paths.py")
    import_module(f"conversations.migrations.{migration.stem}").repair_paths(apps, None)
    assert Conversation.objects.get().folder == ProjectAlias.objects.get().value == str(folder)
    assert Source.objects.values_list("name", "path").get() == (chat.name, str(chat))
    assert Project.objects.get().name == "می\u200cروم AM x"
