"""The Proposer's question to the judge: what is asked, its text, and the checks on its answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from conversations.detect.judge.check import BrokenAnswer, SchemaChecker, object_in, plain_topic
from conversations.detect.judge.outline import Clean, plain_line
from conversations.detect.judge.request import preamble
from pipeline.distil.statements import Entry, shared_words
from pipeline.harvest.terms import terms_in

# The most statements in one question. More new ones are asked about in several.
MOST_NEW, MOST_KNOWN = 80, 200
_LONGEST_SUBJECT = 40


@dataclass(frozen=True, slots=True)
class Choice:
    """What the judge makes of one new statement. Once checked, it has keys in place of ids."""

    id: str
    op: Literal["add", "contradict", "remove", "skip"]
    subject: str = ""
    rule: bool | None = None
    same: str = ""
    against: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Half:
    """The part of a statement that still holds, where the rest is contradicted or removed."""

    id: str
    keep: str


@dataclass(frozen=True, slots=True)
class Choices:
    """The judge's answer. These classes give the schema that is sent."""

    changes: Sequence[Choice]
    halves: Sequence[Half] = ()

    def to_json(self) -> dict[str, list[Any]]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Choices":
        return cls([Choice(**c) for c in data["changes"]], [Half(**h) for h in data["halves"]])


@dataclass(frozen=True, slots=True)
class Question:
    """The keys of the statements that are asked about. It holds no text, so it can leak none."""

    new: Sequence[str]
    known: Sequence[str]

    def numbered(self, entries: Mapping[str, Entry]) -> dict[str, Entry]:
        """Return its statements by the ids that the judge sees, without those that are gone."""
        return {
            f"{letter}{number}": entries[key]
            for letter, keys in (("M", self.known), ("N", self.new))
            for number, key in enumerate(keys, 1)
            if key in entries
        }


def questions_about(new: Sequence[Entry], known: Sequence[Entry]) -> Iterator[Question]:
    """Yield questions that can be answered in any order. Each pair of statements meets in one."""
    if len(new) + len(known) < 2:
        return
    for start in range(0, len(new), MOST_NEW):
        asked = new[start : start + MOST_NEW]
        shown = _nearest([*known, *new[:start]], asked)
        yield Question([each.key for each in asked], [each.key for each in shown])


def _nearest(known: Sequence[Entry], asked: Sequence[Entry]) -> list[Entry]:
    """Return as many of the known statements as fit: those that share the most terms, and stand."""
    terms = frozenset().union(*(terms_in(each.text) for each in asked))

    def nearness(entry: Entry) -> float:
        own = terms_in(entry.text)
        return len(own & terms) / max(1, len(own)) + (0 if entry.is_past else 0.5)

    chosen = {each.key for each in sorted(known, key=nearness, reverse=True)[:MOST_KNOWN]}
    return [each for each in known if each.key in chosen]


def question_text(shown: Mapping[str, Entry], clean: Clean) -> str:
    """Return all that the judge is sent: instructions, schema and statements."""

    def listed(letter: str) -> str:
        lines = (_line(id, each, clean) for id, each in shown.items() if id[0] == letter)
        return "\n".join(lines) or "(none)"

    return f"{preamble(__package__, Choices)}\n\nKnown:\n{listed('M')}\n\nNew:\n{listed('N')}\n"


def _line(id: str, entry: Entry, clean: Clean) -> str:
    marks = [
        f"{entry.moment[0]:%Y-%m-%d}" if entry.moment else "",
        "asks to forget" if entry.is_removal else "",
        "" if id[0] == "M" or entry.by_judge or entry.is_removal else "quoted",
        "pinned" if entry.is_pinned else "past" if entry.is_past else "",
        f"heading: {clean(entry.subject)}" if id[0] == "M" and not entry.is_removal else "",
    ]
    return plain_line(f"{id} ({', '.join(filter(None, marks))}) {clean(entry.text)}")


def check_choices(text: str, shown: Mapping[str, Entry], clean: Clean) -> tuple[Choices, list[str]]:
    """Return the parts of an answer that hold, and a note on each that does not."""
    given = object_in(text, "changes")
    checker = _Checker(shown, clean)
    changes = checker.changes(given["changes"])
    if not changes:
        raise BrokenAnswer(
            " ".join(["The answer has no change that can be used.", *checker.dropped[:3]])
        )
    return Choices(changes, checker.halves(given.get("halves"), changes)), checker.dropped


class _Checker(SchemaChecker):
    def __init__(self, shown: Mapping[str, Entry], clean: Clean) -> None:
        super().__init__(clean)
        self.shown = shown

    def changes(self, values: Any) -> list[Choice]:
        left = [id for id in self.shown if id[0] == "N"]
        changes = []
        for title, choice in self.items("change", values, Choice):
            if choice.id in left:
                left.remove(choice.id)
                changes.append(self._change(title, choice))
            else:
                self.dropped.append(f"{title} is for no new statement, or for one that has one.")
        if left:
            self.dropped.append(f"No change is given for {', '.join(left)}: the wording decides.")
        return changes

    def _change(self, title: str, given: Choice) -> Choice:
        entry = self.shown[given.id]
        op = "remove" if entry.is_removal else given.op
        against = [each for id in given.against if (each := self._other(title, id, entry))]
        if op == "remove" and any(each.is_pinned for each in against):
            self.dropped.append(f"{title} removes a pinned fact, which stays.")
        same = self._other(title, given.same, entry) if given.same and op != "remove" else None
        if same and (same.is_removal or same in against):
            self.dropped.append(f"{title} repeats a statement that it is against.")
            same = None
        return replace(
            given,
            id=entry.key,
            op=op,
            subject=plain_topic(self.line(given.subject))[:_LONGEST_SUBJECT].strip(),
            same=same.key if same else "",
            against=[each.key for each in against if not (op == "remove" and each.is_pinned)],
        )

    def _other(self, title: str, id: str, entry: Entry) -> Entry | None:
        if id in self.shown and self.shown[id] != entry:
            return self.shown[id]
        self.dropped.append(f"{title} names itself, or a statement that is not in this request.")
        return None

    def halves(self, values: Any, changes: Sequence[Choice]) -> list[Half]:
        disputed = {key for each in changes if each.against for key in (each.id, *each.against)}
        halves = []
        for title, half in self.items("half", values, Half):
            entry, keep = self.shown.get(half.id), self.line(half.keep)
            if entry is None or entry.key not in disputed or entry.is_removal:
                self.dropped.append(f"{title} is of no statement that is contradicted or removed.")
            elif entry.is_pinned or entry.is_past:
                self.dropped.append(f"{title} is of a pinned or past fact, which stays as it is.")
            elif not _is_part(keep, entry.text):
                self.dropped.append(f"{title} keeps words that are not a part of its statement.")
            else:
                halves.append(Half(entry.key, keep))
        return halves


def _is_part(part: str, whole: str) -> bool:
    """Return whether a text is mostly made of the other's words. A redacted one would mislead."""
    is_redacted = part.count("[") > whole.count("[")
    return len(part) < len(whole) and shared_words(part, whole) > 0.5 and not is_redacted
