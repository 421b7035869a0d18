"""The form in which engrams are sent between installations, and how two copies merge.

`merged` is commutative, associative and idempotent, so installations that exchange records in any
order, any number of times, end up with the same engrams. Plain Python.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from conversations.errors import Refusal
from conversations.text import one_line
from pipeline.engrams.content import Content, storable, text_at, texts_at

LONGEST_NAME = 150
MOST_VERSIONS = 100
_MOST_ANCESTORS = 10_000
_MOST_SHOWN = 1000
_LAST_EPOCH = 2**30
_VERSION_ID = re.compile(r"[0-9a-f]{16}")


@dataclass(frozen=True, slots=True)
class Version:
    # Random, so that it reveals nothing about the content.
    id: str
    # The id of every version that its editor knew of.
    ancestors: tuple[str, ...]
    at: datetime
    editor: str
    content: Content
    outdated: bool = False
    withdrawn: bool = False
    # Values that a person put back in a preview. Later redaction leaves them in.
    shown: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "at": self.at.astimezone(UTC).isoformat(),
            "editor": self.editor,
            "outdated": self.outdated,
            "withdrawn": self.withdrawn,
            "content": self.content.as_json(),
            "shown": list(self.shown),
            "ancestors": list(self.ancestors),
        }

    @classmethod
    def from_json(cls, given: object) -> "Version":
        if not isinstance(given, dict):
            raise Refusal("An engram's version must be a JSON object.")
        id, ancestors = text_at(given, "id"), texts_at(given, "ancestors")
        if not all(map(_VERSION_ID.fullmatch, (id, *ancestors))):
            raise Refusal("A version's id must be 16 hexadecimal digits.")
        if id in ancestors or len(ancestors) > _MOST_ANCESTORS:
            raise Refusal(f"A version has up to {_MOST_ANCESTORS:,} ancestors other than itself.")
        return cls(
            id,
            tuple(sorted(set(ancestors))),
            _time_at(given, "at"),
            as_name(text_at(given, "editor")),
            Content.from_json(given.get("content")).tidy(),
            _flag_at(given, "outdated"),
            _flag_at(given, "withdrawn"),
            texts_at(given, "shown")[:_MOST_SHOWN],
        )


@dataclass(frozen=True, slots=True)
class EngramRecord:
    uid: UUID
    author: str
    created_at: datetime
    # Rises with each sharing and retraction. A later epoch replaces an earlier one entirely.
    epoch: int
    # The versions that nobody has edited further, the current one first. More than one means a
    # conflict, and none means a retraction.
    versions: tuple[Version, ...]

    @property
    def is_retracted(self) -> bool:
        return not self.versions

    def as_json(self) -> dict[str, Any]:
        return {
            "uid": str(self.uid),
            "author": self.author,
            "created_at": self.created_at.astimezone(UTC).isoformat(),
            "epoch": self.epoch,
            "versions": [version.as_json() for version in self.versions],
        }

    @classmethod
    def from_json(cls, given: object) -> "EngramRecord":
        if not isinstance(given, dict):
            raise Refusal("An engram must be a JSON object.")
        try:
            uid = UUID(text_at(given, "uid"))
        except ValueError:
            raise Refusal("An engram's uid must be a UUID.") from None
        epoch, listed = given.get("epoch"), given.get("versions")
        if type(epoch) is not int or not 0 <= epoch <= _LAST_EPOCH:
            raise Refusal(f"An engram's epoch must be a whole number from 0 to {_LAST_EPOCH}.")
        if not isinstance(listed, list) or len(listed) > MOST_VERSIONS:
            raise Refusal(f"An engram's versions must be a list of at most {MOST_VERSIONS}.")
        author = as_name(text_at(given, "author"))
        created_at = _time_at(given, "created_at")
        return cls(uid, author, created_at, epoch, latest(map(Version.from_json, listed)))


def latest(versions: Iterable[Version]) -> tuple[Version, ...]:
    """Return the versions that no other version descends from, newest first."""
    by_id = {version.id: version for version in versions}
    # Requiring a descendant to have more ancestors means that a faked cycle still leaves a version.
    superseded = {
        id
        for version in by_id.values()
        for id in version.ancestors
        if id in by_id and len(by_id[id].ancestors) < len(version.ancestors)
    }
    heads = (version for id, version in by_id.items() if id not in superseded)
    return tuple(sorted(heads, key=lambda version: (version.at, version.id), reverse=True))


def merged(one: EngramRecord, other: EngramRecord) -> EngramRecord:
    """Merge two records of one engram. A retraction beats an edit made at the same time."""
    if one.epoch != other.epoch:
        return max(one, other, key=lambda record: record.epoch)
    is_retracted = one.is_retracted or other.is_retracted
    versions = () if is_retracted else latest((*other.versions, *one.versions))
    return EngramRecord(one.uid, one.author, one.created_at, one.epoch, versions)


def unheard_of(known: EngramRecord, received: EngramRecord) -> EngramRecord:
    """Return `received` with our own copy of each version that we already know.

    This keeps a sender from rewording an existing version. An honest record merges to the same
    result either way.
    """
    if known.epoch != received.epoch or known.is_retracted or received.is_retracted:
        return received
    ids = {id for version in known.versions for id in (version.id, *version.ancestors)}
    new = [version for version in received.versions if version.id not in ids]
    return replace(received, versions=latest((*new, *known.versions)))


def as_name(text: str) -> str:
    """Return a person's name as it is stored. Of an e-mail address, keep the part before the @."""
    return one_line(storable(text)).partition("@")[0][:LONGEST_NAME].strip()


def _time_at(given: dict[str, Any], key: str) -> datetime:
    try:
        at = datetime.fromisoformat(text_at(given, key))
        at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Refusal(f"An engram's {key} must be a time in ISO 8601 form.") from None
    if not 1970 <= at.year < 9000:
        raise Refusal(f"An engram's {key} cannot be in the year {at.year}.")
    return at


def _flag_at(given: dict[str, Any], key: str) -> bool:
    value = given.get(key, False)
    if not isinstance(value, bool):
        raise Refusal(f"An engram's {key} must be true or false.")
    return value
