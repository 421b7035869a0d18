from dataclasses import dataclass

from conversations.cuts import Plan
from conversations.timeline import Timeline
from conversations.transcript import Confidence, SpanKind, Spot

# No span starts further back than this many prompts, so a chat that grows needs only its end.
LOOKBACK = 60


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

    def kept_prompts(self, timeline: Timeline) -> list[int]:
        leaving = {position for position, _ in self.plan.spots}
        prompts = range(self.first_prompt, self.last_prompt + 1)
        return [prompt for prompt in prompts if timeline.exchanges[prompt].start not in leaving]
