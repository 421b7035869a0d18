import codecs
import json
import os
import subprocess
import time
import tomllib
from pathlib import Path

import pytest

from aim_site.mcp_server.judge import AnswerJudgeRequest, TakeJudgeRequest
from conversations.cuts.injection import without_injected
from conversations.graveyard.quarantine import prune
from conversations.handoff.reincarnate import reincarnate
from conversations.models import Workspace
from conversations.workspaces.files import GRAVEYARD, PULSE
from tests.aim_site.agent_setup.files import everything, put
from tests.stories import BUTTON, EUREKA, antigravity, claude_code

EVERY = [f"--client={name}" for name in ("claude", "codex", "gemini", "antigravity")]
THEIR_HOOK = {"hooks": [{"type": "command", "command": "make format"}]}
THEIRS = {
    "CLAUDE.md": b"# Rules\r\n\r\nCaf\xe9 first.",
    "AGENTS.md": codecs.BOM_UTF16_LE + "Be brief.\n".encode("utf-16-le"),
    ".gitignore": b"*.pyc\n",
    ".mcp.json": codecs.BOM_UTF8 + b'{"mcpServers": {"docs": {"command": "docs"}}}',
    ".claude/settings.local.json": json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}).encode(),
    ".gemini/settings.json": b'{\n\t// mine\n\t"theme": "dark"\n}\n',
    ".codex/config.toml": b'model = "large" # mine\n',
}


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True).stdout


def test_it_shows_the_changes_and_makes_none_unless_told_to(run, repository):
    before = everything(repository)
    shown = run("init", "--client=claude", typed="n\n", status=1)
    assert "Create .claude/rules/aim.md" in shown
    assert "hook --client claude" in shown
    assert "as the workspace of the project my shop" in shown
    assert (everything(repository), Workspace.objects.count()) == (before, 0)

    run("init", "--client=claude", typed="y\n")
    assert "<EUREKA>" in (repository / ".claude/rules/aim.md").read_text()
    assert Workspace.objects.get().folder == repository


def test_claude_codes_own_note_of_the_plugin_goes_with_it(run, repository):
    run("init", "--client=claude", "--yes")
    settings = json.loads((repository / ".claude/settings.local.json").read_text())
    ours, theirs = settings["extraKnownMarketplaces"], {"team": {"source": "elsewhere"}}
    known = Path.home() / ".claude/plugins/known_marketplaces.json"
    known.parent.mkdir(parents=True)
    known.write_text(json.dumps(ours | theirs))

    run("init", "--yes")
    assert json.loads(known.read_text()) == ours | theirs
    run("init", "--remove", "--yes")
    assert json.loads(known.read_text()) == theirs


def test_it_sets_up_the_clients_that_it_finds(run, repository, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None)
    (Path.home() / ".codex").mkdir()
    run("init", "--yes")
    assert {path.name for path in repository.glob("*.md")} == {"AGENTS.md"}


@pytest.mark.parametrize("theirs", [{}, THEIRS], ids=["empty", "in use"])
def test_it_can_be_repeated_and_removed_without_a_trace(run, repository, theirs):
    put(repository, theirs)
    before = everything(repository)
    run("init", "--yes", *EVERY)
    once = everything(repository)
    assert "nothing to change" in run("init", "--yes", *EVERY)
    assert everything(repository) == once
    run("init", "--remove", "--yes")
    assert everything(repository) == before


def test_it_merges_with_what_is_there(run, repository):
    put(repository, THEIRS)
    run("init", "--yes", *EVERY)
    files = {name: (repository / name).read_bytes() for name in THEIRS}
    assert files["CLAUDE.md"].startswith(THEIRS["CLAUDE.md"])
    assert files["CLAUDE.md"].count(b"\n") == files["CLAUDE.md"].count(b"\r\n")
    assert "<EUREKA>" in files["AGENTS.md"].decode("utf-16")
    assert list(json.loads(files[".mcp.json"])["mcpServers"]) == ["docs", "aim"]
    assert json.loads(files[".claude/settings.local.json"])["hooks"]["Stop"][0] == THEIR_HOOK
    assert b"// mine" in files[".gemini/settings.json"]
    codex = tomllib.loads(files[".codex/config.toml"].decode())
    assert (codex["model"], codex["mcp_servers"]["aim"]["args"]) == ("large", ["mcp"])


