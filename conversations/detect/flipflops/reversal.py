"""Read a prompt as a reversal: what it withdraws, and whether it asks for anything else."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache, lru_cache

from conversations.detect.cues import (
    LIST_ITEM,
    clause_bounds,
    gives_lasting_instruction,
    is_task,
    opening,
    pattern,
)
from conversations.detect.lexicon import Cue
from conversations.detect.prose import keywords, sentences
from conversations.detect.topics import noun_phrase


class Move(StrEnum):
    """The ways to withdraw work, each named after its cue.

    The first that a clause matches counts.
    """

    UNDONE = "undone"  # "I reverted it"
    BACK = "back"  # "go back to X": an earlier state is wanted
    UNDO = "undo"  # "revert that": the attempt is rejected
    DROP = "drop"  # "never mind": the goal is given up
    REMOVE = "remove"  # "delete the button": withdraws only what this chat asked for
    UNASKED = "unasked"  # "I didn't ask for that"
    UNWANTED = "unwanted"  # "I don't want a cache"


# These object to something, and do not say how much of the work is to go.
COMPLAINTS = frozenset({Move.UNASKED, Move.UNWANTED})
_ABOUT_A_THING = (Move.DROP, Move.REMOVE)
_ANY_MOVE = Cue("reversal", "|".join(Move), anywhere=True)
_OWN_SENTENCE = pattern(r"(?:i|we|let'?s|it'?s|that'?s)\b")
_THAT = pattern(r"(?:that|it|this)\W*$")
_SOURCE = pattern(r"\W*from~")
_SHORT_PROMPT = 400
# After a longer preamble, "that" may mean something which the preamble named.
_SHORT_WITH_PREAMBLE = 100
# Only this many of a prompt's first and last sentences are read; the middle is usually pasted.
_FIRST, _LAST = 10, 4


@cache
def cue(name: str) -> Cue:
    """Return a cue from `data/reversal.toml`."""
    return Cue("reversal", name)


@dataclass(frozen=True, slots=True)
class Clause:
    """A clause of a prompt that withdraws something."""

    move: Move
    # `cue` is the words that matched, as the person wrote them. `text` is the whole clause, and
    # `rest` the clause without the cue.
    cue: str
    text: str
    rest: str
    # True if it is in a list or under a condition, and so may only describe a feature.
    hedged: bool = False

    @property
    def subject(self) -> frozenset[str]:
        """Return the keywords of what is withdrawn; none for "that" or "the last change"."""
        return _named_in(self.rest.removesuffix(self.tail))

    @property
    def tail(self) -> str:
        """Return the words after the name of what is dropped, such as "in favour of a menu"."""
        phrase = noun_phrase(self.rest)
        return self.rest.partition(phrase)[2] if phrase and self.move in _ABOUT_A_THING else ""

    @property
    def says_more(self) -> bool:
        return bool(_named_in(self.tail)) and not _SOURCE.match(self.tail)

    @property
    def phrase(self) -> str:
        return noun_phrase(self.rest) if self.subject else ""

    def says(self, name: str) -> bool:
        """Return whether the clause matches the cue with this name."""
        return cue(name).search(self.text) is not None


@lru_cache(maxsize=256)
def _named_in(text: str) -> frozenset[str]:
    return keywords(cue("vague").without(cue("your_work").without(text)))


@dataclass(frozen=True, slots=True)
class Reversal:
    """What a prompt's wording withdraws. Without clauses, only the answer can show a reversal."""

    clauses: tuple[Clause, ...] = ()
    # True if the prompt says more than the withdrawal, and so may also be a new request.
    asks_more: bool = True
    replaces: bool = False
    partial: bool = False
    brief: bool = False

    @property
    def orders(self) -> list[Clause]:
        """Return the clauses that say what to withdraw, preferring those that are not hedged."""
        orders = [clause for clause in self.clauses if clause.move not in COMPLAINTS]
        return [clause for clause in orders if not clause.hedged] or orders

    @property
    def moves(self) -> set[Move]:
        return {clause.move for clause in self.orders}

    @property
    def named(self) -> Clause | None:
        """Return the first order that names what it withdraws, or None."""
        return next((clause for clause in self.orders if clause.subject), None)

    @property
    def gives_up(self) -> bool:
        """Return whether it drops the current work without naming it, as in "Never mind"."""
        return any(each.move is Move.DROP and not each.subject for each in self.orders)

    @property
    def picks_some(self) -> bool:
        """Return whether it withdraws a few of several things, as in "Remove the first two"."""
        names = (each.rest for each in self.orders if each.move is not Move.BACK)
        return any(map(cue("some_of").search, names))

    @property
    def sweeping(self) -> bool:
        """Return whether it withdraws a whole line of work, not just its last step."""
        removes = Move.REMOVE in self.moves and Move.UNDO not in self.moves
        return removes or any(clause.says("everything") for clause in self.orders)


