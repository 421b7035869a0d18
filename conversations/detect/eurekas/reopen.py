"""Decide whether a later prompt shows that a fix did not hold."""

from collections.abc import Sequence

from conversations.detect import cues, trouble
from conversations.detect.eurekas.problem import subjects
from conversations.detect.eurekas.stance import Stance, Step
from conversations.detect.failures import Signature, same_error
from conversations.detect.finding import AFTERMATH
from conversations.detect.flipflops.reversal import Move, read_reversal
from conversations.detect.lexicon import Cue

_AS_WELL = Cue("trouble", "as_well")
# The share of a complaint's subject that must be the old problem's, with and without "again".
_ALIKE, _RESTATED = 0.6, 0.8
_TAKING_BACK = (Move.UNDO, Move.UNDONE, Move.BACK)


def aftermath(stances: Sequence[Stance], last: int) -> list[Stance]:
    """Return the prompts after `last` that can confirm or deny its fix, without slash commands."""
    return [each for each in stances[last + 1 : last + 1 + AFTERMATH] if not each.is_command]


def is_reopened(
    stances: Sequence[Stance], first: int, last: int, errors: Sequence[Signature]
) -> bool:
    """Return whether a later prompt denies, reverts or reports again what answer `last` fixed.

    `errors` are the errors that the fix was meant to end.
    """
    if any(each.typed.split()[:1] == ["/undo"] for each in stances[last + 1 : last + 2]):
        return True
    later = aftermath(stances, last)
    problem = stances[first].subject or subjects(stances[first : last + 1])
    # What has been asked for since: a later "still broken" may be about that.
    since: frozenset[str] = frozenset()
    confirmed = False
    for stance in later:
        again = any(same_error(old, new) for old in errors for new in stance.errors)
        if again or _restates(stance, problem) or _relapses(stance, problem, since):
            return True
        if not since and _denies(stance, problem, confirmed):
            return True
        if _reverses(stance, problem, stances[last], since):
            return True
        if len(stance.subject) > 2 or stance.step is Step.TASK or stance.complains:
            since |= stance.subject or {""}
        elif not since:
            confirmed = confirmed or bool(stance.success)
    return False


def _denies(stance: Stance, problem: frozenset[str], confirmed: bool) -> bool:
    """Return whether a prompt says that the fix failed. Valid only before other work has begun."""
    if not confirmed and trouble.rejects(stance.words):
        return True
    if stance.insistence is None:
        relapse = trouble.relapse_in(stance.words)
        return relapse is not None and not trouble.subject_of(cues.opening(relapse))
    named = trouble.subject_of(cues.opening(stance.insistence))
    if stance.denial is None:
        return len(named & problem) >= (2 if stance.success else 1)
    # "Works now, but the export is still broken" is about something else.
    moves_on = confirmed or stance.success or stance.praise or _AS_WELL.search(stance.words)
    return not (moves_on and named) or bool(named & problem)


def _reverses(stance: Stance, problem: frozenset[str], fix: Stance, since: frozenset[str]) -> bool:
    """Return whether a prompt reverts the fix. After other work, it must name the fix."""
    clauses = read_reversal(stance.words).clauses
    # "Works now, revert the logging" only cleans up after debugging.
    if not clauses or stance.success:
        return False
    for clause in clauses:
        if clause.hedged:
            continue
        named = trouble.subject_of(clause.rest) & clause.subject
        if not named and not since and (clause.move in _TAKING_BACK or not clause.subject):
            return True
        if named and clause.move in _TAKING_BACK:
            share = _share(named, problem | fix.answer_subject)
            if share > _share(named, since) and (share >= _ALIKE or not since):
                return True
    return False


def _relapses(stance: Stance, problem: frozenset[str], since: frozenset[str]) -> bool:
    """Return whether a prompt says that the problem is back, or is still there."""
    if not stance.subject & problem:
        return False
    clause = trouble.relapse_in(stance.words)
    if clause is not None:
        return _share(trouble.subject_of(clause), problem) >= _ALIKE
    named = trouble.subject_of(stance.denial or "")
    share = _share(named, problem)
    return share >= _ALIKE and share > _share(named, since)


def _restates(stance: Stance, problem: frozenset[str]) -> bool:
    """Return whether a prompt reports the same problem in other words."""
    alike = _share(stance.subject, problem) >= _RESTATED and len(stance.subject) > 1
    alike = alike or (bool(problem) and stance.subject == problem)
    return alike and stance.complains and not stance.turns and not stance.errors


def _share(named: frozenset[str], subject: frozenset[str]) -> float:
    """Return the fraction of `named` that is in `subject`."""
    return len(named & subject) / len(named) if named else 0.0
