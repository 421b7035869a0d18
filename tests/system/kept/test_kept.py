"""What each released version stored still opens, whole. Never edit or remake its files."""

import json
import shutil
from pathlib import Path

import pytest

from tests.system.kept.looking import look

VERSIONS = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
MACHINE_WORDED = {
    "0.1.0": [
        "The nightly export crashes with KeyError: 'region'."
        " Cause: The header row began with a byte order mark.",
        "Run the tests with `make test`.",
    ]
}
# A mask is not stored, but worded for each export.
REWORDED = {"0.1.0": {b"MCP tool read_graveyard reads it.]": b"To restore it, run 'aim unprune'.]"}}
each_version = pytest.mark.parametrize("kept", VERSIONS, ids=lambda path: path.name)


def expected(kept):
    return json.loads((kept / "expected.json").read_text())


def assert_whole(installation, kept):
    seen = look(installation, REWORDED.get(kept.name))
    wanted = expected(kept)
    # A later version may have more settings, but each of these keeps its value.
    seen["config"] = [row for row in seen["config"] if row in wanted["config"]]
    # Facts in nobody's own words are candidates now, and so their engrams are withdrawn.
    if texts := MACHINE_WORDED.get(kept.name):
        assert [text for _, text, *_ in seen["candidates"]] == texts
        seen["memory"] = sorted(seen["memory"] + seen["candidates"], key=str)
        wanted["engrams"] = [[*row[:5], row[5] or row[3] in texts] for row in wanted["engrams"]]
    # A later version also looks at things that this one did not record.
    assert {key: seen[key] for key in wanted} == wanted


def test_each_release_is_kept():
    assert {"0.1.0", "0.2.0"} <= {path.name for path in VERSIONS}


@each_version
@pytest.mark.sqlite
def test_its_data_folder_opens_whole_and_work_goes_on(installations, kept):
    old = installations("old", migrated=False)
    shutil.unpack_archive(kept / "data.zip", old.home)
    assert_whole(old, kept)

    old.aim("waterfall", "run", "--all")
    (workspace,) = old.home.glob("workspaces/1/shop*")
    memory = workspace / "memory/MEMORY.md"
    assert "linter" in memory.read_text() and "seed data" in memory.read_text()
    graveyard = workspace / "continuity/private/PRUNED_GRAVEYARD.jsonl"
    before = graveyard.read_bytes()
    restored = old.aim.json("unprune", "--conversation", 1, "--all")
    assert old.aim("export", 1, "--as", "active").stdout == (
        old.aim("export", 1, "--as", "original").stdout
    )
    added = graveyard.read_bytes().removeprefix(before).splitlines()
    assert len(added) == len(restored) > 0


@each_version
def test_its_backup_restores_whole(installation, aim, kept):
    aim("backup", "restore", kept / "backup.zip")
    assert_whole(installation, kept)


@each_version
def test_its_cartridge_opens_whole(aim, kept):
    rows = aim.json("engram", "import", kept / "library.engram", "--approve")
    keys = "uid", "title", "problem", "solution"
    wanted = [engram[:4] for engram in expected(kept)["engrams"]]
    assert sorted([row[key] for key in keys] for row in rows) == wanted
