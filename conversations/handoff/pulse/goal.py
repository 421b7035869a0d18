"""Say what the person is after, and which instructions they gave on the way."""

import re
from collections.abc import Iterator

from conversations.cuts.injection import PULSE_OPENING
from conversations.detect import cues
from conversations.detect.eurekas.stance import Step
from conversations.detect.prose import keywords, own_words, sentences, without_pasted
from conversations.handoff.pulse.chat import NAMING, Chat, Turn
from conversations.handoff.pulse.plans import latest_plan
from conversations.handoff.pulse.quotes import brief, gist, labelled, listed, opening_of, quoted
from conversations.text import one_line

_OPENING_ROOM, _REQUESTS_ROOM, _INSTRUCTIONS_ROOM = 550, 800, 900
_INHERITED_GOAL = re.compile(rf"{re.escape(PULSE_OPENING)}.*?^## Goal\n(.*?)^## ", re.S | re.M)
# The part of a client's summary that is about the goal.
_SUMMARISED_GOAL = re.compile(
    r"(?:Primary Request and Intent\W*|<overall_goal>)(.*?)(?:</overall|\W*2\W+Key Tech|\Z)", re.S
)
# In characters. A terminal's export has only a short notice in the summary's place.
_SHORTEST_SUMMARY = 800
# A sentence that opens so cannot be understood without the one before.
_POINTING = re.compile(r"\s*(?:that|this|it)\b", re.IGNORECASE)
_THIS_CHAT = re.compile(r"\b(?:session|chat|conversation|branch|pr)\b", re.IGNORECASE)


def goal_of(chat: Chat) -> list[str]:
    """Return the paragraphs that state the goal, and how it moved on."""
    goals = [(last, each.answer.goal) for last, each in chat.judged if each.answer.goal]
    goals = [(last, goal) for last, goal in goals if not chat.tells_of_withdrawn(goal)]
    requests = [turn for turn in chat.turns if _is_request(chat, turn)]
    if goals:
        (last, goal), first_goal = goals[-1], goals[0][1]
        requests = [turn for turn in requests if turn.prompt > last]
        parts = [f"Up to prompt {last + 1}: {goal}" if requests else goal]
        parts += [f"Earlier in the chat: {first_goal}"] if first_goal != goal else []
    else:
        parts = list(_origins(chat))[:1]
        if requests:
            opening = requests.pop(0)
            label = "The opening request"
            if chat.is_taken_back(opening.prompt):
                label += ", whose work was probably withdrawn, at least in part"
            room = _OPENING_ROOM // (len(parts) + 1)
            parts.append(labelled(f"{label}:", quoted(chat.said(opening), room)))
        plan = latest_plan(chat)
        if plan and not plan.is_rejected and (turn := chat.turn_at(plan.position)).prompt >= 0:
            title = plan.text.partition("\n")[0].lstrip("# ")
            parts.append(f"The latest plan ({turn.name}): {brief(title)}")
    if requests:
        lines = [f"{turn.prompt + 1}: {gist(chat.said(turn), 180)}" for turn in requests]
        label = "Later requests, by prompt. The last ones show where the goal has moved:"
        parts.append(f"{label}\n{listed(lines, _REQUESTS_ROOM)}")
    return parts or ["The chat states none. See its last turns."]


def instructions_of(chat: Chat) -> list[str]:
    """Return the paragraphs that list the standing instructions, in the order they were given."""
    found: dict[str, int] = {}
    covered: list[str] = []
    for judgement in chat.judgements:
        here = judgement.turns_in(chat.timeline)
        for fact in judgement.answer.facts:
            prompt, quote = here.get(fact.turn), one_line(fact.quote)
            if prompt is None or quote in covered or not chat.typed(prompt, chat.gone):
                continue
            # "Use Redis" goes with the work that it asked for. "Never push" outlasts it.
            if _is_instruction(quote) or not chat.is_taken_back(prompt):
                found[fact.fact] = prompt
                covered.append(quote)
    for prompt in range(len(chat.timeline.exchanges)):
        for sentence in _instructions_in(chat, prompt):
            if not any(quote in sentence or sentence in quote for quote in covered):
                found[f"“{brief(sentence, 240)}”"] = prompt
    lines = sorted(found, key=found.__getitem__)
    note = ["Where two disagree, the later one holds."] if len(lines) > 1 else []
    return [listed(lines, _INSTRUCTIONS_ROOM), *note] if lines else []