def test_removing_keeps_what_the_person_has_added_since(run, repository):
    run("init", "--yes", "--client=claude")
    notes = repository / ".claude/rules/aim.md"
    notes.write_text(
        notes.read_text().replace("- On waking", "- Be brief.\n- On waking") + "Use tabs.\n"
    )
    settings = repository / ".claude/settings.local.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"model": "small"}))
    (repository / ".claude/commands/unprune.md").write_text("My own now.")
    run("init", "--remove", "--yes")
    assert notes.read_text() == "- Be brief.\nUse tabs.\n"
    assert json.loads(settings.read_text()) == {"model": "small"}
    assert [path.name for path in (repository / ".claude/commands").iterdir()] == ["unprune.md"]
    assert not (repository / ".mcp.json").exists()


def test_removing_one_client_leaves_what_another_needs(run, repository):
    run("init", "--yes", "--client=gemini", "--client=antigravity")
    run("init", "--remove", "--yes", "--client=gemini")
    assert not (repository / ".gemini").exists()
    assert (repository / "GEMINI.md").read_text().count("<EUREKA>") == 1
    assert Workspace.objects.get().folder == repository


def test_another_data_folder_leaves_no_second_hook(run, repository, home, monkeypatch):
    run("init", "--yes", "--client=claude")
    monkeypatch.setenv("AIM_HOME", str(home.with_name("moved")))
    run("init", "--yes")
    (hook,) = json.loads((repository / ".claude/settings.local.json").read_text())["hooks"]["Stop"]
    assert hook["hooks"][0]["command"].endswith("moved")


def test_the_persons_own_command_and_server_stay(run, repository):
    theirs = {
        ".claude/commands/unprune.md": b"Mine.",
        ".mcp.json": b'{"mcpServers": {"aim": {"url": "mine"}}}',
        ".codex/config.toml": b'[mcp_servers.aim]\nurl = "mine"\n',
    }
    put(repository, theirs)
    assert run("init", "--yes", *EVERY).count("stays as it is") == 3
    run("init", "--remove", "--yes")
    assert {name: (repository / name).read_bytes() for name in theirs} == theirs


def test_linked_instruction_files_get_one_mandate(run, repository, tmp_path):
    put(tmp_path, {"elsewhere.md": b"Shared.\n", "my shop/AGENTS.md": b"Be brief.\n"})
    (repository / "CLAUDE.md").symlink_to("AGENTS.md")
    (repository / "GEMINI.md").symlink_to(tmp_path / "elsewhere.md")
    assert "GEMINI.md leads out of the repository" in run("init", "--yes", *EVERY)
    assert (repository / "CLAUDE.md").is_symlink()
    assert (repository / "AGENTS.md").read_text().count("<EUREKA>") == 1
    assert (tmp_path / "elsewhere.md").read_text() == "Shared.\n"


def test_broken_settings_are_named_and_nothing_changes(run, repository):
    put(repository, {".gemini/settings.json": b'{\n"theme" "dark"}'})
    before = everything(repository)
    refusal = run("init", "--yes", *EVERY, status=1)
    assert ".gemini/settings.json cannot be read: line 2 is not valid JSON" in refusal
    assert everything(repository) == before


def test_a_failed_write_takes_the_earlier_ones_back(run, repository):
    put(repository, {".agents": b"a file where a folder belongs"})
    before = everything(repository)
    assert "Nothing was changed" in run("init", "--yes", *EVERY, status=1)
    assert everything(repository) == before


def test_the_home_folder_is_no_project(run, monkeypatch):
    monkeypatch.chdir(Path.home())
    assert "in a project's own folder" in run("init", "--yes", status=1)


def test_conversation_text_moves_in_unseen_by_git_and_out_again(run, repository, bring):
    put(repository, {GRAVEYARD: b"from an older tool\n"})
    conversation = bring(claude_code(BUTTON + EUREKA, cwd=str(repository))).conversation
    prune(conversation)
    run("init", "--yes", *EVERY)
    assert reincarnate(conversation).pulse == repository / PULSE
    assert "red button" in (repository / GRAVEYARD).read_text()
    unignored = set(git("ls-files", "--others", "--exclude-standard").splitlines())
    assert not [name for name in unignored if name.startswith("continuity") or "json" in name]

    run("init", "--remove", "--yes")
    left = [path for path in repository.rglob("*") if path.is_file() and ".git" not in path.parts]
    assert [path.read_text() for path in left] == ["from an older tool\n"]
    assert "red button" in (Workspace.objects.get().folder / GRAVEYARD).read_text()


def commit():
    git("add", ".")
    git("-c", "user.name=dev", "-c", "user.email=dev@localhost", "commit", "--allow-empty", "-m.")


