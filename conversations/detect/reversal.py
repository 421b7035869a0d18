"""Read a prompt as a reversal: what it withdraws, and whether it asks for anything else."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from conversations.detect.cues import gives_lasting_instruction, is_task, opening, pattern
from conversations.detect.prose import keywords, sentences
from conversations.detect.topics import noun_phrase


class Move(Enum):
    DROP = auto()  # "never mind": the goal is given up
    UNDO = auto()  # "revert that": the attempt is rejected
    BACK = auto()  # "go back to X": an earlier state is wanted
    REMOVE = auto()  # "delete the button": withdraws only what this chat asked for


_ABOUT_A_THING = (Move.DROP, Move.REMOVE)
_IT = "(?:it|that|this|them|everything)"
_MOVES = {
    Move.DROP: pattern(r"""
        never\s*mind|nvm|scratch|scrap|abandon|ditch|forget(?:~about)?|disregard|on~second~thoughts?
        |(?:i(?:'ve|~have)?~)?changed~my~mind|(?:cancel|drop)(?=~(?:that|it|this)\W*$)
    """),
    Move.BACK: pattern(rf"""
        (?:go|switch|change|put|set|move|revert|roll|turn)~(?:{_IT}~)?back~to|revert~(?:{_IT}~)?to
        |(?:restore|return~to)(?=~the~(?:previous|original|old|earlier))
    """),
    Move.UNDO: pattern(rf"""
        revert|/?undo|roll\s*back|(?:roll|put|change|switch|take)~{_IT}~back|back~{_IT}~out
        |(?:discard|throw~(?:away|out))(?=~(?:all~)?(?:that|those|these|your|the~last))
        |i(?:'ve|~have)?~(?:just~|already~)?(?:reverted|undid|undone|discarded|rolled~back)
    """),
    Move.REMOVE: pattern(
        r"delete|remove|kill|get~rid~of|drop|take~(?:out|away)|take(?=~(?:it|that)~out)"
    ),
}
_CLAUSE_BREAK = pattern(r"\s*[,;:—–]\s*|\s+-+\s+|\.{2,}|~(?:and|but|then|because|since|&)~")
# After a move: an object that points at something, not a noun as in "undo button".
_POINTING = pattern(r"""
    \W*$|(?:it|that|this|those|these|them|the|your|all|everything|what|whatever|both|last|my|our
           |changes?|please|just|back|i|we|let'?s)\b
""")
_VAGUE = keywords("""
    change changes edit edits last latest previous recent original earlier old prior first whole
    entire completely entirely altogether everything whatever both idea approach attempt version
    code work way done made added said asked wrote stuff part bit state anymore request fix
    modification right two three few possible
""")
_EVERYTHING = pattern(
    r"\b(?:all|everything|whole|entire(?:ly)?|completely|altogether|idea|original|first)\b"
)
_CONDITION = pattern(r"""
      \b(?:if(?!~(?:you~(?:can|could)|possible))|when(?:ever)?|unless|once|until|in~case|whether
          |on~(?:click|failure|error|cancel)|by~(?:accident|mistake)|accidentally|afterwards|redo)\b
    | (?<!\bwe\s)(?<!\byou\s)\bsh(?:ould|all)\b
""")
_PROTEST = pattern(r"\?\W*(?:no\b|don'?t|are~you|why)")
_OWN_SENTENCE = pattern(r"(?:i|we|let'?s|it'?s|that'?s)\b")
_SOURCE = pattern(r"\W*from~")
_FORBIDDING = pattern(r"(?:don'?t|do~not|never|no~need~to)\W*$")
_PARTIAL = pattern(
    r"\b(?:keep|only|except|leave|apart~from|but~not|partly|partially|some~of|part~of)\b"
)
_CHATTER = pattern(r"""
    (?:thanks?(?:~you)?|my~(?:bad|mistake)|bad~idea|not~worth~it|too~\w+|for~now|after~all
      |(?:that|this|it)(?:'s|~is|~was|~looks|~looked)~(?:\w+~){0,3}?
       (?:wrong|worse|bad|ugly|awful|terrible|better|fine|mistake|idea|working|needed|necessary
         |worth~it)(?:~(?:before|now|as~it~(?:is|was)))?
      |(?:that|this|it)~(?:(?:didn'?t|doesn'?t)~(?:work|help)|made~(?:it|things)~worse)
      |(?:i|we)~(?:don'?t|do~not|no~longer)~(?:like|need|want)~(?:it|that|this|them|one)
       (?:~(?:anymore|after~all))?
      |i~(?:liked|preferred)~it~(?:better~)?before
    )?\W*$
""")
_SECOND_THOUGHT = pattern(r"\b(?:actually|after~all)\b")
_REPLACING = pattern(
    r"\b(?:instead|rather|use|using|try|replace|another~way|differently|again|in~favou?r)\b"
)
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
_SHORT_PROMPT = 400
# After a longer preamble, "that" may mean something which the preamble named.
_SHORT_WITH_PREAMBLE = 100


@dataclass(frozen=True, slots=True)
class Clause:
    move: Move
    # The words that make the move, as the person wrote them.
    cue: str
    rest: str

    @property
    def subject(self) -> frozenset[str]:
        """What it names; empty for "that" or "the last change"."""
        return keywords(self.rest.removesuffix(self.tail)) - _VAGUE

    @property
    def tail(self) -> str:
        """What follows the name of a thing that is dropped: "… in favour of a menu"."""
        phrase = noun_phrase(self.rest)
        return self.rest.partition(phrase)[2] if phrase and self.move in _ABOUT_A_THING else ""

    @property
    def says_more(self) -> bool:
        return bool(keywords(self.tail) - _VAGUE) and not _SOURCE.match(self.tail)

    @property
    def phrase(self) -> str:
        return noun_phrase(self.rest) if self.subject else ""


@dataclass(frozen=True, slots=True)
class Reversal:
    clauses: tuple[Clause, ...]
    # It says more than the withdrawal, so it may be a live request.
    asks_more: bool
    replaces: bool
    partial: bool
    # "Actually…", which turns "go back to" and "remove" into a change of mind.
    second_thought: bool
    brief: bool

    @property
    def moves(self) -> set[Move]:
        return {clause.move for clause in self.clauses}

    @property
    def named(self) -> Clause | None:
        return next((clause for clause in self.clauses if clause.subject), None)

    @property
    def sweeping(self) -> bool:
        """It withdraws a whole line of work, not just its last step."""
        removes = Move.REMOVE in self.moves and Move.UNDO not in self.moves
        return removes or any(_EVERYTHING.search(clause.rest) for clause in self.clauses)


def read_reversal(words: str) -> Reversal | None:
    if _PROTEST.search(words[:_SHORT_WITH_PREAMBLE]):  # "Revert that? No way"
        return None
    clauses: list[Clause] = []
    others: list[str] = []
    longest = _SHORT_PROMPT
    for sentence in sentences(words):
        # In a list or under a condition, "undo the change" describes a feature.
        described = bool(_LIST_ITEM.match(sentence) or _CONDITION.search(sentence))
        for text in map(opening, _CLAUSE_BREAK.split(sentence)):
            found, text = ([], text) if described else _moves_in(text)
            clauses += found
            others += [clause.tail for clause in found if clause.says_more]
            if not _CHATTER.match(text):
                others.append(text)
                longest = longest if clauses else _SHORT_WITH_PREAMBLE
                described = described or is_task(text) or bool(_FORBIDDING.match(text))
    second_thought = _SECOND_THOUGHT.search(words[:_SHORT_PROMPT]) is not None
    if not clauses or ({c.move for c in clauses} == {Move.REMOVE} and not second_thought):
        return None
    named = [clause.subject for clause in clauses if clause.subject]
    return Reversal(
        tuple(clauses),
        asks_more=bool(others)
        or gives_lasting_instruction(words)
        or any(not subject & named[0] for subject in named),
        replaces=any(_REPLACING.search(text) for text in others),
        partial=_PARTIAL.search(words) is not None,
        second_thought=second_thought,
        brief=len(words) <= longest,
    )


def _moves_in(text: str) -> tuple[list[Clause], str]:
    """The moves that a clause makes, and what is left of it."""
    for move, cue in _MOVES.items():
        match = cue.match(text)
        if match is None or re.match(r"[\w/(-]|\.\w", text[match.end() :]):
            continue
        clause = Clause(move, match[0], text[match.end() :].strip())
        # "Nevermind just delete it" and "nvm I found it" have no comma to part their halves.
        if move is Move.DROP and clause.rest:
            following, left = _moves_in(opening(clause.rest))
            if following or _OWN_SENTENCE.match(clause.rest):
                return [Clause(move, match[0], ""), *following], left
        if move is Move.REMOVE and clause.says_more:  # "drop it below the header"
            break
        if move in (Move.BACK, Move.REMOVE) or _POINTING.match(clause.rest):
            return [clause], ""
    return [], text