def _instructions_in(chat: Chat, prompt: int) -> Iterator[str]:
    """Yield the sentences of a prompt that give an instruction which may still hold."""
    typed = without_pasted(chat.typed(prompt, chat.gone))
    # A terminal's export breaks lines in the middle of a sentence.
    unwrapped = re.sub(r"(?m)(?<=^.{60})(.*[\w,])\n ?(?=[a-z])", r"\1 ", typed)
    is_last = prompt >= chat.turns[-1].prompt if chat.turns else True
    for sentence in filter(_is_instruction, sentences(unwrapped)):
        has_lapsed = cues.ONE_OFF.search(sentence) and not (is_last or _THIS_CHAT.search(sentence))
        # Only English cues tell the order "always log it" from the report "it always logs".
        is_report = chat.stances[prompt].complains and not cues.gives_english_order(sentence)
        if not (has_lapsed or is_report):
            yield one_line(sentence)


def _is_instruction(sentence: str) -> bool:
    is_whole = not (sentence.rstrip().endswith(tuple("?？؟:")) or _POINTING.match(sentence))
    return is_whole and cues.gives_lasting_instruction(own_words(sentence))


def _is_request(chat: Chat, turn: Turn) -> bool:
    """Return whether a turn's prompt starts something that still stands, and names it."""
    if turn.prompt < 0 or not chat.said(turn) or not chat.typed(turn.prompt, chat.suspect):
        return False
    stance = chat.stances[turn.prompt]
    if stance.is_command:
        return turn is chat.turns[0] or len(keywords(stance.words)) > NAMING
    # "Use Redis" stays in the chat when it is answered by "undo that", but is no longer wanted.
    if chat.is_taken_back(turn.prompt) and turn is not chat.turns[0]:
        return False
    is_named = len(keywords(stance.words)) >= NAMING or stance.step is Step.TASK
    if turn is chat.turns[0] or not is_named:
        return is_named
    problems = [*(each for each, _ in chat.solved), *filter(None, [chat.reported])]
    is_more_of_one = any(each.first < turn.prompt <= each.last for each in problems)
    return not is_more_of_one and stance.insistence is None and not cues.is_nudge(stance.words)


def _origins(chat: Chat) -> Iterator[str]:
    """Yield the goals that no prompt states: those of a summary, a plan or another pulse."""
    messages, exchanges = chat.timeline.messages, chat.timeline.exchanges
    before = range(exchanges[0].start if exchanges else len(messages))
    for (position, _), block in reversed(list(chat.blocks())):
        # A summary tells of the work that was withdrawn before it, too.
        if messages[position].compacts and not any(spot[0] < position for spot in chat.suspect):
            part = _SUMMARISED_GOAL.search(block.text)
            if part or (position in before and len(block.text) > _SHORTEST_SUMMARY):
                goal = opening_of(part[1] if part else block.text, _OPENING_ROOM)
                yield f"From the client's summary at {chat.turn_at(position).name}:\n{goal}"
    if plan := latest_plan(chat, before):
        yield f"The chat began with this plan:\n{opening_of(plan.text, _OPENING_ROOM)}"
    # A hook's text may come before the first prompt, in it, or just after it.
    for _, block in chat.blocks(range(min(len(messages), before.stop + 2))):
        if inherited := _INHERITED_GOAL.search(block.text):
            goal = opening_of(inherited[1], _OPENING_ROOM)
            yield f"The chat went on from an earlier one. The goal there:\n{goal}"
