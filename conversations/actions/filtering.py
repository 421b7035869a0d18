"""Prune and unprune as a filter: a message array in, a message array out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO

from django.contrib.auth.models import User

from conversations.actions.exporting import draft_of
from conversations.actions.graveyard import prune, restore_all
from conversations.actions.importing import after_arrival, read_and_store
from conversations.actions.saving import Arrival
from conversations.cuts import apply_cuts
from conversations.errors import Refusal
from conversations.formats import message_array, read_document
from conversations.formats.document import open_document
from conversations.formats.jsontext import as_dict, loads
from conversations.models import Conversation, Cut
from conversations.stitching import markers_in
from conversations.storage.covers import plans_of, positions_of
from conversations.storage.sources import digest_stream
from conversations.transcript import Message, Passage

NAME = "stdin.json"


@dataclass(frozen=True, slots=True)
class Filtered:
    # None for an empty array, which is how an agent loop begins.
    conversation: Conversation | None
    output: bytes
    # Markers in the input that stand for nothing stored here. They are passed through.
    unknown_markers: int


def prune_array(owner: User, data: bytes, everything: bool = False, project: str = "") -> Filtered:
    if _is_empty(data):
        return Filtered(None, data, 0)
    given, arrival = _store(owner, data, project)
    # Nobody reviews a loop, so a fix that its next prompt denied gets its turns back unasked.
    restore_all(arrival.conversation, [cut for cut in _cuts_within(arrival) if cut.span.withdrawn])
    prune(arrival.conversation, everything)
    plans = plans_of(_cuts_within(arrival), arrival.messages)
    return _filtered(data, given, arrival, apply_cuts(arrival.messages, plans))


def unprune_array(owner: User, data: bytes) -> Filtered:
    if _is_empty(data):
        return Filtered(None, data, 0)
    given, arrival = _store(owner, data, "")
    restore_all(arrival.conversation, _cuts_within(arrival))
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
        if cut.span.last_id in present and all(id in present or not n for id, _, n in cut.blocks)
    ]


def _filtered(
    data: bytes, given: Sequence[Message], arrival: Arrival, passages: list[Passage]
) -> Filtered:
    unknown = markers_in(arrival.messages)
    wanted = [marker for passage in passages for marker in passage.markers]
    # With no change in the cuts, the input goes out as it came: its cache and thinking stay valid.
    if sorted(wanted + unknown) != sorted(markers_in(given)):
        data = message_array.write(draft_of(passages, frame=given))
    return Filtered(arrival.conversation, data, len(unknown))
