"""Find the spans of a conversation. Local, deterministic and free of model calls."""

from conversations.detect.eureka import find_eurekas
from conversations.detect.finding import Finding
from conversations.detect.flipflop import find_flipflops
from conversations.timeline import Timeline


def detect(timeline: Timeline) -> list[Finding]:
    found = [*find_flipflops(timeline), *find_eurekas(timeline)]
    return sorted(found, key=lambda finding: (finding.first_prompt, finding.last_prompt))
