"""Keep the rows by which Claude Code's /rewind restores files, when their messages are cut.

A prompt has a snapshot, which names a backup of each file edited so far. A file's first edit adds
its first backup in a row of its own. The client ignores any row whose message is missing, and would
then no longer know that file.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from conversations.formats.jsontext import Json, as_dict, as_str, dumps

_SNAPSHOT, _DELTA = "file-history-snapshot", "file-history-delta"
_UNTRACKED = "hasUntrackedChanges"


def is_checkpoint(row: Json) -> bool:
    return row.get("type") in (_SNAPSHOT, _DELTA)


@dataclass(slots=True)
class Checkpoints:
    """The checkpoint rows of a log that is being written."""

    # By line number.
    rows: dict[int, Json] = field(default_factory=dict)
    # The id of each message that was left out, and that of the last marker before it.
    markers: dict[str, str] = field(default_factory=dict)

    def rewritten(self) -> Iterator[tuple[int, bytes]]:
        """Yield the lines to replace. An empty one is to be dropped.

        The rows of a prompt that lost a message become one snapshot. So do those of all prompts
        behind a marker, which then stands for the files as they were before those prompts.
        """
        groups: defaultdict[str, dict[int, Json]] = defaultdict(dict)
        for line, row in self.rows.items():
            prompt = _prompt_of(row)
            groups[self.markers.get(prompt) or prompt][line] = row
        for anchor, rows in groups.items():
            named = {id for row in rows.values() for id in (_prompt_of(row), _message_of(row))}
            if not named.isdisjoint(self.markers):
                first, *others = rows
                yield first, dumps(_snapshot(anchor, list(rows.values())))
                yield from ((line, b"") for line in others)


def _snapshot(anchor: str, rows: list[Json]) -> Json:
    """Return one snapshot that has each file as the earliest of these prompts found it."""
    by_prompt: defaultdict[str, Json] = defaultdict(dict)
    for row in rows:
        by_prompt[_prompt_of(row)] |= _backups_in(row)
    backups: Json = {}
    for found in by_prompt.values():
        backups = found | backups
    fields = as_dict(rows[0].get("snapshot")) or {"timestamp": rows[0].get("timestamp")}
    snapshot = fields | {"messageId": anchor, "trackedFileBackups": backups}
    # The client then warns that it cannot restore everything.
    if any(as_dict(row.get("snapshot")).get(_UNTRACKED) for row in rows):
        snapshot[_UNTRACKED] = True
    return {"type": _SNAPSHOT, "messageId": anchor, "snapshot": snapshot, "isSnapshotUpdate": False}


def _backups_in(row: Json) -> Json:
    if row["type"] == _DELTA:
        return {as_str(row.get("trackingPath")): row.get("backup")}
    return as_dict(as_dict(row.get("snapshot")).get("trackedFileBackups"))


def _message_of(row: Json) -> str:
    return as_str(row.get("messageId"))


def _prompt_of(row: Json) -> str:
    prompt = row.get("snapshotMessageId") or as_dict(row.get("snapshot")).get("messageId")
    return as_str(prompt) or _message_of(row)
