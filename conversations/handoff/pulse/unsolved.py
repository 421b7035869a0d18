"""Say what is still open at the end of a chat, and what was tried in vain."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from conversations.cuts.plan import file_name
from conversations.detect.checks import CheckRun, runs_among
from conversations.detect.eurekas.title import telling_sentences
from conversations.detect.failures import as_printed, errors_in
from conversations.detect.prose import keywords, outside_code, sentences
from conversations.handoff.pulse.chat import Chat, Stretch, Turn
from conversations.handoff.pulse.plans import latest_plan, latest_todos
from conversations.handoff.pulse.quotes import brief, gist, listed, opening_of
from conversations.transcript import Block, BlockKind

_JUDGED_ROOM, _TRIED_ROOM, _TODO_ROOM, _PLAN_ROOM = 700, 750, 550, 800
_TELLING = 5
_BROKEN_OFF = "The last answer ends before it reports a result"
_CHANGE = re.compile(
    r"\b(?:(?:chang|replac|remov|mov|increas|reduc|updat|disabl|enabl)(?:ed?|ing)"
    r"|(?:add|switch|convert|revert)(?:ed|ing)?|now uses?|instead of|try)\b",
    re.IGNORECASE,
)
_CHANGE_OF_FOLDER = re.compile(r"^\s*cd [^&;]*(?:&&|;)\s*")


def unsolved_in(chat: Chat) -> list[str]:
    """Return the paragraphs that say what is open, the most telling first."""
    judged_to = chat.judged[-1][0] if chat.judged else -1
    problems = _open_loops(chat)
    parts = list(_judged_problems(chat))
    if (reported := chat.reported) and reported.last > judged_to:
        ends = dict.fromkeys([reported.first, reported.last])
        reports = (f"- {end + 1}: {gist(chat.timeline.typed(end), 280)}" for end in ends)
        parts.append(
            "\n".join(["The person reported this, and has confirmed no fix (by prompt):", *reports])
        )
    if reported and (reported.last > judged_to or (parts and not problems)):
        problems.append(reported)
    parts += _ending(chat)
    if tried := list(dict.fromkeys(line for each in problems for line in _attempts(chat, each))):
        parts.append(f"Tried, and did not solve it (by prompt):\n{listed(tried, _TRIED_ROOM)}")
    parts += [*_failing_check(chat), *_todos(chat), *_waiting_plan(chat)]
    return parts or ["Nothing was found to be open. The last turns show where the chat stopped."]


def _judged_problems(chat: Chat) -> Iterator[str]:
    """Yield the judge's open problems. It saw each part of a long chat without the later ones."""
    if not chat.judged:
        return
    *earlier, (last, latest) = chat.judged
    now = [each for each in latest.answer.open if not chat.tells_of_withdrawn(each)]
    if now:
        is_behind = bool(chat.turns) and chat.turns[-1].prompt > last
        label = f"Open at prompt {last + 1}; later turns may have solved it:\n" if is_behind else ""
        yield label + listed(now, _JUDGED_ROOM)
    before = [
        f"{problem} (prompt {end + 1})"
        for end, judgement in earlier[-1:]
        for problem in judgement.answer.open
        if problem not in now and not chat.tells_of_withdrawn(problem)
        if not any(each.first <= end <= each.last for each, _ in chat.solved)
    ]
    if before:
        yield f"Open earlier, and perhaps solved since:\n{listed(before, _JUDGED_ROOM // 2)}"


def _open_loops(chat: Chat) -> list[Stretch]:
    """Return the loops that are recent, or that the judge names among the open problems."""
    named = [keywords(each) for _, last in chat.judged[-1:] for each in last.answer.open]
    return [
        loop
        for loop in chat.loops
        if chat.timeline.exchanges[loop.last].start in chat.recent
        or any(len(keywords(loop.topic) & words) > 1 for words in named)
    ]


def _attempts(chat: Chat, problem: Stretch) -> Iterator[str]:
    """Yield a line for each answer that did not solve a problem, as the person had to come back.

    Where the agent edited files, answers without an edit only talked the problem over.
    """
    turns = [turn for turn in chat.turns if problem.first <= turn.prompt <= problem.last]
    edited = [turn for turn in turns if any(b.edits for _, b in chat.blocks(turn.positions))]
    for turn, following in pairwise(turns):
        is_attempt = turn in edited if edited else chat.stances[following.prompt].complains
        if is_attempt and (approach := _approach(chat, turn)):
            yield f"{turn.prompt + 1}: {brief(approach, 170)}"


def _approach(chat: Chat, turn: Turn) -> str:
    """Return the agent's sentence that best says what it tried."""
    spoken = chat.spoken(turn.positions)
    edits = [spot for spot, block in chat.blocks(turn.positions) if block.edits]
    # An agent sums up after its edits, or else announces them just before.
    closing = [spot for spot in spoken if not edits or spot > edits[-1]][-1:]
    announcing = [spot for spot in spoken if edits and spot < edits[0]][-1:]
    said = [
        each for spot in [*closing, *announcing] for each in telling_sentences(chat.text([spot]))
    ]
    # Prefer a sentence that names a change. Of the others, the short ones are mostly headings.
    stating = [each for each in said if len(keywords(each)) >= _TELLING and each[-1] not in "?!！"]
    blocks = map(chat.timeline.block, edits)
    files = dict.fromkeys(file_name(edit.path) for block in blocks for edit in block.edits)
    edited = [f"Edits to {', '.join(files)}"] if files else []
    changes = filter(_CHANGE.search, [*stating, *said])
    return next(chain(changes, stating, edited, said), "")


