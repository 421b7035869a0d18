"""Finished work: the calls, results and thinking behind answers that the agent has given."""

from collections import deque
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from conversations.cuts.plan import Plan, marker_for, standing_edits
from conversations.detect.eurekas.tag import carries_tag
from conversations.detect.outputs import LONG, Output, file_read_by, foldable_output
from conversations.detect.stale import sift
from conversations.stubs import part_of
from conversations.timeline import Timeline
from conversations.transcript import BlockKind, Role, Spot

_MARKER_TOPIC = "finished work (the tool calls behind the answers below)"
_MOST_FILES = 60
# The agent is still working with its last few calls, and with the files of its last turn that
# had any. Each is kept within a number of tokens: beyond that, caching it again after the cut
# costs as much as reading it again, which is seldom needed.
_LAST_CALLS, _ROOM_FOR_CALLS = 5, 1500
_ROOM_FOR_FILES = 4000


@dataclass(slots=True)
class _Step:
    """A call, with what stays or leaves together with it."""

    call: Spot
    # The position at which the reply that made the call begins.
    reply: int
    turn: int
    # The thinking and the remarks that led to the call.
    lead_in: list[Spot]
    # The files that it read or edited.
    files: frozenset[str]
    tokens: int
    results: list[Spot] = field(default_factory=list)

    @property
    def spots(self) -> list[Spot]:
        return [*self.lead_in, self.call, *self.results]


@dataclass(slots=True)
class _File:
    """What the agent has seen of a file: its last whole read or write, and the steps since."""

    steps: list[_Step] = field(default_factory=list)
    # The last turn that edited it.
    edited: int = -1


