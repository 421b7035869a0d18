"""A conversation as the pulse sees it: the turns that mean something, and what still stands."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property

from conversations.copies.lineage import FILLER
from conversations.detect import cues
from conversations.detect.eurekas.lesson import Lesson
from conversations.detect.eurekas.problem import is_about, subjects
from conversations.detect.eurekas.stance import Stance, Step, stances_in
from conversations.detect.finding import Fix
from conversations.detect.judge.findings import Judgement
from conversations.detect.prose import keywords
from conversations.timeline import Timeline
from conversations.transcript import Block, BlockKind, Role, Spot, blocks_in

# How many of the last turns tell of the present. An older plan or failure is probably overtaken.
_RECENT = 5
# How many turns may lie between two reports of one problem.
_LONGEST_GAP = 2
# The fewest keywords of a prompt that can be understood alone.
NAMING = 3
# In characters. A shorter reply seldom says what was done.
_TELLING_REPLY = 300


@dataclass(frozen=True, slots=True)
class Stretch:
    """A span, by its first and last prompt."""

    first: int
    last: int
    topic: str = ""
    # The blocks that its cut hides, and the files that they left changed.
    spots: Set[Spot] = frozenset()
    files: Sequence[str] = ()
    # For a Eureka: the files that fixed it, and the check that passed.
    fix: Fix | None = None


@dataclass(frozen=True, slots=True)
class Turn:
    """A prompt, with the answers to it and to any "continue" after it."""

    # -1 for work that began without a prompt, from a plan or a summary.
    prompt: int
    positions: range

    @property
    def name(self) -> str:
        return f"prompt {self.prompt + 1}" if self.prompt >= 0 else "the start"


@dataclass
class Chat:
    """All that a pulse is made from. The caller has removed the secrets."""

    timeline: Timeline
    folder: str = ""
    # The Eurekas to quote, oldest first.
    solved: Sequence[tuple[Stretch, Lesson]] = ()
    # Flip-flops that are believed, and ranges that the person cut.
    withdrawn: Sequence[Stretch] = ()
    # Flip-flops that are only likely. Their turns are shown, with a warning.
    doubtful: Sequence[Stretch] = ()
    loops: Sequence[Stretch] = ()
    # Further blocks that are not to be quoted: the trial and error of Eurekas.
    trials: Set[Spot] = field(default_factory=frozenset)
    judgements: Sequence[Judgement] = ()

    @cached_property
    def stances(self) -> list[Stance]:
        return stances_in(self.timeline)

    @cached_property
    def gone(self) -> set[Spot]:
        """Return the blocks of withdrawn work."""
        return {spot for each in self.withdrawn for spot in each.spots}

    @cached_property
    def suspect(self) -> set[Spot]:
        """Return the blocks that were withdrawn, or probably were."""
        return self.gone.union(*(each.spots for each in self.doubtful))

    @cached_property
    def turns(self) -> list[Turn]:
        """Return the turns of which anything still stands, in order."""
        exchanges, end = self.timeline.exchanges, len(self.timeline.messages)
        starts = [(-1, 0)]
        starts += [(n, each.start) for n, each in enumerate(exchanges) if self._says_something(n)]
        ends = [*(start for _, start in starts[1:]), end]
        turns = (Turn(n, range(start, to)) for (n, start), to in zip(starts, ends, strict=True))
        return [turn for turn in turns if self.said(turn) or self.reply(turn)]

    @cached_property
    def recent(self) -> range:
        """Return the positions of the messages in the last few turns."""
        last = self.turns[-_RECENT:]
        return range(last[0].positions.start if last else 0, len(self.timeline.messages))

    @cached_property
    def reported(self) -> Stretch | None:
        """Return the prompts about the trouble that was reported last, if it is still open."""
        floor = max((each.last + 1 for each, _ in self.solved), default=0)
        reports: list[int] = []
        gap = 0
        for turn in reversed(self.turns):
            if turn.prompt < floor or gap > (_LONGEST_GAP if reports else 1):
                break
            stance = self.stances[turn.prompt]
            later = [self.stances[prompt] for prompt in reports]
            gap += 1
            # A problem is still there after an attempt at it was withdrawn. A request is not.
            stands = self.said(turn) and (stance.complains or not self.is_taken_back(turn.prompt))
            if stands and _belongs(stance, later, is_adjacent=gap == 1):
                reports.append(turn.prompt)
                gap = 0
            if stance.turns or stance.step is Step.TASK:
                break
        return Stretch(reports[-1], reports[0]) if reports else None

    def blocks(self, positions: range | None = None) -> Iterator[tuple[Spot, Block]]:
        """Yield the blocks that are not suspect, by default of the whole chat."""
        messages = self.timeline.messages
        found = blocks_in(messages, range(len(messages)) if positions is None else positions)
        return ((spot, block) for spot, block in found if spot not in self.suspect)

    def said(self, turn: Turn) -> str:
        """Return what the person typed, unless it is left out."""
        return self.typed(turn.prompt, self.gone, self.trials) if turn.prompt >= 0 else ""

    def typed(self, prompt: int, *left_out: Set[Spot]) -> str:
        """Return a prompt, without the blocks that are in any of these sets."""
        start = self.timeline.exchanges[prompt].start
        found = blocks_in(self.timeline.messages, range(start, start + 1))
        kept = (block for spot, block in found if not any(spot in each for each in left_out))
        return "\n\n".join(block.typed for block in kept if block.typed)

    def spoken(self, positions: range) -> list[Spot]:
        """Return the agent's text blocks, except those of withdrawn work."""
        messages = self.timeline.messages
        return [
            spot
            for spot, block in blocks_in(messages, positions)
            if messages[spot[0]].role is Role.ASSISTANT
            and block.kind is BlockKind.TEXT
            and block.text.strip("` \n-") not in ("", FILLER)
            and spot not in self.gone
        ]

    def reply(self, turn: Turn) -> list[Spot]:
        """Return the agent's last words in a turn, with those before them if they say little."""
        kept: list[Spot] = []
        for spot in reversed(self.spoken(turn.positions)):
            if spot in self.trials or len(self.text(kept)) >= _TELLING_REPLY:
                break
            kept.insert(0, spot)
        return kept

    def text(self, spots: Sequence[Spot]) -> str:
        return "\n\n".join(self.timeline.block(spot).text.strip() for spot in spots)

    def is_taken_back(self, prompt: int) -> bool:
        """Return whether the work that a prompt asked for was withdrawn, or probably was."""
        spans = (*self.withdrawn, *self.doubtful)
        inside = (each for each in spans if each.first <= prompt < each.last)
        return any(not each.spots.isdisjoint(self.timeline.answer(prompt)) for each in inside)

    def turn_at(self, position: int) -> Turn:
        begun = [turn for turn in self.turns if turn.positions.start <= position]
        return begun[-1] if begun else Turn(-1, range(0))

    @cached_property
    def judged(self) -> list[tuple[int, Judgement]]:
        """Return the judge's answers that count, each after its last prompt, in order.

        One does not count if a later one saw all of its turns, or a rewind took its end away.
        """
        kept: list[tuple[set[int], Judgement]] = []
        for judgement in self.judgements:
            here = judgement.turns_in(self.timeline)
            if here and max(judgement.prompts) in here:
                seen = set(here.values())
                kept = [*(each for each in kept if not each[0] <= seen), (seen, judgement)]
        return sorted(((max(seen), each) for seen, each in kept), key=lambda pair: pair[0])

    def tells_of_withdrawn(self, text: str) -> bool:
        """Return whether a judge's sentence has a word that only withdrawn prompts used."""
        return not keywords(text).isdisjoint(self._withdrawn_words)

    @cached_property
    def _withdrawn_words(self) -> set[str]:
        gone = [self.timeline.block(spot).typed for spot in self.gone]
        if not any(gone):
            return set()
        standing = (f"{self.said(turn)}\n{self.text(self.reply(turn))}" for turn in self.turns)
        return set(keywords("\n".join(gone))).difference(*map(keywords, standing))

    def _says_something(self, prompt: int) -> bool:
        """Return whether a prompt is more than "continue", a client's command or a draft."""
        stance = self.stances[prompt]
        is_answered = bool(self.spoken(self.timeline.exchanges[prompt].answer))
        if stance.is_command:
            return is_answered
        following = self.stances[prompt + 1 : prompt + 2]
        if not is_answered and any(each.typed.startswith(stance.typed) for each in following):
            return False  # It was sent again.
        is_bare = len(stance.words.split()) == len(stance.typed.split())
        # "Yes please" answers a question.
        return not (is_bare and cues.only_continues(stance.words.lower().replace("please", "")))


def _belongs(stance: Stance, later: Sequence[Stance], is_adjacent: bool) -> bool:
    """Return whether a prompt is about the trouble of the `later` reports, the last one first."""
    if not later:
        return stance.complains and not stance.success
    following = later[-1]
    # "That did not help" is about the request before it, even if that was no complaint.
    if following.denial is not None and (is_adjacent or stance.complains):
        return True
    if not stance.complains:
        return False
    if following.errors and following.insistence is None:
        return any(map(stance.repeats_error_of, later))
    is_vague = following.insistence is not None or len(following.subject) < NAMING
    return is_vague or is_about(stance.subject, subjects(later))
