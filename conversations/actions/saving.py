"""Store one transcript: as a new conversation, as more of a known one, or as a fork of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from django.contrib.auth.models import User
from django.db.models import Count, Q
from django.utils import timezone

from conversations import matching
from conversations.actions.detecting import finish
from conversations.actions.projects import project_for, project_named
from conversations.files import printable
from conversations.models import Conversation, Project, Source
from conversations.models import Message as MessageRow
from conversations.stitching import markers_in, stitch
from conversations.storage.covers import plans_of
from conversations.storage.decisions import inherit_decisions, refit_decisions
from conversations.storage.messages import load_all, save_branch
from conversations.timeline import Timeline
from conversations.transcript import Message, Transcript

_CANDIDATES = 5
_FINGERPRINTS = 100


class Status(StrEnum):
    NEW = "new"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


@dataclass(slots=True)
class Arrival:
    conversation: Conversation
    source: Source
    status: Status
    warnings: list[str] = field(default_factory=list)
    # The transcript's own messages, with what its markers stood for put back.
    messages: Sequence[Message] = ()


def lock_imports(owner: User) -> None:
    """Within a transaction: one import at a time for a person, or a chat could be stored twice."""
    User.objects.select_for_update().get(pk=owner.pk)


def save_transcript(source: Source, transcript: Transcript, project: str, grew: bool) -> Arrival:
    """Call within a transaction. `grew`: the source was stored before, and has been appended to."""
    fork: tuple[Conversation, list[Message]] | None = None
    for conversation in _candidates(source, transcript):
        stored = load_all(conversation)
        incoming, stitched = _stitched(conversation, transcript, stored)
        same_session = bool(transcript.session) and _session(transcript) == conversation.session
        if grew and _is_whole_story(source, stored, incoming):
            # The client's own log decides, also where the person rewound.
            matching.adopt_ids(stored, incoming)
            match: matching.Match | None = matching.Match(incoming)
        else:
            match = matching.match(stored, incoming, same_session=same_session, stitched=stitched)
        if match and not match.diverges:
            status = _update(conversation, source, transcript, stored, match.merged)
            return Arrival(conversation, source, status, transcript.warnings, incoming)
        if match and fork is None:
            fork = conversation, match.merged
    parent, messages = fork or (None, transcript.messages)
    conversation = _create(source, transcript, project, parent, messages)
    return Arrival(conversation, source, Status.NEW, transcript.warnings, messages)


def _session(transcript: Transcript) -> str:
    return printable(transcript.session)[-200:]


def _candidates(source: Source, transcript: Transcript) -> Iterator[Conversation]:
    """Stored conversations that this may be more of, the likeliest first."""
    mine = Conversation.objects.filter(owner_id=source.owner_id, format=source.format)
    messages = transcript.messages
    from_file = MessageRow.objects.filter(source=source, start=messages[0].start, position=0)
    ids = list(from_file.values_list("conversation_id", flat=True))
    if markers := markers_in(messages):
        pruned = mine.filter(cuts__marker=markers[0]).order_by("-cuts__id")
        ids += pruned.values_list("id", flat=True)[: 4 * _CANDIDATES]
    if session := _session(transcript):
        ids += mine.filter(session=session).values_list("id", flat=True)[:_CANDIDATES]
    prompts = [message for message in messages if message.is_prompt][:_FINGERPRINTS]
    if session and not any(prompt.uid for prompt in prompts):
        # Equal words do not join two chats that their client tells apart.
        mine = mine.filter(Q(session="") | Q(session=session))
    alike = MessageRow.objects.filter(
        fingerprint__in=set(map(matching.fingerprint, prompts)), conversation__in=mine
    )
    ranked = alike.values("conversation").annotate(shared=Count("fingerprint", distinct=True))
    best = ranked.order_by("-shared", "-conversation_id")[:_CANDIDATES]
    ids += [row["conversation"] for row in best]
    for conversation_id in dict.fromkeys(ids):
        yield Conversation.objects.select_for_update().get(pk=conversation_id)


def _stitched(
    conversation: Conversation, transcript: Transcript, stored: Sequence[Message]
) -> tuple[list[Message], bool]:
    # Copies, because a failed match must leave no ids behind.
    incoming = [replace(message) for message in transcript.messages]
    if markers_in(incoming):
        whole = stitch(incoming, stored, plans_of(conversation.cuts.all(), stored))
        if whole is not None:
            return whole, True
    return incoming, False


def _is_whole_story(source: Source, stored: Sequence[Message], incoming: Sequence[Message]) -> bool:
    from_here = all(message.source_id == source.pk for message in stored)
    return from_here and stored[0].start == incoming[0].start


def _update(
    conversation: Conversation,
    source: Source,
    transcript: Transcript,
    stored: Sequence[Message],
    merged: Sequence[Message],
) -> Status:
    conversation.sources.add(source)
    if [message.id for message in merged] == [message.id for message in stored]:
        if transcript.is_titled and stored[-1].source_id == source.pk:
            Conversation.objects.filter(pk=conversation.pk).update(title=transcript.title)
        return Status.UNCHANGED
    save_branch(conversation, merged)
    timeline = Timeline(merged)
    refit_decisions(conversation, stored, timeline)
    conversation.warnings = transcript.warnings
    if transcript.is_titled:
        conversation.title = transcript.title
    finish(conversation, timeline)
    return Status.UPDATED


def _create(
    source: Source,
    transcript: Transcript,
    project: str,
    forked_from: Conversation | None,
    messages: Sequence[Message],
) -> Conversation:
    conversation = Conversation(
        owner=source.owner,
        title=transcript.title,
        format=source.format,
        session=_session(transcript),
        parent_session=printable(transcript.parent_session)[-200:],
        forked_from=forked_from,
        folder=printable(transcript.folder)[:1000],
        warnings=transcript.warnings,
        active_at=timezone.now(),
    )
    family = Conversation.objects.filter(owner=source.owner, format=source.format)
    if conversation.parent_session:
        conversation.parent = family.filter(session=conversation.parent_session).first()
    conversation.project = _project(conversation, transcript, project)
    conversation.save()
    conversation.sources.add(source.pk, *{m.source_id for m in messages if m.source_id})
    if conversation.session:
        orphans = family.filter(parent_session=conversation.session, parent=None)
        orphans = orphans.exclude(pk=conversation.pk)
        # One that has been cut stays in the project whose graveyard file holds its entries.
        orphans.filter(cuts=None).update(project=conversation.project)
        orphans.update(parent=conversation)
    inherited = [message.id for message in messages]
    for message in messages:
        message.id = None
    save_branch(conversation, messages)
    if forked_from:
        pairs = zip(inherited, messages, strict=True)
        inherit_decisions(
            conversation, forked_from, {old: m.id for old, m in pairs if old and m.id}
        )
    finish(conversation, Timeline(messages))
    return conversation


def _project(conversation: Conversation, transcript: Transcript, chosen: str) -> Project:
    if chosen:
        return project_named(chosen)
    if relative := conversation.parent or conversation.forked_from:
        return relative.project
    return project_for(conversation.owner, conversation.folder, transcript.remote)
