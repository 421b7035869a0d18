"""List what the Adjust form offers as a span's ends, problem and fix."""

from dataclasses import dataclass, field, replace

from conversations.detect.prose import outside_code
from conversations.models import Span
from conversations.storage.messages import load, load_around, prompt_rows
from conversations.text import one_line, shortened
from conversations.transcript import SpanKind

_OPTION = 80
_NEIGHBOURS = 15


@dataclass(frozen=True, slots=True)
class AdjustChoices:
    """The prompts that the Adjust form offers as a span's ends, and its present values."""

    # Each is (position, the prompt's opening words).
    starts: list[tuple[int, str]]
    ends: list[tuple[int, str]]
    first: int
    last: int
    keep_prompts: bool
    topic: str
    error: str
    # For a Eureka: its prompts, and its text blocks as ("position-index", opening words).
    problems: list[tuple[int, str]] = field(default_factory=list)
    fixes: list[tuple[str, str]] = field(default_factory=list)
    # Those that are chosen now, if any.
    problem: int | None = None
    fix: str = ""


def _excerpt(text: str) -> str:
    return shortened(one_line((outside_code(text).strip() or text)[: 2 * _OPTION]), _OPTION)


def adjust_choices(span: Span) -> AdjustChoices:
    starts, first = _prompts_near(span, span.first.position or 0)
    ends, last = _prompts_near(span, span.last.position or 0)
    error = (span.fix or {}).get("error", "")
    choices = AdjustChoices(starts, ends, first, last, span.keeps_first_prompt, span.topic, error)
    return _with_evidence(choices, span) if span.kind == SpanKind.EUREKA else choices


def _with_evidence(choices: AdjustChoices, eureka: Span) -> AdjustChoices:
    """Add the prompts and the text blocks among which a Eureka's problem and fix are chosen."""
    timeline, offset = load_around(eureka.conversation, choices.first, choices.last)
    opening, closing = (timeline.prompt_at(end - offset) for end in (choices.first, choices.last))
    prompts = range(max(0, opening), closing + 1)
    return replace(
        choices,
        problems=[
            (timeline.exchanges[prompt].start + offset, _excerpt(timeline.typed(prompt)))
            for prompt in prompts
        ],
        fixes=[
            (f"{position + offset}-{index}", _excerpt(block.text))
            for prompt in prompts
            for (position, index), block in timeline.replies(prompt)
        ],
        problem=eureka.problem.position if eureka.problem else None,
        fix="-".join(map(str, eureka.chosen_fix or ())),
    )


def _prompts_near(span: Span, position: int) -> tuple[list[tuple[int, str]], int]:
    """Return the prompts around a position, and the position of the one that it answers."""
    prompts = prompt_rows(span.conversation)
    before = list(prompts.filter(position__lte=position).reverse()[: _NEIGHBOURS + 1])[::-1]
    rows = [*before, *prompts.filter(position__gt=position)[:_NEIGHBOURS]]
    choices = [
        (row.position or 0, _excerpt(message.typed))
        for row, message in zip(rows, load(rows), strict=True)
    ]
    current = before[-1].position if before else None
    return choices, current or 0
