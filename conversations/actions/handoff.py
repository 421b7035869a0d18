"""Reincarnate: hand a conversation over to a fresh chat. No model is called."""

from dataclasses import dataclass
from pathlib import Path

from conversations.actions.graveyard import changing
from conversations.models import Conversation, Pulse
from conversations.pulse import Lesson, compose_pulse
from conversations.renditions import as_markdown
from conversations.signals import pulse_written
from conversations.storage.covers import positions_of, spots_of
from conversations.storage.messages import load_all
from conversations.storage.workspaces import (
    FLIGHT_RECORDER,
    PULSE,
    replace_file,
    safe_folder,
    workspace_of,
)
from conversations.timeline import Timeline
from conversations.transcript import Message, Passage, SpanKind, Spot


@dataclass(frozen=True, slots=True)
class Handoff:
    pulse: Path
    flight_recorder: Path


def handoff_files(conversation: Conversation) -> Handoff:
    folder = safe_folder(workspace_of(conversation))
    return Handoff(folder / PULSE, folder / FLIGHT_RECORDER)


def reincarnate(conversation: Conversation, intent: str = "") -> Handoff:
    files, messages = handoff_files(conversation), load_all(conversation)
    timeline = Timeline(messages)
    intent = intent.replace("\0", "").replace("\r\n", "\n").encode(errors="replace").decode()
    lessons, left_out = _lessons_and_dead_ends(conversation, timeline)
    # The file is the latest chat's, and people run several at a time.
    recorder = (
        f"{files.flight_recorder} (if that is no longer of conversation {conversation.pk},"
        f" run `aim export {conversation.pk} --as markdown`)"
    )
    text = compose_pulse(timeline, intent, lessons, left_out, recorder)
    # The pulse points at the flight recorder, so that is written first.
    replace_file(files.flight_recorder, [flight_recorder(conversation, messages).encode()])
    replace_file(files.pulse, [text.encode()])
    with changing(conversation):
        pulse, _ = Pulse.objects.update_or_create(
            conversation=conversation, defaults={"intent": intent, "text": text.replace("\0", "")}
        )
    pulse_written.send(Pulse, pulse=pulse, path=files.pulse)
    return files


def save_flight_recorder(conversation: Conversation) -> None:
    text = flight_recorder(conversation, load_all(conversation))
    replace_file(handoff_files(conversation).flight_recorder, [text.encode()])


def flight_recorder(conversation: Conversation, messages: list[Message]) -> str:
    """The whole trace: quarantined turns, thinking, and what a compaction dropped."""
    passages = [Passage(message) for message in messages]
    title = f"Flight recorder of conversation {conversation.pk}: {conversation.title}"
    return as_markdown(title, passages, thinking=True)


def _lessons_and_dead_ends(
    conversation: Conversation, timeline: Timeline
) -> tuple[list[Lesson], set[Spot]]:
    positions = positions_of(timeline.messages)
    dead_ends = [SpanKind.FLIPFLOP, SpanKind.EUREKA]
    spans = list(conversation.spans.believed().filter(kind__in=dead_ends))
    flipflops = (span for span in spans if span.kind == SpanKind.FLIPFLOP)
    withdrawn = {spot for span in flipflops for spot in spots_of(span.blocks, positions)}
    covers = [*spans, *conversation.cuts.filter(restored_at=None, masks=False)]
    left_out = {spot for cover in covers for spot in spots_of(cover.blocks, positions)}
    lessons = [
        Lesson(timeline.prompt_at(positions[span.first_id]), stated)
        for span in spans
        if (stated := tuple(spots_of(span.solution, positions)))
        and span.first_id in positions
        and withdrawn.isdisjoint(stated)
    ]
    return lessons, left_out
