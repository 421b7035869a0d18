"""Combine a judge's stored answers with the cues' findings.

The judge only points. Each cut is planned by the same code as for the cues, and is never `sure`,
so nothing that a judge says is cut unasked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from conversations.cuts.plan import Plan, plan_cut
from conversations.detect.checks import CheckRun
from conversations.detect.eurekas.finder import plan_eureka, solution
from conversations.detect.eurekas.fix import fix_of
from conversations.detect.eurekas.recovery import Recovery, trial_and_error
from conversations.detect.eurekas.reopen import is_reopened
from conversations.detect.eurekas.stance import stances_in
from conversations.detect.finding import LOOKBACK, Finding
from conversations.detect.flipflops.reversal import read_reversal
from conversations.detect.flipflops.withdrawal import Withdrawal, asks_more, plan_flipflop
from conversations.detect.judge.answer import Answer, Episode, label_of, overlap
from conversations.detect.judge.outline import failed_calls, is_shown_whole, numbered_blocks
from conversations.detect.phrases import NO_PHRASES
from conversations.detect.prose import own_words
from conversations.timeline import Timeline
from conversations.transcript import Confidence, Finder, SpanKind, Spot

# In characters. A longer reversal may well ask for something, in words that the cues do not know.
_BARE_REVERSAL = 120


@dataclass(frozen=True, slots=True)
class Judgement:
    """A checked answer, and the prompts that it is about."""

    # By turn number in the answer: the message id of that prompt.
    prompts: dict[int, int | None]
    answer: Answer

    def turns_in(self, timeline: Timeline) -> dict[int, int]:
        """Map the answer's turn numbers to the timeline's, for the prompts that it has."""
        here = {timeline.messages[each.start].id: n for n, each in enumerate(timeline.exchanges)}
        return {turn: here[id] for turn, id in self.prompts.items() if id and id in here}


def with_judgements(
    timeline: Timeline, found: Sequence[Finding], judgements: Sequence[Judgement]
) -> list[Finding]:
    """Return the judge's findings, and those of the cues that it neither rejects nor replaces.

    The judgements are in the order in which they were asked for.
    """
    if not judgements:
        return list(found)
    verdicts: dict[tuple[SpanKind, int], bool] = {}
    seen: set[int] = set()
    stating_facts: set[int] = set()
    for judgement in judgements:
        here, answer = judgement.turns_in(timeline), judgement.answer
        seen.update(here.values())
        stating_facts.update(here[fact.turn] for fact in answer.facts if fact.turn in here)
        theirs = {turn: number for number, turn in here.items()}
        for each in (each for each in found if each.last_prompt in theirs):
            label = label_of(each, theirs[each.last_prompt])
            if label in answer.verdicts:
                verdicts[each.kind, each.last_prompt] = answer.verdicts[label]

    standing = [each for each in found if verdicts.get((each.kind, each.last_prompt), True)]
    # A sure span may be cut unasked, so the judge may not reword or move it.
    sure = [each for each in standing if each.confidence is Confidence.SURE]
    judged = []
    for episode in episodes_in(timeline, judgements):
        # Of the episodes that a judge doubts, about half are wrong. They need a second witness.
        if not episode.clear and not any(_is_seconded(episode, each) for each in standing):
            continue
        finding = _finding(timeline, episode, stating_facts)
        if finding is None or any(_is_rival(finding, each) for each in sure):
            continue
        if finding.last_prompt + 1 in seen or not _is_denied_since(timeline, finding):
            judged.append(finding)
    likely = [
        each
        for each in standing
        if each not in sure and not any(_is_rival(each, other) for other in judged)
    ]
    return sorted([*sure, *likely, *judged], key=lambda f: (f.first_prompt, f.last_prompt))


def episodes_in(timeline: Timeline, judgements: Sequence[Judgement]) -> list[Episode]:
    """Return the episodes that stand, numbered by the timeline's turns.

    Requests overlap. A later one replaces what it saw whole, and continues what it saw the end of.
    """
    standing: list[Episode] = []
    for judgement in judgements:
        here = judgement.turns_in(timeline)
        turns = set(here.values())
        standing = [each for each in standing if not {each.first, each.last} <= turns]
        earlier = list(standing)
        for given in judgement.answer.episodes:
            episode = _renumbered(given, here)
            if episode is None:
                continue
            begun = next((each for each in earlier if _is_continued(each, episode)), None)
            if begun is None:
                standing.append(episode)
            elif episode.last > begun.last or _solves(episode, begun):
                earlier.remove(begun)
                standing.remove(begun)
                standing.append(_joined(begun, episode))
    return standing


def _renumbered(episode: Episode, here: dict[int, int]) -> Episode | None:
    """Return the episode with the timeline's numbers, unless a rewind took any of its turns."""
    turns = [here.get(turn) for turn in range(episode.first, episode.last + 1)]
    first = turns[0]
    if first is None or turns != list(range(first, first + len(turns))):
        return None
    shift = first - episode.first
    return replace(
        episode,
        first=first,
        last=episode.last + shift,
        keep=[turn + shift for turn in episode.keep],
        problem=None if episode.problem is None else episode.problem + shift,
    )


def _is_continued(earlier: Episode, later: Episode) -> bool:
    """Return whether two requests saw the same episode. A loop may have been solved since."""
    if "flipflop" in (earlier.kind, later.kind):
        return (earlier.kind, earlier.last) == (later.kind, later.last)
    return overlap((earlier.first, earlier.last), (later.first, later.last))