@pytest.mark.parametrize("change", ["rules lost", "unignored", "tracked"])
def test_nothing_is_written_where_git_has_come_to_see_it(run, repository, bring, home, change):
    conversation = bring(claude_code(BUTTON + EUREKA, cwd=str(repository))).conversation
    run("init", "--yes", "--client=claude")
    if change == "rules lost":
        put(repository, {".gitignore": b"", ".git/info/exclude": b""})
    elif change == "unignored":
        put(repository, {"continuity/.gitignore": b"!*.md"})
    else:
        put(repository, {PULSE: b"Their own"})
        git("add", "--force", PULSE)
    before = everything(repository)
    prune(conversation)
    assert reincarnate(conversation).pulse.is_relative_to(home)
    # Our lines there make way for the person's own files.
    assert everything(repository) | {repository / ".dockerignore": ""} == (
        before | {repository / ".dockerignore": ""}
    )


def test_a_renamed_repository_is_still_cleared(run, repository, bring, monkeypatch):
    before = {path.name for path in repository.iterdir()}
    conversation = bring(claude_code(EUREKA, cwd=str(repository))).conversation
    run("init", "--yes", *EVERY)
    reincarnate(conversation)
    monkeypatch.chdir(renamed := repository.rename(repository.with_name("store")))
    run("init", "--remove", "--yes")
    assert {path.name for path in renamed.iterdir()} == before


def test_a_worktree_keeps_this_machines_paths_from_git_too(run, repository, monkeypatch):
    commit()
    exclude = (repository / ".git/info/exclude").read_text()
    git("worktree", "add", "../second")
    monkeypatch.chdir(repository.with_name("second"))
    run("init", "--yes", "--client=claude")
    assert "json" not in git("status", "--porcelain", "-uall")
    run("init", "--remove", "--yes")
    assert (repository / ".git/info/exclude").read_text() == exclude


def test_what_a_teammate_committed_is_not_removed(run, repository, monkeypatch):
    run("init", "--yes", "--client=codex")
    commit()
    git("clone", ".", "../clone")
    monkeypatch.chdir(repository.with_name("clone"))
    run("init", "--yes", "--client=claude", "--client=codex")
    run("init", "--remove", "--yes")
    assert git("status", "--porcelain", "--ignored") == ""


def test_an_empty_setting_of_the_persons_stays(run, repository):
    put(repository, {".mcp.json": b'{"mcpServers": {}}'})
    run("init", "--yes", "--client=claude")
    with (repository / ".mcp.json").open("a") as settings:
        settings.write("\n")
    run("init", "--remove", "--yes")
    assert json.loads((repository / ".mcp.json").read_text()) == {"mcpServers": {}}


def test_it_refuses_where_git_would_see_the_pulse(run, repository):
    put(repository, {PULSE: b"old"})
    git("add", ".")
    assert "git rm --cached" in run("init", "--yes", status=1)


def test_antigravitys_workflow_takes_the_newest_export(run, repository):
    run("init", "--yes", "--client=antigravity")
    workflow = (repository / ".agents/workflows/reincarnate.md").read_text()
    assert "reincarnate --newest-export" in workflow
    assert "Press Export" in run("reincarnate", "--newest-export", status=1)
    exports = {"old.md": antigravity(BUTTON), "new.md": antigravity(EUREKA), "notes.md": "# Notes"}
    for age, (name, text) in zip((30, 20, 10), exports.items(), strict=True):
        put(Path.home() / "Downloads", {name: text if isinstance(text, bytes) else text.encode()})
        os.utime(Path.home() / "Downloads" / name, (time.time() - age,) * 2)
    run("reincarnate", "--newest-export", "--intent", "Ship it")
    pulse = (repository / PULSE).read_text()
    assert "byte order mark" in pulse
    assert "Ship it" in pulse


def test_each_client_with_the_tools_gets_the_judges_command_and_a_lost_one_returns(run, repository):
    run("init", "--yes", *EVERY)
    claude = repository / ".claude/commands/aim-judge.md"
    codex = repository / ".codex/skills/aim-judge/SKILL.md"
    gemini = tomllib.loads((repository / ".gemini/commands/aim-judge.toml").read_text())["prompt"]
    for text in (claude.read_text(), codex.read_text(), gemini):
        assert TakeJudgeRequest.name in text and AnswerJudgeRequest.name in text
    assert without_injected(gemini) == "/aim-judge {{args}}"

    claude.unlink()
    run("init", "--yes", *EVERY)
    assert claude.exists()
