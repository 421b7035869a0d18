"""Work out what `aim init` changes in a repository, and carry it out.

A receipt says what was added to each file, and what the file held before.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from aim_site.agent_setup import jsonc, wording
from aim_site.agent_setup.additions import (
    KIND_NAMES,
    KINDS,
    Addition,
    AlreadySet,
    Setting,
    TextBlock,
)
from aim_site.agent_setup.instructions import Repair
from aim_site.agent_setup.text_files import read_text, write_text
from aim_site.hooks.mailbox import link_path, write
from aim_site.live.plugin import MARKETPLACES
from conversations.errors import Refusal
from conversations.runtime.client_folders import claude_home
from conversations.runtime.git import own_file


@dataclass(frozen=True, slots=True)
class FileChange:
    """A file's text before and after. None means that the file does not exist."""

    path: Path
    before: str | None
    after: str | None


@dataclass(slots=True)
class SetupReceipt:
    """The stored record of what `aim init` did in a repository, by which it can be undone."""

    root: str = ""
    clients: list[str] = field(default_factory=list)
    # By path: the "additions", and the file's text "without" and "with" them.
    files: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The folders that were created, which are removed again once they are empty.
    folders: list[str] = field(default_factory=list)
    recall: bool = False

    @property
    def created(self) -> list[str]:
        return [name for name, record in self.files.items() if record["without"] is None]

    @property
    def marketplaces(self) -> set[str]:
        """Return the names under which Claude Code was told of the plugin."""
        added = (fields for record in self.files.values() for _, fields in record["additions"])
        return {each["keys"][1] for each in added if MARKETPLACES in each.get("keys", ())}


