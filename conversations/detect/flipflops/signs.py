"""Weigh the signs that a prompt withdraws work. `data/weights.toml` says what each counts for."""

from collections.abc import Iterator, Set
from dataclasses import dataclass

from conversations.cuts.plan import edits_in, restored_by, standing_edits, undone_by
from conversations.detect import cues, trouble
from conversations.detect.flipflops.deeds import Deeds, Undoing
from conversations.detect.flipflops.reversal import Clause, Move, Reversal, cue
from conversations.detect.flipflops.side_quest import UNDO_COMMAND, SideQuest
from conversations.detect.lexicon import Cue, table
from conversations.detect.prose import outside_code
from conversations.timeline import Timeline
from conversations.transcript import Spot

# An answer says in its first words what it is about to do, and in its last what it did.
_OPENING, _SCANNED = 300, 2500
_LONG_PROMPT = 600
_RECENT = 4


@dataclass(frozen=True, slots=True)
class Signs:
    """The evidence that a prompt is a reversal."""

    # The words that withdraw, as the person wrote them. Empty if only actions show the reversal.
    cue: str
    # Each is "table.key" in the weights.
    names: frozenset[str]

    def __contains__(self, name: str) -> bool:
        return name in self.names

    @property
    def are_enough(self) -> bool:
        """Return whether the weights add up to a flip-flop."""
        return _suffice(self.names)

    @property
    def are_plain(self) -> bool:
        """Return whether the prompt's wording alone is enough, and no sign counts against it."""
        said = frozenset(name for name in self.names if name.startswith(("move.", "prompt.")))
        return _suffice(said) and all(_weight(name) >= 0 for name in self.names)

    @property
    def are_an_order(self) -> bool:
        """Return whether the prompt orders the agent's work to be taken back."""
        return bool(self.names & {"move.undo", "move.back", "prompt.your_work"})


def _weight(name: str) -> float:
    group, key = name.split(".")
    return float(table("weights")[group][key])


def _suffice(names: frozenset[str]) -> bool:
    return bool(sum(map(_weight, names)) >= table("weights")["enough"])


@dataclass(frozen=True, slots=True)
class Scene:
    """A prompt, with everything needed to decide whether it is a reversal."""

    deeds: Deeds
    words: list[str]
    prompt: int
    reversal: Reversal
    undoing: Undoing
    # The project's own reversal phrase, if the prompt contains one.
    phrase: str

    def is_borne_out(self, work: Set[Spot]) -> bool:
        """Return whether the answer took all of this work back, by its edits or by its word."""
        timeline = self.deeds.timeline
        # The client carries this command out itself.
        if self.words[self.prompt] == UNDO_COMMAND:
            return True
        answer, changed = timeline.answer(self.prompt), edits_in(timeline, work).keys()
        if not timeline.is_answered(self.prompt) or changed - undone_by(timeline, answer, work):
            return False
        # An edit to the same file may be anything, unless it is the exact inverse.
        standing = changed & standing_edits(timeline, {*work, *answer})
        if changed and standing <= restored_by(timeline, answer, changed):
            return True
        said = "\n".join(text[:_OPENING] for text in _ends_of_answer(timeline, self.prompt))
        if any(timeline.block(spot).failed for spot in answer) or cue("partial").search(said):
            return False
        return _states(_answer("reverts"), said) or _states(_answer("removes"), said)


def is_worth_weighing(scene: Scene) -> bool:
    """Return whether the person gave any sign of a reversal. Agents also revert unprompted."""
    words = scene.words[scene.prompt]
    if scene.phrase:
        return True
    # The wording may be one that no cue knows. It counts if the answer undid everything that the
    # previous answer changed.
    is_cued, changed = has_cue(words, scene.reversal), scene.deeds.edits(scene.prompt - 1).keys()
    if not is_cued and not (changed and changed <= scene.undoing.files):
        return False
    if any(map(_undid_something_else, cues.clauses(words))):
        return False
    # Only files put back count here. The answer to a question about undoing is full of words for
    # it, and the answer that made "the first two" also made the third.
    if (cues.only_asks(words) or scene.reversal.picks_some) and not scene.undoing.files:
        return False
    if is_cued:
        return True
    is_stuck = trouble.says_still_broken(words)
    return not (cues.is_nudge(words) or trouble.confirms_success(words) or is_stuck)


def has_cue(words: str, reversal: Reversal) -> bool:
    """Return whether a prompt's wording withdraws something, mentions undoing, or objects."""
    if reversal.clauses or _mention(words):
        return True
    return bool(cue("objection").match(words) or cue("worse").search(words[:_LONG_PROMPT]))


