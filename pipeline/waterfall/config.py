"""Keep the settings in the database and `core/CONFIG.json` in sync.

The file is read at each use and each valid setting in it wins, so an edit needs no restart.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction

from conversations.models import Workspace
from conversations.workspaces.files import WriteFailure, create_file, replace_file
from pipeline.distil.config_file import DEFAULTS, BadSettings, parse, values_in, with_values
from pipeline.models import Configuration, Stage, Waterfall

FILE = Path("core/CONFIG.json")
_MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Config:
    values: Mapping[str, Any]
    # An error message for each file that has mistakes.
    problems: list[str] = field(default_factory=list)

    def interval(self, stage: Stage) -> timedelta:
        return timedelta(hours=self.values[f"tier{stage.value}"])

    @property
    def keeps_consumed(self) -> bool:
        return bool(self.values["cleanup_mode"] == Configuration.Cleanup.ARCHIVE)


def config_path() -> Path:
    return settings.AIM_HOME / FILE


def current() -> Config:
    """Return the installation's settings, and store any changes made in the file."""
    stored = _stored()
    try:
        content = _read(config_path())
        if content is None:
            return _create_file_from(stored)
        found, problems = values_in(parse(content), stored.values)
    except BadSettings as problem:
        found, problems = stored.values, [str(problem)]
    values = DEFAULTS | found
    if values != stored.values:
        Configuration.objects.update(**values)
    if values["memory_budget"] != stored.memory_budget:
        # Deferred, because the caller may hold one waterfall's lock and must not wait for others.
        transaction.on_commit(lambda: Waterfall.objects.update(files_due=True))
    return Config(values, _messages(config_path(), problems))


def config_of(waterfall: Waterfall, common: Config | None = None) -> Config:
    """Return a waterfall's settings: the common ones plus its linked repository's overrides."""
    common = common or current()
    linked = Workspace.objects.filter(project_id=waterfall.project_id, owner_id=waterfall.owner_id)
    repository = linked.values_list("repository", flat=True).first()
    path = Path(repository or "") / FILE
    try:
        content = _read(path) if repository else None
        document = {} if content is None else parse(content)
        overrides, problems = values_in(document, waterfall.overrides)
    except BadSettings as problem:
        overrides, problems = waterfall.overrides, [str(problem)]
    if overrides.get("memory_budget") != waterfall.overrides.get("memory_budget"):
        waterfall.files_due = True
        Waterfall.objects.filter(pk=waterfall.pk).update(files_due=True)
    if overrides != waterfall.overrides:
        waterfall.overrides = overrides
        Waterfall.objects.filter(pk=waterfall.pk).update(overrides=overrides)
    return Config({**common.values, **overrides}, [*common.problems, *_messages(path, problems)])


def save(changes: Mapping[str, Any]) -> None:
    """Save these settings, and leave the others in the file as they are, mistakes included.

    The file is written first, because it wins after a crash.
    """
    with transaction.atomic():
        Configuration.objects.select_for_update().get(pk=_stored().pk)
        before = current().values
        document = parse(with_values(_document_to_keep(before), changes))
        # Making room for a setting can replace a section that was no JSON object.
        after = DEFAULTS | values_in(document, before)[0]
        lost = {
            name: before[name] for name in after.keys() - changes if after[name] != before[name]
        }
        replace_file(config_path(), [with_values(document, lost)])
        current()


def _stored() -> Configuration:
    return Configuration.objects.get_or_create(pk=1)[0]


def _create_file_from(stored: Configuration) -> Config:
    with suppress(WriteFailure):  # the stored settings work without the file
        create_file(config_path(), [with_values({}, stored.values)])
    return Config(stored.values)


def _document_to_keep(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the file's JSON, so that saving keeps its other keys, or else one with `values`."""
    path = config_path()
    if (content := _read(path)) is not None:
        try:
            return parse(content)
        except BadSettings:
            # The invalid file's other keys cannot be carried over, so keep a copy of it.
            replace_file(path.with_name(f"{path.name}.bad"), [content])
    return parse(with_values({}, values))


def _read(path: Path) -> bytes | None:
    try:
        if not path.is_file():
            return None
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise BadSettings("It is larger than 1 MiB.")
        return path.read_bytes()
    except OSError as error:
        raise BadSettings(f"It cannot be read: {error.strerror}.") from error


def _messages(path: Path, problems: list[str]) -> list[str]:
    return [f"{path}: {' '.join(problems)} The last good settings stay."] if problems else []
