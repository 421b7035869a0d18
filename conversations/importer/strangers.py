"""Tell, in a few queries for many chats, which of them resemble nothing that is stored.

Most chats of a large import are such strangers. Each is a new conversation, so nothing has to be
compared or decided. Every clue by which `candidates.py` finds a relative must be tested here too.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from conversations.importer.read import Chat
from conversations.matching.match import fingerprint
from conversations.matching.stitch import markers_in
from conversations.models import Conversation, Copy, MessageRow, Source
from conversations.storage.bulk import select_rows
from conversations.storage.sources import possible_openings
from conversations.storage.tombstones import may_be_deleted, stored_session

# A kind of clue, and its value.
Clue = tuple[str, int | str]
_OPENING, _SESSION, _PROMPT = "opening", "session", "prompt"
# Stands for any conversation that has neither a prompt nor a session.
_UNPROMPTED = ("unprompted", "")


@dataclass(frozen=True, slots=True)
class Clues:
    chat: Chat
    # What would lead from this chat to a stored one.
    sought: set[Clue]
    # What leads from later chats to this one, once it is stored.
    left: set[Clue]


def clues_of(chat: Chat) -> Clues:
    transcript = chat.transcript
    openings = possible_openings(chat.stream)
    prompts = {(_PROMPT, fingerprint(m)) for m in transcript.messages if m.is_prompt}
    session, parent = map(stored_session, (transcript.session, transcript.parent_session))

    sought: set[Clue] = {*prompts, *((_OPENING, each) for each in openings)}
    if session:
        sought.add((_SESSION, session))
    if not transcript.messages[0].is_prompt:
        sought.add(_UNPROMPTED)

    left: set[Clue] = {*prompts, (_OPENING, openings[-1]), (_SESSION, session), (_SESSION, parent)}
    left.update((_PROMPT, fingerprint(m)) for m in transcript.rewound if m.is_prompt)
    if not (prompts or session):
        left.add(_UNPROMPTED)
    return Clues(chat, sought, left)


def are_strangers(owner_id: int, chats: Sequence[Clues]) -> list[bool]:
    """Return for each chat whether it resembles no stored, deleted or earlier one of these."""
    known = _stored(owner_id, {clue for each in chats for clue in each.sought})
    deleted = may_be_deleted(owner_id, [(c.chat.format.name, c.chat.transcript) for c in chats])
    answers = []
    for each, is_deleted in zip(chats, deleted, strict=True):
        is_pruned = bool(markers_in(each.chat.transcript.messages))
        answers.append(known.isdisjoint(each.sought) and not is_deleted and not is_pruned)
        known |= each.left
    return answers


def stored_openings(owner_id: int, openings: Iterable[int | str]) -> set[int]:
    """Return those of the openings that one of the person's sources has."""
    rows = select_rows(Source, ["opening"], "opening", openings, owner_id=owner_id)
    return {opening for (opening,) in rows}


def _stored(owner_id: int, sought: set[Clue]) -> set[Clue]:
    """Return those of the clues that lead to something stored."""

    def values(kind: str) -> list[int | str]:
        return [value for each, value in sought if each == kind]

    found: set[Clue] = {(_OPENING, each) for each in stored_openings(owner_id, values(_OPENING))}
    prompts = select_rows(MessageRow, ["fingerprint"], "fingerprint", values(_PROMPT))
    found.update((_PROMPT, each) for (each,) in prompts)

    sessions = values(_SESSION)
    rows = select_rows(Copy, ["session"], "session", sessions)
    # A subagent that was imported before its parent is waiting to be adopted.
    for column in ("session", "parent_session"):
        rows += select_rows(Conversation, [column], column, sessions, owner_id=owner_id)
    found.update((_SESSION, each) for (each,) in rows)

    if _UNPROMPTED in sought:
        mine = Conversation.objects.filter(owner_id=owner_id)
        if mine.filter(prompt_count=0, session="", parent_session="").exists():
            found.add(_UNPROMPTED)
    return found
