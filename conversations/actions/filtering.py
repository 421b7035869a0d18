"""Prune and unprune as a filter: a message array in, a message array out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO

from django.contrib.auth.models import User

from conversations.actions.automatic import unopposed
from conversations.actions.exporting import draft_of
from conversations.actions.graveyard import prunable, quarantine_all, restore_all
from conversations.actions.importing import after_arrival, read_and_store
from conversations.actions.saving import Arrival
from conversations.cuts import Plan, apply_cuts
from conversations.detect.stale import recent_results
from conversations.errors import Refusal
from conversations.formats import message_array, read_document
from conversations.formats.document import open_document
from conversations.formats.jsontext import as_dict, loads
from conversations.models import Conversation, Cut, Span
from conversations.stitching import markers_in, masks_in
from conversations.storage.covers import plans_of, positions_of
from conversations.storage.sources import digest_stream
from conversations.transcript import Message, Passage

NAME = "stdin.json"


@dataclass(frozen=True, slots=True)
class Filtered:
    # None for an empty array, which is how an agent loop begins.
    conversation: Conversation | None
    output: bytes
    # Markers and masks in the input that stand for nothing stored here. They are passed through.
    unknown_markers: int


def prune_array(owner: User, data: bytes, everything: bool = False, project: str = "") -> Filtered:
    if _is_empty(data):
        return Filtered(None, data, 0)
    given, arrival = _store(owner, data, project)
    # Nobody reviews a loop, so a fix that its next prompt denied gets its turns back unasked.
    conversation = arrival.conversation
    denied = [cut for cut in _cuts_within(arrival) if cut.span.withdrawn]
    restore_all(conversation, denied, Span.Restorer.DAEMON)
    # Nor may it take again, a moment later, what a person has just restored.
    spans = unopposed(conversation, prunable(conversation, everything))
    quarantine_all(conversation, spans, automatic=True)
    return _filtered(data, given, arrival, apply_cuts(arrival.messages, _plans(arrival)))


def unprune_array(owner: User, data: bytes) -> Filtered:
    if _is_empty(data):
        return Filtered(None, data, 0)
    given, arrival = _store(owner, data, "")
    restore_all(arrival.conversation, _cuts_within(arrival), Span.Restorer.FILTER)
    return _filtered(data, given, arrival, apply_cuts(arrival.messages, []))


def _is_empty(data: bytes) -> bool:
    value = loads(data)
    return value == [] or as_dict(value).get("messages") == []


def _store(owner: User, data: bytes, project: str) -> tuple[list[Message], Arrival]:
    stream = BytesIO(data)
    try:
        with open_document(stream, NAME) as document:
            reading = read_document(document, message_array.FORMAT)
    except Refusal as refusal:
        raise Refusal(f"Standard input is not a JSON array of messages. {refusal}") from refusal
    if reading.format is not message_array.FORMAT or len(reading.transcripts) > 1:
        raise Refusal(
            "Standard input must be one JSON array of messages. For a file, use `aim import`."
        )
    (transcript,) = reading.transcripts
    # An agent would act on the output, so half an array must not pass for a whole one.
    if transcript.has_gaps or reading.warnings:
        problem = [*reading.warnings, *transcript.warnings][0]
        raise Refusal(f"Standard input is damaged, and was not stored. {problem}")
    (arrival,) = read_and_store(
        owner, stream, NAME, digest_stream(stream), project, preferred=reading.format
    )
    after_arrival(arrival, project)
    return [
        replace(message, source_id=arrival.source.pk) for message in transcript.messages
    ], arrival


def _cuts_within(arrival: Arrival) -> list[Cut]:
    """The input may be an earlier state of the conversation, which later cuts overrun."""
    present = positions_of(arrival.messages)
    cuts = arrival.conversation.cuts.filter(restored_at=None).select_related("span")
    return [
        cut
        for cut in cuts
        if (
            any(id in present for id in cut.message_ids)
            if cut.masks
            else cut.span.last_id in present
            and all(id in present or not tokens for id, _, tokens in cut.blocks)
        )
    ]


def _plans(arrival: Arrival) -> list[Plan]:
    """In an earlier state of the conversation, what is stale by now can be among the latest."""
    recent = recent_results(arrival.messages)
    plans = plans_of(_cuts_within(arrival), arrival.messages)
    return [replace(plan, spots=plan.spots - recent) if plan.masks else plan for plan in plans]


def _filtered(
    data: bytes, given: Sequence[Message], arrival: Arrival, passages: list[Passage]
) -> Filtered:
    unknown = _notes([Passage(message) for message in arrival.messages])
    # With no change in the cuts, the input goes out as it came: its cache and thinking stay valid.
    if _notes(passages) != _notes([Passage(message) for message in given]):
        data = message_array.write(draft_of(passages, frame=given))
    return Filtered(arrival.conversation, data, len(unknown))


def _notes(passages: Sequence[Passage]) -> list[str]:
    """Every marker and mask line that these would be written with."""
    notes = markers_in([passage.message for passage in passages])
    for passage in passages:
        notes += [*passage.markers, *masks_in(passage.blocks)]
    return sorted(notes)
