"""Turn the judge's checked answers into rulings on the Proposer's changes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pipeline.distil.deltas import Delta, Op, Ruling, Saying
from pipeline.distil.match_facts import named_for_removal, rivals
from pipeline.distil.question import Choice, Choices, Question
from pipeline.distil.statements import Entry
from pipeline.harvest.notes import AT_ONCE, IF_KEPT, IF_REPEATED, NoteKind


class Answers:
    """What the judge said of each new statement. Statements that are gone since are ignored."""

    def __init__(
        self, entries: Mapping[str, Entry], answers: Iterable[tuple[Question, Choices]]
    ) -> None:
        self._entries = entries
        self._choices: dict[str, Choice] = {}
        # For each new statement, those that the judge saw beside it.
        self._seen: dict[str, list[Entry]] = {}
        self._halves: dict[str, str] = {}
        for question, choices in answers:
            shown = [each for each in question.numbered(entries).values() if not each.is_removal]
            for choice in (each for each in choices.changes if each.id in entries):
                self._choices[choice.id], self._seen[choice.id] = choice, shown
            self._halves |= {half.id: half.keep for half in choices.halves if half.id in entries}
        self._repeats = {key: {key} for key in entries}
        for key, choice in self._choices.items():
            if choice.same in entries and not self._takes_back(choice.same):
                joined = self._repeats[key] | self._repeats[choice.same]
                self._repeats |= dict.fromkeys(joined, joined)

    def apply(self, delta: Delta, key: str) -> Delta:
        """Return a report line's change as the judge would have it."""
        choice = self._choices.get(key)
        if choice is None:
            return delta
        opposed = self._opposed(key)
        against = self._names(each for each in opposed if not self._takes_back(each))
        delta = replace(delta, subject=choice.subject or delta.subject)
        if choice.op == "remove":
            lookalikes = named_for_removal(delta.text, self._seen[key])
            ruling = Ruling(against=against, compatible=self._names_of(lookalikes) - against)
            sayings = tuple(replace(each, is_rule=True) for each in delta.sayings)
            return replace(delta, op=Op.REMOVE, sayings=sayings, ruling=ruling)
        same = self._names(self._repeats[key])
        compatible = self._names_of(rivals(delta, self._seen[key])) - against - same
        if choice.rule is not None and delta.by_judge:
            delta = replace(delta, kind=NoteKind.RULE if choice.rule else NoteKind.DECISION)
        sayings = tuple(self._weighed(each, delta.kind, choice, opposed) for each in delta.sayings)
        ruling = delta.ruling | Ruling(same, against, compatible)
        return replace(delta, sayings=sayings, ruling=ruling)

    def further_changes(self) -> Iterator[Delta]:
        """Yield the halves that still hold, and earlier removals whose target has come only now."""
        for key, text in self._halves.items():
            whole, opposed = self._entries[key], self._opposed(key)
            if whole.sayings and opposed:
                sayings = tuple(
                    replace(each, by_judge=True, quote=each.quote or whole.text)
                    for each in whole.sayings
                )
                ruling = Ruling(compatible=self._names(opposed | self._repeats[key]))
                yield Delta(Op.ADD, whole.kind, text, whole.subject, sayings, ruling=ruling)
        for key, choice in self._choices.items():
            for other in choice.against:
                removal = self._entries.get(other)
                if removal and removal.is_removal and other not in self._choices:
                    ruling = Ruling(against=self._entries[key].names)
                    yield Delta(
                        Op.REMOVE,
                        removal.kind,
                        removal.text,
                        choice.subject or removal.subject,
                        removal.sayings,
                        ruling=ruling,
                    )

    def _weighed(self, saying: Saying, kind: NoteKind, choice: Choice, opposed: set[str]) -> Saying:
        """Make a slight statement a candidate, and a doubtful one sure if it changes a rule."""
        moments = (self._entries[key].moment for key in opposed if not self._takes_back(key))
        needs = saying.needs
        if any(moment is None or moment < saying.moment for moment in moments):
            needs = AT_ONCE
        elif choice.op == "skip":
            needs = IF_REPEATED if saying.by_judge else IF_KEPT
        return replace(saying, needs=needs, is_rule=kind is NoteKind.RULE)

    def _opposed(self, key: str) -> set[str]:
        """Return what is against a statement or its repeats, whichever side the judge named."""
        ours = self._repeats[key]
        named: set[str] = set()
        for other, choice in self._choices.items():
            if other in ours:
                named.update(choice.against)
            elif not ours.isdisjoint(choice.against):
                named.add(other)
        return {each for other in named for each in self._repeats.get(other, ())} - ours

    def _takes_back(self, key: str) -> bool:
        choice = self._choices.get(key)
        return choice.op == "remove" if choice else self._entries[key].is_removal

    def _names(self, keys: Iterable[str]) -> frozenset[str]:
        return self._names_of([self._entries[key] for key in keys])

    @staticmethod
    def _names_of(entries: Sequence[Entry]) -> frozenset[str]:
        return frozenset(name for entry in entries for name in entry.names)
