"""Read the lesson of a stored Eureka."""

from collections.abc import Callable
from dataclasses import replace

from conversations.cuts.plan import file_name
from conversations.detect.eurekas.lesson import Lesson, lesson_of
from conversations.models import Span
from conversations.storage.covers import positions_of, spots_of
from conversations.timeline import Timeline
from conversations.transcript import Finder


def lesson_in(timeline: Timeline, eureka: Span, clean: Callable[[str], str] = str) -> Lesson | None:
    """Return a Eureka's lesson, or None if the timeline lacks its start or its solution.

    `clean` removes secrets from what does not come from the timeline's prompts and replies.
    """
    positions = positions_of(timeline.messages)
    stated = sorted(spots_of(eureka.solution, positions))
    if not stated or eureka.first_id not in positions or not timeline.exchanges:
        return None
    chosen = positions.get(eureka.problem_id) if eureka.problem_id else None
    fix = eureka.fix or {}
    lesson = lesson_of(
        timeline,
        max(0, timeline.prompt_at(positions[eureka.first_id])),
        stated,
        clean(fix.get("error", "")),
        None if chosen is None else timeline.prompt_at(chosen),
        topic=clean(eureka.topic) if eureka.found_by == Finder.JUDGE else "",
        check=clean(fix.get("check", "")),
        files=[clean(file_name(path)) for path in fix.get("files", ())],
        by_hand=eureka.adjusted,
    )
    # A solution that quotes no reply quotes an edit.
    return lesson if lesson.stated else replace(lesson, solution=clean(lesson.solution))
