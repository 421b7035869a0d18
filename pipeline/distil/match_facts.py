"""Find the known facts that a new statement repeats, contradicts or asks to remove."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from pipeline.distil.edits import changes_meaning
from pipeline.harvest.claims import Relation, forgotten, relation
from pipeline.harvest.parts import without_parts


class Worded(Protocol):
    """Anything with a text and earlier wordings of it: a fact, a delta or a statement."""

    @property
    def text(self) -> str: ...

    @property
    def wordings(self) -> Sequence[str]: ...


W = TypeVar("W", bound=Worded)


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    wordings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Known:
    """The statements that a stage compares new ones with."""

    current: Sequence[Worded] = ()
    rejected: Sequence[Worded] = ()
    # Not current yet: in a later stage, withdrawn, or waiting to be said in more chats.
    coming: Sequence[Worded] = ()


def conflict(one: str, other: str) -> bool:
    """Return whether an agent must not be given both: they contradict each other, or they may."""
    return relation(one, other) in (Relation.CONTRADICTS, Relation.UNSURE)


def is_unsure(one: str, other: str) -> bool:
    """Return whether two rivals may both hold, so that the person should be asked."""
    return relation(one, other) is not Relation.CONTRADICTS


def remainder(earlier: str, later: str) -> str:
    """Return the part of a replaced fact that the later one leaves standing, or ""."""
    return without_parts(earlier, lambda part: conflict(part, later))


def remainder_after_removal(text: str, about: str) -> str:
    """Return the part of a fact that a request to forget does not name, or ""."""
    if relation(text, about) is Relation.SAME:
        return ""
    return without_parts(text, lambda part: bool(forgotten(about, [part])))


def find_duplicate(new: Worded, known: Sequence[W]) -> W | None:
    """Return the known statement that says the same, or did before a person reworded it."""
    if exact := next((each for each in known if each.text == new.text), None):
        return exact
    return next((each for each in known if _says_the_same(new, each)), None)


def rivals(new: Worded, known: Sequence[W]) -> list[W]:
    """Return the known statements that conflict with the new one."""
    return [each for each in known if conflict(new.text, each.text)]


def named_for_removal(about: str, known: Sequence[W]) -> list[W]:
    """Return the known statements that a request to forget refers to."""
    if found := find_duplicate(Statement(about), known):
        return [found]
    return [known[index] for index in forgotten(about, [each.text for each in known])]


def _says_the_same(new: Worded, old: Worded) -> bool:
    pairs = ((a, b) for a in _wordings_of(new) for b in _wordings_of(old))
    is_same = any(a == b or relation(a, b) is Relation.SAME for a, b in pairs)
    return is_same and not conflict(new.text, old.text)


def _wordings_of(worded: Worded) -> list[str]:
    """Return the text, and those of its earlier wordings that meant the same."""
    alike = (each for each in worded.wordings if not changes_meaning(each, worded.text))
    return [worded.text, *alike]
