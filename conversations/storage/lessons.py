"""Read the lesson of a stored Eureka."""

from conversations.detect.eurekas.lesson import Lesson, lesson_of
from conversations.models import Span
from conversations.storage.covers import positions_of, spots_of
from conversations.timeline import Timeline


def lesson_in(timeline: Timeline, eureka: Span) -> Lesson | None:
    """Return a Eureka's lesson, or None if the timeline lacks its start or its solution."""
    positions = positions_of(timeline.messages)
    stated = sorted(spots_of(eureka.solution, positions))
    if not stated or eureka.first_id not in positions:
        return None
    first = max(0, timeline.prompt_at(positions[eureka.first_id]))
    chosen = positions.get(eureka.problem_id) if eureka.problem_id else None
    asked = None if chosen is None else timeline.prompt_at(chosen)
    return lesson_of(timeline, first, stated, (eureka.fix or {}).get("error", ""), asked)
