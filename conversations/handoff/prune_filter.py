"""Prune and unprune as a filter: a message array in, a message array out."""

from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, replace
from io import BytesIO

from django.contrib.auth.models import User

from conversations.cuts.plan import Plan, apply_cuts
from conversations.detect.stale import recent_results
from conversations.errors import Refusal
from conversations.export.export import draft_of
from conversations.formats import message_array, read_document
from conversations.formats.document import open_document
from conversations.formats.jsontext import as_dict, loads
from conversations.graveyard.lean import fold
from conversations.graveyard.quarantine import prunable, quarantine_all, restore_all, unopposed
from conversations.importer.import_file import import_bytes
from conversations.importer.save import ImportedChat
from conversations.matching.match import content_of, match
from conversations.matching.stitch import markers_in, masks_in, stitch
from conversations.models import Conversation, Cut, Span
from conversations.storage.covers import plans_of, positions_of
from conversations.storage.messages import load_all
from conversations.transcript import Message, Passage, Transcript

NAME = "stdin.json"


@dataclass(frozen=True, slots=True)
class Filtered:
    # None for an empty array, which is how an agent loop begins.
    conversation: Conversation | None
    output: bytes
    # How many markers and masks in the input match no stored cut. They are passed through.
    unknown_markers: int


def prune_array(
    owner: User, data: bytes, everything: bool = False, project: str = "", folds: bool = False
) -> Filtered:
    """Store a message array, quarantine its dead ends, and return it with the cuts applied."""
    if _is_empty(data):
        return Filtered(None, data, 0)
    given, imported = _store(owner, data, _read(data), project)
    # Nobody reviews an agent loop's cuts, so restore any whose fix the next prompt denied.
    conversation = imported.conversation
    denied = [cut for cut in _cuts_within(imported) if cut.span.withdrawn]
    restore_all(conversation, denied, Span.Restorer.DAEMON)
    # Do not cut again what a person has restored.
    spans = unopposed(conversation, prunable(conversation, everything))
    quarantine_all(conversation, spans, automatic=True)
    if folds and len(imported.messages) == conversation.message_count:
        fold(conversation, is_unattended=True)
    return _filtered(data, given, imported, apply_cuts(imported.messages, _plans(imported)))


def unprune_array(owner: User, data: bytes) -> Filtered:
    """Store a pruned message array, restore its cuts, and return it whole."""
    if _is_empty(data):
        return Filtered(None, data, 0)
    transcript = _read(data)
    _refuse_to_guess(owner, transcript)
    given, imported = _store(owner, data, transcript, "")
    restore_all(imported.conversation, _cuts_within(imported), Span.Restorer.FILTER)
    return _filtered(data, given, imported, apply_cuts(imported.messages, []))


def _is_empty(data: bytes) -> bool:
    value = loads(data)
    return value == [] or as_dict(value).get("messages") == []


def _refuse_to_guess(owner: User, transcript: Transcript) -> None:
    """Refuse an input that fits several conversations, if they would restore it differently."""
    markers = markers_in(transcript.messages)[:1]
    marked = Conversation.objects.filter(
        owner=owner, format=message_array.FORMAT.name, cuts__marker__in=markers
    )
    fitting: dict[tuple[Hashable, ...], int] = {}
    diverging: dict[tuple[Hashable, ...], int] = {}
    for conversation in marked.distinct().order_by("id"):
        stored = load_all(conversation)
        copies = [replace(message) for message in transcript.messages]  # matching gives them ids
        whole = stitch(copies, stored, plans_of(conversation.cuts.all(), stored))
        found = whole and match(stored, whole, same_session=False, stitched=True, is_text=False)
        if whole and found:
            ways = diverging if found.diverges else fitting
            ways[tuple(map(content_of, whole))] = conversation.pk
    ids = sorted((fitting or diverging).values())
    if len(ids) > 1:
        raise Refusal(
            f"Conversations {' and '.join(map(str, ids))} look the same when pruned, but had"
            " different turns cut. Nothing was restored. For the one that you mean, run"
            " `aim unprune --conversation ID --all` and `aim export ID --as messages`."
        )


def _read(data: bytes) -> Transcript:
    try:
        with open_document(BytesIO(data), NAME) as document:
            parsed = read_document(document, message_array.FORMAT)
    except Refusal as refusal:
        raise Refusal(f"Standard input is not a JSON array of messages. {refusal}") from refusal
    if parsed.format is not message_array.FORMAT or len(parsed.transcripts) > 1:
        raise Refusal(
            "Standard input must be one JSON array of messages. For a file, use `aim import`."
        )
    (transcript,) = parsed.transcripts
    # An agent would act on the output, so half an array must not pass for a whole one.
    if transcript.has_gaps or parsed.warnings:
        problem = [*parsed.warnings, *transcript.warnings][0]
        raise Refusal(f"Standard input is damaged, and was not stored. {problem}")
    return transcript


def _store(
    owner: User, data: bytes, transcript: Transcript, project: str
) -> tuple[list[Message], ImportedChat]:
    """Import the array. Return its messages as they were given, and the import's result."""
    imported = import_bytes(owner, NAME, data, message_array.FORMAT, project)
    given = [replace(message, source_id=imported.source.pk) for message in transcript.messages]
    return given, imported


def _cuts_within(imported: ImportedChat) -> list[Cut]:
    """Return the cuts that lie within the input, which may be an earlier state of the chat."""
    present = positions_of(imported.messages)
    cuts = imported.conversation.cuts.filter(restored_at=None).select_related("span")
    return [cut for cut in cuts if _lies_within(cut, present)]


def _lies_within(cut: Cut, present: Container[int | None]) -> bool:
    if cut.masks:
        return any(id in present for id in cut.message_ids)
    # A block without tokens has left the live branch, so the input need not have it.
    has_blocks = all(id in present or not tokens for id, _, tokens in cut.blocks)
    return cut.span.last_id in present and has_blocks


def _plans(imported: ImportedChat) -> list[Plan]:
    """Return the cuts to apply. The input's latest results stay, even if they are stale by now."""
    recent = recent_results(imported.messages)
    plans = plans_of(_cuts_within(imported), imported.messages)
    return [replace(plan, spots=plan.spots - recent) if plan.masks else plan for plan in plans]


def _filtered(
    data: bytes, given: Sequence[Message], imported: ImportedChat, passages: list[Passage]
) -> Filtered:
    unknown = _notes([Passage(message) for message in imported.messages])
    # If the cuts are unchanged, return the input as it is, so its cache and thinking stay valid.
    if _notes(passages) != _notes([Passage(message) for message in given]):
        data = message_array.write(draft_of(passages, frame=given))
    return Filtered(imported.conversation, data, len(unknown))


def _notes(passages: Sequence[Passage]) -> list[str]:
    """Return every marker and mask line that these passages would be written with."""
    notes = markers_in([passage.message for passage in passages])
    for passage in passages:
        notes += [*passage.markers, *masks_in(passage.blocks)]
    return sorted(notes)