def _undid_something_else(clause: str) -> bool:
    """Return whether a clause tells of an undo by accident, or of the person's own work."""
    if not (cue("accident").search(clause) or cue("own_work").search(clause)):
        return False
    return bool(cue("mention").search(clause) or cue("undoing").search(clause))


def signs_in(scene: Scene, quest: SideQuest) -> Signs:
    """Collect the signs from the prompt's strongest clause, its answer and the answer before."""
    words = scene.words[scene.prompt]
    candidates = [
        (each.cue, {*_clause_signs(each, scene, quest)}) for each in scene.reversal.clauses
    ]
    if scene.phrase:
        candidates.append((scene.phrase, {"move.project_phrase"}))
    if mention := _mention(words):
        candidates.append((mention, {"move.mention"}))
    said, names = max(candidates, key=lambda each: sum(map(_weight, each[1])), default=("", set()))
    names |= {*_prompt_signs(scene), *_answer_signs(scene.deeds.timeline, scene.prompt)}
    if scene.undoing.files:
        names.add("answer.edits_undone")
    return Signs(said, frozenset(names))


def _mention(words: str) -> str:
    """Return the first word such as "revert" that is not negated or a feature's name, or ""."""
    for match in cue("mention").finditer(words):
        before = words[max(0, match.start() - 25) : match.start()]
        after = words[match.end() - 1 :]
        if not (cue("negation").search(before) or cue("no_order").match(after[:30])):
            return words[slice(*match.span())]
    return ""


def _clause_signs(clause: Clause, scene: Scene, quest: SideQuest) -> Iterator[str]:
    yours = clause.says("your_work")
    if clause.move is Move.BACK:
        plain = clause.says("earlier_state") or not clause.subject
    else:
        plain = not clause.subject or clause.move not in (Move.UNDO, Move.DROP, Move.REMOVE)
    yield f"move.{clause.move}" if plain else f"move.{clause.move}_named"
    if clause.move is Move.REMOVE or not plain:
        if yours:
            yield "prompt.your_work"
        elif quest.known and (clause.move is not Move.REMOVE or _is_regretted(scene, quest)):
            yield "prompt.known"
    if clause.move is Move.REMOVE and clause.says("everything"):
        yield "prompt.everything"
    if clause.hedged:
        yield "prompt.hedged"
    if clause.subject and clause.says("elsewhere") and not yours:
        yield "prompt.elsewhere"


def _is_regretted(scene: Scene, quest: SideQuest) -> bool:
    """Return whether a removal withdraws recent work.

    Removing a detail, or something that was asked for long ago, is an ordinary request.
    """
    disliked = cue("worse").search(scene.words[scene.prompt][:_OPENING]) is not None
    return (quest.introduced or disliked) and len(quest.live) <= _RECENT


def _prompt_signs(scene: Scene) -> Iterator[str]:
    words = scene.words[scene.prompt]
    head = words[:_OPENING]
    if cue("objection").match(words):
        yield "prompt.objection"
    elif cue("second_thought").search(head[:60]):
        yield "prompt.second_thought"
    if cue("worse").search(head):
        yield "prompt.worse"
    if scene.reversal.moves == {Move.DROP} and cue("settled").search(head):
        yield "prompt.settled"
    if len(words) > _LONG_PROMPT:
        yield "prompt.long"


def _answer_signs(timeline: Timeline, prompt: int) -> Iterator[str]:
    texts = _ends_of_answer(timeline, prompt)
    openings = "\n".join(text[:_OPENING] for text in texts)
    concedes = _answer("concedes").search(openings)
    if concedes:
        yield "answer.concedes"
    if _answer("declines").search(openings):
        yield "answer.declines"
    elif _states(_answer("reverts"), openings):
        yield "answer.reverts"
    elif concedes and _states(_answer("removes"), openings):
        yield "answer.removes"
    elif _states(_answer("reverts"), "\n".join(texts)):
        yield "answer.reverts_later"


def _ends_of_answer(timeline: Timeline, prompt: int) -> list[str]:
    """Return the prose of the answer's first and last text."""
    replies = [block.text for _, block in timeline.replies(prompt)]
    return [outside_code(text[:_SCANNED]).strip() for text in replies[:1] + replies[1:][-1:]]


def _answer(name: str) -> Cue:
    return Cue("answers", name)


def _states(wanted: Cue, text: str) -> bool:
    """Return whether the text states this as a fact, unlike "if you want to revert"."""
    for match in wanted.finditer(text):
        before = text[max(0, match.start() - 30) : match.start()]
        for mark in ".!?\n。！？":
            before = before.rpartition(mark)[2]
        guards = (cue("negation").search(before), cue("condition").search(before))
        if not any(guards) and not cue("no_order").match(text[match.end() - 1 : match.end() + 30]):
            return True
    return False
