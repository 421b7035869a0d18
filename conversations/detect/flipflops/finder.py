"""Find flip-flops: weigh each prompt, find where its work began, and plan the cut."""

from collections.abc import Iterable, Iterator

from conversations.cuts.plan import Plan, file_name, plan_cut
from conversations.detect import cues, trouble
from conversations.detect.finding import AFTERMATH, Finding
from conversations.detect.flipflops.deeds import Deeds
from conversations.detect.flipflops.reversal import Move, cue, read_reversal
from conversations.detect.flipflops.side_quest import UNDO_COMMAND, SideQuest, find_side_quest
from conversations.detect.flipflops.signs import Scene, Signs, has_cue, is_worth_weighing, signs_in
from conversations.detect.flipflops.withdrawal import Withdrawal, asks_more, plan_flipflop
from conversations.detect.phrases import Meaning, Phrases
from conversations.detect.prose import keywords, own_words
from conversations.detect.topics import as_topic, is_english_name, topic_of
from conversations.redaction import hidden_in
from conversations.timeline import Timeline
from conversations.transcript import Confidence, SpanKind

# How many prompts after a reversal a request to redo the work still cancels it.
_SOON = 3
# A prompt with more keywords than this has a subject of its own.
_FEW = 3
_SUPPORT = {
    "answer.edits_undone": "the answer takes the edits back",
    "answer.reverts": "the answer confirms a revert",
    "answer.concedes": "the answer concedes it",
}


def find_flipflops(timeline: Timeline, phrases: Phrases) -> Iterator[Finding]:
    words = [own_words(timeline.typed(prompt)) for prompt in range(len(timeline.exchanges))]
    deeds = Deeds(timeline)
    found = {each.last_prompt: each for each in _from_undo_commands(deeds)}
    for last in range(1, len(words)):
        if phrases.find(Meaning.NO_REVERSAL, words[last]):
            continue
        reversal = read_reversal(words[last])
        phrase = phrases.find(Meaning.REVERSAL, words[last])
        scene = Scene(deeds, words, last, reversal, deeds.undoing(last), phrase)
        if is_worth_weighing(scene) and not _is_taken_back(words, last):
            quest = find_side_quest(timeline, words, last, reversal, scene.undoing.since)
            signs = signs_in(scene, quest)
            finding = _finding(scene, quest, signs) if signs.are_enough else None
            if finding:
                found.setdefault(last, finding)
    yield from found.values()


def may_be_sure(timeline: Timeline, prompt: int, phrases: Phrases) -> bool:
    """Return False if no sure flip-flop can end at this prompt. This is cheaper than a search."""
    words = own_words(timeline.typed(prompt))
    if phrases.find(Meaning.REVERSAL, words) or has_cue(words, read_reversal(words)):
        return True
    return any(timeline.block(spot).tool == "Undo" for spot in timeline.answer(prompt))


def _is_taken_back(words: list[str], prompt: int) -> bool:
    """Return whether the prompt is a reversal that is soon cancelled, or is what cancels one."""
    if _redoes(words[prompt]):
        return any(read_reversal(each).clauses for each in words[max(0, prompt - _SOON) : prompt])
    for following in words[prompt + 1 : prompt + 1 + _SOON]:
        if _redoes(following):
            return True
        if cues.is_task(following):
            break
    return False


def _redoes(words: str) -> bool:
    """Return whether a prompt asks for undone work again, and withdraws none first."""
    for clause in cues.clauses(words)[:_SOON]:
        if cue("redo").match(clause):
            return True
        if read_reversal(clause).orders:
            break
    return False


def _from_undo_commands(deeds: Deeds) -> Iterator[Finding]:
    """Yield a flip-flop for each answer that Aider's `/undo` removed."""
    timeline = deeds.timeline
    for prompt, holder in dict(deeds.undo_commands()).items():
        answer = timeline.answer(prompt)
        topic = topic_of(timeline.typed(prompt))
        tools = [timeline.block(spot).tool for spot in answer]
        # With several commits, or later work on top, some of what it did may still stand.
        is_all = holder == prompt and tools.count("Commit") == tools.count("Undo")
        changed = deeds.edits(prompt)
        plan = plan_cut(timeline, answer, topic, changed if tools.count("Commit") == 1 else ())
        if plan.spots and holder - prompt <= AFTERMATH:
            confidence = Confidence.SURE if is_all else Confidence.LIKELY
            reason = f"“/undo” withdraws {_describe_work(changed, topic)}"
            yield Finding(SpanKind.FLIPFLOP, confidence, prompt, prompt, topic, reason, plan)


