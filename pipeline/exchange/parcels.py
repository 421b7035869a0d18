"""A parcel is a shared engram in transit, with its audience and project. Plain Python."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from conversations.errors import Refusal
from conversations.text import one_line
from pipeline.engrams.content import storable, text_at, texts_at
from pipeline.engrams.records import EngramRecord, merged

# The size limit of a parcel in bytes, as a request or as a file.
LARGEST = 2 * 1024**2
MOST_REMOTES = 20
# The server's answer when someone pushes an engram of a project that they have left.
KEPT_BY_THE_PROJECT = "You have left its project, which keeps that engram. Your copy is private."


class Audience(StrEnum):
    PROJECT = "project"
    EVERYONE = "everyone"


@dataclass(frozen=True, slots=True)
class Place:
    """The name and git remotes by which another installation recognises a project."""

    name: str
    remotes: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "remotes": list(self.remotes)}

    @classmethod
    def from_json(cls, given: object) -> "Place | None":
        if given is None:
            return None
        if not isinstance(given, dict):
            raise Refusal("A project must have a name, and may have remotes.")
        remotes = texts_at(given, "remotes")[:MOST_REMOTES]
        return cls(one_line(storable(text_at(given, "name"))), remotes)


@dataclass(frozen=True, slots=True)
class SyncState:
    """An engram's sync state. Two copies with equal states need no sync."""

    epoch: int
    versions: frozenset[str]
    audience: Audience | None

    def as_json(self) -> dict[str, Any]:
        return {"epoch": self.epoch, "versions": sorted(self.versions), "audience": self.audience}

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> "SyncState":
        return cls(given["epoch"], frozenset(given["versions"]), _audience(given))


@dataclass(frozen=True, slots=True)
class Parcel:
    """An engram's record, with its audience and project. A retraction has only the record."""

    record: EngramRecord
    audience: Audience | None = None
    place: Place | None = None

    @property
    def sync_state(self) -> SyncState:
        ids = frozenset(version.id for version in self.record.versions)
        return SyncState(self.record.epoch, ids, self.audience)

    def as_json(self) -> dict[str, Any]:
        project = self.place.as_json() if self.place else None
        return self.record.as_json() | {"audience": self.audience, "project": project}

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> "Parcel":
        record = EngramRecord.from_json(given)
        if record.epoch < 1:
            raise Refusal("A shared engram's epoch is at least 1.")
        if record.is_retracted:
            return cls(record)
        return cls(record, _audience(given), Place.from_json(given.get("project")))


def _audience(given: dict[str, Any]) -> Audience | None:
    if not given["versions"]:
        return None
    if given.get("audience") not in list(Audience):
        raise Refusal("An engram's audience must be project or everyone.")
    return Audience(given["audience"])


def joined(one: Parcel, other: Parcel) -> Parcel:
    """Merge two parcels of the same engram.

    Within an epoch an audience can only widen, so the wider of the two is the newer.
    """
    record = merged(one.record, other.record)
    if record.is_retracted:
        return Parcel(record)
    current = [each for each in (one, other) if each.record.epoch == record.epoch]
    is_for_all = any(each.audience is Audience.EVERYONE for each in current)
    return Parcel(record, Audience.EVERYONE if is_for_all else Audience.PROJECT, current[0].place)


def to_publish(here: Parcel, there: Parcel | None, belongs_there: bool) -> Parcel:
    """Return the parcel that a git remote should hold, given ours and the one that it holds now.

    If the engram has since been shared with a different audience, this remote is told only that the
    earlier sharing has ended.
    """
    if not (belongs_there or here.record.is_retracted):
        here = Parcel(replace(here.record, epoch=here.record.epoch - 1, versions=()))
    return joined(there, here) if there else here
