"""What the detectors return, and how far they look."""

from dataclasses import dataclass

from conversations.cuts.plan import Plan
from conversations.timeline import Timeline
from conversations.transcript import Confidence, Finder, SpanKind, Spot

# No span starts more than this many prompts before its end, so when a chat grows, only its end has
# to be searched again.
LOOKBACK = 60
# Prompts more than this many after a span cannot create, change or withdraw it.
AFTERMATH = 40


@dataclass(frozen=True, slots=True)
class Fix:
    """The evidence of a solved problem. A field is empty if the transcript does not show it."""

    error: str = ""
    files: tuple[str, ...] = ()
    check: str = ""


@dataclass(frozen=True, slots=True)
class Finding:
    """A span as a detector proposes it."""

    kind: SpanKind
    confidence: Confidence
    first_prompt: int
    last_prompt: int
    topic: str
    reason: str
    plan: Plan
    # For a Eureka, the blocks that state the solution.
    solution: tuple[Spot, ...] = ()
    fix: Fix | None = None
    # For a Eureka, the prompt that states the problem, if that is known.
    problem: int | None = None
    found_by: Finder = Finder.CUES
    # A judge found it, and did not doubt it.
    clear: bool = False

    def kept_prompts(self, timeline: Timeline) -> list[int]:
        """Return the prompts in the span that its cut leaves in place."""
        leaving = {position for position, _ in self.plan.spots}
        prompts = range(self.first_prompt, self.last_prompt + 1)
        return [prompt for prompt in prompts if timeline.exchanges[prompt].start not in leaving]