def _ending(chat: Chat) -> Iterator[str]:
    """Yield how the chat ends, if somebody is left waiting."""
    if not chat.turns:
        return
    turn = chat.turns[-1]
    messages = chat.timeline.messages
    work = [
        (spot, block)
        for spot, block in chat.blocks(turn.positions)
        if block.kind is BlockKind.CALL or spot in chat.spoken(range(spot[0], spot[0] + 1))
    ]
    if not work:
        if chat.said(turn) and not chat.spoken(turn.positions):
            yield f"The last prompt has no answer yet: {gist(chat.said(turn), 300)}"
        return
    spot, last = work[-1]
    if chat.timeline.prompt_at(spot[0]) < len(chat.stances) - 1 and not chat.stances[-1].is_command:
        if not chat.timeline.answer(len(chat.stances) - 1):
            yield "The person told the agent to go on, and it has not answered."
        return
    arguments = last.arguments or {}
    if last.kind is BlockKind.TEXT:
        closing = sentences(outside_code(last.text))[-3:]
        asked = [each for each in closing if each.rstrip("*_ ").endswith(("?", "？", "؟"))]
    else:
        items = arguments.get("questions")
        items = items if isinstance(items, list) else [arguments]
        asked = [
            str(each["question"]) for each in items if isinstance(each, dict) and "question" in each
        ]
    if asked:
        yield f"The agent waits for the person's answer to: {brief(' '.join(asked), 300)}"
    elif last.kind is BlockKind.CALL and "completion" not in last.tool:
        doing = _command(last) or brief(" ".join(each.path for each in last.edits))
        yield f"{_BROKEN_OFF}, at: {doing}" if doing else f"{_BROKEN_OFF}."
    elif messages[spot[0]].continues or last.text.rstrip().endswith(":"):
        yield f"{_BROKEN_OFF}."


def _failing_check(chat: Chat) -> Iterator[str]:
    """Yield the last recent check that failed and was not seen to pass, and the tries at it."""
    timeline = chat.timeline
    runs = list(runs_among(timeline, chat.recent))
    failing: list[CheckRun] = []
    for run in runs:
        if run.passed:
            failing = [each for each in failing if not run.covers(each)]
        elif run.call not in chat.suspect and run.call not in chat.trials:
            failing.append(run)
    if not failing:
        return
    last = failing[-1]
    command = _command(timeline.block(last.call))
    lines = [f"The last failing check ({chat.turn_at(last.call[0]).name}): `{command}`"]
    errors = errors_in(as_printed(timeline.block(last.result).text))
    lines += [f"Its error: {brief(error, 240)}" for error in errors[:1]]
    if passed := [run for run in runs if run.passed and run.call > last.call]:
        other = _command(timeline.block(passed[-1].call))
        lines.append(f"It was not run again, but `{other}` passed later.")
    elif _edits_between(chat, last.result[0], len(timeline.messages)):
        lines.append("Files were edited after that, and it was not seen to pass.")
    if tried := list(_tries(chat, [each for each in failing if each.overlaps(last)])):
        lines.append(f"It still failed after:\n{listed(tried, _TRIED_ROOM // 2)}")
    yield "\n".join(lines)


def _command(call: Block) -> str:
    return brief(_CHANGE_OF_FOLDER.sub("", call.command), 140)


def _tries(chat: Chat, failures: Sequence[CheckRun]) -> Iterator[str]:
    """Yield what the agent said of the edits that it made between one failure and the next."""
    for before, after in pairwise(failures):
        if edits := _edits_between(chat, before.result[0], after.call[0]):
            spoken = chat.spoken(range(before.result[0], edits[0] + 1))
            if said := telling_sentences(chat.text(spoken[-1:])):
                yield brief(" ".join(said), 170)


def _edits_between(chat: Chat, start: int, end: int) -> list[int]:
    return [spot[0] for spot, block in chat.blocks(range(start, end)) if block.edits]


def _todos(chat: Chat) -> Iterator[str]:
    todos, position = latest_todos(chat)
    left = [brief(todo.wording, 140) for todo in todos if not todo.is_done]
    if left and position in chat.recent:
        progress = f"{len(todos) - len(left)} of {len(todos)} done, {chat.turn_at(position).name}"
        yield f"Left on the to-do list ({progress}):\n{listed(left, _TODO_ROOM, first=True)}"


def _waiting_plan(chat: Chat) -> Iterator[str]:
    """Yield the latest plan, if it is recent and no work on it is to be seen."""
    plan = latest_plan(chat, chat.recent)
    if plan is None or _edits_between(chat, plan.position, len(chat.timeline.messages)):
        return
    turn = chat.turn_at(plan.position)
    if not plan.is_rejected or turn in chat.turns[-2:]:
        state = "that the person has not approved" if plan.is_rejected else "with no edit after it"
        yield f"A plan {state} ({turn.name}):\n{opening_of(plan.text, _PLAN_ROOM)}"
