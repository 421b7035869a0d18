"""Find what a person typed in answer to a question that the agent asked through a tool.

Such words arrive inside a tool's result, among options that were only clicked, so the call is
needed to tell them apart. They open no turn. Cline's answers are prompts, and need none of this.
"""

import re
from collections.abc import Iterator

from conversations.formats.jsontext import as_dict, as_list, loads
from conversations.timeline import Timeline
from conversations.transcript import Block, BlockKind, blocks_in

_ASKING_TOOL = re.compile(
    r"\w*ask_?(?:user_?)?questions?|ask_user|question|request_user_input", re.I
)
# Claude Code and opencode: "Which database?"="SQLite" user notes: …, "And the cache?"="None".
_PAIR = re.compile(
    r'"="(.*?)"(?: selected preview:.*?)??(?: user notes: (.*?))?'
    r'(?=, "[^\n]*?"="|\. You can now continue|\.?\s*\Z)',
    re.DOTALL,
)
# Copilot CLI's and Codex's marks for free text.
_COPILOT, _CODEX = "User responded: ", "user_note: "
_NO_ANSWERS = ("Unanswered", "None of the above", "(no option selected)")
_MOST_READ = 8_000


def typed_answers(timeline: Timeline, prompt: int) -> Iterator[tuple[int, str]]:
    """Yield each answer that was typed during an exchange, with the position of its message."""
    for spot, call in blocks_in(timeline.messages, timeline.exchanges[prompt].answer):
        if call.kind is not BlockKind.CALL or not _ASKING_TOOL.fullmatch(call.tool):
            continue
        offered = sorted({*_strings(call.arguments), *_NO_ANSWERS}, key=len, reverse=True)
        for at in timeline.pairs.get(spot, [])[1:]:
            for answer in _answers_in(timeline.block(at)):
                if typed := _after_options(answer, offered).removeprefix(_CODEX).strip():
                    yield at[0], typed


def _answers_in(result: Block) -> list[str]:
    text = "" if result.failed else result.text[:_MOST_READ]
    if text.startswith(_COPILOT):
        return [text.removeprefix(_COPILOT)]
    # Codex, Gemini CLI and Copilot Chat answer in JSON.
    if text.startswith("{"):
        return list(_strings(as_dict(loads(text)).get("answers")))
    return [part for pair in _PAIR.findall(text) for part in pair]


def _after_options(answer: str, offered: list[str]) -> str:
    """Return an answer without the offered options that open it. Several are joined by commas."""
    while option := next((x for x in offered if f"{answer}, ".startswith(f"{x}, ")), ""):
        answer = answer[len(option) + 2 :]
    return answer


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield from filter(None, [value])
    for each in (*as_list(value), *as_dict(value).values()):
        yield from _strings(each)
