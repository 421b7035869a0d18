"""The Proposer's logic: turn reports into one proposal of changes to memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pipeline.distil.answers import Answers
from pipeline.distil.deltas import Achievement, Batch, Delta, Line, Op, Ruling
from pipeline.distil.match_facts import Known
from pipeline.distil.question import Choices, Question, questions_about
from pipeline.distil.rulings import removed_by, repeated_by, replaced_by
from pipeline.distil.statements import Entry, by_key, takeovers, without_taken_over
from pipeline.harvest.notes import NoteKind
from pipeline.harvest.subjects import subject_of


@dataclass(frozen=True, slots=True)
class HarvestReport:
    title: str
    lines: Sequence[Line]


class Proposal:
    """The lasting lines of some reports, beside the statements that were known before them."""

    def __init__(self, reports: Sequence[HarvestReport], earlier: Iterable[Entry]) -> None:
        self.reports = reports
        known = by_key(earlier)
        lasting = [line for report in reports for line in report.lines if line.is_lasting]
        lines = sorted(without_taken_over(lasting), key=lambda line: line.saying.moment)
        # A chat that was moved here is harvested again, though its facts came along.
        cited = {(s.message, s.quote) for e in known.values() for s in e.sayings if s.by_judge}
        lines = [line for line in lines if (line.saying.message, line.saying.quote) not in cited]
        self._taken = takeovers(lines, known.values())
        # What a person made of a sentence stands, so the judge's reading of it is not needed.
        self.lines = [
            line for line in lines if not any(e.is_curated for e in self._taken.get(line, ()))
        ]
        self.entries = by_key([*known.values(), *map(Entry.of_line, self.lines)])
        taken = {entry.key for line in self.lines for entry in self._taken.get(line, ())}
        said = by_key(map(Entry.of_line, self.lines))
        self.new = [
            self.entries[key]
            for key, entry in said.items()
            if key not in known or key in taken or entry.is_removal
        ]
        hidden = taken | {entry.key for entry in self.new}
        self.known = [
            entry for key, entry in known.items() if key not in hidden and self._can_bear(entry)
        ]

    def _can_bear(self, entry: Entry) -> bool:
        """Return whether an entry can bear on a new line. A removal does only on earlier ones."""
        if not entry.is_removal:
            return True
        return bool(self.lines and entry.moment and entry.moment > self.lines[0].saying.moment)

    def questions(self) -> list[Question]:
        """Return what to ask the judge. A project in which it has found nothing asks nothing."""
        is_judged = any(entry.by_judge for entry in self.entries.values())
        return list(questions_about(self.new, self.known)) if is_judged else []

    def batch(self, known: Known, answers: Iterable[tuple[Question, Choices]] = ()) -> Batch:
        """Return the changes to memory: by the judge's answers, and else by the wording."""
        ruled = Answers(self.entries, answers)
        deltas = []
        for line in self.lines:
            op = Op.REMOVE if line.kind is NoteKind.FORGET else Op.ADD
            same = frozenset(name for each in self._taken.get(line, ()) for name in each.names)
            delta = Delta(op, line.kind, line.text, line.subject, (line.saying,))
            deltas.append(ruled.apply(replace(delta, ruling=Ruling(same)), Entry.of_line(line).key))
        compared = (_compared(delta, known) for delta in (*deltas, *ruled.further_changes()))
        achievements = (each for report in self.reports for each in _achievements(report))
        return Batch(tuple(filter(None, compared)), tuple(achievements))


def _compared(delta: Delta, known: Known) -> Delta | None:
    """Name the current fact that a change is about. Return None if the person rejected it."""
    if delta.op is Op.REMOVE:
        # Pass the removal on even if memory has no match: its target may be in this same proposal.
        meant = removed_by(delta, known.current)
        return replace(delta, against=meant[0].text if meant else "")
    if same := repeated_by(delta, known.current):
        return replace(delta, against=same[0].text)
    if repeated_by(delta, known.rejected):
        return None
    if contradicted := replaced_by(delta, known.current):
        return replace(delta, op=Op.CONTRADICT, against=contradicted[0].text)
    return delta


def _achievements(report: HarvestReport) -> Iterator[Achievement]:
    for line in report.lines:
        if line.kind is NoteKind.SOLVED and line.text.startswith("Solved"):
            yield Achievement(line.saying.conversation, line.text, line.subject)
    if changed := [line for line in report.lines if line.kind is NoteKind.FILE]:
        files = tuple(dict.fromkeys(line.text for line in changed))
        subject = subject_of(report.title, files)
        yield Achievement(changed[0].saying.conversation, report.title, subject, files)
