"""The statements that the Proposer compares, and which of them the judge's facts take over."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from conversations.detect.judge.answer import LastingFact
from conversations.detect.judge.findings import Judgement
from pipeline.distil.deltas import Delta, Line, Moment, Op, Saying, key_of
from pipeline.distil.rulings import names_of
from pipeline.harvest.notes import NoteKind

# The `shared_words` from which two passages of a prompt count as one.
_ONE_SENTENCE = 0.8


@dataclass(frozen=True, slots=True)
class Entry:
    """A report line, a pending change or a fact, with every time that it was said."""

    kind: NoteKind
    text: str
    subject: str
    sayings: tuple[Saying, ...]
    # The keys by which a ruling finds it.
    names: frozenset[str]
    wordings: tuple[str, ...] = ()
    # It was replaced, forgotten, withdrawn, retired or rejected.
    is_past: bool = False
    is_pinned: bool = False
    # A person decided on it, so its wording stays.
    is_curated: bool = False

    @classmethod
    def of_line(cls, line: Line) -> "Entry":
        names = frozenset({key_of(line.text)})
        return cls(line.kind, line.text, line.subject, (line.saying,), names)

    @classmethod
    def of_delta(cls, delta: Delta) -> "Entry":
        kind = NoteKind.FORGET if delta.op is Op.REMOVE else delta.kind
        entry = cls(kind, delta.text, delta.subject, delta.sayings, names_of(delta))
        return replace(entry, wordings=delta.wordings, is_curated=bool(delta.wordings))

    @property
    def is_removal(self) -> bool:
        return self.kind is NoteKind.FORGET

    @property
    def key(self) -> str:
        """Identifies it in a question. A request to forget may have the text of its target."""
        return key_of(f"forget\n{self.text}" if self.is_removal else self.text)

    @property
    def by_judge(self) -> bool:
        return any(saying.by_judge for saying in self.sayings)

    @property
    def moment(self) -> Moment | None:
        return max((saying.moment for saying in self.sayings), default=None)


def by_key(entries: Iterable[Entry]) -> dict[str, Entry]:
    """Return the entries by their keys. Of equal ones, the first takes the others' sayings."""
    found: dict[str, Entry] = {}
    for entry in entries:
        first = found.setdefault(entry.key, entry)
        sayings = tuple(dict.fromkeys((*first.sayings, *entry.sayings)))
        found[entry.key] = replace(first, sayings=sayings, names=first.names | entry.names)
    return found


def distinct_facts(judgements: Iterable[Judgement]) -> dict[int, list[LastingFact]]:
    """Return the judge's facts by the id of their prompt.

    Requests overlap, so a later answer may word a passage again. The first wording counts.
    """
    found: dict[int, list[LastingFact]] = defaultdict(list)
    for judgement in judgements:
        earlier = {id: [fact.quote for fact in facts] for id, facts in found.items()}
        for fact in judgement.answer.facts:
            id = judgement.prompts.get(fact.turn)
            quotes = earlier.get(id or 0, ())
            if id and all(shared_words(fact.quote, each) < _ONE_SENTENCE for each in quotes):
                found[id].append(fact)
    return dict(found)


def takeovers(lines: Sequence[Line], entries: Iterable[Entry]) -> dict[Line, list[Entry]]:
    """Return, for each of the judge's lines, the entries that the cues made of the same sentence.

    The judge may make two facts of one sentence. Only the nearer takes the entry over, unless a
    person has decided on it.
    """
    judged: dict[int, list[Line]] = defaultdict(list)
    for line in lines:
        if line.saying.by_judge and line.is_lasting:
            judged[line.saying.message].append(line)
    taken: dict[Line, list[Entry]] = defaultdict(list)
    for entry in (each for each in entries if not each.is_removal):
        original = (*entry.wordings, entry.text)[0]
        for saying in (each for each in entry.sayings if not each.by_judge):
            near = [
                line
                for line in judged[saying.message]
                if shared_words(line.saying.quote, original) >= _ONE_SENTENCE
            ]
            near.sort(key=lambda line: shared_words(line.text, original), reverse=True)
            for line in near if entry.is_curated else near[:1]:
                taken[line].append(entry)
    # The half that outlived a sentence must not be joined with it again.
    return {line: [e for e in each if e.is_past] or each for line, each in taken.items()}


def without_taken_over(lines: Sequence[Line]) -> list[Line]:
    """Drop the cues' lines for which the judge has one of its own."""
    entries = [Entry.of_line(line) for line in lines if line.is_lasting]
    taken = {entry for each in takeovers(lines, entries).values() for entry in each}
    return [line for line in lines if not taken or Entry.of_line(line) not in taken]


def shared_words(one: str, other: str) -> float:
    """Return the share of the shorter text's words that the other has too."""
    shorter, longer = sorted((one.lower().rstrip(".。"), other.lower()), key=len)
    if shorter and shorter in longer:  # Some scripts have no spaces to split at.
        return 1
    words = set(re.findall(r"\w+", shorter))
    return len(words.intersection(re.findall(r"\w+", longer))) / max(1, len(words))
