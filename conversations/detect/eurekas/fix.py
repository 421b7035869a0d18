"""Collect the evidence of a solved problem: the error, the files changed and the check."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from conversations.detect.checks import CheckRun, runs_in
from conversations.detect.eurekas.matter import (
    errors_told,
    is_told,
    last_matter,
    share_told,
    shows,
    words_of,
)
from conversations.detect.eurekas.recovery import Recovery, between, files_edited, recovery_in
from conversations.detect.failures import as_printed
from conversations.detect.finding import LOOKBACK, Fix
from conversations.timeline import Timeline
from conversations.transcript import BlockKind, Spot

_LONGEST_CHECK = 300
_MOST_COMPARED = 60


def fix_of(
    timeline: Timeline, first: int, last: int, live: Collection[int] = (), named: str | None = None
) -> Fix:
    """Return the evidence for a problem stated in prompt `first` and solved in answer `last`.

    The prompts in `live` asked for other work, whose errors are another matter. `named` is the
    error that a judge gave, or "" if it saw none. It is kept unless the fix is that of another.
    """
    runs = runs_in(timeline, last)
    prompts = [p for p in range(max(first, last - LOOKBACK), last + 1) if p not in live]
    said = words_of(" ".join(block.text for _, block in list(timeline.replies(last))[::-1]))
    if named and _is_settled(timeline, prompts, named, said):
        error = named
    else:
        error = _pasted_error(timeline, prompts, said)
        recovery = recovery_in(timeline, runs) if first == last and not error else None
        if recovery:
            return fix_by(timeline, recovery)
        error = "" if named == "" else error or _failed_check(timeline, prompts, last, said)
    exchange = timeline.exchanges[last]
    return Fix(
        error,
        files_edited(timeline, (exchange.start, 0), (exchange.end, 0)),
        _closing_check(timeline, runs, exchange.end),
    )


def fix_by(timeline: Timeline, recovery: Recovery) -> Fix:
    """Return the evidence for a check that failed and then passed within one answer.

    Its error is the last that the agent remarked on and that did not come back.
    """
    failures, success = recovery.failures, recovery.success
    chosen, said = failures[-1], ""
    for failure, following in pairwise([*failures, success]):
        remarks = _said_between(timeline, failure.result, following.call)
        error = _likeliest(_errors_of(timeline, failure), words_of(remarks))
        later = (_output(timeline, run) for run in failures if run.call > failure.call)
        if remarks and error and not any(shows(output, error) for output in later):
            chosen, said = failure, remarks
    return Fix(
        _likeliest(_errors_of(timeline, chosen), words_of(said)),
        files_edited(timeline, chosen.call, success.call)
        or files_edited(timeline, failures[0].call, success.call),
        _command_of(timeline, success),
    )


def _is_settled(
    timeline: Timeline, prompts: Sequence[int], error: str, said: frozenset[str]
) -> bool:
    """Return whether the error is the one that the closing answer put an end to."""
    told = share_told(error, said)
    pasted = [timeline.typed(prompt) for prompt in last_matter(timeline, prompts)]
    if any(shows(text, error) for text in pasted):
        return True
    rivals = [each for text in pasted for each in errors_told(text)]
    if is_told(error, said) and all(share_told(each, said) < told for each in rivals):
        return True
    failures = [
        run for prompt in prompts[-1:] for run in runs_in(timeline, prompt) if not run.passed
    ]
    return not rivals and any(shows(_output(timeline, run), error) for run in failures[-1:])


def _pasted_error(timeline: Timeline, prompts: Sequence[int], said: frozenset[str]) -> str:
    """Return the error of the last trouble, or else an earlier one that the answer speaks of."""
    for prompt in last_matter(timeline, prompts)[:1]:
        if errors := errors_told(timeline.typed(prompt)):
            return _likeliest(errors, said)
    earlier = [error for prompt in prompts[::-1] for error in errors_told(timeline.typed(prompt))]
    error = _likeliest(earlier[:_MOST_COMPARED], said)
    return error if is_told(error, said) else ""


def _failed_check(
    timeline: Timeline, prompts: Iterable[int], last: int, said: frozenset[str]
) -> str:
    """Return the error of the last failed check, if it kept failing or the chat speaks of it."""
    failures = _open_failures(timeline, prompts, last)
    if not failures:
        return ""
    error = _likeliest(_errors_of(timeline, failures[-1]), said)
    showing = [run for run in failures if shows(_output(timeline, run), error)]
    turns = {timeline.prompt_at(run.call[0]) for run in showing}
    asked = words_of(timeline.typed(last))
    is_known = len(turns) > 1 or share_told(error, asked) > 0
    return error if is_known or is_told(error, said) else ""


def _open_failures(timeline: Timeline, prompts: Iterable[int], last: int) -> list[CheckRun]:
    """Return the failed checks, except those that passed again before answer `last`."""
    failures: list[CheckRun] = []
    for prompt in prompts:
        for run in runs_in(timeline, prompt):
            if not run.passed:
                failures = [*failures[-_MOST_COMPARED:], run]
            elif prompt < last:
                failures = [each for each in failures if not run.covers(each)]
    return failures


def _likeliest(errors: Sequence[str], said: frozenset[str]) -> str:
    """Return the error that these words say most about, or else the first, or ""."""
    return max(errors, key=lambda error: share_told(error, said), default="")


def _errors_of(timeline: Timeline, run: CheckRun) -> list[str]:
    return errors_told(_output(timeline, run))


def _output(timeline: Timeline, run: CheckRun) -> str:
    return as_printed(timeline.block(run.result).text)


def _said_between(timeline: Timeline, after: Spot, before: Spot) -> str:
    blocks = (block for _, block in between(timeline, after, before))
    return " ".join(block.text for block in blocks if block.kind is BlockKind.TEXT).strip()


def _closing_check(timeline: Timeline, runs: Sequence[CheckRun], end: int) -> str:
    """Return the command that verified the fix, or "".

    That is a check that failed and now passes, or else the last check to pass if no edit followed
    it.
    """
    passed: list[CheckRun] = []
    failed: list[CheckRun] = []
    for run in runs[-_MOST_COMPARED:]:
        if run.passed:
            passed.append(run)
        else:
            passed = [each for each in passed if not each.overlaps(run)]
            failed.append(run)
    for run in reversed(passed):
        if any(map(run.covers, failed)):
            return _command_of(timeline, run)
    if not passed or files_edited(timeline, passed[-1].call, (end, 0)):
        return ""
    return _command_of(timeline, passed[-1])


def _command_of(timeline: Timeline, run: CheckRun) -> str:
    return timeline.block(run.call).command.strip()[:_LONGEST_CHECK]
