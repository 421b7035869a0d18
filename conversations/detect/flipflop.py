"""Flip-flops: work that the person later withdrew."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from conversations.cuts import Plan, plan_cut
from conversations.detect import cues, trouble
from conversations.detect.finding import Finding
from conversations.detect.phrases import Phrases
from conversations.detect.prose import outside_code, own_words
from conversations.detect.reversal import Move, Reversal, read_reversal
from conversations.detect.side_quest import SideQuest, find_side_quest
from conversations.detect.topics import as_topic, topic_of
from conversations.edits import undone_by
from conversations.timeline import Timeline
from conversations.transcript import Confidence, SpanKind, Spot


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """The prompts of a flip-flop, and which of them are still wanted."""

    first: int
    last: int
    goal_dropped: bool
    asks_more: bool
    # Other work in between, which stays whole.
    live: Collection[int] = ()


def find_flipflops(timeline: Timeline, phrases: Phrases) -> Iterator[Finding]:
    words = [own_words(timeline.typed(prompt)) for prompt in range(len(timeline.exchanges))]
    for last in range(1, len(words)):
        reversal = read_reversal(words[last])
        quest = reversal and find_side_quest(timeline, words, last, reversal)
        if reversal and quest and (finding := _finding(timeline, words, reversal, quest, last)):
            yield finding


def _finding(
    timeline: Timeline, words: list[str], reversal: Reversal, quest: SideQuest, last: int
) -> Finding | None:
    gives_up = bool(reversal.moves & {Move.DROP, Move.REMOVE}) and not reversal.replaces
    # Removing something that this chat never asked for is a request of its own.
    removes_other = Move.REMOVE in reversal.moves and not quest.introduced
    withdrawal = Withdrawal(
        quest.first,
        last,
        goal_dropped=gives_up
        and quest.whole
        and not reversal.partial
        and (quest.introduced or not reversal.asks_more),
        asks_more=_asks_more(timeline, last, reversal) or removes_other,
        live=quest.live,
    )
    topic = _topic(words, reversal, quest)
    plan = plan_flipflop(timeline, withdrawal, topic)
    if not plan.spots:
        return None
    # "Never mind, I misread the log" may take back a remark, not the work.
    explains = reversal.moves == {Move.DROP} and reversal.asks_more and not reversal.replaces
    doubtful = reversal.partial or quest.live or (explains and not quest.introduced)
    doubtful = doubtful or not timeline.is_answered(last)
    sure = quest.certain and quest.whole and reversal.brief and not doubtful
    return Finding(
        SpanKind.FLIPFLOP,
        Confidence.SURE if sure else Confidence.LIKELY,
        quest.first,
        last,
        topic,
        _reason(timeline, reversal, withdrawal, topic),
        plan,
    )


def _asks_more(timeline: Timeline, prompt: int, reversal: Reversal) -> bool:
    """Code or a quotation beside a reversal is there to be acted on."""
    typed = timeline.typed(prompt)
    return reversal.asks_more or reversal.partial or outside_code(typed).split() != typed.split()


def adjusted_flipflop(timeline: Timeline, first: int, last: int, topic: str, keep: bool) -> Plan:
    """The cut for a range that the person chose; `keep` says that their prompts stay."""
    reversal = read_reversal(own_words(timeline.typed(last)))
    withdrawal = Withdrawal(
        first, last, not keep, bool(reversal and _asks_more(timeline, last, reversal))
    )
    return plan_flipflop(timeline, withdrawal, topic)


def plan_flipflop(timeline: Timeline, withdrawal: Withdrawal, topic: str) -> Plan:
    first, last = withdrawal.first, withdrawal.last
    leaving: set[Spot] = set()
    for prompt in range(first, last):
        if prompt not in withdrawal.live:
            leaving |= timeline.answer(prompt)
            if not _still_wanted(own_words(timeline.typed(prompt)), withdrawal, prompt):
                leaving |= timeline.request(prompt)
    answer = timeline.answer(last)
    if timeline.is_answered(last) and not withdrawal.asks_more:
        if withdrawal.goal_dropped:
            leaving |= timeline.request(last) | answer
        elif closing_words := timeline.last_reply(last):
            # Left unanswered, "revert that" would read as a new order.
            leaving |= answer - closing_words
    return plan_cut(timeline, leaving, topic, undone=undone_by(timeline, answer, leaving))


def _still_wanted(words: str, withdrawal: Withdrawal, prompt: int) -> bool:
    if cues.gives_lasting_instruction(words):
        return True
    if withdrawal.goal_dropped:
        return False
    return prompt == withdrawal.first or not (
        cues.is_nudge(words) or trouble.says_still_broken(words)
    )


def _topic(words: list[str], reversal: Reversal, quest: SideQuest) -> str:
    named = reversal.named
    if named and named.move is not Move.BACK and (topic := as_topic(named.phrase)):
        return topic
    prompt = quest.first
    while prompt > 0 and cues.refers_back(words[prompt]):
        prompt -= 1
    return topic_of(words[prompt], fallback="a withdrawn attempt")


def _reason(timeline: Timeline, reversal: Reversal, withdrawal: Withdrawal, topic: str) -> str:
    cue = reversal.clauses[0].cue
    prompts = set(range(withdrawal.first, withdrawal.last)).difference(withdrawal.live)
    paths = {path for prompt in prompts for path in timeline.edited(prompt)}
    names = sorted({path.replace("\\", "/").rpartition("/")[2] for path in paths})
    what = f"the edits to {', '.join(names)}" if 0 < len(names) <= 3 else f"the work on {topic}"
    reason = f"“{cue[0].upper()}{cue[1:]}” withdraws {what}"
    if reversal.partial:
        return f"{reason}, perhaps only in part"
    return f"{reason}; other work in between stays" if withdrawal.live else reason
