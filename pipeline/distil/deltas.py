"""What the stages hand on."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from pipeline.harvest.notes import Kind

Json = dict[str, Any]
# Orders what was said. Between equal times, what was imported later counts as later.
Moment = tuple[datetime, int]


class Op(StrEnum):
    ADD = "add"
    REMOVE = "remove"
    CONTRADICT = "contradict"


@dataclass(frozen=True, slots=True)
class Saying:
    """One time that something was said."""

    message: int
    conversation: int
    # A fork or another export repeats its original, so the two count as one chat.
    chat: int
    at: datetime
    # The other messages that it rests on.
    rests_on: tuple[int, ...] = ()
    # How many chats must say it before it is a fact.
    needs: int = 1
    # A rule counts even where the work around it was withdrawn.
    is_rule: bool = False
    # It holds only for as long as its Eureka does.
    is_eureka: bool = False
    # Its place in the chat, which is the same in every telling. None: it repeats no other.
    exchange: int | None = None

    @property
    def moment(self) -> Moment:
        return self.at, self.message

    def to_json(self) -> Json:
        return asdict(self) | {"at": self.at.isoformat()}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        at, rests_on = datetime.fromisoformat(data["at"]), tuple(data["rests_on"])
        return cls(**data | {"at": at, "rests_on": rests_on})


def without_echoes(sayings: Iterable[Saying]) -> list[Saying]:
    """Less what a copy of a chat only repeats. An undated copy would make old words new."""
    first: dict[tuple[int, int | None], int] = {}
    return [
        each
        for each in sorted(sayings, key=lambda each: each.moment)
        if each.exchange is None
        or first.setdefault((each.chat, each.exchange), each.conversation) == each.conversation
    ]


def is_established(sayings: Iterable[Saying]) -> bool:
    sayings = list(sayings)
    chats = len({saying.chat for saying in sayings})
    return any(saying.needs <= chats for saying in sayings)


@dataclass(frozen=True, slots=True)
class Line:
    """A line of a report."""

    kind: Kind
    text: str
    subject: str
    saying: Saying

    @property
    def is_lasting(self) -> bool:
        return self.saying.needs > 0 or self.kind is Kind.FORGET

    def to_json(self) -> Json:
        return asdict(self) | {"saying": self.saying.to_json()}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        saying = Saying.from_json(data["saying"])
        return cls(Kind(data["kind"]), data["text"], data["subject"], saying)


@dataclass(frozen=True, slots=True)
class Delta:
    """An operation on memory. For a Remove, the text names what is to go."""

    op: Op
    kind: Kind
    text: str
    subject: str
    sayings: tuple[Saying, ...]
    # What it says again, contradicts or removes in memory, as far as was known.
    against: str = ""
    # What it overruled before either reached memory. That is kept as history.
    overruled: tuple["Delta", ...] = ()
    # How it read before a person edited it.
    wordings: tuple[str, ...] = ()

    @property
    def moment(self) -> Moment:
        return without_echoes(self.sayings)[-1].moment

    def with_history(self) -> Iterator["Delta"]:
        for earlier in self.overruled:
            yield from earlier.with_history()
        yield replace(self, overruled=())

    def without(self, conversation: int) -> list["Delta"]:
        """What is left of it, or of its history, once a conversation is gone."""
        sayings = tuple(each for each in self.sayings if each.conversation != conversation)
        overruled = [left for each in self.overruled for left in each.without(conversation)]
        return (
            [replace(self, sayings=sayings, overruled=tuple(overruled))] if sayings else overruled
        )

    def to_json(self) -> Json:
        sayings = [saying.to_json() for saying in self.sayings]
        return asdict(self) | {
            "sayings": sayings,
            "overruled": [d.to_json() for d in self.overruled],
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            Op(data["op"]),
            Kind(data["kind"]),
            data["text"],
            data["subject"],
            tuple(map(Saying.from_json, data["sayings"])),
            data["against"],
            tuple(map(cls.from_json, data["overruled"])),
            tuple(data["wordings"]),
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