@lru_cache(maxsize=4096)
def read_reversal(words: str) -> Reversal:
    """Parse a prompt's own words for clauses that withdraw work."""
    clauses: list[Clause] = []
    others: list[str] = []
    longest = _SHORT_PROMPT
    every = sentences(words)
    every = every[:_FIRST] + every[_FIRST:][-_LAST:]
    # A fast path: few prompts contain any cue, and searching is quicker than parsing the clauses.
    if not any(map(_ANY_MOVE.search, every)):
        return Reversal()
    for sentence in every:
        for found, left in _read_sentence(sentence):
            clauses += found
            others += [clause.tail for clause in found if clause.says_more]
            if re.search(r"\w", cue("chatter").without(left)):
                others.append(left)
                if not clauses:
                    longest = _SHORT_WITH_PREAMBLE
    if not clauses:
        return Reversal()
    named = [clause.subject for clause in clauses if clause.subject]
    replaces = any(map(cue("replacing").search, [*others, *(clause.rest for clause in clauses)]))
    asks_more = (
        bool(others)
        or replaces
        or gives_lasting_instruction(words)
        or any(not subject & named[0] for subject in named)
    )
    # "Remove the button on phones" leaves it elsewhere.
    removes_in_part = any(each.move is Move.REMOVE and each.says_more for each in clauses)
    return Reversal(
        tuple(clauses),
        asks_more=asks_more,
        replaces=replaces,
        partial=removes_in_part or cue("partial").search(words) is not None,
        brief=len(words) <= longest,
    )


def _read_sentence(sentence: str) -> Iterator[tuple[list[Clause], str]]:
    """Yield, for each clause, the withdrawals in it and the text that is left over."""
    governed, described = bool(LIST_ITEM.match(sentence)), False
    for start, end in clause_bounds(sentence):
        raw = sentence[start:end].strip()
        text = opening(raw)
        found, left = _moves_in(raw, text, sentence[end:])
        condition = cue("condition").search(text)
        yield [_hedged(each, governed or bool(condition), described) for each in found], left
        # "If it fails, revert that" is hedged; "It fails when I save, revert that" is not.
        at_an_edge = condition and (condition.start() == 0 or condition.end() == len(text))
        governed = governed or bool(at_an_edge)
        described = described or bool(condition) or (not found and is_task(text))


def _hedged(clause: Clause, governed: bool, described: bool) -> Clause:
    """Return the clause, marked as hedged if a condition or a description precedes it."""
    points = _THAT.match(clause.rest) or clause.says("your_work")
    hedged = clause.hedged or governed or (described and not points)
    return replace(clause, hedged=hedged and clause.move is not Move.UNDONE)


def _moves_in(raw: str, text: str, following: str) -> tuple[list[Clause], str]:
    """Return the withdrawals in one clause, and the text that is left over.

    `text` is the clause `raw` without its lead-in, and `following` is the rest of the sentence.
    """
    for move in Move:
        # A complaint can begin with what would elsewhere be a lead-in: "no quiero".
        whole = raw if move in COMPLAINTS else text
        match = cue(move).search(whole)
        if match is None:
            continue
        before, after = whole[: match.start()], whole[match.end() :]
        clause = Clause(move, whole[slice(*match.span())], whole, f"{before} {after}".strip())
        if move in COMPLAINTS:
            return [clause], text
        if _is_no_order(raw, raw.rfind(text) + match.start(), clause, after + following):
            continue
        # "Nevermind just delete it" and "nvm I found it" are two clauses without a comma.
        if move is Move.DROP and after.strip():
            more, left = _moves_in(after.strip(), opening(after.strip()), following)
            if more or _OWN_SENTENCE.match(after.strip()):
                return [Clause(move, clause.cue, clause.cue, before), *more], left
        if move is Move.UNDONE and clause.says("place") and not clause.says("your_work"):
            continue
        if move is Move.BACK and clause.says("place"):
            if not clause.says("earlier_state"):
                continue
            clause = replace(clause, hedged=True)  # "the previous page"
        return [clause], ""
    return [], text


def _is_no_order(raw: str, start: int, clause: Clause, after: str) -> bool:
    """Return whether the cue is negated or names a feature, and so is not an order."""
    negation = cue("negation").search(raw)
    if negation and negation.start() < start:
        return True
    if clause.move is Move.UNDONE:
        return clause.says("accident")
    # What follows is matched together with the cue's last letter, to which it may be attached.
    return cue("no_order").match(clause.cue[-1] + after[:30]) is not None
