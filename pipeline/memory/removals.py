"""Keep each request to forget a rule, for the older chats that are read only after it."""

from collections.abc import Collection, Sequence

from pipeline.distil.deltas import Delta, Line, Op
from pipeline.distil.match_facts import named_for_removal
from pipeline.harvest.notes import NoteKind
from pipeline.memory.facts import CommitDraft
from pipeline.models import Fact, Harvest


def note_removals(progress: Harvest, lines: Sequence[Line]) -> None:
    """Add a report's requests to forget to `progress`, which the caller must save."""
    asked = (line.to_json() for line in lines if line.kind is NoteKind.FORGET)
    progress.removals = [*progress.removals, *asked]


def drop_removal(removal: Delta) -> None:
    """Forget a request that the person has rejected."""
    for saying in removal.sayings:
        for progress in Harvest.objects.filter(conversation=saying.conversation):
            kept = (
                line for line in progress.removal_lines if line.saying.message != saying.message
            )
            progress.removals = [line.to_json() for line in kept]
            progress.save(update_fields=["removals"])


def apply_removals(draft: CommitDraft, facts: Sequence[Fact], but: Collection[int] = ()) -> None:
    """Apply the stored requests that came after one of these facts, and name it.

    `but` has the ids of the messages whose requests are settled.
    """
    if not facts:
        return
    stored = Harvest.objects.filter(conversation__in=draft.waterfall.conversations)
    for progress in stored.exclude(removals=[]).only("removals"):
        for line in progress.removal_lines:
            earlier = [fact for fact in facts if fact.said_at < line.saying.at]
            if line.saying.message not in but and named_for_removal(line.text, earlier):
                draft.apply([Delta(Op.REMOVE, line.kind, line.text, line.subject, (line.saying,))])
