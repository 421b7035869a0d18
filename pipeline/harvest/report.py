"""The harvest's entry point: collect the notes for a stretch of conversation.

Each note depends only on the few exchanges before it, so a chat can be harvested in parts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from conversations.detect.answers import typed_answers
from conversations.text import shortened
from conversations.timeline import Timeline
from conversations.transcript import SpanKind
from pipeline.harvest.claims import Relation, can_change_a_rule, relation
from pipeline.harvest.forget import forgettings_in, still_meant
from pipeline.harvest.notes import DeadEnd, Note, NoteKind
from pipeline.harvest.own_words import own_sentences
from pipeline.harvest.rules import statements_in
from pipeline.harvest.subjects import subject_of
from pipeline.harvest.wording import LONGEST, as_sentence
from pipeline.harvest.work import commands_in, files_in, request_in

_MOST_COMPARED = 10
# For each kind of dead end: its note, its label, and what to call it if it has no topic.
_OUTCOMES = {
    SpanKind.EUREKA: (NoteKind.SOLVED, "solved", "a problem"),
    SpanKind.FLIPFLOP: (NoteKind.DROPPED, "dropped", "an attempt"),
}


def harvest(timeline: Timeline, since: int, dead_ends: Sequence[DeadEnd]) -> list[Note]:
    """Return notes on what is said and done from prompt `since` on.

    Earlier exchanges serve only as context.
    """
    prompts = range(max(since, 0), len(timeline.exchanges))
    notes = [note for prompt in prompts for note in _notes_of(timeline, prompt, dead_ends)]
    notes.sort(key=lambda note: note.position)
    return [
        replace(note, subject=note.subject or subject_of(note.text))
        for note in _without_duplicates(notes)
    ]


def _notes_of(timeline: Timeline, prompt: int, dead_ends: Sequence[DeadEnd]) -> Iterator[Note]:
    exchange = timeline.exchanges[prompt]
    near = [x for x in dead_ends if x.first < exchange.end and x.last >= exchange.start]
    withdrawn = {spot for each in near if each.kind is not SpanKind.EUREKA for spot in each.hidden}
    yield from request_in(timeline, prompt)
    typed = [(exchange.start, timeline.typed(prompt)), *typed_answers(timeline, prompt)]
    for position, text in typed:
        said = own_sentences(text)
        yield from forgettings_in(timeline, said, position)
        notes = list(statements_in(still_meant(said), position))
        for index, note in enumerate(notes):
            # Sayings in one message have no order in memory, so a change of mind is settled here.
            if any(_takes_back(later, note) for later in notes[index + 1 :][:_MOST_COMPARED]):
                continue
            # A rule holds whatever became of the work around it.
            is_void = note.kind is NoteKind.DECISION and _is_in_dead_end(timeline, position, near)
            yield replace(note, needs=0) if is_void else note
    yield from files_in(timeline, prompt, withdrawn)
    yield from commands_in(timeline, prompt, {spot for each in near for spot in each.hidden})
    for each in near:
        if each.kind in _OUTCOMES and each.last < exchange.end:
            kind, label, unnamed = _OUTCOMES[each.kind]
            text = f"{label if each.confirmed else f'probably {label}'}: {each.topic or unnamed}"
            yield Note(kind, shortened(as_sentence(text), LONGEST), exchange.start)


def _takes_back(later: Note, earlier: Note) -> bool:
    is_as_firm = later.needs <= earlier.needs or can_change_a_rule(later.text)
    return is_as_firm and relation(later.text, earlier.text) is Relation.CONTRADICTS


def _is_in_dead_end(timeline: Timeline, position: int, dead_ends: Sequence[DeadEnd]) -> bool:
    """Return whether a message belongs to dropped work, or to a Eureka's trial and error."""
    prompt = timeline.prompt_at(position)
    spots = [(position, index) for index in range(len(timeline.messages[position].blocks))]
    for each in dead_ends:
        if not each.hidden.isdisjoint(spots):
            return True
        # A withdrawn request is part of the dead end, although the cut keeps it. A Eureka's opening
        # prompt is not, nor is the prompt that closes any span.
        first = each.first + 1 if each.kind is SpanKind.EUREKA else each.first
        closes = each.last < len(timeline.messages) and prompt >= timeline.prompt_at(each.last)
        if first <= position and not closes:
            return True
    return False


def _without_duplicates(notes: Sequence[Note]) -> Iterator[Note]:
    """Drop repeated notes.

    Files and commands are listed once. Other notes are kept once for each message, because a rule
    may have been taken back between two mentions.
    """
    seen: set[tuple[NoteKind, str, int]] = set()
    for note in notes:
        place = -1 if note.kind in (NoteKind.FILE, NoteKind.COMMAND) else note.position
        key = note.kind, note.text, place
        if key not in seen:
            seen.add(key)
            yield note