@dataclass(slots=True)
class SetupPlan:
    """The changes to make, the receipt to store afterwards, and notes for the person."""

    root: Path
    receipt: SetupReceipt
    changes: list[FileChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _receipt_path(root: Path) -> Path:
    """Return where the receipt is kept: among git's own files, or else in the data folder.

    Inside .git it moves with the repository, and is never committed.
    """
    return own_file(root, "aim-init.json") or link_path(root).with_suffix(".json")


def read_receipt(root: Path) -> SetupReceipt:
    try:
        return SetupReceipt(**json.loads(_receipt_path(root).read_text("utf-8")))
    except (OSError, ValueError):
        return SetupReceipt()


def plan(
    root: Path, clients: list[str], wanted: Iterable[Addition], repairs: Iterable[Repair] = ()
) -> SetupPlan:
    """Plan the changes: make the repairs, remove what was added last time, add what is wanted."""
    earlier = read_receipt(root)
    receipt = SetupReceipt(str(root), clients, folders=earlier.folders)
    planned = _plan(SetupPlan(root, receipt), earlier, wanted, repairs)
    _unlist(earlier.marketplaces - receipt.marketplaces, planned)
    return planned


def _unlist(marketplaces: set[str], result: SetupPlan) -> None:
    """Plan to take these out of Claude Code's own list, where they would stay as errors."""
    path = claude_home() / "plugins/known_marketplaces.json"
    with suppress(OSError, ValueError):
        if marketplaces and (before := read_text(path)):
            after = before
            for name in marketplaces:
                after = jsonc.remove(after, [name], jsonc.value_at(after, [name]), listed=False)
            if after != before:
                result.changes.append(FileChange(path, before, after))


def plan_repairs(root: Path, wanted: Iterable[Addition], repairs: Iterable[Repair]) -> SetupPlan:
    """Plan the repairs, and the mandate's move out of the files that go. Leave all else alone."""
    earlier = read_receipt(root)
    receipt = replace(earlier, root=str(root), files=dict(earlier.files))
    instruction_files = {
        name: receipt.files.pop(name)
        for name, record in earlier.files.items()
        if any(_is_mandate(KINDS[kind](**fields)) for kind, fields in record["additions"])
    }
    earlier = replace(earlier, files=instruction_files)
    return _plan(SetupPlan(root, receipt), earlier, filter(_is_mandate, wanted), repairs)


def _is_mandate(addition: Addition) -> bool:
    return not isinstance(addition, Setting) and wording.MANDATE in addition.content


def _plan(
    result: SetupPlan, earlier: SetupReceipt, wanted: Iterable[Addition], repairs: Iterable[Repair]
) -> SetupPlan:
    """Fill in `result` with the changes that lead from the `earlier` additions to the wanted."""
    root, repairs = result.root, list(repairs)
    result.notes += [f"{repair.problem} This repairs it." for repair in repairs]
    by_name: defaultdict[str, list[Addition]] = defaultdict(list)
    by_name.update({name: [] for name in (*earlier.files, *(each.path for each in repairs))})
    for addition in wanted:
        # CLAUDE.md is often a link to AGENTS.md.
        path = (root / addition.path).resolve()
        if Path(addition.path).is_absolute():
            by_name[addition.path].append(addition)
        elif path.is_relative_to(root):
            by_name[path.relative_to(root).as_posix()].append(addition)
        else:
            result.notes.append(f"{addition.path} leads out of the repository, and is left alone.")
    for name, additions in by_name.items():
        try:
            bare = now = read_text(root / name)
            for repair in repairs:
                if repair.path == name:
                    bare = repair.apply_to(bare or "")
            if name in earlier.files:
                bare = _remove_additions(bare, earlier.files[name])
            after = _apply_additions(bare, name, additions, result)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise Refusal(f"{name} cannot be read: {cause}. Nothing was changed.") from error
        if after != now:
            result.changes.append(FileChange(root / name, now, after))
    result.notes = list(dict.fromkeys(result.notes))
    return result


def lacking(root: Path, wanted: Iterable[Addition]) -> list[str]:
    """List the files in which an addition is missing, or differs from what would be added now."""
    ours = read_receipt(root).files
    names = set()
    for addition in wanted:
        try:
            text = read_text(root / addition.path)
            is_there = addition.add_to(text) == text
        except AlreadySet:
            is_there = addition.path not in ours or isinstance(addition, TextBlock)
        except (OSError, ValueError):
            is_there = False
        if not is_there and (root / addition.path).resolve().is_relative_to(root):
            names.add(addition.path)
    return sorted(names)


def _remove_additions(text: str | None, record: dict[str, Any]) -> str | None:
    """Return a file's text without the additions in its record from the receipt."""
    original: str | None = record["without"]
    if text == record["with"]:
        return original
    for kind, fields in record["additions"]:
        text = text if text is None else KINDS[kind](**fields).remove_from(text)
    is_empty = "".join((text or "").split()) in ("", "{}")
    return None if original is None and is_empty else text


def _apply_additions(
    bare: str | None, name: str, additions: Sequence[Addition], result: SetupPlan
) -> str | None:
    """Return a file's text with the additions, and record them in the plan's receipt."""
    text, added = bare, []
    for addition in additions:
        if isinstance(addition, Setting):
            addition = replace(addition, found=jsonc.depth(bare or "", addition.keys))
        before = text
        try:
            text = addition.add_to(text)
        except AlreadySet as conflict:
            result.notes.append(str(conflict))
        if text != before:
            added.append((KIND_NAMES[type(addition)], asdict(addition)))
    if added:
        result.receipt.files[name] = {"additions": added, "without": bare, "with": text}
    return text


def carry_out(planned: SetupPlan) -> None:
    """Write the planned files and the receipt. If a write fails, undo the earlier ones."""
    root, receipt = planned.root, planned.receipt
    parents = {parent for change in planned.changes for parent in change.path.parents}
    made = (os.path.relpath(parent, root) for parent in parents if not parent.exists())
    receipt.folders = sorted({*receipt.folders, *made}, reverse=True)
    done: list[FileChange] = []
    try:
        for change in planned.changes:
            write_text(change.path, change.after)
            done.append(change)
        if receipt.files:
            write(_receipt_path(root), json.dumps(asdict(receipt)))
            write(link_path(root), "")
        else:
            _receipt_path(root).unlink(missing_ok=True)
            link_path(root).unlink(missing_ok=True)
    except OSError as error:
        for change in done:
            write_text(change.path, change.before)
        raise Refusal(
            f"{error.filename} cannot be written: {error.strerror}. Nothing was changed."
        ) from error
    finally:
        for folder in receipt.folders:
            with suppress(OSError):  # it is not empty
                (root / folder).rmdir()
