"""Quote what a Eureka teaches: its problem, its error and its solution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from conversations.detect import cues, trouble
from conversations.detect.failures import errors_in
from conversations.detect.prose import holds_pasted, own_words
from conversations.timeline import Timeline
from conversations.transcript import Spot

# How many prompts before a Eureka may have stated its problem.
PROMPTS_BEFORE = 3


@dataclass(frozen=True, slots=True)
class Lesson:
    """A Eureka in the chat's own words. A part that the chat does not give is empty."""

    problem: str
    error: str
    solution: str
    # The number of the prompt that `problem` quotes, and the blocks that `solution` quotes.
    asked: int | None
    stated: tuple[Spot, ...]


def lesson_of(
    timeline: Timeline, first: int, stated: Sequence[Spot], error: str, asked: int | None = None
) -> Lesson:
    """Return the lesson of a Eureka that opens at prompt `first` and is solved in `stated`.

    `error` is the span's. `asked` is the prompt that a judge or a person chose as the problem.
    """
    last = timeline.prompt_at(stated[0][0])
    if asked is None:
        asked = _stating_prompt(timeline, first, last)
    problem = "" if asked is None else timeline.typed(asked)
    solution = reduce(_joined, (timeline.block(spot).text for spot in stated)).strip()
    return Lesson(problem, error, solution, asked, tuple(stated))


def _stating_prompt(timeline: Timeline, first: int, last: int) -> int | None:
    if _names_subject(timeline.typed(first)):
        return first
    earlier = reversed(range(max(0, first - PROMPTS_BEFORE), first))
    before = [prompt for prompt in earlier if _names_subject(timeline.typed(prompt))][:1]
    later = [p for p in range(first + 1, last + 1) if _names_subject(timeline.typed(p))]
    return next((p for p in [*before, *later] if _complains(timeline.typed(p))), None)


def _names_subject(prompt: str) -> bool:
    """Return whether a prompt names its subject, unlike "go ahead" or "still broken"."""
    if errors_in(prompt) or holds_pasted(prompt):
        return True
    words = own_words(prompt)
    if words.startswith(("/", "!")):
        words = words.partition(" ")[2]
    if trouble.says_still_broken(words):
        return bool(trouble.subject_of_denial(words))
    named = trouble.subject_of(cues.opening(words)) or trouble.reports_trouble(words)
    return bool(named) and not cues.is_nudge(words)


def _complains(prompt: str) -> bool:
    return bool(errors_in(prompt)) or trouble.reports_trouble(own_words(prompt))


def _joined(one: str, other: str) -> str:
    """Join two text blocks as paragraphs, unless the API split one sentence between them."""
    is_split = one[-1:].isspace() or other[:1] in " .,;:)"
    return one + other if is_split else f"{one}\n\n{other}"
