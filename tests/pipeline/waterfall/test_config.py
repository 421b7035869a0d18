import json
import re

import pytest
from click.testing import CliRunner
from django.urls import reverse

from aim_site.cli import main
from conversations.models import Workspace
from pipeline.distil.config_file import DEFAULTS
from pipeline.models import Configuration
from pipeline.waterfall import config

ADMIN = reverse("admin:pipeline_configuration_change", args=[1])
ORIGINAL = {
    "paths": {"root": "C:\\Users\\Zoë"},
    "memory_pipeline": {"intervals": {"tier1": 2, "tier6": 9}, "cleanup_mode": "DELETE", "x": [1]},
}


def write(content, path=None):
    path = path or config.config_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


def written():
    return json.loads(config.config_path().read_bytes())


def test_the_file_appears_with_the_stored_settings(db):
    assert config.current().values == DEFAULTS
    assert list(written()["memory_pipeline"]["intervals"].values()) == [1, 12, 24, 72, 144]
    config.save({"tier3": 6})
    config.config_path().unlink()
    assert (
        config.current().values["tier3"] == written()["memory_pipeline"]["intervals"]["tier3"] == 6
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_the_original_scripts_works_as_it_is(db, encoding):
    write(content := json.dumps(ORIGINAL, ensure_ascii=False).encode(encoding))
    assert config.current() == config.Config(DEFAULTS | {"tier1": 2, "cleanup_mode": "delete"})
    assert config.config_path().read_bytes() == content


def test_the_admin_page_and_the_file_reflect_each_other(page):
    write(ORIGINAL)
    shown = page.get(reverse("admin:pipeline_configuration_changelist"), follow=True)
    values = shown.context["adminform"].form.initial
    assert (values["tier1"], values["cleanup_mode"]) == (2, "delete")
    assert page.post(ADMIN, values | {"tier2": "0.25"}).status_code == 302
    after = written()
    assert (
        after["memory_pipeline"]["intervals"]["tier2"] == Configuration.objects.get().tier2 == 0.25
    )
    assert after["paths"] == ORIGINAL["paths"] and after["memory_pipeline"]["x"] == [1]
    assert after["memory_pipeline"]["intervals"]["tier6"] == 9


def test_the_admin_page_refuses_a_bad_value_at_its_field(page):
    refused = page.post(ADMIN, DEFAULTS | {"tier4": "0"})
    assert list(refused.context["adminform"].form.errors) == ["tier4"]
    assert config.current().values == DEFAULTS


@pytest.mark.parametrize(
    ("section", "named"),
    [
        *(
            ({"intervals": {"tier2": bad}}, "intervals.tier2")
            for bad in (0, -1, "soon", None, True)
        ),
        *(
            ({"intervals": {"tier5": bad}}, "intervals.tier5")
            for bad in (1e400, 10**400, [], "nan")
        ),
        ({"intervals": [1]}, "memory_pipeline.intervals must"),
        ({"cleanup_mode": "shred"}, "memory_pipeline.cleanup_mode"),
        ({"memory_budget": 3}, "memory_pipeline.memory_budget"),
        ("on", "memory_pipeline must"),
    ],
)
def test_a_bad_edit_is_reported_by_key_and_the_last_good_settings_stay(db, section, named):
    last_good = {"tier1": 3, "tier2": 4, "tier5": 5, "cleanup_mode": "delete", "memory_budget": 300}
    config.save(last_good)
    write({"memory_pipeline": merged(written()["memory_pipeline"], section)})
    current = config.current()
    assert named in current.problems[0] and current.values == DEFAULTS | last_good
    config.save({"tier3": 6})
    assert config.current().values == DEFAULTS | last_good | {"tier3": 6}


def merged(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: merged(old.get(key), value) for key, value in new.items()}


MINE = {"tier2": 5, "cleanup_mode": "delete", "memory_budget": 300}
MISSPELT = [
    ("cleanup_mode", "cleanup_mod", "memory_pipeline.cleanup_mode"),
    ("cleanup_mode", "Cleanup-Mode", "memory_pipeline.cleanup_mode"),
    ("cleanup_mode", "purge", ""),
    ("memory_budget", "budget", "memory_pipeline.memory_budget"),
    ("tier2", "teir2", "memory_pipeline.intervals.tier2"),
    ("tier2", "tier22", ""),
    ("intervals", "interval", "memory_pipeline.intervals"),
    ("memory_pipeline", "memory_pipline", "memory_pipeline"),
]


@pytest.mark.parametrize(("right", "wrong", "meant"), MISSPELT)
def test_a_misspelt_key_is_named_and_keeps_its_value_while_other_edits_apply(
    db, right, wrong, meant
):
    config.save(MINE)
    edited = config.config_path().read_text().replace(f'"{right}"', f'"{wrong}"')
    write(edited.encode())
    config.save({"tier4": 7})
    current = config.current()
    assert current.values == DEFAULTS | MINE | {"tier4": 7}
    advice = f"Did you mean {meant}?" if meant else "The last good"
    assert f"{wrong}. {advice}" in current.problems[0]
    assert wrong in config.config_path().read_text()


def test_a_key_in_the_wrong_section_is_named_and_one_that_is_removed_has_its_default(db):
    config.save(MINE)
    write({"memory_pipeline": {"intervals": {"cleanup_mode": "archive"}}, "models": {}})
    current = config.current()
    assert current.values == DEFAULTS | {"cleanup_mode": "delete"}
    assert "Did you mean memory_pipeline.cleanup_mode?" in current.problems[0]


def test_an_open_admin_form_saves_only_what_was_changed_in_it(page):
    config.save(MINE)
    form = page.get(ADMIN)
    shown = form.context["adminform"].form.initial
    hidden = dict(re.findall(r'name="(initial-\w+)" value="([^"]*)"', form.text))
    write({"memory_pipeline": {"cleanup_mode": "archive", "intervals": {"tier1": "soon"}}})
    assert page.post(ADMIN, shown | hidden | {"tier3": 6}).status_code == 302
    intervals = {"tier1": "soon", "tier3": 6}
    assert written() == {"memory_pipeline": {"cleanup_mode": "archive", "intervals": intervals}}
    assert config.current().values == DEFAULTS | {"tier3": 6}


def test_the_command_names_the_nearest_setting(owner):
    refused = CliRunner().invoke(main, ["config", "cleanup_mod", "archive"])
    assert refused.exit_code and "Did you mean memory_pipeline.cleanup_mode?" in refused.stderr


@pytest.mark.parametrize("content", [b'{"paths":\n 1,}', b"", b"[]", b"\xff\xfe\xfd", b"[" * 9000])
def test_a_file_that_is_no_json_object_is_shown_and_never_lost(page, content):
    write(content)
    assert "The last good settings stay" in page.get(ADMIN).text
    assert config.config_path().read_bytes() == content
    config.save({"tier1": 3})
    assert config.config_path().with_suffix(".json.bad").read_bytes() == content
    assert not config.current().problems


def test_a_linked_repository_overrides_its_own_project(shop, tmp_path):
    shop.chat("Hello")
    config.save({"tier2": 5})
    Workspace.objects.update_or_create(
        project=shop.waterfall.project, owner=shop.owner, defaults={"repository": str(tmp_path)}
    )
    write(ORIGINAL, tmp_path / config.FILE)
    wanted = DEFAULTS | {"tier1": 2, "tier2": 5, "cleanup_mode": "delete"}
    assert config.config_of(shop.waterfall).values == wanted
    assert config.current().values["tier1"] == 1
    mistakes = {"intervals": {"tier1": "x"}, "cleanupmode": "archive"}
    write({"memory_pipeline": mistakes}, tmp_path / config.FILE)
    broken = config.config_of(shop.waterfall)
    assert broken.values == wanted and str(tmp_path / config.FILE) in broken.problems[0]