def _solves(later: Episode, earlier: Episode) -> bool:
    """Return whether a loop has turned out to be a Eureka, as a later prompt confirmed its fix."""
    return (earlier.kind, later.kind) == ("loop", "eureka") and later.first < later.last


def _joined(begun: Episode, rest: Episode) -> Episode:
    first = max(min(begun.first, rest.first), rest.last - LOOKBACK + 1)
    problem = begun.first if begun.problem is None else begun.problem
    return replace(
        rest,
        first=first,
        keep=sorted({*begun.keep, *rest.keep}),
        problem=max(problem, first),
        error=begun.error or rest.error,
    )


def _is_seconded(episode: Episode, suggestion: Finding) -> bool:
    return (episode.kind, episode.last) == (suggestion.kind, suggestion.last_prompt)


def _is_rival(one: Finding, other: Finding) -> bool:
    """Return whether two findings are accounts of the same thing."""
    if SpanKind.FLIPFLOP in (one.kind, other.kind) and one.kind is not other.kind:
        return False
    return overlap((one.first_prompt, one.last_prompt), (other.first_prompt, other.last_prompt))


def _is_denied_since(timeline: Timeline, finding: Finding) -> bool:
    """Return whether prompts that the judge has not seen yet say that its fix did not hold."""
    if finding.kind is not SpanKind.EUREKA:
        return False
    stances = stances_in(timeline, NO_PHRASES)
    first, last = finding.first_prompt, finding.last_prompt
    errors = [error for stance in stances[first : last + 1] for error in stance.errors]
    return is_reopened(stances, first, last, errors)


def _finding(timeline: Timeline, episode: Episode, stating_facts: set[int]) -> Finding | None:
    """Plan an episode's cut. The prompts in `stating_facts` stay. Return None if it has no cut."""
    finding = Finding(
        SpanKind(episode.kind),
        Confidence.LIKELY,
        episode.first,
        episode.last,
        episode.topic,
        episode.reason,
        Plan(frozenset(), "", 0),
        found_by=Finder.JUDGE,
        clear=episode.clear,
    )
    if finding.kind is SpanKind.LOOP:
        return finding
    if finding.kind is SpanKind.FLIPFLOP:
        plan = _plan_flipflop(timeline, episode, stating_facts)
        return replace(finding, plan=plan) if plan.spots else None

    stated = _solution(timeline, episode)
    if not stated:
        return None
    problem = episode.first if episode.problem is None else episode.problem
    if episode.first == episode.last:
        plan = _plan_within_reply(timeline, episode, stated)
    else:
        staying = {problem, *stating_facts}
        ends = episode.first, episode.last
        plan = plan_eureka(timeline, *ends, episode.topic, episode.keep, stated, staying)
    other_work = set(episode.keep) - {episode.last}
    fix = fix_of(timeline, episode.first, episode.last, other_work, episode.error)
    return replace(finding, plan=plan, solution=stated, fix=fix, problem=problem)


def _plan_flipflop(timeline: Timeline, episode: Episode, stating_facts: set[int]) -> Plan:
    typed = timeline.typed(episode.last)
    may_ask_more = (
        asks_more(timeline, episode.last, read_reversal(own_words(typed)))
        or len(typed) > _BARE_REVERSAL
        or episode.last in {*stating_facts, *episode.keep}
    )
    work = set(range(episode.first, episode.last))
    # If each turn also did lasting work, only a part of what they did can go.
    is_mixed = work <= set(episode.keep)
    is_given_up = episode.withdrawn == "goal" and not is_mixed
    # What the judge did not read of a prompt may ask for something else.
    unread = {turn for turn in work if not is_shown_whole(timeline, turn)}
    withdrawal = Withdrawal(
        episode.first,
        episode.last,
        goal_dropped=is_given_up,
        asks_more=may_ask_more or not is_given_up,
        live=set(episode.keep) - {episode.first} if is_mixed else episode.keep,
        remarks=stating_facts | unread,
        partial=episode.withdrawn == "part" or is_mixed,
    )
    return plan_flipflop(timeline, withdrawal, episode.topic)


def _solution(timeline: Timeline, episode: Episode) -> tuple[Spot, ...]:
    """Return the block that the judge chose as the fix, with the answer's closing words."""
    blocks = numbered_blocks(timeline, episode.last)
    chosen = set() if episode.fix is None else set(blocks[episode.fix : episode.fix + 1])
    replies = {spot for spot, _ in timeline.replies(episode.last)}
    return tuple(sorted((chosen & replies).union(solution(timeline, episode.last))))


def _plan_within_reply(timeline: Timeline, episode: Episode, stated: Sequence[Spot]) -> Plan:
    """Plan to cut an answer from the judge's first failed call to the last one before its fix."""
    blocks = numbered_blocks(timeline, episode.last)
    trials = {spot for spot in blocks[episode.start :] if spot < stated[0]}
    failures = [run for run in failed_calls(timeline, episode.last) if run.call in trials]
    if not failures:
        return Plan(frozenset(), "", 0)
    # No check need have passed, so the end of the answer stands for the success.
    end = CheckRun(blocks[-1], blocks[-1], (), passed=True)
    leaving = trial_and_error(timeline, Recovery(tuple(failures), end))
    return plan_cut(timeline, leaving, episode.topic)
