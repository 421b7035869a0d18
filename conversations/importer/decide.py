"""Decide what an incoming chat is: new, grown, re-exported, a resumed copy, a fork, or older.

This is plain Python. `candidates.py` loads what it compares, and `save.py` stores the outcome.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from conversations.copies import lineage
from conversations.copies.rejoin import cut_differently, rejoin
from conversations.cuts.plan import Plan
from conversations.matching.match import Match, adopt_ids, content_of, ends_earlier, match
from conversations.matching.stitch import is_pruned, stitch
from conversations.transcript import Message, Transcript


class Kinship(Enum):
    """How an incoming chat relates to the stored conversations."""

    NEW = auto()
    # A later state of the client's own log. It replaces the live branch, rewinds included.
    GROWN = auto()
    # The same chat in another file. The two are merged.
    RE_EXPORTED = auto()
    # A pruned copy that was handed back to the client, and may have gone on there.
    RESUMED_COPY = auto()
    # It begins like a stored conversation, and then each went its own way.
    FORK = auto()
    # An earlier state of a stored conversation, which adds nothing.
    OLDER = auto()


@dataclass(frozen=True, slots=True)
class Incoming:
    """A chat that was read from a file, and what is known about that file."""

    transcript: Transcript
    source_id: int
    # The sources whose bytes the file begins with. They include its own, if that was appended to.
    grown_from: Sequence[int] = ()
    # The format is an exporter's rendering, whose markup changes between versions.
    is_text: bool = False
    # A.I.M. can write resumed copies in this format.
    is_resumable: bool = False
    # The transcript was joined from several files, as for a Codex chat with reverts.
    is_joined: bool = False


@dataclass(frozen=True, slots=True)
class Candidate:
    """A stored conversation that an incoming chat may belong to."""

    id: int
    # Its live branch.
    messages: Sequence[Message]
    same_session: bool = False
    rewound: Sequence[Message] = ()
    # It has rewound messages, and its file dates it earlier than the incoming one does.
    is_outdated: bool = False
    # Every cut that it ever had, latest first. Only a pruned chat needs them.
    cuts: Sequence[Plan] = ()
    # It was read from a longer file that begins with the incoming file's bytes.
    is_from_longer_file: bool = False
    has_copies: bool = False
    # These two are needed only where copies are involved: every message that has left the live
    # branch, and the sources that have the incoming file's name.
    off_branch: Sequence[Message] = ()
    namesakes: Sequence[int] = ()


@dataclass(frozen=True, slots=True)
class WrittenCopy:
    """A copy that A.I.M. wrote for resuming, with the same session as the incoming chat."""

    manifest: Sequence[lineage.ManifestEntry]
    # The conversation as it was when the copy was written.
    base: Sequence[Message]
    # The conversations that it may continue: its forks first, then the one that it came from.
    candidates: Iterable[Candidate]


@dataclass(frozen=True, slots=True)
class Decision:
    kinship: Kinship
    # The live branch to store. A message that is already stored carries its id.
    messages: Sequence[Message]
    # The file's own messages, with what its markers and masks stand for put back.
    unpruned: Sequence[Message]
    # The conversation that it belongs to or, for a fork, that it branches from.
    candidate: Candidate | None = None


def decide(
    incoming: Incoming, candidates: Iterable[Candidate], copy: WrittenCopy | None = None
) -> Decision:
    """Return what the chat is. Candidates come likeliest first, and are read only as needed."""
    decision = _decide_for_copy(incoming, copy) if copy else None
    if decision:
        return decision

    # It is a fork only if no later candidate continues it.
    fork = None
    for candidate in candidates:
        if fork and not any(message.is_prompt for message in candidate.messages):
            continue
        decision = _compare(incoming, candidate)
        if decision and decision.kinship is not Kinship.FORK:
            return decision
        fork = fork or decision

    messages = incoming.transcript.messages
    return fork or Decision(Kinship.NEW, messages, messages)


def _decide_for_copy(incoming: Incoming, copy: WrittenCopy) -> Decision | None:
    """Decide for a file that A.I.M. wrote. Return None if it holds nothing of that copy."""
    continued = lineage.continuation(copy.manifest, copy.base, incoming.transcript.messages)
    if continued is None:
        return None
    own_sources = [incoming.source_id, *incoming.grown_from]
    once_held = lineage.holder(copy.base, own_sources)
    is_as_written = len(continued) == len(copy.base) and continued[-1].source_id not in own_sources

    fork = None
    for candidate in copy.candidates:
        if is_as_written:
            # It adds nothing, however far the conversation has moved since.
            found = Match(list(candidate.messages))
        else:
            messages = _copies_of(continued)
            found = lineage.settle(candidate.messages, messages, once_held, candidate.off_branch)
        if not found.diverges:
            return Decision(Kinship.RESUMED_COPY, found.merged, found.merged, candidate)
        fork = fork or Decision(Kinship.FORK, found.merged, found.merged, candidate)
    return fork


def _compare(incoming: Incoming, candidate: Candidate) -> Decision | None:
    """Return how the chat relates to one stored conversation, or None if they are unrelated."""
    stored = candidate.messages
    messages = _copies_of(incoming.transcript.messages)
    stitched = stitch(messages, stored, candidate.cuts) if is_pruned(messages) else None
    if stitched is not None:
        messages = stitched

    if _is_same_log(incoming, candidate, messages) or _has_every_branch(incoming, candidate):
        adopt_ids(stored, messages)
        return Decision(Kinship.GROWN, messages, messages, candidate)

    found = match(
        stored,
        messages,
        same_session=candidate.same_session,
        stitched=stitched is not None,
        is_text=incoming.is_text,
    )
    if _is_cut_short(incoming, candidate, messages) or _is_from_before_rewind(candidate, messages):
        return Decision(Kinship.OLDER, stored, messages, candidate)
    if found is None:
        return None
    if found.diverges and candidate.same_session and incoming.transcript.forgets_rewinds:
        if ends_earlier(messages, stored):
            return Decision(Kinship.OLDER, stored, messages, candidate)
        return Decision(Kinship.GROWN, found.merged, found.merged, candidate)

    kinship = Kinship.RE_EXPORTED
    if incoming.is_resumable and cut_differently(stored, messages):
        # A copy that this installation has no record of.
        kinship = Kinship.RESUMED_COPY
        found = rejoin(stored, messages)
    elif found.diverges and candidate.has_copies:
        # The original file lacks what was added in its copies, which does not make it a fork.
        once_held = lineage.holder([], [*incoming.grown_from, *candidate.namesakes])
        found = lineage.settle(stored, messages, once_held, candidate.off_branch)

    if found.diverges:
        return Decision(Kinship.FORK, found.merged, found.merged, candidate)
    return Decision(kinship, found.merged, messages, candidate)


def _copies_of(messages: Sequence[Message]) -> list[Message]:
    """Copy the messages, because matching gives them ids even when it fails."""
    return [replace(message) for message in messages]


def _is_same_log(incoming: Incoming, candidate: Candidate, messages: Sequence[Message]) -> bool:
    """Return whether the whole conversation was read from earlier states of this very file."""
    stored = candidate.messages
    if not all(message.source_id in incoming.grown_from for message in stored):
        return False
    return candidate.same_session or stored[0].start == messages[0].start


def _has_every_branch(incoming: Incoming, candidate: Candidate) -> bool:
    """Return whether the file shows some live messages as rewound, and lacks no stored message.

    Such a file is newer than the stored conversation.
    """
    transcript = incoming.transcript
    if not (candidate.same_session and transcript.rewound):
        return False
    live = _contents(transcript.messages)
    rewound = _contents(transcript.rewound)
    no_longer_live = _contents(candidate.messages) - live
    if not no_longer_live or not no_longer_live <= rewound:
        return False
    return _contents(candidate.rewound) <= live | rewound


def _is_cut_short(incoming: Incoming, candidate: Candidate, messages: Sequence[Message]) -> bool:
    """Return whether the file is only the beginning of the conversation's own file."""
    if incoming.is_joined or not candidate.is_from_longer_file:
        return False
    return candidate.messages[0].start == messages[0].start


def _is_from_before_rewind(candidate: Candidate, messages: Sequence[Message]) -> bool:
    """Return whether everything that the file would add has been rewound since.

    A later file that adds such turns has brought them back, as OpenCode's /redo does.
    """
    if not (candidate.same_session and candidate.rewound) or candidate.is_outdated:
        return False
    added = _contents(messages) - _contents(candidate.messages)
    return bool(added) and added <= _contents(candidate.rewound)


def _contents(messages: Sequence[Message]) -> set[Hashable]:
    return {(message.at, content_of(message)) for message in messages}
