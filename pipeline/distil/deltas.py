"""The values that pass from stage to stage: sayings, report lines, deltas and batches."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from enum import StrEnum
from hashlib import sha256
from typing import Any, Self

from pipeline.harvest.notes import NoteKind

Json = dict[str, Any]
# (time, message id), for ordering sayings. On equal times, the later import counts as later.
Moment = tuple[datetime, int]


class Op(StrEnum):
    ADD = "add"
    REMOVE = "remove"
    CONTRADICT = "contradict"


@dataclass(frozen=True, slots=True)
class Saying:
    """One occurrence of a statement in a conversation."""

    message: int
    conversation: int
    # Shared by a conversation, its forks and its other exports, which count as one chat.
    chat: int
    at: datetime
    # The ids of other messages that support it. Only sayings that 0.1.0 stored have any.
    rests_on: tuple[int, ...] = ()
    # How many chats must say it before it is a fact. With 0 it stays in the report.
    needs: int = 1
    # A rule counts even where the work around it was withdrawn.
    is_rule: bool = False
    # It counts only while its Eureka is confirmed.
    is_eureka: bool = False
    # The number of its exchange, which is the same in every version of the chat. None if it is not
    # to be treated as a repeat of another version.
    exchange: int | None = None
    # The person's own words, where the fact is worded otherwise.
    quote: str = ""
    # The judge found it, and worded its fact.
    by_judge: bool = False
    # A checksum of the words around it, if there are many.
    passage: str = ""

    @property
    def moment(self) -> Moment:
        return self.at, self.message

    def to_json(self) -> Json:
        return asdict(self) | {"at": self.at.isoformat()}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        at = datetime.fromisoformat(data["at"])
        rests_on = tuple(data["rests_on"])
        return cls(**data | {"at": at, "rests_on": rests_on})


def without_repeats(sayings: Iterable[Saying]) -> list[Saying]:
    """Return the sayings in order, without those that another version of the chat said first.

    Otherwise a copy without timestamps would make old statements look new.
    """
    first: dict[tuple[int, int | None], int] = {}
    kept = []
    for saying in sorted(sayings, key=lambda each: each.moment):
        said_first_in = first.setdefault((saying.chat, saying.exchange), saying.conversation)
        if saying.exchange is None or said_first_in == saying.conversation:
            kept.append(saying)
    return kept


def is_established(sayings: Iterable[Saying]) -> bool:
    """Return whether enough different chats have said it to make it a fact.

    A passage that several chats hold word for word is a stock prompt, and does not count.
    """
    sayings = list(sayings)
    chats_with = Counter(passage for passage, _ in {(each.passage, each.chat) for each in sayings})
    own = [each for each in sayings if not each.passage or chats_with[each.passage] == 1]
    chats = len({saying.chat for saying in own})
    return any(saying.needs <= chats for saying in own)


@dataclass(frozen=True, slots=True)
class Line:
    """A line of a report."""

    kind: NoteKind
    text: str
    subject: str
    saying: Saying

    @property
    def is_lasting(self) -> bool:
        """Return whether the line can change memory, rather than only appear in the report."""
        return self.saying.needs > 0 or self.kind is NoteKind.FORGET

    def to_json(self) -> Json:
        return asdict(self) | {"saying": self.saying.to_json()}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        saying = Saying.from_json(data["saying"])
        return cls(NoteKind(data["kind"]), data["text"], data["subject"], saying)


def key_of(text: str) -> str:
    """Return a checksum by which to name a statement without keeping its words."""
    return sha256(text.encode(errors="replace")).hexdigest()[:12]


@dataclass(frozen=True, slots=True)
class Ruling:
    """How the judge relates a change to other statements, each named by its `key_of`."""

    same: frozenset[str] = frozenset()
    # Those that it contradicts or removes.
    against: frozenset[str] = frozenset()
    # Those that it only seems to, by its wording.
    compatible: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.same or self.against or self.compatible)

    def __or__(self, other: "Ruling") -> "Ruling":
        against = self.against | other.against
        compatible = (self.compatible | other.compatible) - against
        return Ruling(self.same | other.same, against, compatible)

    def to_json(self) -> Json:
        return {name: sorted(keys) for name, keys in asdict(self).items() if keys}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(**{name: frozenset(keys) for name, keys in data.items()})


@dataclass(frozen=True, slots=True)
class Delta:
    """One change to memory. For a Remove, the text names what is to be removed."""

    op: Op
    kind: NoteKind
    text: str
    subject: str
    sayings: tuple[Saying, ...]
    # The text of the fact that it repeats, contradicts or removes, as known when it was made.
    against: str = ""
    # The deltas that it overruled before they reached memory. They are kept as history.
    overruled: tuple["Delta", ...] = ()
    # Its earlier texts, if a person has edited it.
    wordings: tuple[str, ...] = ()
    ruling: Ruling = Ruling()

    @property
    def by_judge(self) -> bool:
        return any(saying.by_judge for saying in self.sayings)

    @property
    def moment(self) -> Moment:
        return without_repeats(self.sayings)[-1].moment

    def with_history(self) -> Iterator["Delta"]:
        """Yield the deltas that this one overruled, and then this one."""
        for earlier in self.overruled:
            yield from earlier.with_history()
        yield replace(self, overruled=())

    def without(self, conversation: int) -> list["Delta"]:
        """Return this delta without a conversation's sayings.

        If it has no others, return what remains of the deltas that it overruled.
        """
        sayings = tuple(each for each in self.sayings if each.conversation != conversation)
        overruled = [left for each in self.overruled for left in each.without(conversation)]
        if not sayings:
            return overruled
        return [replace(self, sayings=sayings, overruled=tuple(overruled))]

    def to_json(self) -> Json:
        sayings = [saying.to_json() for saying in self.sayings]
        return asdict(self) | {
            "sayings": sayings,
            "ruling": self.ruling.to_json(),
            "overruled": [d.to_json() for d in self.overruled],
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            Op(data["op"]),
            NoteKind(data["kind"]),
            data["text"],
            data["subject"],
            tuple(map(Saying.from_json, data["sayings"])),
            data["against"],
            tuple(map(cls.from_json, data["overruled"])),
            tuple(data["wordings"]),
            Ruling.from_json(data.get("ruling", {})),
        )


@dataclass(frozen=True, slots=True)
class Achievement:
    """Work that was done in a conversation: a problem solved, or files changed."""

    conversation: int
    text: str
    subject: str
    files: tuple[str, ...] = ()

    def to_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(**data | {"files": tuple(data["files"])})


@dataclass(frozen=True, slots=True)
class Batch:
    """A proposal, a Daily State or a milestone."""

    deltas: tuple[Delta, ...] = ()
    achievements: tuple[Achievement, ...] = ()
    subject: str = ""

    def __bool__(self) -> bool:
        return bool(self.deltas or self.achievements)
