"""Put the sections of a pulse in order, and share the room between them."""

from collections.abc import Sequence
from itertools import takewhile

from conversations.cuts.plan import standing_edits
from conversations.detect.eurekas.lesson import Lesson
from conversations.handoff.pulse.chat import Chat, Stretch, Turn
from conversations.handoff.pulse.goal import goal_of, instructions_of
from conversations.handoff.pulse.quotes import brief, labelled, listed, opening_of, quoted
from conversations.handoff.pulse.unsolved import unsolved_in
from conversations.text import one_line, relative_path
from conversations.transcript import blocks_in

INTENT_LIMIT = 1200
_OPEN_ROOM, _FILES_ROOM = 2200, 500
# Solved problems may not take the room of the last turn.
_LEAST_FOR_TURNS = 1700
# The room for one lesson's problem and for its fix, tried in this order until all lessons fit.
_LESSON_ROOMS = ((900, 1800), (450, 900), (300, 500), (200, 300))
# The room for the prompt and the reply of the last turn, the one before it, and the others.
_TURN_ROOMS = ((900, 1400), (500, 700), (350, 400))
_MOST_TURNS = 6
_LEAST_QUOTE, _FOR_LABELS = 120, 120


def compose_pulse(chat: Chat, intent: str, room: int) -> str:
    """Return the sections of a pulse as Markdown, in at most `room` characters."""
    opening = [
        *_section("Goal", goal_of(chat)),
        *_section("Intent", [quoted(intent, INTENT_LIMIT)] if intent else []),
        *_section("Standing instructions", instructions_of(chat)),
    ]
    unsolved = _section("Still open", _fitting(unsolved_in(chat), _OPEN_ROOM))
    files = _section("Files changed", _files(chat))
    free = room - _length([*opening, *unsolved, *files, "## Solved", "## Last turns"])
    for_turns = min(_length(_last_turns(chat, free)), max(_LEAST_FOR_TURNS, free // 2))
    solved = _solved(chat, free - for_turns)
    turns = _last_turns(chat, free - _length(solved))
    parts = [*opening, *_section("Solved", solved), *unsolved, *files]
    return "\n\n".join(_fitting([*parts, *_section("Last turns", turns)], room))


def _section(title: str, parts: Sequence[str]) -> list[str]:
    return [f"## {title}", *parts] if parts else []


def _length(parts: Sequence[str]) -> int:
    """Return the length of the parts when each is followed by a blank line."""
    return sum(len(part) + 2 for part in parts)


def _fitting(parts: Sequence[str], room: int) -> list[str]:
    """Return the parts, without each one that does not fit after those before it."""
    kept: list[str] = []
    for part in parts:
        if _length([*kept, part]) <= room:
            kept.append(part)
    return kept


def _solved(chat: Chat, room: int) -> list[str]:
    """Return the solved problems in order. To fit, shorten them all, then drop the oldest."""
    if not chat.solved:
        return []
    for rooms in _LESSON_ROOMS:
        parts = [_lesson(chat, span, lesson, *rooms) for span, lesson in chat.solved]
        if _length(parts) <= room:
            return parts
    parts = _fitting(parts[::-1], room - 60)[::-1]
    return [f"{len(chat.solved) - len(parts)} more are in the flight recorder.", *parts]


def _lesson(chat: Chat, span: Stretch, lesson: Lesson, problem_room: int, fix_room: int) -> str:
    problem = quoted(lesson.problem, problem_room)
    is_shown = one_line(lesson.error.rstrip("…")) in one_line(problem)
    parts = {
        "Problem": problem,
        "Error": "" if is_shown else lesson.error,
        "Fix": quoted(lesson.solution, fix_room),
    }
    if span.fix and not lesson.solution:
        paths = (relative_path(chat.folder, path) for path in span.fix.files)
        parts["Fixed in"] = brief(", ".join(paths))
        parts["Then passed"] = brief(span.fix.check, _LEAST_QUOTE)
    said = (labelled(f"**{label}:**", text) for label, text in parts.items() if text)
    return "\n\n".join([f"### Solved at prompt {span.last + 1}", *said])


def _files(chat: Chat) -> list[str]:
    """Return the paragraphs that list the files edited, or failing that, the files read."""
    timeline = chat.timeline
    everything = blocks_in(timeline.messages, range(len(timeline.messages)))
    edits = [spot for spot, block in everything if block.edits and spot not in chat.suspect]
    standing = set(standing_edits(timeline, edits))
    paths = [each.path for spot in edits for each in timeline.block(spot).edits]
    parts = [_paths(chat, [path for path in paths if path in standing], _FILES_ROOM)]
    spans = (*chat.withdrawn, *chat.doubtful)
    if left := [path for each in spans for path in each.files if path not in standing]:
        label = "Edited by work that was set aside or taken back, and not seen to be reverted:"
        parts.append(f"{label}\n{_paths(chat, left, _FILES_ROOM // 2)}")
    arguments = (block.arguments or {} for _, block in chat.blocks())
    # Some exports name only the files that were read.
    if not any(parts) and (read := [str(each["path"]) for each in arguments if each.get("path")]):
        label = "The transcript names no edited file. These were looked at:"
        parts.append(f"{label}\n{_paths(chat, read, _FILES_ROOM // 2)}")
    return list(filter(None, parts))


def _paths(chat: Chat, paths: Sequence[str], room: int) -> str:
    """List each path once, the one that was touched last at the end."""
    newest_first = (brief(relative_path(chat.folder, path)) for path in reversed(paths))
    distinct = list(dict.fromkeys(newest_first))[::-1]
    # Many exports do not name the chat's folder. Name the one that all files share only once.
    levels = zip(*(path.split("/")[:-1] for path in distinct), strict=False)
    shared = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    if chat.folder or (not shared.startswith(("/", "~")) and ":" not in shared):
        return listed(distinct, room)
    return f"In {shared}:\n{listed([relative_path(shared, path) for path in distinct], room)}"


def _last_turns(chat: Chat, room: int) -> list[str]:
    """Return as many of the last turns as fit, in time order."""
    parts: list[str] = []
    solved = [span for span, _ in chat.solved]
    # Without their answers, the prompts in the middle of a solved problem would read as open.
    turns = [
        turn
        for turn in chat.turns
        if chat.reply(turn) or not any(each.first <= turn.prompt < each.last for each in solved)
    ]
    for count, turn in enumerate(reversed(turns[-_MOST_TURNS:])):
        free = room - _length(parts) - _FOR_LABELS
        prompt_room, reply_room = _TURN_ROOMS[min(count, len(_TURN_ROOMS) - 1)]
        if free < 3 * _LEAST_QUOTE:
            break
        prompt_room = min(prompt_room, free // 2)
        reply_room = min(reply_room, free - min(prompt_room, len(chat.said(turn))))
        parts.insert(0, _turn(chat, turn, prompt_room, reply_room))
    return parts


def _turn(chat: Chat, turn: Turn, prompt_room: int, reply_room: int) -> str:
    parts = [f"### {turn.name.capitalize()}"]
    said, reply = chat.said(turn), chat.reply(turn)
    if said:
        parts.append(labelled("**Person:**", quoted(said, prompt_room)))
    if not chat.suspect.isdisjoint(reply):
        start = opening_of(chat.text(reply), min(reply_room, 2 * _LEAST_QUOTE))
        parts.append(labelled("**Agent, in work that was probably withdrawn later:**", start))
    elif (
        reply
        and turn is not chat.turns[-1]
        and any(reply[-1] in each.stated for _, each in chat.solved)
    ):
        parts.append("(The agent's answer is the fix under Solved.)")
    elif reply:
        parts.append(labelled("**Agent:**", quoted(chat.text(reply), reply_room)))
    elif said and turn.prompt >= 0 and not chat.gone.isdisjoint(chat.timeline.answer(turn.prompt)):
        parts.append("(The work on this was withdrawn.)")
    return "\n\n".join(parts)