def _finding(scene: Scene, quest: SideQuest, signs: Signs) -> Finding | None:
    timeline = scene.deeds.timeline
    withdrawal = _withdrawal(scene, quest, signs)
    topic = _topic(scene, quest)
    plan = plan_flipflop(timeline, withdrawal, topic)
    if not plan.spots:
        return None
    is_clean = _is_clean(scene, quest, withdrawal, signs)
    is_sure = is_clean and scene.is_borne_out(withdrawal.work(timeline))
    return Finding(
        SpanKind.FLIPFLOP,
        Confidence.SURE if is_sure else Confidence.LIKELY,
        quest.first,
        scene.prompt,
        topic,
        _reason(timeline, signs, withdrawal, plan, topic),
        plan,
    )


def _withdrawal(scene: Scene, quest: SideQuest, signs: Signs) -> Withdrawal:
    """Work out which prompts are withdrawn, and whether their goal was dropped too."""
    reversal, moves = scene.reversal, scene.reversal.moves
    gives_up = bool(moves & {Move.DROP, Move.REMOVE}) and not reversal.replaces
    # "Remove what you added" rejects the agent's approach. The request itself may still stand.
    gives_up = gives_up and signs.are_plain and "prompt.your_work" not in signs
    gives_up = gives_up and not _may_be_a_remark(scene)
    # Removing something that this chat never asked for is a request of its own.
    is_request = not quest.introduced and (Move.REMOVE in moves or reversal.named is not None)
    changed = {path for p in range(quest.first, scene.prompt) for path in scene.deeds.edits(p)}
    put_back = changed & scene.undoing.files
    # "That" was one change among many, if most files were left as they are.
    is_one_of_many = 0 < 2 * len(put_back) < len(changed)
    partial = reversal.partial or reversal.picks_some or is_one_of_many or not quest.whole
    is_whole_goal = quest.introduced or (reversal.gives_up and not reversal.asks_more)
    return Withdrawal(
        quest.first,
        scene.prompt,
        goal_dropped=gives_up and not partial and is_whole_goal,
        asks_more=is_request or asks_more(scene.deeds.timeline, scene.prompt, reversal),
        live=quest.live,
        remarks=quest.remarks,
        partial=partial,
        undone=Move.UNDONE in moves or scene.words[scene.prompt] == UNDO_COMMAND,
    )


def _is_clean(scene: Scene, quest: SideQuest, withdrawal: Withdrawal, signs: Signs) -> bool:
    """Return whether the wording withdraws all of the work, and nothing else."""
    if not signs.are_plain or withdrawal.partial or quest.live or _may_be_a_remark(scene):
        return False
    # However far back a revert reaches, it includes the last attempt.
    is_last_attempt = all(map(cues.only_continues, scene.words[quest.first + 1 : scene.prompt]))
    return (quest.certain and scene.reversal.brief) or (signs.are_an_order and is_last_attempt)


def _may_be_a_remark(scene: Scene) -> bool:
    """Return whether a "never mind" may only drop a complaint or decline the agent's offer."""
    timeline, reversal, before = scene.deeds.timeline, scene.reversal, scene.prompt - 1
    if reversal.moves != {Move.DROP} or reversal.named or reversal.replaces or scene.undoing.files:
        return False
    endings = (timeline.block(spot).text.rstrip() for spot in timeline.last_reply(before))
    was_asked = any(ending.endswith(("?", "？", "؟")) for ending in endings)
    return reversal.asks_more or was_asked or trouble.says_still_broken(scene.words[before])


def _topic(scene: Scene, quest: SideQuest) -> str:
    """Name the withdrawn work as the reversal does, or else by the prompt that asked for it."""
    timeline, words, named = scene.deeds.timeline, scene.words, scene.reversal.named
    if named and named.move is not Move.BACK and is_english_name(named.rest):
        topic = as_topic(named.phrase)
        if topic and not hidden_in([timeline.typed(scene.prompt)]):
            return topic
    prompt = quest.first
    while prompt > 0 and _leans_back(words[prompt]):
        prompt -= 1
    return topic_of(timeline.typed(prompt))


def _leans_back(words: str) -> bool:
    """Return whether a prompt names nothing itself, like "go ahead" or "make it blue"."""
    return cues.is_nudge(words) or (cues.refers_back(words) and len(keywords(words)) <= _FEW)


def _describe_work(paths: Iterable[str], topic: str) -> str:
    """Describe the withdrawn work for the reason that is shown to the person."""
    names = sorted({file_name(path) for path in paths} - {""})
    if 0 < len(names) <= 3:
        return f"the edits to {', '.join(names)}"
    return f"the work on {topic}"


def _reason(
    timeline: Timeline, signs: Signs, withdrawal: Withdrawal, plan: Plan, topic: str
) -> str:
    paths = {edit.path for spot in plan.spots for edit in timeline.block(spot).edits}
    said = " ".join(signs.cue.split())
    reason = f"“{said[0].upper()}{said[1:]}”" if said else "Your prompt"
    reason += f" withdraws {_describe_work(paths, topic)}"
    if withdrawal.partial:
        reason += ", perhaps only in part"
    support = next((text for name, text in _SUPPORT.items() if name in signs), "")
    if support:
        reason += f", and {support}"
    return f"{reason}; other work in between stays" if withdrawal.live else reason