class Backlog:
    """The work in one context that could be folded or masked, read a stretch at a time.

    Nothing that it says depends on the messages after those read, so a replay can ask it before
    each prompt. The timeline starts at the context's start.
    """

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        # For each file that the agent must read again before it edits it, what was hidden of it.
        self.unseen: dict[str, list[Spot]] = {}
        self._end = self._reply = self._turn = 0
        self._lead_in: list[Spot] = []
        # By the spot of their call: the steps that are not hidden, and those among them that wait
        # for nothing more, such as a failed command passing.
        self._steps: dict[Spot, _Step] = {}
        self._settled: dict[Spot, _Step] = {}
        self._unsettled: list[Output] = []
        # The calls whose result a "file unchanged" stub points at.
        self._originals: set[Spot] = set()
        # Each turn's final answer, and the last turn that has one.
        self._answers: dict[int, Spot] = {}
        self._last_calls: deque[_Step] = deque(maxlen=_LAST_CALLS)
        # In the order in which they were last used.
        self._files: dict[str, _File] = {}
        # The last turn that used one.
        self._files_turn = 0

    def read_to(self, end: int) -> None:
        """Read on, up to but not including this position."""
        for position in range(self._end, end):
            message = self.timeline.messages[position]
            is_reply = message.role is Role.ASSISTANT
            if not is_reply:
                self._reply, self._lead_in = position + 1, []
            self._turn += message.is_prompt
            for index, block in enumerate(message.blocks):
                if block.kind is BlockKind.CALL:
                    self._add_call((position, index))
                elif block.kind is BlockKind.RESULT:
                    self._add_result((position, index))
                elif is_reply and block.kind is not BlockKind.MEDIA:
                    self._lead_in.append((position, index))
                    if block.tokens and not message.continues:
                        self._answers[self._turn] = position, index
        self._end = max(self._end, end)

    def _add_call(self, spot: Spot) -> None:
        call = self.timeline.block(spot)
        files = frozenset(filter(None, [file_read_by(call), *(edit.path for edit in call.edits)]))
        step = _Step(spot, self._reply, self._turn, self._lead_in, files, call.tokens)
        self._steps[spot], self._lead_in = step, []
        self._last_calls.append(step)
        self._answers.pop(self._turn, None)

    def _add_result(self, spot: Spot) -> None:
        timeline, result = self.timeline, self.timeline.block(spot)
        step = self._step_of(spot)
        if step is None or result.sealed:
            return
        step.results.append(spot)
        step.tokens += result.tokens + result.extra_tokens
        self._settled.pop(step.call, None)
        self._unsettled.append(foldable_output(timeline, spot))
        if spot in timeline.originals:
            self._originals.add(timeline.pairs[timeline.originals[spot]][0])
        elif not result.failed:
            self._note_files(step)

    def _step_of(self, result: Spot) -> _Step | None:
        return self._steps.get(self.timeline.pairs.get(result, [result])[0])

    def _note_files(self, step: _Step) -> None:
        call = self.timeline.block(step.call)
        for path in sorted(step.files):
            edits = [edit for edit in call.edits if edit.path == path]
            is_whole = any(e.old is None and e.new for e in edits) if edits else not part_of(call)
            file = self._files[path] = self._files.pop(path, _File())
            if is_whole:
                file.steps.clear()
            file.steps.append(step)
            file.edited = step.turn if edits else file.edited
            self._files_turn = step.turn

    def forget(self, hidden: Set[Spot]) -> None:
        """Stop offering the work that a cut has hidden."""
        paths: set[str] = set()
        for call in self._steps.keys() & hidden:
            paths |= self._steps.pop(call).files
            self._settled.pop(call, None)
        for path in paths & self._files.keys():
            file = self._files[path]
            if file.steps and file.steps[0].call in hidden:
                self.unseen[path] = file.steps[0].spots
            file.steps = [step for step in file.steps if step.call not in hidden]

    def waiting(self, masked: Set[Spot], spared: Set[Spot]) -> list[Plan]:
        """Return a plan that folds finished work, and one that masks the output of the rest.

        Either is left out if it is empty. Neither covers a block in `spared`.
        """
        self._settle()
        needed = self._originals | self._in_use()
        # Work that was interrupted is finished once a later turn has an answer.
        answered = next(reversed(self._answers), -1)
        folding: list[_Step] = []
        masking: set[Spot] = set()
        for call, step in sorted(self._settled.items()):
            if call in needed or not spared.isdisjoint(step.spots):
                continue
            if step.turn <= answered:
                folding.append(step)
            else:
                masking.update(s for s in step.results if s not in masked and self._is_long(s))
        plans = [self._fold(folding)] if folding else []
        if masking:
            plans.append(Plan(frozenset(masking), "", min(masking)[0], masks=True))
        return plans

    def _settle(self) -> None:
        passed, self._unsettled = sift(self._unsettled, recent=0)
        spots = {(output.position, output.block) for output in passed}
        for step in filter(None, map(self._step_of, spots)):
            if spots.issuperset(step.results):
                self._settled[step.call] = step

    def _in_use(self) -> set[Spot]:
        """Return the calls of the steps that the agent is still working with.

        A file stays with its last whole read, as Claude Code refuses to edit one that it has not
        seen read. Those that were edited come first.
        """
        used = reversed(self._files.values())
        files = [file for file in used if file.steps and file.steps[-1].turn == self._files_turn]
        files.sort(key=lambda file: file.edited < self._files_turn)
        groups = [file.steps for file in files]
        # The file that it has just edited is the likeliest to be edited next, however long it is.
        always = groups[0] if files and files[0].edited == self._turn else []
        last_calls = _fitting([[step] for step in reversed(self._last_calls)], _ROOM_FOR_CALLS)
        return {step.call for step in (*always, *last_calls, *_fitting(groups, _ROOM_FOR_FILES))}

    def _is_long(self, spot: Spot) -> bool:
        block = self.timeline.block(spot)
        return block.tokens + block.extra_tokens >= LONG

    def _fold(self, steps: list[_Step]) -> Plan:
        timeline = self.timeline
        spots = frozenset(s for step in steps for s in step.spots if not self._is_answer(step, s))
        files = standing_edits(timeline, spots)
        marker = marker_for(timeline, spots, _MARKER_TOPIC, files, _MOST_FILES)
        return Plan(spots, marker, timeline.pause_at_or_before(steps[0].reply), tuple(files))

    def _is_answer(self, step: _Step, spot: Spot) -> bool:
        """Return whether a block is a turn's real answer, though a call and "Done." followed it."""
        block = self.timeline.block(spot)
        if block.kind is not BlockKind.TEXT:
            return False
        final = self._answers.get(step.turn)
        longest_remark = max(LONG, self.timeline.block(final).tokens if final else 0)
        return block.tokens > longest_remark or carries_tag(block.text)


def describe(answers: int) -> tuple[str, str]:
    """Return the topic and the reason for a span that folds the work behind this many answers."""
    topic = f"the work behind {answers:,} answer{'s' * (answers != 1)}"
    return topic, "These turns are over, and their prompts and final answers stay"


def _fitting(groups: list[list[_Step]], room: int) -> Iterator[_Step]:
    """Yield the steps of each group, in turn, that still fits whole into this many tokens."""
    for steps in groups:
        tokens = sum(step.tokens for step in steps)
        if tokens <= room:
            room -= tokens
            yield from steps
